#pragma once

// The method of `fit_sparse` for Terms. It tunes as `fit` does, and then gives the rows to a sparse
// model. Memory is linear in the levels of the largest grouping, and quadratic in the other
// weights.

#include <optional>
#include <utility>

#include "blr/models/sparse_regression.hpp"
#include "blr/tuning/terms/fit.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
SparsePrior<T> sparse_prior_of(const TermPriors<T>& priors) {
  SparsePrior<T> prior;
  prior.add(1, 0);
  for (const TermPrior<T>& term : priors.terms) {
    if (!term.has_basis()) {
      for (Index j = 0; j < term.width; ++j) prior.add(term.repeats, term.precisions(j));
      continue;
    }
    Matrix<T> root((term.precisions.array() > 0).count(), term.width);
    for (Index j = 0, row = 0; j < term.width; ++j) {
      if (term.precisions(j) > 0) root.row(row++) = term.scale(j) * term.coordinates.row(j);
    }
    prior.add_blocks(term.repeats, std::move(root));
  }
  return prior;
}

template <FeatureMap Map>
struct SparseFitMethod;

template <>
struct SparseFitMethod<Terms> {
  static constexpr const char* function = "fit_sparse";

  static MaybeFault check_other_weights(const Terms& terms, Index grouping) {
    // Tuning holds about eight square matrices of this side, which is 4 GB.
    constexpr Index most = 8192;
    const Index others = terms.size() - weights_grouped_by(terms, grouping);
    if (others <= most) return std::nullopt;
    return Fault{Status::too_large,
                 "the number of weights outside the largest random grouping or factor",
                 reported(others),
                 "make a large factor a random term, or merge rare levels, since the limit is",
                 reported(most)};
  }

  template <std::same_as<Terms> Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(const Map& terms, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, FitOptions options) {
    using Scalar = DataScalar<X, Y>;
    using T = Wide<Scalar>;
    const auto settings = terms_settings<Scalar>(function, noise, options, input_epsilon<X>());
    const auto tune_by = [&](Index grouping) {
      require(function, check_other_weights(terms, grouping));
      return with_grouped_rows<Scalar>(
          function, terms, grouping, inputs, targets, weights,
          [&](const GroupedData<T>& data) -> std::optional<TunedTerms<T>> {
            if (!data.can_eliminate()) return std::nullopt;
            return TunedTerms<T>(tune_terms(terms, data, settings, Vector<T>()));
          });
    };
    // The rows may forbid eliminating a factor, but never a random grouping.
    const Index first_choice = grouping_or_factor_to_eliminate(terms);
    std::optional<TunedTerms<T>> tuned =
        first_choice == no_grouping ? std::nullopt : tune_by(first_choice);
    if (!tuned) tuned = tune_by(largest_grouping(terms));
    auto model = Access::make<SparseRegression<Scalar, Terms, Noise>>(
        terms, SparseState<Scalar, Noise>(sparse_prior_of(tuned->priors), noise, function));
    model.update_batch(inputs, targets, weights);
    return report_terms<Scalar>(function, std::move(model), *tuned);
  }
};

}  // namespace blr::detail
