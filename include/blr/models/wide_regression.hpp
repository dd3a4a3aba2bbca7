#pragma once

// The model of bayesian_linear_regression.hpp in dual form, for far more features than rows. It
// keeps a basis of the rows' span, so N rows cost O(N² D) time and O(N D) memory.
//
//   blr::WideRegression<double, blr::Affine<>> model(
//       blr::prior::isotropic_variance(0.01).with_flat_intercept(), blr::noise::stddev(0.5),
//       blr::Affine<>(X.cols()));
//   model.update_batch(X, y);

#include <concepts>
#include <utility>

#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/state/wide/wide_state.hpp"

namespace blr::inline BLR_ABI {

/// An isotropic or diagonal prior, with or without a flat intercept.
template <class Prior>
concept IndependentPrior = requires(const Prior& prior) {
  detail::whitening_of("", prior, Index{1}, 1.0);
};

/// The weights of a WideRegression, in O(N D) numbers. Only `covariance` makes a D × D matrix.
template <Real Scalar, Shape S>
using WideWeights = Weights<Scalar, Dynamic, S, detail::WideGaussian<typename S::Scalar>>;

/// Its calls, answers and errors are those of BayesianLinearRegression, with O(N D) in place of
/// O(D²), where N is `rank()`. An update is also refused if the basis could grow past
/// `max_dimension` vectors or 2³¹ numbers, or if features differ in size by over 1e21 and the prior
/// is broad enough for the small ones to matter.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class WideRegression : public detail::Model<Scalar, Map, detail::WideState<Scalar, Noise>> {
  using State = detail::WideState<Scalar, Noise>;
  using Base = detail::Model<Scalar, Map, State>;
  friend detail::Access;

  static constexpr const char* name = "WideRegression";

 public:
  /// Errors: more than `max_wide_dimension` features; `prior::flat()`; a prior of another size than
  /// the map; a prior variance too far from the noise variance for the scalar type.
  template <IndependentPrior Prior>
  WideRegression(const Prior& prior, const Noise& noise, Map map)
      : Base(name, std::move(map), prior, noise, name) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <IndependentPrior Prior>
  requires std::default_initializable<Map> WideRegression(const Prior& prior, const Noise& noise)
      : WideRegression(prior, noise, Map()) {}

  /// The vectors in the basis, each of D numbers. There is at most one for each observation.
  [[nodiscard]] Index rank() const { return this->state().space.rank(); }

  /// As in BayesianLinearRegression, in O(N D).
  template <FeatureMap Larger, IndependentPrior Prior>
  requires detail::PriorOfNewWeights<Prior, Noise>
  [[nodiscard]] auto extended(Larger map, const Prior& prior) const {
    return detail::extend<WideRegression<Scalar, Larger, Noise>>(*this, std::move(map), prior);
  }

 private:
  WideRegression(Map map, State state) : Base(std::move(map), std::move(state)) {}
};

}  // namespace blr
