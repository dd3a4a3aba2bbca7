#pragma once

// y = φ(x)ᵀθ + noise of variance σ², with the prior θ ~ N(m0, S0). After the rows Φ, y:
//
//   SN⁻¹ = S0⁻¹ + ΦᵀΦ / σ²        mN = SN (S0⁻¹ m0 + Φᵀy / σ²)
//
//   blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(
//       blr::prior::isotropic_variance(10), blr::noise::stddev(0.5));
//   model.update_batch(xs, ys);
//   auto [lower, upper] = model.predict(1.5).interval(0.95);

#include <concepts>
#include <utility>

#include "blr/models/extend.hpp"
#include "blr/models/model.hpp"
#include "blr/models/summary.hpp"
#include "blr/state/dense/dense_state.hpp"
#include "blr/state/noise.hpp"
#include "blr/state/prior.hpp"

namespace blr::inline BLR_ABI {

/// The result of a function in blr::prior, or the posterior of a model with this kind of noise.
template <class Prior, class Noise>
concept PriorFor =
    detail::PriorForm<Prior> || detail::is_posterior<Prior, std::same_as<Noise, UnknownNoise>>;

namespace detail {

/// For the weights that a larger map adds, none of which is an intercept.
template <class Prior, class Noise>
concept PriorOfNewWeights = PriorFor<Prior, Noise> && !requires {
  Prior::needs_intercept;
};

template <std::copy_constructible Prior, FeatureMap Map>
constexpr void check_prior_suits() {
  static_assert(
      has_intercept<Map> || !requires { Prior::needs_intercept; },
      "blr: with_flat_intercept() needs a map with has_intercept, such as Affine");
}

}  // namespace detail

/// One target, on a dense Cholesky factor. The updates are in learner.hpp, and the queries in
/// model.hpp.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class BayesianLinearRegression
    : public detail::Model<Scalar, Map, detail::DenseState<Scalar, fixed_size<Map>, Noise>> {
  using State = detail::DenseState<Scalar, fixed_size<Map>, Noise>;
  using Base = detail::Model<Scalar, Map, State>;
  friend detail::Access;

  static constexpr const char* name = "BayesianLinearRegression";

 public:
  using Base::update;

  /// Errors: more than `max_dimension` features; a prior of another size than the map; a prior
  /// variance too far from the noise variance for the scalar type.
  template <PriorFor<Noise> Prior>
  BayesianLinearRegression(const Prior& prior, const Noise& noise, Map map)
      : Base(name, std::move(map), prior, noise, name) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <PriorFor<Noise> Prior>
  requires std::default_initializable<Map> BayesianLinearRegression(const Prior& prior,
                                                                    const Noise& noise)
      : BayesianLinearRegression(prior, noise, Map()) {}

  /// All the rows of a summary that was made with the same map, in O(D³).
  void update(const Summary<Scalar, Map>& summary) { this->learn_summary("update", summary); }

  /// This model on a map that starts with the same features, and has more. They count as zero in
  /// the rows so far, and `prior` is for their weights alone. All else is kept. O(D²).
  /// Errors: a map that is no larger, or whose first features are seen to differ.
  template <FeatureMap Larger, detail::PriorOfNewWeights<Noise> Prior>
  [[nodiscard]] auto extended(Larger map, const Prior& prior) const {
    return detail::extend<BayesianLinearRegression<Scalar, Larger, Noise>>(*this, std::move(map),
                                                                           prior);
  }

 private:
  BayesianLinearRegression(Map map, State state) : Base(std::move(map), std::move(state)) {}
};

}  // namespace blr
