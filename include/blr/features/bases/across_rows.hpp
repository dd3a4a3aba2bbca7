#pragma once

// For maps whose features follow from each other, such as powers. Their recurrence is written once,
// on a strip of rows: a whole pack of them in a batch, and one alone with no dispatch.

#include <concepts>
#include <type_traits>

#include "blr/core/block.hpp"
#include "blr/core/types.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack_math.hpp"

namespace blr::inline BLR_ABI::detail {

/// `P::lanes` rows of a block, which are read and written a column at a time.
template <Packed P, Real T>
struct Strip {
  using Lanes = P;
  using Work = typename P::Scalar;

  T* first;
  Index stride;

  BLR_INLINE P operator()(Index column) const {
    return convert<Work>(Pack<std::remove_const_t<T>, P::lanes>::load(first + column * stride));
  }
  BLR_INLINE void set(Index column, const P& values) const {
    convert<T>(values).store(first + column * stride);
  }
};

/// What a formula reads packs from.
template <class Source>
concept PackSource = Packed<typename Source::Lanes>;

/// A map's own number in every lane.
template <Packed P, Number T>
BLR_INLINE P filled(T value) {
  return P::broadcast(static_cast<typename P::Scalar>(value));
}

/// The same, for the packs that `source` gives.
template <PackSource Source, Number T>
BLR_INLINE auto in_all_lanes(const Source& /*source*/, T value) {
  return filled<typename Source::Lanes>(value);
}

/// Calls `body(input_strip, feature_strip)` for each row once, with packs of Work.
template <Real Work, KernelBackend Backend = Fastest, Real T, Class Body>
BLR_INLINE void across_rows(ConstBlock<T> inputs, Block<T> features, const Body& body) {
  const auto strip = [body, from = inputs.data(), from_stride = inputs.outerStride(),
                      to = features.data(), to_stride = features.outerStride()]<Packed P>(
                         Registers<P>, Index row) BLR_INLINE_LAMBDA {
    body(Strip<P, const T>{from + row, from_stride}, Strip<P, T>{to + row, to_stride});
  };
  using OneLane = Registers<Pack<Work, 1>>;
  const Index rows = features.rows();
  if (rows == 1) return strip(OneLane(), 0);
  Backend::template run<Work>([strip, rows]<Packed P>(Registers<P> widest) BLR_INLINE_LAMBDA {
    // No store can change a local copy, so its values stay in registers.
    const auto local = strip;
    const Index end = rows;
    Index row = 0;
    for (; row + P::lanes <= end; row += P::lanes) local(widest, row);
    for (; row < end; ++row) local(OneLane(), row);
  });
}

}  // namespace blr::detail
