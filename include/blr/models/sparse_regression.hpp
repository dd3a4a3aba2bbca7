#pragma once

// The model of bayesian_linear_regression.hpp for millions of features, of which a row has few. It
// keeps its rows, or fewer with the same sums, and factors a sparse matrix at the first query.
// Features never seen cost nothing.
//
//   blr::SparseRegression<double, blr::Affine<>> model(
//       blr::prior::isotropic_variance(1).with_flat_intercept(), blr::noise::stddev(0.5),
//       blr::Affine<>(X.cols()));
//   model.update_batch(X, y);

#include <cmath>
#include <concepts>
#include <utility>

#include "blr/models/wide_regression.hpp"
#include "blr/state/sparse/sparse_state.hpp"

namespace blr::inline BLR_ABI {

/// The weights of a SparseRegression. They hold their D means, and share the rest with the model.
template <Real Scalar, Shape S>
using SparseWeights = Weights<Scalar, Dynamic, S, detail::SparseGaussian<typename S::Scalar>>;

/// Its calls, answers and errors are those of BayesianLinearRegression. An update costs by its
/// non-zeros, and a prediction by their reach in the factor. A query that would keep fewer than
/// seven digits is refused. If the factor would pass `fill_limit()`, conjugate gradients answer,
/// and the evidence, densities of the weights, all their variances and long batches are refused.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class SparseRegression : public detail::Model<Scalar, Map, detail::SparseState<Scalar, Noise>> {
  using State = detail::SparseState<Scalar, Noise>;
  using Base = detail::Model<Scalar, Map, State>;
  friend detail::Access;

  static constexpr const char* name = "SparseRegression";

 public:
  /// Errors: more than `max_sparse_dimension` features; `prior::flat()`; a prior of another size
  /// than the map; a prior variance too far from the noise variance for the scalar type.
  template <IndependentPrior Prior>
  SparseRegression(const Prior& prior, const Noise& noise, Map map)
      : Base(name, std::move(map), prior, noise, name) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <IndependentPrior Prior>
  requires std::default_initializable<Map> SparseRegression(const Prior& prior, const Noise& noise)
      : SparseRegression(prior, noise, Map()) {}

  /// Adds the rows of `other`, which must have the same map. Its prior and its noise play no part.
  void merge(const SparseRegression& other) {
    if (&other == this) return merge(SparseRegression(other));
    this->learn_summary("merge", other);
  }

  /// As in BayesianLinearRegression, at the cost of a copy of the rows.
  template <FeatureMap Larger, IndependentPrior Prior>
  requires detail::PriorOfNewWeights<Prior, Noise>
  [[nodiscard]] auto extended(Larger map, const Prior& prior) const {
    return detail::extend<SparseRegression<Scalar, Larger, Noise>>(*this, std::move(map), prior);
  }

  /// `posterior().marginal(index)`, at the cost of one prediction and not O(D).
  [[nodiscard]] typename Base::Prediction marginal(Index index) const {
    constexpr const char* function = "marginal";
    detail::require(function, detail::check_index(index, this->size()));
    detail::require(function, this->state().check_posterior());
    const auto [gaussian, squared_scale, shape] = this->state().posterior();
    typename State::Row unit(0);
    detail::set_unit(unit, this->size(), index);
    Wide<Scalar> form = 0;
    detail::require(function, gaussian.project(unit, form));
    const auto mean = static_cast<Scalar>(unit.target);
    if (!std::isfinite(mean) || !std::isfinite(static_cast<Scalar>(squared_scale * form))) {
      detail::raise(function, detail::result_overflow);
    }
    return {mean, squared_scale * form, shape};
  }

  /// The most numbers that the factor may have, up to 2³⁰. With 0, conjugate gradients answer.
  [[nodiscard]] Index fill_limit() const { return this->state().solvers().fill_limit(); }
  void set_fill_limit(Index numbers) {
    detail::require("set_fill_limit",
                    detail::check_count("the fill limit", numbers, 0, detail::max_fill_limit));
    this->state().set_fill_limit(numbers);
  }

  /// Whether the factor is within that limit. It takes the symbolic step, which a query then
  /// reuses.
  [[nodiscard]] bool is_factored() const { return this->state().solvers().is_factored(); }

 private:
  SparseRegression(Map map, State state) : Base(std::move(map), std::move(state)) {}
};

}  // namespace blr
