#pragma once

// The part of a fit with tuned noise that depends on the map: it reads the user's rows, and calls
// the map's own method for each trial.

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include "blr/models/sources.hpp"
#include "blr/tuning/fit_method.hpp"
#include "blr/tuning/noise/noise_problem.hpp"
#include "blr/tuning/summarize.hpp"
#include "blr/tuning/terms/search.hpp"

namespace blr::inline BLR_ABI {

/// What the results for tuned noise share. `Base` is what `fit` returns for the map alone.
template <std::copy_constructible Base>
struct NoiseFit : Base {
  /// The fit with independent Gaussian noise.
  Base gaussian;
  /// What it costs the log evidence to integrate over the tuned ρ or ν. It is not positive, and
  /// `compare_models` adds it to `log_evidence`.
  double log_occam_factor;
};

namespace detail {

template <Class Result, Class Model = decltype(Result::model),
          Real T = Wide<typename Model::ScalarType>>
TunedPrior<T> describe_fit(const Result& fitted) {
  const auto& state = state_of(fitted.model);
  const auto posterior = state.posterior();
  bool standardized = true;
  if constexpr (requires { fitted.standardized; }) standardized = fitted.standardized;
  // The result's own number is rounded to Scalar, which is too coarse for a search in float.
  const bool is_rounded =
      !std::same_as<typename Model::ScalarType, T> && std::isfinite(state.log_evidence());
  return {Triangle<T>(state.prior_factor()),
          is_rounded ? state.log_evidence() : T{fitted.log_evidence},
          posterior.squared_scale,
          fitted.effective_parameters + T{intercepts<typename Model::MapType>},
          posterior.shape.degrees_of_freedom(),
          static_cast<T>(state.flat_count()),
          standardized,
          fitted.status};
}

template <Real Scalar, FeatureMap Map>
class NoiseTrials {
  using T = Wide<Scalar>;

  static auto fit_summary(const Summary<Scalar, Map>& summary, FitOptions options,
                          double input_epsilon, [[maybe_unused]] TermsSearch<T>* search = nullptr) {
    if constexpr (std::derived_from<FitMethod<Map>, FitRidge>) {
      return FitRidge::from_summary(summary, noise::jeffreys(), options, input_epsilon);
    } else {
      return FitMethod<Map>::from_summary(summary, noise::jeffreys(), options, search,
                                          input_epsilon);
    }
  }

 public:
  using Result = decltype(fit_summary(std::declval<const Summary<Scalar, Map>&>(), {}, 0));

  NoiseTrials(Summary<Scalar, Map> summary, FitOptions options, double input_epsilon)
      : summary_(std::move(summary)),
        plain_factor_(state_of(std::as_const(summary_)).triangle()),
        options_(options),
        input_epsilon_(input_epsilon),
        gaussian_(fit_summary(summary_, options, input_epsilon)) {}

  [[nodiscard]] const Map& feature_map() const { return summary_.feature_map(); }

  /// Call it once, with the rows of the summary.
  [[nodiscard]] NoiseProblem<T> problem(const RowSource<T>& rows, bool weights_are_counts = false) {
    return {{state_of(summary_).row_counts(), describe_fit(gaussian_), has_intercept<Map>,
             weights_are_counts, options_.evidence_maximum,
             std::max(T{epsilon_v<Scalar>}, static_cast<T>(input_epsilon_))},
            rows,
            plain_factor_.view(),
            [this](ConstTriangleView<T> factor, const RowCounts<T>& counts,
                   std::optional<bool> standardize) { return tune(factor, counts, standardize); }};
  }

  /// The result of the last trial, or the plain one if there was none.
  [[nodiscard]] NoiseFit<Result> finish(T log_occam_factor) && {
    if (!last_) last_.emplace(gaussian_);
    return {*std::move(last_), std::move(gaussian_), static_cast<double>(log_occam_factor)};
  }

 private:
  TunedPrior<T> tune(ConstTriangleView<T> factor, const RowCounts<T>& counts,
                     std::optional<bool> standardize) {
    auto& state = state_of(summary_);
    state.restart(factor);
    state.row_counts() = counts;
    const FitOptions options{standardize ? standardize : options_.standardize,
                             options_.evidence_maximum};
    if (!standardize) search_ = {};
    return describe_fit(last_.emplace(fit_summary(summary_, options, input_epsilon_, &search_)));
  }

  Summary<Scalar, Map> summary_;
  Triangle<T> plain_factor_;
  FitOptions options_;
  double input_epsilon_;
  Result gaussian_;
  std::optional<Result> last_;
  TermsSearch<T> search_;  // a search that is closing in starts each trial from the last
};

}  // namespace detail
}  // namespace blr
