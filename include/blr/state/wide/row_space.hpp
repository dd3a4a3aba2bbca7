#pragma once

// An orthonormal basis Q of the span of some long vectors, by block Gram-Schmidt. A vector z splits
// into coordinates c and a remainder e that is orthogonal to the basis: z = Q c + e. No product of
// the vectors with each other is formed, so nothing squares their condition number.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/batch/dense/dot_tiles.hpp"
#include "blr/batch/dense/tiles.hpp"
#include "blr/core/block.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
Vector<T> inverses_or_zeros(Vector<T> values) {
  for (T& value : values) value = value >= std::numeric_limits<T>::min() ? 1 / value : 0;
  return values;
}

/// Vectors of one length, side by side and padded with zeros for the kernels.
template <Real T>
class LongVectors {
 public:
  explicit LongVectors(Index length)
      : length_(length), stride_(round_up(length, line_count<T>) | line_count<T>) {}

  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index count() const { return std::ssize(values_) / stride_; }

  /// New vectors are zero.
  void resize(Index count) { values_.resize(static_cast<std::size_t>(count * stride_)); }
  void reserve(Index count) {
    const auto needed = static_cast<std::size_t>(count * stride_);
    if (needed > values_.capacity()) values_.reserve(std::max(needed, values_.size() / 2 * 3));
  }

  [[nodiscard]] Block<T> block() { return block_at(values_.data(), length_, count(), stride_); }
  [[nodiscard]] ConstBlock<T> block() const {
    return block_at(values_.data(), length_, count(), stride_);
  }
  [[nodiscard]] Eigen::Map<Vector<T>> operator[](Index j) {
    return {values_.data() + j * stride_, length_};
  }

  /// A panel's worth of entries of each vector. The kernels write only where they are told to.
  [[nodiscard]] Columns<T> slab(Index first) const {
    return {const_cast<T*>(values_.data()) + first,  // NOLINT(*-const-cast)
            std::min(panel_rows<T>, round_up(length_, line_count<T>) - first), stride_};
  }

 private:
  Index length_;
  Index stride_;
  std::vector<T, LineAllocator<T>> values_;
};

template <Real T, KernelBackend Backend = Fastest>
class RowSpace {
 public:
  explicit RowSpace(Index size) : basis_(size), reach_(Vector<T>::Zero(size)) {}

  /// From the `vectors()` and `reach()` of another.
  RowSpace(ConstBlock<T> vectors, Vector<T> reach)
      : basis_(vectors.rows()), reach_(std::move(reach)) {
    basis_.resize(vectors.cols());
    basis_.block() = vectors;
  }

  [[nodiscard]] Index size() const { return basis_.length(); }
  [[nodiscard]] Index rank() const { return basis_.count(); }
  [[nodiscard]] ConstBlock<T> vectors() const { return basis_.block(); }

  /// The largest magnitude that each entry has had in the vectors given to `extend`.
  [[nodiscard]] const Vector<T>& reach() const { return reach_; }

  /// Whether the basis spans every entry that has not been zero throughout.
  [[nodiscard]] bool is_complete() const { return rank() >= (reach_.array() > 0).count(); }

  void reserve(Index rank) { basis_.reserve(rank); }

  /// Undoes the calls to `extend` since the space had this rank and reach.
  void restore(Index rank, Vector<T> reach) {
    basis_.resize(rank);
    reach_ = std::move(reach);
  }

  /// Replaces vector j by its remainder, and adds its coordinates to row j of `coordinates`. The
  /// vectors past the last row, up to a whole tile, must exist and be zero. A remainder that is
  /// within rounding becomes zero; the result holds the squares that were so dropped. Those above
  /// the share `negligible` of their vector's square are first cleared of any part in the span.
  /// The result is empty if a vector is not finite or its square overflows.
  [[nodiscard]] std::optional<Vector<T>> split(LongVectors<T>& vectors, Block<T> coordinates,
                                               T negligible = 1) const {
    Work work(vectors, coordinates, negligible);
    if (!work.is_in_range()) return std::nullopt;
    work.measure_against(reach_);
    orthogonalize(work, 0, coordinates.rows(), 0);
    return std::move(work.dropped);
  }

  /// The same, but each remainder joins the basis, so `coordinates` needs a column for each.
  [[nodiscard]] std::optional<Vector<T>> extend(LongVectors<T>& vectors, Block<T> coordinates,
                                                T negligible = 1) {
    Work work(vectors, coordinates, negligible);
    if (!work.is_in_range()) return std::nullopt;
    for (Index j = 0; j < coordinates.rows(); ++j) reach_ = reach_.cwiseMax(vectors[j].cwiseAbs());
    work.measure_against(reach_);
    take_in(work, 0, coordinates.rows(), 0);
    return std::move(work.dropped);
  }

 private:
  struct Work {
    LongVectors<T>& vectors;
    Block<T> coordinates;
    T negligible;
    Vector<T> given;     ///< the squared lengths at first
    Vector<T> dropped;   ///< and when set to zero
    Vector<T> checked;   ///< and before the last pass over the whole basis
    Vector<T> shares;    ///< each vector's largest entry at first, over that entry's reach
    Vector<T> leverage;  ///< its least `weighted_size` before a pass over the whole basis

    Work(LongVectors<T>& all, Block<T> rows, T share)
        : vectors(all),
          coordinates(rows),
          negligible(share),
          given(rows.rows()),
          dropped(Vector<T>::Zero(rows.rows())) {
      for (Index j = 0; j < given.size(); ++j) given(j) = vectors[j].squaredNorm();
      checked = given;
    }

    [[nodiscard]] bool is_in_range() const { return (given.array() <= max_trace<T>).all(); }

    [[nodiscard]] T weighted_size(Index j, const Vector<T>& weights) {
      return vectors[j].cwiseAbs().cwiseProduct(weights).maxCoeff();
    }

    void measure_against(const Vector<T>& reach) {
      const Vector<T> inverses = inverses_or_zeros(reach);
      shares.resize(given.size());
      leverage.resize(given.size());
      for (Index j = 0; j < given.size(); ++j) {
        shares(j) = weighted_size(j, inverses);
        leverage(j) = weighted_size(j, reach);
      }
    }
  };

  // Vectors `begin` to `end` - 1 are orthogonal to the basis before `first` already.
  // NOLINTNEXTLINE(misc-no-recursion): each level has a quarter of the vectors.
  void take_in(Work& work, Index begin, Index end, Index first) {
    orthogonalize(work, begin, end, first);
    const Index done = rank();
    if (end - begin > 1) {
      const Index step = end - begin <= tile_width ? 1 : round_up((end - begin) / 4, tile_width);
      for (Index j = begin; j < end; j += step) take_in(work, j, std::min(j + step, end), done);
    } else if (const T length = work.vectors[begin].norm(); length > 0) {
      basis_.resize(done + 1);
      basis_[done] = work.vectors[begin] * (1 / length);
      work.coordinates(begin, done) = length;
    }
  }

  // A vector that has lost half its square has also lost orthogonality, and needs another pass
  // (Daniel, Gragg, Kaufman and Stewart, Math. Comp. 30, 1976). So does one whose entries in large
  // units have collapsed: however small their rounding, the data multiply it by those units.
  void orthogonalize(Work& work, Index begin, Index end, Index first) const {
    constexpr T collapse = 64;
    Vector<T> squares(end - begin);
    Vector<T> sizes(end - begin);
    for (;; first = 0) {
      subtract_projections(work, begin, end, first);
      bool has_lost = false;
      for (Index i = 0, j = begin; j < end; ++i, ++j) {
        squares(i) = work.vectors[j].squaredNorm();
        sizes(i) = std::min(work.weighted_size(j, reach_), work.leverage(j));
        const bool has_shrunk =
            2 * squares(i) < work.checked(j) || collapse * sizes(i) < work.leverage(j);
        const bool may_drop = !has_shrunk || !(squares(i) > work.negligible * work.given(j));
        if (squares(i) < min_reliable<T> || (may_drop && is_rounding(work, j, squares(i)))) {
          work.vectors[j].setZero();
          work.dropped(j) += squares(i);
          squares(i) = sizes(i) = work.checked(j) = work.leverage(j) = 0;
        } else {
          has_lost = has_lost || has_shrunk;
        }
      }
      if (!has_lost) return;
      work.checked.segment(begin, end - begin) = squares;
      work.leverage.segment(begin, end - begin) = sizes;
    }
  }

  // Entries in small units may hold real information below the rounding of the others.
  [[nodiscard]] bool is_rounding(Work& work, Index j, T square) const {
    constexpr T epsilon = epsilon_v<T>;
    constexpr T entry_level = 4096 * epsilon;
    const T level = (16 + std::sqrt(static_cast<T>(rank()))) * epsilon;
    return square <= level * level * work.given(j) &&
           (work.vectors[j].array().abs() <= entry_level * work.shares(j) * reach_.array()).all();
  }

  // One pass of classical Gram-Schmidt against the basis from `first` on.
  void subtract_projections(Work& work, Index begin, Index end, Index first) const {
    const Index depth = rank() - first;
    if (depth == 0) return;
    if (end - begin == 1) {
      const ConstBlock<T> part = columns_of(vectors(), first, depth);
      const Vector<T> products = part.transpose() * work.vectors[begin];
      work.vectors[begin].noalias() -= part * products;
      work.coordinates.row(begin).segment(first, depth) += products.transpose();
      return;
    }
    Vector<T> products = Vector<T>::Zero(round_up(end - begin, tile_width) * depth);
    const auto for_each_tile = [&](const auto& visit) {
      for (Index row = 0; row < size(); row += panel_rows<T>) {
        for (Index k = 0; k < depth; k += cached_columns) {
          for (Index j = begin; j < end; j += tile_width) {
            visit(basis_.slab(row).from(first + k), std::min(cached_columns, depth - k),
                  products.data() + (j - begin) * depth + k * tile_width,
                  work.vectors.slab(row)[j]);
          }
        }
      }
    };
    for_each_tile([](Columns<T> run, Index count, T* sums, T* tile) {
      Backend::template run<T>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        Prefetcher none;
        dot_tiles<P>(run, count, Columns<T>{tile, run.rows, run.stride}, sums, tile_width, none);
      });
    });
    for_each_tile([](Columns<T> run, Index count, const T* sums, T* tile) {
      subtract_combinations<Backend>(run, count, sums, tile_width, tile);
    });
    for (Index k = 0; k < depth; ++k) {
      for (Index j = 0; j < end - begin; ++j) {
        const Index lane = j % tile_width;
        work.coordinates(begin + j, first + k) +=
            products((j - lane) * depth + k * tile_width + lane);
      }
    }
  }

  LongVectors<T> basis_;
  Vector<T> reach_;
};

/// Replaces u by its remainder, and returns its coordinates.
template <Real T>
std::optional<Vector<T>> split_vector(const RowSpace<T>& space, Vector<T>& u) {
  LongVectors<T> vectors(u.size());
  vectors.resize(1);
  vectors[0] = u;
  Vector<T> coordinates = Vector<T>::Zero(space.rank());
  if (!space.split(vectors, block_at(coordinates.data(), 1, space.rank(), 1))) return std::nullopt;
  u = vectors[0];
  return coordinates;
}

}  // namespace blr::detail
