#pragma once

// The arithmetic of a sparse factor, whose numbers V are scalars or pairs of them. All its O(n³)
// work is one operation: a product of two dense blocks, subtracted from scattered rows.

#include <algorithm>
#include <cmath>
#include <vector>

#include "blr/batch/dense/tiles.hpp"
#include "blr/batch/sparse/doubled_matrix.hpp"
#include "blr/rows/sparse_batch.hpp"
#include "blr/simd/arrays.hpp"
#include "blr/state/sparse/supernodes.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
BLR_INLINE T leading(T value) {
  return value;
}
template <Real T>
BLR_INLINE T leading(const Doubled<T>& value) {
  return value.high + value.low;
}

template <class V>
using ScalarOf = decltype(leading(V{}));

template <class V>
BLR_INLINE V reciprocal(const V& value) {
  if constexpr (Real<V>) {
    return 1 / value;
  } else {
    return value.reciprocal();
  }
}

/// From a scalar to a pair, or back.
template <class To, class From>
BLR_INLINE To converted(const From& value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else {
    return To{leading(value)};
  }
}

/// Below this length, a plain loop is quicker than vector instructions.
inline constexpr Index shortest_vector = 16;

/// to += factor · from
template <class V>
BLR_INLINE void add_multiple(V* to, const V factor, const V* from, Index count) {
  if constexpr (Real<V>) {
    if (count >= shortest_vector) return add_scaled(to, factor, from, count);
  }
  for (Index i = 0; i < count; ++i) to[i] = to[i] + factor * from[i];
}

template <class V>
BLR_INLINE V sum_of_products(const V* a, const V* b, Index count) {
  if constexpr (Real<V>) {
    if (count >= shortest_vector) return dot(a, b, count);
  }
  V sum{};
  for (Index i = 0; i < count; ++i) sum = sum + a[i] * b[i];
  return sum;
}

/// Column-major.
template <class V>
struct DenseBlock {
  const V* data;
  Index rows;
  Index columns;
  Index stride;

  BLR_INLINE const V* operator[](Index column) const { return data + column * stride; }
};

/// Where the rows of a product go: to `places[i] - offset`, or to i if there are no places.
struct RowPlaces {
  const int* places = nullptr;
  Index offset = 0;

  /// Adds rows from `first` on.
  template <class V>
  BLR_INLINE void add(V* to, const V* from, Index first, Index count) const {
    using T = ScalarOf<V>;
    const Index start = places ? places[first] - offset : first;
    if (!places || places[first + count - 1] - places[first] == count - 1) {
      if constexpr (Real<V>) return add_multiple(to + start, T{1}, from, count);
    }
    for (Index i = 0; i < count; ++i) {
      V& entry = to[places ? places[first + i] - offset : start + i];
      entry = entry + from[i];
    }
  }
};

/// Holds the buffers of the product, so each thread needs its own.
template <class V>
class BlockProduct {
  using T = ScalarOf<V>;

 public:
  /// to(j)[rows(i)] -= Σ_k left(i, k) · right(k, j), for j below `columns`. With `is_lower`, the
  /// entries above the diagonal may be left out.
  template <std::invocable<Index, Index> Right, std::invocable<Index> To>
  BLR_INLINE void subtract(DenseBlock<V> left, Index columns, const Right& right, const To& to,
                           RowPlaces rows, bool is_lower = false) {
    if (left.rows == 0) return;
    if (left.columns > 1 && columns > 2 && left.rows * left.columns * columns >= least_tiled_work) {
      return subtract_tiled(left, columns, right, to, rows, is_lower);
    }
    if (sums_.size() < left.rows) sums_.resize(left.rows);
    for (Index j = 0; j < columns; ++j) {
      const Index first = is_lower ? j : 0;
      const Index count = left.rows - first;
      const V factor = -right(0, j);
      for (Index i = 0; i < count; ++i) sums_[i] = factor * left[0][first + i];
      for (Index k = 1; k < left.columns; ++k) {
        add_multiple(sums_.data(), V{-right(k, j)}, left[k] + first, count);
      }
      rows.add(to(j), sums_.data(), first, count);
    }
  }

 private:
  static constexpr Index least_tiled_work = 256;
  /// Whole tiles, which at the greatest depth stay in the second-level cache.
  static constexpr Index strip_rows = 144;
  static constexpr Index depth_limit = max_supernode_width;
  static constexpr Index stride = strip_rows * (Real<V> ? 1 : 2) + line_count<T>;

  template <class Right, class To>
  BLR_NOINLINE void subtract_tiled(DenseBlock<V> left, Index columns, const Right& right,
                                   const To& to, RowPlaces rows, bool is_lower) {
    for (Index done = 0; done < left.columns; done += depth_limit) {
      const Index depth = std::min(depth_limit, left.columns - done);
      const Index padded = round_up(columns, row_group);
      if (const Index needed = depth * padded; coefficients_.size() < needed) {
        coefficients_.resize(needed);
      }
      V* next = coefficients_.data();
      for (Index tile = 0; tile < columns; tile += row_group) {
        for (Index k = done; k < done + depth; ++k) {
          for (Index j = tile; j < tile + row_group; ++j) {
            *next++ = j < columns ? right(k, j) : V{};
          }
        }
      }
      targets_.clear();
      for (Index j = 0; j < columns; ++j) targets_.push_back(to(j));
      subtract_strips({left[done], left.rows, depth, left.stride}, rows, is_lower);
    }
  }

  void subtract_strips(DenseBlock<V> left, RowPlaces rows, bool is_lower) {
    const auto needed = static_cast<std::size_t>(stride * (left.columns + row_group));
    if (strip_.size() < needed) strip_.resize(needed);
    if (sums_.size() < strip_rows) sums_.resize(strip_rows);
    for (Index first = 0; first < left.rows; first += strip_rows) {
      const Index count = std::min(strip_rows, left.rows - first);
      const Columns<T> strip{strip_.data(), round_up(count, line_count<T>), stride};
      for (Index k = 0; k < left.columns; ++k) pack(left[k] + first, count, strip[k], strip.rows);
      const Index end = is_lower ? std::min(targets_.size(), first + count) : targets_.size();
      for (Index tile = 0; tile < end; tile += row_group) {
        multiply(strip, left.columns, coefficients_.data() + tile * left.columns);
        for (Index j = tile; j < std::min<Index>(tile + row_group, end); ++j) {
          rows.add(targets_[j], unpack(strip[left.columns + j - tile], count), first, count);
        }
      }
    }
  }

  static void pack(const V* from, Index count, T* to, Index padded) {
    if constexpr (Real<V>) {
      std::fill(std::copy_n(from, count, to), to + padded, T{0});
    } else {
      const typename DoubledMatrix<T>::Row column(to);
      for (Index i = 0; i < padded; ++i) column.set(i, i < count ? from[i] : V{});
    }
  }

  const V* unpack(T* from, [[maybe_unused]] Index count) {
    if constexpr (Real<V>) {
      return from;
    } else {
      const typename DoubledMatrix<T>::Row column(from);
      for (Index i = 0; i < count; ++i) sums_[i] = column[i];
      return sums_.data();
    }
  }

  /// Sets the tile of columns after the first `depth` to minus their combinations.
  static void multiply(Columns<T> strip, Index depth, const V* coefficients) {
    for (Index j = 0; j < row_group; ++j) {
      std::fill_n(strip[depth + j], strip.rows * (Real<V> ? 1 : 2), T{0});
    }
    if constexpr (Real<V>) {
      subtract_combinations<Fastest>(strip, depth, coefficients, row_group, strip[depth]);
    } else {
      using Column = typename DoubledMatrix<T>::Row;
      Fastest::run<T, 32>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        for (Index k = 0; k < depth * row_group; ++k) {
          Column(strip[depth + k % row_group])
              .template add<P>(-coefficients[k], Column(strip[k / row_group]), 0, strip.rows);
        }
      });
    }
  }

  List<V> sums_;
  List<V> coefficients_;
  List<V*> targets_;
  std::vector<T, LineAllocator<T>> strip_;
};

}  // namespace blr::detail
