#pragma once

// The predictions of every model. At the features φ, the mean is φᵀmN and the variance is
// φᵀSNφ + σ² / w: the last term is that of a new row of precision w, and is absent for f(x).

#include <array>
#include <cmath>
#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/distributions/batch.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/models/learner.hpp"
#include "blr/models/noise_shares.hpp"
#include "blr/models/queries.hpp"
#include "blr/models/unseen_levels.hpp"

namespace blr::inline BLR_ABI::detail {

template <ModelState State, std::movable Answer>
using ForEachTarget = std::conditional_t<HasSeveralTargets<State>, std::vector<Answer>, Answer>;

/// See Model for the errors.
template <Real Scalar, FeatureMap Map, ModelState State>
class Predictor : public Learner<Scalar, Map, State> {
  using T = Wide<Scalar>;
  using Base = Learner<Scalar, Map, State>;
  using S = typename State::S;
  using One = BracedInput<Map, Scalar>;
  using Many = BracedBatch<Map, Scalar>;
  using Target = TargetState<State>;
  using Batches = ForEachTarget<State, Batch<Scalar, S>>;
  using Joints = ForEachTarget<State, Joint<Scalar, S>>;
  static constexpr bool has_several = HasSeveralTargets<State>;

 public:
  using Prediction = std::conditional_t<has_several, Batch<Scalar, S>, Univariate<Scalar, S>>;

  using Base::feature_map;
  using Base::size;

  /// A new observation at x, with the variance φᵀSNφ + σ². O(D²) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction predict(const X& x) const {
    return at_one("predict", x, 1);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_predict(const X& x, std::optional<Prediction>& result) const {
    return status_of(at_one(x, 1, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batches predict_batch(const X& inputs) const {
    return at_each("predict_batch", inputs, T{1});
  }
  /// With the covariance between the points, of which there may be `max_dimension`.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joints predict_joint(const X& inputs) const {
    return at_all("predict_joint", inputs, T{1});
  }

  /// The same for rows with the noise variance σ² / w. A batch has one positive w, or one a row.
  template <InputFor<Map> X = One, Number W>
  [[nodiscard]] Prediction predict(const X& x, PrecisionWeight<W> weight) const {
    return at_one("predict", x, noise_shares<T>("predict", weight));
  }
  template <InputFor<Map> X = One, Number W>
  [[nodiscard]] Status try_predict(const X& x, PrecisionWeight<W> weight,
                                   std::optional<Prediction>& result) const {
    const auto precision = static_cast<T>(weight.value);
    if (const MaybeFault fault = check_precision("the weight", precision)) return fault->status;
    return status_of(at_one(x, 1 / precision, result));
  }
  template <BatchFor<Map> X = Many, class W>
  [[nodiscard]] Batches predict_batch(const X& inputs, const PrecisionWeight<W>& weights) const {
    return at_each("predict_batch", inputs, noise_shares<T>("predict_batch", weights));
  }
  template <BatchFor<Map> X = Many, class W>
  [[nodiscard]] Joints predict_joint(const X& inputs, const PrecisionWeight<W>& weights) const {
    return at_all("predict_joint", inputs, noise_shares<T>("predict_joint", weights));
  }

  /// The same for the noise-free value f(x), with the variance φᵀSNφ.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction latent(const X& x) const {
    return at_one("latent", x, 0);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_latent(const X& x, std::optional<Prediction>& result) const {
    return status_of(at_one(x, 0, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batches latent_batch(const X& inputs) const {
    return at_each("latent_batch", inputs, T{0});
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joints latent_joint(const X& inputs) const {
    return at_all("latent_joint", inputs, T{0});
  }

  void predict(const NotInputFor<Map> auto&, const auto&...) const BLR_WRONG_INPUT;
  void latent(const NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void predict_batch(const NotBatchFor<Map> auto&, const auto&...) const BLR_WRONG_BATCH;
  void predict_joint(const NotBatchFor<Map> auto&, const auto&...) const BLR_WRONG_BATCH;
  void latent_batch(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_joint(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 protected:
  using Base::Base;
  using Base::state;

  /// Collects `answer(k)` over the targets.
  template <std::invocable<Index> Answer>
  [[nodiscard]] BLR_INLINE auto per_index(const Answer& answer) const {
    if constexpr (has_several) {
      std::vector<decltype(answer(0))> answers;
      answers.reserve(static_cast<std::size_t>(state().targets()));
      for (Index k = 0; k < state().targets(); ++k) answers.push_back(answer(k));
      return answers;
    } else {
      return answer(0);
    }
  }

  template <std::invocable<const Target&> Answer>
  [[nodiscard]] BLR_INLINE auto per_target(const Answer& answer) const {
    return per_index([&](Index k) { return answer(target_of(state(), k)); });
  }

  [[nodiscard]] BLR_INLINE Index target_count() const {
    return has_several ? state().targets() : 1;
  }

  [[nodiscard]] BLR_INLINE MaybeFault check_posteriors() const {
    for (Index k = 0; k < target_count(); ++k) {
      if (const MaybeFault fault = state().check_posterior(k)) return fault;
    }
    return std::nullopt;
  }

 private:
  /// A prediction from the moments of each target k, unless they overflow.
  template <std::invocable<Index> Mean, std::invocable<Index> SquaredScale>
  BLR_INLINE MaybeFault assemble(const Mean& mean, const SquaredScale& squared_scale,
                                 const S& shape, std::optional<Prediction>& result) const {
    if constexpr (has_several) {
      Vector<Scalar> means(target_count());
      Vector<Scalar> squared_scales(target_count());
      for (Index k = 0; k < target_count(); ++k) {
        means(k) = static_cast<Scalar>(mean(k));
        squared_scales(k) = static_cast<Scalar>(squared_scale(k));
      }
      if (!means.allFinite() || !squared_scales.allFinite()) return result_overflow;
      result.emplace(std::move(means), std::move(squared_scales), shape);
    } else {
      const auto location = static_cast<Scalar>(mean(0));
      const T squared = squared_scale(0);
      if (!std::isfinite(location) || !std::isfinite(static_cast<Scalar>(squared))) {
        return result_overflow;
      }
      result.emplace(location, squared, shape);
    }
    return std::nullopt;
  }

  template <InputFor<Map> X>
  BLR_INLINE MaybeFault at_one(const X& x, T noise_share, std::optional<Prediction>& result) const {
    if (const MaybeFault fault = check_posteriors()) return fault;
    const auto posterior = state().posterior();
    typename State::Row row(size() + target_count());
    T quadratic_form = 0;
    if (const MaybeFault fault =
            project_input(feature_map(), posterior.gaussian, x, row, quadratic_form)) {
      return fault;
    }
    return assemble([&](Index k) BLR_INLINE_LAMBDA { return posterior.gaussian.fitted(row, k); },
                    [&](Index k) BLR_INLINE_LAMBDA {
                      const T noise =
                          k == 0 ? posterior.squared_scale : state().posterior(k).squared_scale;
                      return noise * (quadratic_form + noise_share);
                    },
                    predictive_shape(state(), posterior.shape, noise_share > 0), result);
  }

  template <InputFor<Map> X>
  [[nodiscard]] BLR_INLINE Prediction at_one(const char* function, const X& x,
                                             T noise_share) const {
    std::optional<Prediction> result;
    require(function, at_one(x, noise_share, result));
    return *std::move(result);
  }

  /// Empty unless the batch is short, and all is well with it.
  template <BatchFor<Map> X>
  [[nodiscard]] BLR_INLINE std::optional<Batches> at_few(const X& inputs, T noise_share) const {
    const auto posterior = state().posterior();
    const auto reader = make_reader(inputs, input_size(feature_map()) == 1);
    std::array<T, most_few_rows> fitted;
    std::array<T, most_few_rows> quadratic_forms;
    if (!try_project_short<Map>(posterior.gaussian.factor(), reader, fitted.data(),
                                quadratic_forms.data())) {
      return std::nullopt;
    }
    Vector<Scalar> means(reader.rows());
    Vector<Scalar> squared_scales(reader.rows());
    for (Index i = 0; i < reader.rows(); ++i) {
      means(i) = static_cast<Scalar>(fitted.data()[i]);
      squared_scales(i) =
          static_cast<Scalar>(posterior.squared_scale * (quadratic_forms.data()[i] + noise_share));
      if (!std::isfinite(means(i)) || !std::isfinite(squared_scales(i))) return std::nullopt;
    }
    return std::optional<Batches>(std::in_place, std::move(means), std::move(squared_scales),
                                  predictive_shape(state(), posterior.shape, noise_share > 0));
  }

  template <BatchFor<Map> X, NoiseShares<T> Shares>
  [[nodiscard]] Batches at_each(const char* function, const X& inputs, const Shares& shares) const {
    require(function, check_posteriors());
    if constexpr (!has_several && Real<Shares> && InputsInMemory<X, Map, T> &&
                  requires { state().gaussian().factor(); }) {
      if (std::optional<Batches> few = at_few(inputs, shares)) return *std::move(few);
    }
    const QuerySourceOf<T, Map, X> rows(function, feature_map(), inputs);
    require(function, check_share_count(shares, rows.rows()));
    BatchMoments<Scalar> moments(rows.rows(), target_count(), common_share<T>(shares));
    for (Index k = 0; k < target_count(); ++k) {
      moments.scale(k) = state().posterior(k).squared_scale;
    }
    const auto posterior = state().posterior();
    require_projected(function, posterior.gaussian.project(rows, moments), rows);
    if constexpr (!Real<Shares>) require(function, add_noise(moments, target_count(), shares));
    return per_index([&](Index k) {
      return Batch<Scalar, S>(std::move(moments.means(k)), std::move(moments.squared_scales(k)),
                              predictive_shape(state(), posterior.shape, has_noise(shares)));
    });
  }

  template <BatchFor<Map> X, NoiseShares<T> Shares>
  [[nodiscard]] Joints at_all(const char* function, const X& inputs, const Shares& shares) const {
    require(function, check_posteriors());
    const QuerySourceOf<T, Map, X> rows(function, feature_map(), inputs);
    require(function, check_joint_size(rows.rows()));
    require(function, check_share_count(shares, rows.rows()));
    return per_target([&](const Target& one) {
      const auto [gaussian, squared_scale, shape] = one.posterior();
      Projection<T> projection;
      require_projected(
          function,
          project_together(gaussian, feature_map(), std::sqrt(squared_scale), projection, rows),
          rows);
      return Joint<Scalar, S>(std::move(projection), Shares(shares * squared_scale),
                              predictive_shape(state(), shape, has_noise(shares)));
    });
  }
};

}  // namespace blr::detail
