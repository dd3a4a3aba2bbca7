#pragma once

// A bounded sample of a stream of vectors: the extremes of each column, and a bottom-k sample,
// which is the distinct rows of least hash. It is uniform over the distinct rows whatever their
// order, it needs no random state, and two samples merge into that of both streams.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/scratch.hpp"
#include "blr/core/types.hpp"
#include "blr/features/sparse_rows.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Index max_sampled_rows = 128;

/// How a sample spends its room on rows of some width.
struct SampleShape {
  Index width = 0;
  /// The rows with the least and the greatest value of each column. Where those would take over
  /// half the room, the two corners of the bounding box stand in for them.
  Index extremes = 0;
  Index sampled = 0;

  static constexpr SampleShape within(Index room, Index width) {
    const Index extremes = width <= room / 4 / width ? 2 * width : 2;
    return {width, extremes, std::clamp<Index>(room / width - extremes, 2, max_sampled_rows)};
  }
  [[nodiscard]] constexpr Index numbers() const { return width * (extremes + sampled); }
};

/// With `Room`, it holds about that many numbers inside itself. Rows wider than a quarter of that,
/// and all rows if `Room` is Dynamic, go to the heap, in one allocation. If `Width` is Dynamic the
/// first row sets it, and rows of another width are left out.
template <int Width, int Room>
class InputSample {
  static constexpr SampleShape shape_for(Index width) {
    constexpr Index heap_room = 4096;
    constexpr Index least_rows = 18;
    const bool is_inline = Room != Dynamic && width <= Room / 4;
    return SampleShape::within(is_inline ? Room : std::max(heap_room, least_rows * width), width);
  }
  static constexpr bool is_fixed = Width != Dynamic && Room != Dynamic && Width <= Room / 4;
  static constexpr Index inline_count = is_fixed ? shape_for(Width).numbers() : std::max(Room, 0);

 public:
  [[nodiscard]] Index width() const { return shape().width; }
  [[nodiscard]] Index extremes() const { return sampled_ > 0 ? shape().extremes : 0; }
  [[nodiscard]] Index size() const { return extremes() + sampled_; }

  /// The extremes come first, and then the others in the order of their hashes.
  [[nodiscard]] const double* row(Index i) const {
    return data() + width() * (i < extremes() ? i : extremes() + slots_.data()[i - extremes()]);
  }

  /// A copy, with a column for each row.
  [[nodiscard]] Matrix<double> columns() const {
    Matrix<double> result(size() > 0 ? width() : 0, size());
    for (Index i = 0; i < size(); ++i) std::copy_n(row(i), width(), result.col(i).data());
    return result;
  }

  void clear() { sampled_ = 0; }

  void add(const double* x, Index size) {
    if (!admits(x, size)) return;
    extend(x);
    offer(x);
  }

  /// Every row counts for the extremes, and every `step`th from `first` for the rest.
  void add_block(ConstBlock<double> rows, Index first, Index step) {
    Scratch<double> x(rows.cols());
    const auto gather = [&](Index i) {
      for (Index j = 0; j < rows.cols(); ++j) x.data()[j] = rows(i, j);
      return x.data();
    };
    if (sampled_ == 0) add(gather(0), rows.cols());
    if (sampled_ == 0 || rows.cols() != width()) return;
    for (Index j = 0; j < width(); ++j) {
      const auto column = rows.col(j);
      if (column.minCoeff() >= least(j)[j] && column.maxCoeff() <= (least(j) + width())[j]) {
        continue;
      }
      const auto [lowest, highest] =
          std::minmax_element(column.data(), column.data() + rows.rows());
      if (has_corners()) {
        extend_column(j, lowest, 1);
        extend_column(j, highest, 1);
      } else {
        extend(gather(lowest - column.data()));
        extend(gather(highest - column.data()));
      }
    }
    for (Index i = first; i < rows.rows(); i += step) offer(gather(i));
  }

  /// Takes in another sample, given as `row` gives it.
  template <std::invocable<Index> RowAt>
  void merge(Index size, Index extremes, Index rows, const RowAt& row_at) {
    const bool was_empty = sampled_ == 0;
    if (rows == 0 || !admits(row_at(0), size)) return;
    for (Index i = 0; i < extremes; ++i) {
      if (was_empty && extremes == shape().extremes) {
        std::copy_n(row_at(i), size, data() + i * size);  // This keeps the winner of each tie.
      } else {
        extend(row_at(i));
      }
    }
    for (Index i = extremes; i < rows; ++i) offer(row_at(i));
  }

 private:
  [[nodiscard]] SampleShape shape() const {
    if constexpr (is_fixed) {
      constexpr SampleShape fixed = shape_for(Width);
      return fixed;
    } else {
      return shape_;
    }
  }
  [[nodiscard]] bool is_on_heap() const { return !is_fixed && shape_.numbers() > inline_count; }
  [[nodiscard]] double* data() { return is_on_heap() ? heap_.data() : inline_.data(); }
  [[nodiscard]] const double* data() const { return is_on_heap() ? heap_.data() : inline_.data(); }
  [[nodiscard]] bool has_corners() const { return shape().extremes < 2 * width(); }

  /// The row with the least value of column j. That with the greatest follows it.
  [[nodiscard]] double* least(Index j) { return data() + (has_corners() ? 0 : 2 * j * width()); }

  /// The first row starts as every extreme.
  bool admits(const double* x, Index size) {
    if (sampled_ > 0) return size == width();
    if (size == 0 || (Width != Dynamic && size != Width)) return false;
    shape_ = shape_for(size);
    if constexpr (!is_fixed) {
      if (is_on_heap()) heap_.resize(static_cast<std::size_t>(shape_.numbers()));
    }
    for (Index i = 0; i < shape().extremes; ++i) std::copy_n(x, size, data() + i * size);
    return true;
  }

  BLR_INLINE void extend(const double* x) {
    const Index size = width();
    const Index step = has_corners() ? 1 : 2 * size + 1;
    const double* const bounds = data();
    for (Index j = 0; j < size; ++j) {
      if (x[j] >= bounds[j * step] && x[j] <= bounds[j * step + size]) [[likely]] {
        continue;
      }
      if (has_corners()) {
        extend_column(j, x + j, 1);
      } else {
        extend_column(j, x, width());
      }
    }
  }

  /// `x` is a whole row, or the one value of column j. A NaN gives way to anything.
  void extend_column(Index j, const double* x, Index count) {
    const Index start = count == 1 ? j : 0;
    const double value = x[j - start];
    double* const lowest = least(j);
    double* const highest = lowest + width();
    if (!(value >= lowest[j]) && !std::isnan(value)) std::copy_n(x, count, lowest + start);
    if (!(value <= highest[j]) && !std::isnan(value)) std::copy_n(x, count, highest + start);
  }

  /// Multiply and xor-shift, with the constants of SplitMix64.
  [[nodiscard]] BLR_INLINE std::uint32_t hash_of(const double* x) const {
    std::uint64_t hash = 0x9e3779b97f4a7c15;
    for (Index j = 0; j < width(); ++j) {
      const auto bits = std::bit_cast<std::uint64_t>(x[j]);
      hash = std::rotl(hash, 23) + (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    }
    return static_cast<std::uint32_t>(((hash ^ (hash >> 27)) * 0x94d049bb133111eb) >> 32);
  }

  BLR_INLINE void offer(const double* x) {
    const std::uint32_t hash = hash_of(x);
    if (sampled_ < shape().sampled || hash < hashes_.data()[sampled_ - 1]) insert(x, hash);
  }

  BLR_NOINLINE void insert(const double* x, std::uint32_t hash) {
    std::uint32_t* const hashes = hashes_.data();
    std::uint8_t* const slots = slots_.data();
    const std::uint32_t* const below =
        last_not_above(hashes, sampled_, [hash](std::uint32_t other) { return other <= hash; });
    if (sampled_ > 0 && *below == hash) return;
    const Index place = (below - hashes) + (sampled_ > 0 && *below < hash ? 1 : 0);
    // A full sample gives up the slot of its greatest hash.
    const auto slot =
        sampled_ < shape().sampled ? static_cast<std::uint8_t>(sampled_++) : slots[sampled_ - 1];
    std::copy_backward(hashes + place, hashes + sampled_ - 1, hashes + sampled_);
    std::copy_backward(slots + place, slots + sampled_ - 1, slots + sampled_);
    hashes[place] = hash;
    slots[place] = slot;
    std::copy_n(x, width(), data() + (shape().extremes + slot) * width());
  }

  SampleShape shape_;
  Index sampled_ = 0;
  std::array<std::uint32_t, max_sampled_rows> hashes_{};  // ascending
  std::array<std::uint8_t, max_sampled_rows> slots_{};    // where the row of each hash is
  std::array<double, static_cast<std::size_t>(inline_count)> inline_{};
  std::conditional_t<is_fixed, std::array<double, 0>, std::vector<double>> heap_{};
};

/// Leaves out each column that has the bits of an earlier one.
template <Real T>
Matrix<T> distinct_columns(Matrix<T> all) {
  const std::size_t bytes = sizeof(T) * static_cast<std::size_t>(all.rows());
  Index kept = 0;
  for (Index i = 0; i < all.cols(); ++i) {
    Index k = 0;
    while (k < kept && std::memcmp(all.col(k).data(), all.col(i).data(), bytes) != 0) ++k;
    if (k == kept) all.col(kept++) = all.col(i);
  }
  return all.leftCols(kept);
}

}  // namespace blr::detail
