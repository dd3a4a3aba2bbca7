#pragma once

// A += XᵀX by root-free Householder reflections, in size² multiply-adds a row: the stable route
// for a panel. For a pivot d with row u, column x and later column X(j):
//
//   d' = d + xᵀx      u'(j) = (d u(j) + xᵀX(j)) / d'
//   X(j) -= x (√d u(j) + √d' u'(j)) / (√d + √d')
//
// One group of pivots is worked out on its own columns, then applied to the others in tiles.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "blr/batch/dense/dot_tiles.hpp"
#include "blr/batch/dense/tiles.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Where new rows make a pivot grow, a reflection magnifies the relative error of the earlier rows
/// by the root of that growth. Givens rotations do not.
inline constexpr int max_reflected_growth = 128;

/// With g = xᵀX(j), the new u(j) and the multiple of x that X(j) loses are both linear in u(j)
/// and g. As constructed, it does nothing.
template <Real T>
struct Reflection {
  T row_from_row = 1;
  T row_from_product = 0;
  T loss_from_row = 0;
  T loss_from_product = 0;
  std::array<T, row_group> products{};  ///< of x with each column of its group

  BLR_INLINE void set(T pivot, T grown) {
    const T before = std::sqrt(pivot);
    const T after = std::sqrt(grown);
    row_from_row = pivot / grown;
    row_from_product = 1 / grown;
    loss_from_row = before / after;
    loss_from_product = 1 / (after * (before + after));
  }
};

template <Real T>
using Reflections = Several<Reflection<T>, row_group>;

/// The products of x with the first `Width` columns.
template <Packed P, int Width, Real T>
BLR_INLINE void dot_column(Columns<T> group, const T* x, T* to, Prefetcher& ahead) {
  Several<TileRow<P>, Width / tile_width> sums{};
  PrefetchStream stream = ahead.take(group.rows / P::lanes, x);
  for (Index row = 0; row < group.rows; row += P::lanes) {
    stream.advance();
    const P part = P::load(x + row);
    BLR_UNROLL
    for (int j = 0; j < Width; ++j) {
      P& sum = sums[j / tile_width][j % tile_width];
      sum = add_product(sum, part, P::load(group[j] + row));
    }
  }
  BLR_UNROLL
  for (int i = 0; i < Width / tile_width; ++i) {
    add_lanes(sums[i], to + i * tile_width);
  }
}

/// Reflects the group that starts at `first` on its own columns, up to a pivot that would grow
/// too much. Returns the number of pivots done.
template <Packed P, Real T>
BLR_INLINE Index reflect_group(TriangleView<T> factor, Columns<T> group, Index first, Index width,
                               Reflections<T>& reflections, Prefetcher& ahead) {
  for (Index k = 0; k < width; ++k) {
    Reflection<T>& reflection = reflections[k];
    T* const products = reflection.products.data();
    if (width <= tile_width) {
      dot_column<P, tile_width>(group, group[k], products, ahead);
    } else {
      dot_column<P, row_group>(group, group[k], products, ahead);
    }
    T& pivot = factor.pivots()[first + k];
    const T grown = pivot + products[k];
    if (products[k] == 0 && pivot == 0) continue;
    if (first + k + 1 == factor.size()) {
      pivot = grown;
      break;
    }
    if (!(grown <= max_reflected_growth * pivot)) return k;
    reflection.set(std::exchange(pivot, grown), grown);
    T* const u = factor.row(first + k) + first;
    for (Index j = k + 1; j < width; ++j) {
      const P loss = P::broadcast(reflection.loss_from_row * u[j] +
                                  reflection.loss_from_product * products[j]);
      u[j] = reflection.row_from_row * u[j] + reflection.row_from_product * products[j];
      for (Index row = 0; row < group.rows; row += line_count<T>) {
        BLR_UNROLL
        for (int part = 0; part < line_count<T> / P::lanes; ++part) {
          const Index at = row + part * P::lanes;
          subtract_product(P::load(group[j] + at), loss, P::load(group[k] + at))
              .store(group[j] + at);
        }
      }
    }
  }
  return width;
}

/// Applies a group's reflections to one pack of its rows of U. `table` has the products of the
/// group's columns with those of the pack, and gets the multiples that they lose.
template <Packed P, Real T>
BLR_INLINE void reflect_rows(const Reflections<T>& reflections, T* table, Index stride, T* u,
                             Index u_stride) {
  Several<P, row_group> loss;
  BLR_UNROLL
  for (int k = 0; k < row_group; ++k) {
    const Reflection<T>& reflection = reflections[k];
    P product = P::load(table + k * stride);
    BLR_UNROLL
    for (int earlier = 0; earlier < k; ++earlier) {
      product = subtract_product(product, P::broadcast_from(reflection.products.data() + earlier),
                                 loss[earlier]);
    }
    const P row = P::load(u + k * u_stride);
    loss[k] = add_product(P::broadcast_from(&reflection.loss_from_row) * row,
                          P::broadcast_from(&reflection.loss_from_product), product);
    loss[k].store(table + k * stride);
    add_product(P::broadcast_from(&reflection.row_from_row) * row,
                P::broadcast_from(&reflection.row_from_product), product)
        .store(u + k * u_stride);
  }
}

/// Applies a group's reflections to one later tile, whose part of U starts at `u`.
template <KernelBackend Backend, Packed P, Real T>
BLR_INLINE void reflect_tile(Columns<T> group, const Reflections<T>& reflections, T* tile, T* u,
                             Index u_stride, Prefetcher& ahead) {
  using Q = Pack<T, std::min(P::lanes, tile_width)>;
  alignas(cache_line) std::array<T, row_group * tile_width> table;
  BLR_UNROLL
  for (int i = 0; i < row_group * tile_width / Q::lanes; ++i) {
    Q::zero().store(table.data() + i * Q::lanes);
  }
  constexpr int height = P::lanes == 1 ? 1 : tile_scalars<P> / 2;
  for (Index k = 0; k < row_group; k += height) {
    dot_tile<P, height>(group.from(k), Columns<T>{tile, group.rows, group.stride},
                        table.data() + k * tile_width, tile_width, ahead);
  }
  for (Index j = 0; j < tile_width; j += Q::lanes) {
    reflect_rows<Q>(reflections, table.data() + j, tile_width, u + j, u_stride);
  }
  subtract_combinations<Backend>(group, row_group, table.data(), tile_width, tile);
}

/// Eliminates a range of columns, and leaves the later ones alone. Returns the column whose pivot
/// stopped it, or the end of the range. Each group's reflections go to `kept`, unless that is null.
template <KernelBackend Backend, Real T>
Index reflect_columns(TriangleView<T> factor, Columns<T> panel, IndexRange columns,
                      Prefetcher ahead, Reflections<T>* kept = nullptr) {
  const Index end = columns.end;
  const Index last = std::min(factor.height(), end);
  return Backend::template run<T>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    ahead.pace(last + last * (2 * end - last - row_group) / (2 * tile_width * tile_height<P>),
               panel.rows / P::lanes);
    for (Index first = columns.first; first < last; first += row_group) {
      const Index width = std::min(row_group, end - first);
      const Columns<T> group = panel.from(first);
      Reflections<T> reflections;
      const Index done = reflect_group<P>(factor, group, first, width, reflections, ahead);
      for (Index j = first + row_group; j < end && done > 0; j += tile_width) {
        reflect_tile<Backend, P>(group, reflections, panel[j], factor.row(first) + j,
                                 factor.stride(first), ahead);
      }
      if (kept) *kept++ = reflections;
      if (done < width) return first + done;
    }
    return end;
  });
}

}  // namespace blr::detail
