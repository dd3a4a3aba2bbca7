#pragma once

// The method of `fit_sparse` for Terms. It tunes as `fit` does, and then gives the rows to a sparse
// model. Memory is linear in the levels of the largest grouping, and quadratic in the other weights.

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

  /// Tuning holds about eight square matrices of this side, which is 4 GB.
  static constexpr Index max_other_weights = 8192;

  template <std::same_as<Terms> Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(const Map& terms, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, FitOptions options) {
    using Scalar = DataScalar<X, Y>;
    using T = Wide<Scalar>;
    const Index grouping = largest_grouping(terms);
    if (const Index others = terms.size() - weights_grouped_by(terms, grouping);
        others > max_other_weights) {
      raise(function, {Status::too_large, "the number of weights outside the largest random grouping",
                       reported(others),
                       "make a large factor a random term, or merge rare levels, since the limit is",
                       reported(max_other_weights)});
    }
    const auto settings = terms_settings<Scalar>(function, noise, options, input_epsilon<X>());
    const TunedTerms<T> tuned = with_grouped_rows<Scalar>(
        function, terms, grouping, inputs, targets, weights, [&](const GroupedData<T>& data) {
          return TunedTerms<T>(tune_terms(terms, data, settings, Vector<T>()));
        });
    auto model = Access::make<SparseRegression<Scalar, Terms, Noise>>(
        terms, SparseState<Scalar, Noise>(sparse_prior_of(tuned.priors), noise, function));
    model.update_batch(inputs, targets, weights);
    return report_terms<Scalar>(function, std::move(model), tuned);
  }
};

}  // namespace blr::detail
