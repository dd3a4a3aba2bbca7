#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "blr/core/index_range.hpp"
#include "blr/core/scratch.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/doubled.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The first `rows` rows of a square matrix of doubled numbers, which starts at zero.
template <Real T>
class DoubledMatrix {
  /// So many high parts are followed by their low parts: a pack of each, in one cache line.
  static constexpr Index run = 4;

 public:
  class Row {
   public:
    BLR_INLINE explicit Row(T* data) : data_(data) {}

    [[nodiscard]] BLR_INLINE Doubled<T> operator[](Index j) const { return {*at(j), at(j)[run]}; }
    BLR_INLINE void set(Index j, const Doubled<T>& value) const {
      *at(j) = value.high;
      at(j)[run] = value.low;
    }

    /// Adds `multiple` times another row, in whole packs.
    template <Packed P>
    BLR_INLINE void add(const Doubled<T>& multiple, Row other, Index first, Index end) const {
      const Doubled<P> factor{P::broadcast(multiple.high), P::broadcast(multiple.low)};
      for (Index j = first; j < end; j += P::lanes) {
        Doubled<P> sum = load<P>(j) + factor * other.template load<P>(j);
        sum.high.store(at(j));
        sum.low.store(at(j) + run);
      }
    }

   private:
    [[nodiscard]] BLR_INLINE T* at(Index j) const { return data_ + j + (j & -run); }

    template <Packed P>
    [[nodiscard]] BLR_INLINE Doubled<P> load(Index j) const {
      return {P::load(at(j)), P::load(at(j) + run)};
    }

    T* data_;
  };

  /// An odd number of lines for each row keeps the rows in different sets of the cache.
  explicit DoubledMatrix(Index size) : DoubledMatrix(size, size) {}
  DoubledMatrix(Index size, Index rows)
      : size_(size),
        stride_(2 * (padded_size(size) + run)),
        values_(LineAllocator<T>::allocate(static_cast<std::size_t>(rows * stride_))) {
    std::fill_n(values_.get(), rows * stride_, T{0});
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] BLR_INLINE Row operator[](Index i) const {
    return Row(values_.get() + i * stride_);
  }

  /// Asks for row i from its diagonal on: one burst is much quicker than scattered misses.
  BLR_INLINE void prefetch(Index i) const {
    PrefetchStream row{reinterpret_cast<std::uintptr_t>(values_.get() + i * stride_ + 2 * i),
                       2 * run * sizeof(T)};
    for (Index j = i & -run; j < size_; j += run) row.advance<3>();
  }

  /// Row i gains multiple(i, k) times row k, for each i in `to` and each k in `from`, from column
  /// `first` on, which starts a group. `to` is at most a group, which stays in the cache.
  template <std::invocable<Index, Index> Multiple>
  void add_rows(IndexRange to, IndexRange from, Index first, const Multiple& multiple) {
    terms_.clear();
    for (Index k = from.first; k < from.end; ++k) {
      for (Index i = to.first; i < to.end; ++i) {
        const Doubled<T> value = multiple(i, k);
        if (value.high != 0) terms_.push_back({(*this)[i], (*this)[k], value});
      }
    }
    add_terms(first);
  }

 private:
  struct RowAddition {
    Row to;
    Row from;
    Doubled<T> multiple;
  };

  void add_terms(Index first) {
    constexpr Index strip = 128;
    constexpr Index plain_operations = 16;
    const Index width = padded_size(size_) - first;
    run_each((width + strip - 1) / strip, plain_operations * width * std::ssize(terms_),
             [&](Index task) {
               const Index start = first + task * strip;
               const Index end = std::min(start + strip, first + width);
               Fastest::run<T, 32>([=, this]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
                 for (const RowAddition& term : terms_) {
                   term.to.template add<P>(term.multiple, term.from, start, end);
                 }
               });
             });
  }

  Index size_;
  Index stride_;
  std::unique_ptr<T, LineAllocator<T>> values_;
  std::vector<RowAddition> terms_;
};

}  // namespace blr::detail
