#pragma once

// N rows carry no information on u outside their span. So the posterior is that of an ordinary
// regression on the rows' coordinates in an orthonormal basis of the span, and the prior elsewhere.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/state/dense/dense_state.hpp"
#include "blr/state/prior.hpp"
#include "blr/state/wide/coordinates.hpp"
#include "blr/state/wide/prior_whitening.hpp"
#include "blr/state/wide/row_rounding.hpp"
#include "blr/state/wide/row_space.hpp"
#include "blr/state/wide/wide_gaussian.hpp"

namespace blr::inline BLR_ABI::detail {

/// A basis mixes the features, so the coordinates of small ones take on about ε² of the largest.
/// This refuses rows where that error would be significant against the prior.
template <Real T>
MaybeFault check_mixing(const CoordinateRows<T>& rows, const PriorWhitening<T>& whitening,
                        const RowSpace<T>& space) {
  const T most = std::pow(epsilon_v<T>, T{-1.375});
  T squares = 0;
  for (Index k = 0; k < space.rank(); ++k) {
    squares += rows.values.col(whitening.intercepts() + k).cwiseAbs2().dot(rows.weights);
  }
  if (squares / whitening.ridge <= most * most) return std::nullopt;
  const T scale_ratio = space.reach().maxCoeff() * inverses_or_zeros(space.reach()).maxCoeff();
  if (scale_ratio <= most) return std::nullopt;
  return Fault{Status::digits_lost,
               "the ratio of the largest feature to the smallest, under this prior,", scale_ratio,
               "standardize the columns or narrow the prior, since the limit is", most};
}

/// The ModelState of a wide model, in O(rank · D) memory. The weights of `inner` are the value at
/// the origin, if the intercept is flat, and then the coordinates of u.
template <Real Scalar, NoiseModel Noise>
struct WideState {
  using T = Wide<Scalar>;
  using Inner = DenseState<Scalar, Dynamic, Noise>;
  using S = typename Inner::S;
  using Gaussian = WideGaussian<T>;
  using Row = typename Gaussian::Row;
  static constexpr Index max_features = max_wide_dimension;
  /// The error of a coordinate, as a share of its whole row.
  static constexpr T coordinate_rounding = epsilon_v<T>;

  PriorWhitening<T> whitening;
  RowSpace<T> space;
  Inner inner;

  WideState(PriorWhitening<T> prior, RowSpace<T> basis, Inner coordinates)
      : whitening(std::move(prior)), space(std::move(basis)), inner(std::move(coordinates)) {}

  /// With a basis, but before any row has entered `inner`.
  WideState(PriorWhitening<T> prior, RowSpace<T> basis, const Noise& noise, const char* function)
      : whitening(std::move(prior)),
        space(std::move(basis)),
        inner(Inner(whitening.intercepts(), prior::flat(), noise, function)
                  .appended(whitening.intercepts() + space.rank(), whitening.ridge)) {}

  template <PriorForm Prior>
  WideState(Index features, const Prior& prior, const Noise& noise, const char* function)
      : WideState(whitening_of(function, prior, features,
                               NoisePosterior<T, Noise>(function, noise).prior_scale()),
                  RowSpace<T>(features), noise, function) {}

  /// With more features, which were zero in every row so far, and a prior for their weights.
  template <PriorForm Prior>
  WideState(const WideState& other, Index features, const Prior& prior)
      : WideState(
            other.whitening.followed_by(whitening_of("extended", prior, features - other.size(),
                                                     other.inner.noise().prior_scale())),
            other.padded_space(features), other.inner) {}

  [[nodiscard]] Index size() const { return whitening.size(); }
  [[nodiscard]] static Index targets() { return 1; }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return inner.row_counts(); }

  [[nodiscard]] MaybeFault learn(Row& row, T weight) {
    const Matrix<T> values = Eigen::Map<const Matrix<T>>(row.values(), 1, size() + 1);
    return learn(MatrixSource<T>(values, &weight), RowCounts<T>(1, weight));
  }

  [[nodiscard]] MaybeFault learn(const RowSource<T>& source, const RowCounts<T>& counts) {
    if (const MaybeFault fault = check_room(size(), space.rank(), source.rows())) return fault;
    Undo undo(*this);
    const auto rows = take_coordinates(source, whitening, space, row_counts().count() == 0);
    if (!rows) return sums_overflow;
    if (const MaybeFault fault = check_row_scale(*rows)) return fault;
    Inner next = inner.appended(whitening.intercepts() + space.rank(), whitening.ridge);
    if (const MaybeFault fault = next.learn(rows->source(), counts)) return fault;
    if (const MaybeFault fault = check_mixing(*rows, whitening, space)) return fault;
    if (const MaybeFault fault =
            check_dropped(*rows, whitening, space, next.row_counts().count())) {
      return fault;
    }
    const RowRounding<T> rounding(whitening, space, next.factor().triangle());
    if (const MaybeFault fault = rounding.check_pivots()) return fault;
    inner = std::move(next);
    undo.cancel();
    return std::nullopt;
  }

  [[nodiscard]] Gaussian gaussian() const { return {whitening, space, inner.gaussian()}; }
  [[nodiscard]] ScaledGaussian<Gaussian, S> posterior(Index /*target*/ = 0) const {
    return lifted(inner.posterior());
  }
  [[nodiscard]] ScaledGaussian<Gaussian, S> prior(const char* function) const {
    return lifted(inner.prior(function));
  }

  // The rows carry no information outside their span, so the inner regression answers the rest.
  [[nodiscard]] MaybeFault check_determined() const { return inner.check_determined(); }
  [[nodiscard]] MaybeFault check_posterior(Index /*target*/ = 0) const {
    return inner.check_posterior();
  }
  [[nodiscard]] MaybeFault check_evidence(bool has_intercept, Index /*target*/ = 0) const {
    return inner.check_evidence(has_intercept);
  }
  [[nodiscard]] T log_evidence(Index /*target*/ = 0) const { return inner.log_evidence(); }
  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const requires
      HasDegreesOfFreedom<S> {
    return inner.noise_posterior(function);
  }
  void discount(T degrees, const char* function) requires HasDegreesOfFreedom<S> {
    inner.discount(degrees, function);
  }

 private:
  [[nodiscard]] RowSpace<T> padded_space(Index features) const {
    require("extended", check_room(features, space.rank(), 0));
    Matrix<T> vectors = Matrix<T>::Zero(features, space.rank());
    vectors.topRows(size()) = space.vectors();
    Vector<T> reach = Vector<T>::Zero(features);
    reach.head(size()) = space.reach();
    return {read_only(block_at(vectors.data(), features, vectors.cols(), features)),
            std::move(reach)};
  }

  [[nodiscard]] ScaledGaussian<Gaussian, S> lifted(
      const ScaledGaussian<DenseGaussian<T>, S>& inside) const {
    return {{whitening, space, inside.gaussian}, inside.squared_scale, inside.shape};
  }

  // A row far larger than those of earlier updates cannot be pivoted before them. Subtracting the
  // mean, as a flat intercept does, then passes its rounding error on to them.
  [[nodiscard]] MaybeFault check_row_scale(const CoordinateRows<T>& rows) const {
    if (!whitening.has_flat_intercept) return std::nullopt;
    const T most = T{2e-7} / epsilon_v<T>;
    const T* const pivots = inner.factor().triangle().pivots();
    const T excess =
        std::sqrt(excess_over<T>(rows, 1, {pivots + 1, pivots + inner.size()}, pivots[0]));
    if (!(excess > most)) return std::nullopt;
    return Fault{Status::digits_lost, "the ratio of a row's size to that of the earlier rows",
                 excess, "leave it out, or give it in the first batch, since the limit is", most};
  }

  // The basis is too large to copy for each update, so it grows in place.
  class Undo {
   public:
    explicit Undo(WideState& state)
        : state_(&state),
          rank_(state.space.rank()),
          reach_(state.space.reach()),
          origin_(state.whitening.origin) {}
    Undo(const Undo&) = delete;
    Undo& operator=(const Undo&) = delete;
    ~Undo() {
      if (state_ == nullptr) return;
      state_->space.restore(rank_, std::move(reach_));
      state_->whitening.origin = std::move(origin_);
    }

    void cancel() { state_ = nullptr; }

   private:
    WideState* state_;
    Index rank_;
    Vector<T> reach_;
    Vector<T> origin_;
  };
};

}  // namespace blr::detail
