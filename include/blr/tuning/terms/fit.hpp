#pragma once

// The method of `fit` for Terms: additive and mixed models, with a variance for each term.
//
//   blr::Terms terms(X, {blr::term::smooth(0), blr::term::random(1)});
//   auto fitted = blr::fit(terms, X, y);
//   auto [lower, upper] = fitted.effect(0, Q).interval(0.95);
//
// objective.hpp gives the rule, and elimination.hpp the algebra. With m weights outside the largest
// grouping, each of about ten steps costs O(m³), plus O(m) for each pair of a level and a weight
// that share a row.

#include <utility>

#include "blr/tuning/fit_method.hpp"
#include "blr/tuning/terms/read_levels.hpp"
#include "blr/tuning/terms/report.hpp"
#include "blr/tuning/terms/split_summary.hpp"
#include "blr/tuning/terms/whole_factor.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real Scalar, NoiseModel Noise, Real T = Wide<Scalar>>
TermsSettings<T> terms_settings(const char* function, const Noise& noise, FitOptions options,
                                double input_epsilon) {
  return {function, known_variance<T>(function, noise), options.evidence_maximum, epsilon_v<Scalar>,
          static_cast<T>(input_epsilon)};
}

/// Calls `use(data)` with the rows, separated by the levels of this grouping.
template <Real Scalar, std::same_as<Terms> Map, BatchFor<Map> X, Numbers Y, RowWeights W, Class Use>
auto with_grouped_rows(const char* function, const Map& terms, Index grouping, const X& inputs,
                       const Y& targets, const W& weights, const Use& use) {
  using T = Wide<Scalar>;
  const auto source = training_source<Scalar>(function, terms, inputs, targets, weights.value);
  const RowCounts<T> row_counts = count_rows(function, source, weights);
  require_rows_to_fit(function, row_counts, 1);
  const auto& raw = source.inputs();
  const auto data = read_levels<T>(function, terms, grouping, raw, row_counts);
  if (!data) source.blame();
  return use(*data);
}

template <>
struct FitMethod<Terms> {
  using Options = FitOptions;
  static constexpr const char* function = "fit";

  template <Real Scalar, NoiseModel Noise>
  using Result = TermsFit<BayesianLinearRegression<Scalar, Terms, Noise>, Scalar>;

  template <Real Scalar, NoiseModel Noise>
  static Result<Scalar, Noise> from_summary(const Summary<Scalar, Terms>& summary,
                                            const Noise& noise, Options options,
                                            TermsSearch<Wide<Scalar>>* search = nullptr,
                                            double input_epsilon = 0) {
    using T = Wide<Scalar>;
    const SummaryState<Scalar, Dynamic>& rows = state_of(summary);
    require_rows_to_fit(function, rows.row_counts(), 1);
    const Terms& terms = summary.feature_map();
    const GroupedData<T> data = split_summary<T>(terms, rows.triangle(), rows.row_counts());
    const TermsTuning<T> tuning =
        tune_terms(terms, data, terms_settings<Scalar>(function, noise, options, input_epsilon),
                   search ? search->point : Vector<T>());
    if (search) *search = tuning.search;
    auto fitted = with_dense_model<Scalar>(terms, tuning, rows, noise);
    witnesses_of(fitted.model) = witnesses_of(summary);
    return fitted;
  }

  template <std::same_as<Terms> Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(const Map& terms, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, Options options) {
    using Scalar = DataScalar<X, Y>;
    using T = Wide<Scalar>;
    if (terms.size() > max_dimension) {
      raise(function, {Status::too_large, "the number of weights", reported(terms.size()),
                       "call blr::fit_sparse with the same arguments, since the limit of a dense "
                       "model is",
                       reported(max_dimension)});
    }
    const auto whole = [&] {
      return from_summary<Scalar>(Summarizer::read(function, terms, inputs, targets, weights),
                                  noise, options, nullptr, input_epsilon<X>());
    };
    const Index grouping = grouping_or_factor_to_eliminate(terms);
    if (grouping == no_grouping ||
        is_summary_quicker(terms, grouping, read_features(terms, inputs).rows())) {
      return whole();
    }
    const auto settings = terms_settings<Scalar>(function, noise, options, input_epsilon<X>());
    return with_grouped_rows<Scalar>(
        function, terms, grouping, inputs, targets, weights, [&](const GroupedData<T>& data) {
          if (!data.can_eliminate()) return whole();
          return with_dense_model<Scalar>(terms, tune_terms(terms, data, settings, Vector<T>()),
                                          data.row_counts, noise);
        });
  }

  /// `rows` are their counts, or their summary.
  template <Real Scalar, Real T, class Rows, NoiseModel Noise>
  static Result<Scalar, Noise> with_dense_model(const Terms& terms, const TermsTuning<T>& tuning,
                                                const Rows& rows, const Noise& noise) {
    TunedState<Scalar, Noise> state(terms.size(), TunedTermsPrior<T>{&tuning.priors}, noise,
                                    function);
    const auto write = [&](TriangleView<T> to) {
      write_whole_factor(tuning.priors, tuning.solved, to);
      return to.trace() <= max_trace<T>;
    };
    if (!state.absorb(rows, write)) raise(function, sums_overflow);
    using Model = BayesianLinearRegression<Scalar, Terms, Noise>;
    return report_terms<Scalar>(function, Access::make<Model>(terms, std::move(state)), tuning);
  }
};

}  // namespace blr::detail
