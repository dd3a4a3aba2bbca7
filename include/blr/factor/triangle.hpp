#pragma once

// The root-free Cholesky factor A = Uᵀ diag(d) U of a sum of outer products of rows: U is upper
// triangular with a unit diagonal, and the pivots d are not negative. A zero pivot, whose row of
// U is zero too, is a direction with no information. An infinite pivot fixes its weight exactly.
//
// With several targets, the products between their residuals are not needed. So U may stop after
// `height` rows, and each later column keeps only its pivot. Time and memory are then linear in the
// number of those rowless columns.
//
// On a microcontroller a factor of fixed size is packed: it has no padding, and each row starts at
// the diagonal. The kernels for one row take it as it is, since their packs have one lane there.
// Those for batches need `with_padding`.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/scratch.hpp"
#include "blr/core/types.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

/// Rows are stored in groups that start on a cache line and can be read in whole packs.
inline constexpr Index row_group = 8;

constexpr Index padded_size(Index size) { return (size + row_group - 1) & -row_group; }

/// The height of a factor of these columns: its size, or else whole groups.
constexpr Index height_for(Index features, Index targets) {
  return targets == 1 ? features + 1 : std::min(features + targets, padded_size(features));
}

/// No product that a kernel forms can overflow while the trace of A stays below this.
template <Real T>
inline constexpr T max_trace = std::numeric_limits<T>::max() / (1 << 20);

/// Sums of squares below this may have lost terms to underflow.
template <Real T>
inline constexpr T min_reliable = std::numeric_limits<T>::min() / epsilon_v<T>;

/// Refers to a factor. `Value` is const for one that may only be read.
template <Real Value>
class TriangleView {
  using T = std::remove_const_t<Value>;

 public:
  BLR_INLINE TriangleView(Value* data, Index size, Index rowless = 0)
      : data_(data),
        size_(static_cast<std::int32_t>(size)),
        rowless_(static_cast<std::int32_t>(rowless)) {}

  // NOLINTNEXTLINE(google-explicit-constructor)
  BLR_INLINE operator TriangleView<const T>() const { return {data_, size_, rowless_}; }

  static constexpr Index storage(Index size, Index rowless = 0) {
    const Index padded = padded_size(size);
    const Index rows = padded_size(size - rowless);
    return row_group + padded + rows * (padded - rows / 2 + row_group / 2);
  }

  static constexpr Index packed_storage(Index size) {
    return packed_header + size * (size + 3) / 2;
  }

  /// The mark is in the data, after the trace, so that a view can be made from a bare pointer.
  void mark_packed() const { std::memcpy(data_ + 1, &packed_mark, sizeof packed_mark); }
  [[nodiscard]] BLR_INLINE bool is_packed() const {
    std::uint32_t mark = 0;
    if constexpr (is_microcontroller) std::memcpy(&mark, data_ + 1, sizeof mark);
    return mark == packed_mark;
  }

  [[nodiscard]] BLR_INLINE Index size() const { return size_; }
  [[nodiscard]] BLR_INLINE Index rowless() const { return rowless_; }
  [[nodiscard]] BLR_INLINE Index height() const { return size_ - rowless_; }
  [[nodiscard]] BLR_INLINE Value* data() const { return data_; }

  /// Of A, without the infinite pivots, or a bound above it.
  [[nodiscard]] BLR_INLINE Value& trace() const { return data_[0]; }

  /// Padded with ones.
  [[nodiscard]] BLR_INLINE Value* pivots() const {
    return data_ + (is_packed() ? packed_header : row_group);
  }

  /// The distance from row i to the next in its group.
  [[nodiscard]] BLR_INLINE Index stride(Index i) const {
    return padded_size(size_) - (i & -row_group);
  }

  /// row(i)[j] is U(i, j) for j > i, and i is below the height. It is zero from the start of i's
  /// group to i, and in the padding.
  [[nodiscard]] BLR_INLINE Value* row(Index i) const {
    if (is_packed()) return data_ + (packed_header + size_ + (i * (2 * size() - i - 1) >> 1));
    const Index padded = padded_size(size_);
    const Index group = i & -row_group;
    const Index before = group * (padded - (group >> 1) + row_group / 2);
    return data_ + row_group + (padded + before + (i - group) * (padded - group) - group);
  }

  /// U(i, j) for j from i + 1 to `end` - 1.
  [[nodiscard]] auto tail(Index i, Index end) const {
    using Part = std::conditional_t<std::is_const_v<Value>, const Vector<T>, Vector<T>>;
    return Eigen::Map<Part>(row(i) + i + 1, end - i - 1);
  }

  [[nodiscard]] bool is_exact(Index i) const { return std::isinf(pivots()[i]); }

 private:
  static constexpr Index packed_header = 2;
  static constexpr std::uint32_t packed_mark = 0x6B636170;

  Value* data_;
  std::int32_t size_;  // Narrow, so that a view is passed in two registers.
  std::int32_t rowless_;
};

template <Real T>
using ConstTriangleView = TriangleView<const T>;

template <Real T>
void copy_triangle(std::type_identity_t<ConstTriangleView<T>> from, TriangleView<T> to) {
  const Index size = to.size();
  if (!from.is_packed() && !to.is_packed()) {
    std::copy_n(from.data(), TriangleView<T>::storage(size, to.rowless()), to.data());
    return;
  }
  to.trace() = from.trace();
  std::copy_n(from.pivots(), size, to.pivots());
  for (Index i = 0; i < size; ++i) std::copy_n(from.row(i) + i, size - i, to.row(i) + i);
}

/// Owns a factor, which starts at zero. A small fixed size needs no heap.
template <Real T, int Size = Dynamic, bool MayPack = is_microcontroller>
class Triangle {
  static constexpr bool is_inline = Size != Dynamic && Size <= max_inline_size + 1;
  static constexpr std::size_t inline_count = is_inline && MayPack
                                                  ? TriangleView<T>::packed_storage(Size)
                                                  : TriangleView<T>::storage(is_inline ? Size : 0);

 public:
  static constexpr bool is_packed = is_inline && MayPack;

  explicit Triangle(Index size) : Triangle(size, size) {}

  /// At a fixed size, the height is the size.
  Triangle(Index size, Index height)
      : size_(static_cast<std::int32_t>(size)), rowless_(static_cast<std::int32_t>(size - height)) {
    start_empty();
  }

  explicit Triangle(ConstTriangleView<T> other)
      : size_(static_cast<std::int32_t>(other.size())),
        rowless_(static_cast<std::int32_t>(other.rowless())) {
    const Index count = TriangleView<T>::storage(size_, rowless_);
    if (is_packed || other.is_packed()) {
      start_empty();
      copy_triangle(other, view());
    } else if constexpr (is_inline) {
      std::copy_n(other.data(), count, values_.data());
    } else {
      values_.assign(other.data(), other.data() + count);
    }
  }

  [[nodiscard]] BLR_INLINE Index size() const { return Size == Dynamic ? size_ : Size; }
  [[nodiscard]] BLR_INLINE TriangleView<T> view() { return {values_.data(), size(), rowless()}; }
  [[nodiscard]] BLR_INLINE ConstTriangleView<T> view() const {
    return {values_.data(), size(), rowless()};
  }

 private:
  [[nodiscard]] BLR_INLINE Index rowless() const { return Size == Dynamic ? rowless_ : 0; }

  void start_empty() {
    if constexpr (!is_inline) {
      values_.resize(static_cast<std::size_t>(TriangleView<T>::storage(size(), rowless_)));
    }
    if constexpr (is_packed) {
      view().mark_packed();
    } else {
      std::fill(view().pivots() + size(), view().pivots() + padded_size(size()), T{1});
    }
  }

  using Storage =
      std::conditional_t<is_inline, std::array<T, inline_count>, std::vector<T, LineAllocator<T>>>;

  alignas(is_inline && !is_packed ? cache_line : alignof(Storage)) Storage values_{};
  std::int32_t size_;
  std::int32_t rowless_;
};

/// Returns `change(view of the factor)`, which may rely on the padding.
template <Real T, int Size, std::invocable<TriangleView<T>> Change>
bool with_padding(Triangle<T, Size>& factor, const Change& change) {
  if constexpr (Triangle<T, Size>::is_packed) {
    Triangle<T, Size, false> padded(factor.view());
    const bool result = change(padded.view());
    copy_triangle<T>(padded.view(), factor.view());
    return result;
  } else {
    return change(factor.view());
  }
}

/// What A += scale · B does to the rowless columns, once the rows of B are in.
template <Real T>
void add_rowless_pivots(TriangleView<T> factor, std::type_identity_t<ConstTriangleView<T>> other,
                        T scale) {
  for (Index j = factor.height(); j < factor.size(); ++j) {
    factor.pivots()[j] += scale * other.pivots()[j];
  }
}

template <Real T>
bool has_exact_pivot(ConstTriangleView<T> factor) {
  return std::any_of(factor.pivots(), factor.pivots() + factor.size(),
                     [](T d) { return std::isinf(d); });
}

/// The sum of the logarithms of the positive pivots among the first `count`.
template <Real T>
T log_pivot_product(ConstTriangleView<T> factor, Index count) {
  T sum = 0;
  for (Index i = 0; i < count; ++i) {
    if (factor.pivots()[i] > 0) sum += std::log(factor.pivots()[i]);
  }
  return sum;
}

/// Sets the trace from the other entries. False if it is past its limit, or NaN.
template <Real T>
[[nodiscard]] bool recompute_trace(TriangleView<T> factor) {
  T trace = 0;
  for (Index i = 0; i < factor.size(); ++i) {
    if (factor.is_exact(i)) continue;
    const T pivot = factor.pivots()[i];
    trace += pivot + (i < factor.height()
                          ? (std::sqrt(pivot) * factor.tail(i, factor.size())).squaredNorm()
                          : 0);
  }
  factor.trace() = trace;
  return trace <= max_trace<T>;
}

/// Rows of the upper-triangular R = diag(√d) U, for which RᵀR = A, from row `first` on.
template <Real T>
void write_root_rows(ConstTriangleView<T> factor, Index first, Block<T> rows) {
  const Index size = rows.cols();
  for (Index j = first; j < size; ++j) std::fill_n(&rows(0, j), rows.rows(), T{0});
  for (Index i = first; i < first + rows.rows(); ++i) {
    const T root = rows(i - first, i) = std::sqrt(factor.pivots()[i]);
    if (factor.is_exact(i)) continue;
    const T* const u = factor.row(i);
    for (Index j = i + 1; j < size; ++j) rows(i - first, j) = root * u[j];
  }
}

/// The first `size` rows and columns of R.
template <Real T>
Matrix<T> dense_root(ConstTriangleView<T> factor, Index size) {
  Matrix<T> root(size, size);
  write_root_rows(factor, 0, block_at(root.data(), size, size, size));
  return root;
}

}  // namespace blr::detail
