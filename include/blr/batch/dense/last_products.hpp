#pragma once

#include "blr/batch/dense/dot_tiles.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

/// The last column of a Gram matrix, in `size` multiply-adds a row.
template <Real T, KernelBackend Backend>
class LastProducts {
 public:
  explicit LastProducts(Index size) : size_(size), values_(Vector<T>::Zero(padded_size(size))) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index height() const { return size_; }
  [[nodiscard]] T* data() { return values_.data(); }
  [[nodiscard]] LastProducts blank() const { return LastProducts(size_); }

  void drain(LastProducts& other) {
    add_scaled(data(), T{1}, other.data(), size_);
    other.values_.setZero();
  }

  template <Real Scalar>
  void add(ColumnList<Scalar> panel, Prefetcher ahead) {
    Backend::template run<Scalar, 32>([&, sums = data()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index j = 0; j < size_; j += tile_width) {
        dot_tile<P, 1>(panel.from(size_ - 1), panel.from(j), sums + j, 0, ahead);
      }
    });
  }

 private:
  Index size_;
  Vector<T> values_;
};

}  // namespace blr::detail
