#pragma once

#include <cstdint>

#include "blr/core/types.hpp"
#include "blr/inference/tally.hpp"
#include "blr/linalg/absorb_batch.hpp"
#include "blr/linalg/rotations.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// The factor of [Φ y]ᵀW[Φ y], on top of whatever it starts from, and the tally of its rows. Its
/// last pivot is the residual sum of squares. Each `absorb` returns false, and changes nothing,
/// if a value is not finite or the sums would overflow.
template <Real Scalar, int Size>
class InformationFactor {
  using T = Wide<Scalar>;

 public:
  using Row = RowBuffer<Scalar, add_sizes(Size, 1)>;

  explicit InformationFactor(Index features) : triangle_(features + 1) {}

  [[nodiscard]] Index size() const { return triangle_.size() - 1; }
  [[nodiscard]] TriangleView<T> triangle() { return triangle_.view(); }
  [[nodiscard]] ConstTriangleView<T> triangle() const { return triangle_.view(); }

  [[nodiscard]] std::int64_t count() const { return tally_.count(); }
  [[nodiscard]] T effective_count() const { return static_cast<T>(count()); }
  [[nodiscard]] T log_weight_sum() const { return tally_.log_weight_sum(); }

  /// The upper-triangular R, of size D + 1, with RᵀR = [Φ y]ᵀW[Φ y].
  [[nodiscard]] Matrix<T> root() const { return dense_root(triangle(), size() + 1); }

  /// The row holds the features and then the target. Its weight is positive.
  [[nodiscard]] BLR_INLINE bool absorb(Row& row, T weight) {
    if (!absorb_row(triangle(), row.values(), row.wide(), weight)) return false;
    tally_.add(weight);
    return true;
  }

  template <Real Given>
  [[nodiscard]] bool absorb(const RowSource<Given>& rows, const Tally<T>& tally) {
    if (!absorb_batch(triangle(), rows)) return false;
    tally_.add(tally);
    return true;
  }

  /// `other` is another object of the same size.
  [[nodiscard]] bool absorb(const InformationFactor& other) {
    if (!absorb_triangle(triangle(), other.triangle())) return false;
    tally_.add(other.tally_);
    return true;
  }

 private:
  Triangle<T, add_sizes(Size, 1)> triangle_;
  Tally<T> tally_;
};

}  // namespace blr::detail
