#pragma once

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// A column-major block of someone else's memory.
template <Real T>
using Block = Eigen::Map<Matrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>;

template <Real T>
using ConstBlock = Eigen::Map<const Matrix<T>, Eigen::Unaligned, Eigen::OuterStride<>>;

namespace detail {

template <Real T>
BLR_INLINE Block<T> block_at(T* data, Index rows, Index columns, Index stride) {
  return {data, rows, columns, Eigen::OuterStride<>(stride)};
}

template <Real T>
BLR_INLINE ConstBlock<T> block_at(const T* data, Index rows, Index columns, Index stride) {
  return {data, rows, columns, Eigen::OuterStride<>(stride)};
}

/// `count` columns of a block, from `first` on.
template <class B>
requires std::same_as<B, Block<typename B::Scalar>> ||
    std::same_as<B, ConstBlock<typename B::Scalar>> BLR_INLINE B
    columns_of(B block, Index first, Index count) {
  const Index stride = block.outerStride();
  return block_at(block.data() + first * stride, block.rows(), count, stride);
}

template <Real T>
BLR_INLINE ConstBlock<T> read_only(const Block<T>& block) {
  return block_at(block.data(), block.rows(), block.cols(), block.outerStride());
}

}  // namespace detail
}  // namespace blr
