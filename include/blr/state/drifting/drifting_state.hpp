#pragma once

// A dense state whose weights move between rows. Its guards then mean this:
//
// - The prior is that of the weights before the first step. Its flat directions stay as many.
// - The condition monitor is told how far each step may have raised a variance.
// - The compensated means follow a random walk. A transition rounds them once.
// - Peaks serve removal and forgetting, which a drifting model does not have.

#include <algorithm>
#include <cmath>
#include <concepts>

#include "blr/state/dense/dense_state.hpp"
#include "blr/state/drifting/dynamics.hpp"
#include "blr/state/drifting/series.hpp"

namespace blr::inline BLR_ABI::detail {

/// A prior in which a weight that is fixed, but moves, starts with a negligible variance.
template <class Prior, Class Moving>
struct ReleasedPrior {
  const Prior& prior;
  const Moving& dynamics;
  Index first = 0;  ///< the weight at which the prior starts

  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    if (const MaybeFault fault = write_prior(prior, factor, static_cast<T>(scale))) return fault;
    for (Index i = 0; i + 1 < factor.size(); ++i) {
      if (factor.is_exact(i) && dynamics.moves(first + i)) {
        factor.pivots()[i] = 1 / least_drift_variance<T>;
      }
    }
    return std::nullopt;
  }
};

/// What `compare_models` must know of the rows, and drift erases from the factor. With
/// e = y - origin · φ(0), so that a large mean does not hide how y varies:
template <Real T, int Size>
struct RowSums {
  T origin = 0;
  T products = 0;                   ///< Σ w φ(0) e
  T squares = 0;                    ///< Σ w e²
  Vector<T, Size> feature_squares;  ///< Σ w φ²

  explicit RowSums(Index features) : feature_squares(Vector<T, Size>::Zero(features)) {}

  BLR_INLINE void add(const T* row, T weight) {
    const Index size = feature_squares.size();
    if (feature_squares(0) == 0 && row[0] == 1) origin = row[size];
    const T residual = row[size] - origin * row[0];
    products += weight * row[0] * residual;
    squares += weight * residual * residual;
    for (Index j = 0; j < size; ++j) feature_squares(j) += weight * row[j] * row[j];
  }
};

template <Real Scalar, int Size, NoiseModel Noise>
class DriftingState {
 public:
  using Dense = DenseState<Scalar, Size, Noise>;
  using T = Wide<Scalar>;
  using Gaussian = typename Dense::Gaussian;
  using S = typename Dense::S;
  using Row = typename Dense::Row;
  static constexpr Index max_features = max_dimension;

  Dynamics<T, Size> dynamics;
  Dense dense;
  LogProduct<T> loss;
  RowSums<T, Size> sums;

  template <class Prior, Drift Form>
  DriftingState(Index features, const Prior& prior, const Noise& noise, const Form& drift,
                const char* function)
      : dynamics(function, features, drift,
                 NoisePosterior<T, Noise>(function, noise).prior_scale()),
        dense(features, released(prior, 0), noise, function),
        sums(features) {
    follow_null_space();
  }

  /// With more features, and a prior and a drift for their weights.
  template <int OtherSize, class Prior, Drift Form>
  DriftingState(const DriftingState<Scalar, OtherSize, Noise>& other, Index features,
                const Prior& prior, const Form& drift)
      : dynamics(
            "extended", features,
            side_by_side(other.dynamics, Dynamics<T, Dynamic>("extended", features - other.size(),
                                                              drift, other.noise().prior_scale())),
            1),
        dense(other.dense, features, released(prior, other.size())),
        loss(other.loss),
        sums(features) {
    if (other.dynamics.has_transition()) require("extended", other.check_determined());
    if (dynamics.has_transition() && has_exact_pivot(dense.factor().triangle())) {
      raise("extended", {Status::unsupported, "a model with fixed weights cannot gain a transition",
                         std::nullopt, "give those weights a small prior variance in place of 0"});
    }
    sums.origin = other.sums.origin;
    sums.products = other.sums.products;
    sums.squares = other.sums.squares;
    sums.feature_squares.head(other.size()) = other.sums.feature_squares;
    follow_null_space();
  }

  /// A transition may carry the flat directions to any weight.
  void follow_null_space() {
    if (dynamics.has_transition()) dense.spread_null_space();
  }

  [[nodiscard]] BLR_INLINE MaybeFault advance(T dt) {
    if (const MaybeFault fault = dynamics.check_step(dt)) return fault;
    if (dt == 0) return std::nullopt;
    return evolve([&](Evolution<T>& state, Determination<T> determination)
                      BLR_INLINE_LAMBDA { return dynamics.advance(state, dt, determination); });
  }

  /// `step` changes the factor, or returns a fault.
  template <std::invocable<Evolution<T>&, Determination<T>> Step>
  [[nodiscard]] BLR_INLINE MaybeFault evolve(const Step& step) {
    const Determination<T> determination{status_of(check_determined()) != Status::undetermined,
                                         row_counts().effective_count()};
    MaybeFault fault;
    dense.evolve([&](InformationFactor<Scalar, Size>& factor) BLR_INLINE_LAMBDA {
      Evolution<T> state = evolution_of(factor);
      state.loss = loss;
      if (const MaybeFault refusal = step(state, determination)) [[unlikely]] {
        fault = refusal;
      }
      loss = state.loss;
      return 1 / state.growth;
    });
    return fault;
  }

  template <InnovationReport<T> Report = NoInnovation>
  [[nodiscard]] BLR_INLINE MaybeFault learn(Row& row, CountedWeight<T> weight,
                                            Report innovation = {}) {
    if (const MaybeFault fault = dense.learn(row, weight, innovation)) return fault;
    sums.add(row.values(), weight.total());
    return std::nullopt;
  }

  [[nodiscard]] MaybeFault learn(const RowSource<T>& rows, const RowCounts<T>& counts) {
    RowSums<T, Size> next = sums;
    Row row(size() + 1);
    visit_rows(rows, size() + 1, row.values(),
               [&](Index /*i*/, T weight) { next.add(row.values(), weight); });
    if (const MaybeFault fault = dense.learn(rows, counts)) return fault;
    sums = next;
    return std::nullopt;
  }

  /// Flat directions count with unit density, however many they are: the diffuse evidence.
  [[nodiscard]] MaybeFault check_evidence(bool /*has_intercept*/, Index /*target*/ = 0) const {
    return check_posterior();
  }
  [[nodiscard]] T log_evidence(Index /*target*/ = 0) const {
    return dense.log_evidence() - loss.value() / 2;
  }

  // The rest is the dense state's.
  [[nodiscard]] BLR_INLINE Index size() const { return dynamics.size(); }
  [[nodiscard]] static Index targets() { return 1; }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return dense.row_counts(); }
  [[nodiscard]] const NoisePosterior<T, Noise>& noise() const { return dense.noise(); }
  [[nodiscard]] BLR_INLINE bool can_report_innovation() const {
    return dense.can_report_innovation();
  }
  [[nodiscard]] BLR_INLINE MaybeFault check_determined() const { return dense.check_determined(); }
  [[nodiscard]] BLR_INLINE MaybeFault check_posterior(Index /*target*/ = 0) const {
    return dense.check_posterior();
  }
  [[nodiscard]] BLR_INLINE Gaussian gaussian() const { return dense.gaussian(); }
  [[nodiscard]] BLR_INLINE ScaledGaussian<Gaussian, S> posterior(Index /*target*/ = 0) const {
    return dense.posterior();
  }
  [[nodiscard]] ScaledGaussian<Gaussian, S> prior(const char* function) const {
    return dense.prior(function);
  }
  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const {
    return dense.noise_posterior(function);
  }
  void discount(T degrees, const char* function) { dense.discount(degrees, function); }

 private:
  template <class Prior>
  [[nodiscard]] ReleasedPrior<Prior, Dynamics<T, Size>> released(const Prior& prior,
                                                                 Index first) const {
    return {prior, dynamics, first};
  }
};

}  // namespace blr::detail
