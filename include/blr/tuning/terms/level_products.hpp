#pragma once

// Products of the levels' sparse rows B_l with the dense covariance K: each B_l K B_lᵀ, and for a
// k × k direction E the matrix K Σ B_lᵀ E B_l. They take 2 · size multiply-adds for each non-zero
// of B, a strip of K at a time, so that the rows which are picked stay in the cache.

#include <algorithm>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/tuning/terms/grouped_data.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class LevelProducts {
  static constexpr int strip = 24;

  template <Packed P>
  using Strip = Several<P, strip / P::lanes>;

 public:
  LevelProducts(const List<LevelRows<T>>& rows, const List<Matrix<T>>& directions, Index size)
      : rows_(rows),
        directions_(directions),
        width_(directions.front().rows()),
        size_(size),
        memory_(strip * (size * (directions.size() + 1) + width_)),
        next_(rows.size()) {}

  /// Sets `products`, one for each direction, and adds each B_l K B_lᵀ to `covariances`.
  void run(const Matrix<T>& K, List<Matrix<T>>& products, LevelMatrices<T>& covariances) {
    products.resize(directions_.size());
    for (Matrix<T>& product : products) product.resize(size_, size_);
    for (Index first = 0; first < size_; first += strip) {
      const Index count = std::min<Index>(strip, size_ - first);
      std::fill_n(part(0), strip * size_ * (directions_.size() + 1), T{0});
      for (Index i = 0; i < size_; ++i) std::copy_n(&K(first, i), count, part(0) + i * strip);
      Fastest::run<T>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        for (Index level = 0; level < rows_.size(); ++level) {
          add_level<P>(level);
          add_covariance(level, first, covariances);
        }
      });
      for (Index e = 0; e < directions_.size(); ++e) {
        for (Index i = 0; i < size_; ++i) {
          std::copy_n(part(e + 1) + i * strip, count, &products[e](first, i));
        }
      }
    }
  }

 private:
  /// The strip of K, then that of each product, and last that of one B_l K.
  BLR_INLINE T* part(Index index) { return memory_.data() + index * size_ * strip; }

  template <Packed P>
  BLR_INLINE static void add_strip(Strip<P>& sums, T factor, const T* from) {
    const P multiple = P::broadcast(factor);
    BLR_UNROLL
    for (int i = 0; i < strip / P::lanes; ++i) {
      sums[i] = add_product(sums[i], multiple, P::load(from + i * P::lanes));
    }
  }

  template <Packed P>
  BLR_INLINE static void add_to(T* to, T factor, const Strip<P>& from) {
    const P multiple = P::broadcast(factor);
    BLR_UNROLL
    for (int i = 0; i < strip / P::lanes; ++i) {
      add_product(P::load(to + i * P::lanes), multiple, from[i]).store(to + i * P::lanes);
    }
  }

  template <Packed P>
  BLR_INLINE void add_level(Index level) {
    const int* const columns = rows_[level].columns.data();
    const T* const values = rows_[level].values.data();
    const Index count = rows_[level].size();
    const Index width = width_;
    const T* const dense = part(0);
    T* const projected = part(directions_.size() + 1);
    for (Index a = 0; a < width; ++a) {
      Strip<P> sums{};
      for (Index i = 0; i < count; ++i) {
        add_strip<P>(sums, values[i * width + a], dense + Index{columns[i]} * strip);
      }
      BLR_UNROLL
      for (int i = 0; i < strip / P::lanes; ++i) {
        sums[i].store(projected + a * strip + i * P::lanes);
      }
    }
    for (Index e = 0; e < directions_.size(); ++e) {
      T* const product = part(e + 1);
      for (Index a = 0; a < width; ++a) {
        const T* const shares = directions_[e].data() + a * width;
        if (std::count(shares, shares + width, T{0}) == width) continue;
        Strip<P> sums{};
        for (Index b = 0; b < width; ++b) add_strip<P>(sums, shares[b], projected + b * strip);
        for (Index i = 0; i < count; ++i) {
          add_to<P>(product + Index{columns[i]} * strip, values[i * width + a], sums);
        }
      }
    }
  }

  BLR_INLINE void add_covariance(Index level, Index first, LevelMatrices<T>& covariances) {
    const LevelRows<T>& rows = rows_[level];
    const T* const projected = part(directions_.size() + 1);
    Index i = next_[level];
    for (; i < rows.size() && rows.columns[i] < first + strip; ++i) {
      for (Index a = 0; a < width_; ++a) {
        for (Index b = 0; b < width_; ++b) {
          covariances(level, a, b) +=
              rows.values[i * width_ + a] * projected[b * strip + rows.columns[i] - first];
        }
      }
    }
    next_[level] = i;
  }

  const List<LevelRows<T>>& rows_;
  const List<Matrix<T>>& directions_;
  Index width_;
  Index size_;
  Scratch<T> memory_;
  List<Index> next_;  // each level's first non-zero past the strips so far
};

}  // namespace blr::detail
