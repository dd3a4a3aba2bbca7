#pragma once

#include <concepts>
#include <vector>

#include "blr/core/access.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/terms/effect_rows.hpp"

namespace blr::inline BLR_ABI {

/// What was tuned for one term. Variances are in the units of y and of the term's column.
template <Real Scalar>
struct TermFit {
  /// The first of `variances`; infinite for a term with a flat prior.
  Scalar prior_variance;
  /// How many of its weights the data determine. A smooth's linear part counts 1.
  Scalar effective_parameters;
  /// One for each direction of a surface; a random line's intercept and slope; else one or none.
  Vector<Scalar> variances{};
  /// Of a random line's intercept and slope; else empty.
  Matrix<Scalar> covariance{};
};

/// What `fit` and `fit_sparse` return for Terms.
template <std::copy_constructible Model, Real Scalar>
struct TermsFit {
  Model model;
  Scalar noise_variance;        ///< of a row of weight 1
  Scalar effective_parameters;  ///< of all terms, not counting the intercept
  Scalar log_evidence;
  FitStatus status;
  std::vector<TermFit<Scalar>> terms;  ///< in the order given

  /// The part of f that one term contributes at each input, as `model` now has it. The inputs have
  /// all columns, but only the term's own are read. Errors: no such term; those of `latent_batch`.
  template <std::same_as<Terms> Map = Terms, BatchFor<Map> X = detail::BracedBatch<Map, Scalar>>
  [[nodiscard]] auto effect(Index term, const X& inputs) const {
    using T = Wide<Scalar>;
    constexpr const char* function = "effect";
    detail::require(function, detail::check_index(term, model.feature_map().term_count()));
    const auto& state = detail::state_of(model);
    detail::require(function, state.check_posterior(0));
    const detail::EffectRows<T, Map, X> rows(function, model.feature_map(), term, inputs);
    const auto posterior = state.posterior();
    detail::BatchMoments<Scalar> moments(rows.rows(), 1, 0);
    moments.scale(0) = posterior.squared_scale;
    detail::require(function, posterior.gaussian.project(rows, moments));
    return decltype(model.latent_batch(inputs))(
        std::move(moments.means(0)), std::move(moments.squared_scales(0)), posterior.shape);
  }
};

}  // namespace blr
