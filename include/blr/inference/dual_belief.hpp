#pragma once

// N rows say nothing of u outside their span. So the posterior is that of an ordinary regression on
// the rows' coordinates in an orthonormal basis of the span, and the prior in every other
// direction.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/inference/belief.hpp"
#include "blr/inference/dual_coordinates.hpp"
#include "blr/inference/dual_frame.hpp"
#include "blr/inference/dual_rounding.hpp"
#include "blr/inference/prior.hpp"
#include "blr/linalg/row_space.hpp"

namespace blr::detail {

/// The most numbers in a basis: 16 GiB of doubles, or what a 32-bit Index can count.
inline constexpr long double max_basis_values =
    std::min<long double>(1ULL << 31, std::numeric_limits<Index>::max() >> 1);

/// Whether a basis of this rank may take in more rows.
inline MaybeFault check_room(Index size, Index rank, Index rows) {
  const Index most = std::min(size, rank + rows);
  if (most > max_dimension) {
    return Fault{Status::too_large, "the number of rows", reported(rank + rows),
                 "with so many features the limit is", max_dimension};
  }
  if (reported(most) * reported(size) <= max_basis_values) return std::nullopt;
  return Fault{Status::too_large, "rows × features", reported(most) * reported(size),
               "the limit is", max_basis_values};
}

/// A basis mixes the features, so the coordinates of small ones take on about ε² of the largest.
/// This refuses rows where that would show beside the prior.
template <Real T>
MaybeFault check_mixing(const WeightedRows<T>& rows, const DualFrame<T>& frame,
                        const RowSpace<T>& space) {
  const T most = std::pow(std::numeric_limits<T>::epsilon(), T{-1.375});
  T squares = 0;
  for (Index k = 0; k < space.rank(); ++k) {
    squares += rows.values().col(frame.intercepts() + k).cwiseAbs2().dot(rows.weights());
  }
  if (squares / frame.ridge <= most * most) return std::nullopt;
  const T spread = space.reach().maxCoeff() * inverses_or_zeros(space.reach()).maxCoeff();
  if (spread <= most) return std::nullopt;
  return Fault{Status::digits_lost, "the largest feature over the smallest, under this prior,",
               spread, "standardize the columns or narrow the prior, since the limit is", most};
}

/// A prior, a noise model and all the rows so far, in O(rank · D) memory. The weights of `inner`
/// are the value at the origin, if the intercept is flat, and then the coordinates of u.
template <Real Scalar, NoiseModel Noise>
struct DualBelief {
  using T = Wide<Scalar>;
  using Inner = Belief<Scalar, Dynamic, Noise>;

  DualFrame<T> frame;
  RowSpace<T> space;
  Inner inner;

  /// Before any row has entered `inner`.
  static DualBelief start(const char* function, DualFrame<T> frame, RowSpace<T> space,
                          const Noise& noise) {
    Inner inner = Inner(frame.intercepts(), prior::flat(), noise, function)
                      .widened(frame.intercepts() + space.rank(), frame.ridge);
    return {std::move(frame), std::move(space), std::move(inner)};
  }

  /// Returns `unusable` if a value is not finite or the sums would overflow. After any fault, and
  /// if the source throws, nothing has changed.
  [[nodiscard]] MaybeFault absorb(const RowSource<T>& source, const Tally<T>& tally,
                                  const Fault& unusable) {
    Undo undo(*this);
    const auto rows = take_coordinates(source, frame, space, inner.tally().count() == 0);
    if (!rows) return unusable;
    if (const MaybeFault fault = check_dwarfing(*rows)) return fault;
    Inner next = inner.widened(frame.intercepts() + space.rank(), frame.ridge);
    if (!next.absorb(static_cast<const RowSource<T>&>(*rows), tally)) return unusable;
    if (const MaybeFault fault = check_mixing(*rows, frame, space)) return fault;
    if (const MaybeFault fault = check_dropped(*rows, frame, space, next.tally().count()))
      return fault;
    const RowRounding<T> rounding(frame, space, next.factor().triangle());
    if (const MaybeFault fault = rounding.check_pivots()) return fault;
    inner = std::move(next);
    undo.cancel();
    return std::nullopt;
  }

  [[nodiscard]] T log_evidence() const { return inner.log_evidence(); }
  [[nodiscard]] T noise_variance(const char* function) const {
    return inner.noise_variance(function);
  }

 private:
  // Rows of earlier updates cannot be put after one that dwarfs them. Taking off the mean, as a
  // flat intercept does, then spreads its rounding over them.
  [[nodiscard]] MaybeFault check_dwarfing(const WeightedRows<T>& rows) const {
    if (!frame.has_flat_intercept) return std::nullopt;
    const T most = T{2e-7} / std::numeric_limits<T>::epsilon();
    const T* const pivots = inner.factor().triangle().pivots();
    const T excess =
        std::sqrt(excess_over<T>(rows, 1, {pivots + 1, pivots + inner.size()}, pivots[0]));
    if (!(excess > most)) return std::nullopt;
    return Fault{Status::digits_lost, "the size of a row over that of the earlier ones", excess,
                 "leave it out, or give it in the first batch, since the limit is", most};
  }

  // The basis is too large to copy for each update, so it grows in place.
  class Undo {
   public:
    explicit Undo(DualBelief& belief)
        : belief_(&belief),
          rank_(belief.space.rank()),
          reach_(belief.space.reach()),
          origin_(belief.frame.origin) {}
    Undo(const Undo&) = delete;
    Undo& operator=(const Undo&) = delete;
    ~Undo() {
      if (belief_ == nullptr) return;
      belief_->space.restore(rank_, std::move(reach_));
      belief_->frame.origin = std::move(origin_);
    }

    void cancel() { belief_ = nullptr; }

   private:
    DualBelief* belief_;
    Index rank_;
    Vector<T> reach_;
    Vector<T> origin_;
  };
};

}  // namespace blr::detail
