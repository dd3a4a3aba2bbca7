#pragma once

// Applies one formula to every pair of an input and a basis function. A formula is written once,
// on packs: `formula(input, parameter)` reads `input(k)` and `parameter(k)`, and returns an array
// of the features that one basis function gives. The lanes run over inputs where there are enough
// of them, and otherwise over basis functions.

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>

#include "blr/core/types.hpp"
#include "blr/linalg/block.hpp"
#include "blr/linalg/dispatch.hpp"
#include "blr/linalg/pack_math.hpp"

namespace blr::detail {

/// Entries of one row of a block as packs: each in all lanes, or with those of the next rows.
template <Packed P, Real T, bool Broadcast>
struct LaneSource {
  using Lanes = P;

  const T* row;
  Index stride;

  BLR_INLINE P operator()(Index column) const {
    using Work = typename P::Scalar;
    if constexpr (Broadcast) {
      return P::broadcast(static_cast<Work>(row[column * stride]));
    } else {
      return convert<Work>(Pack<T, P::lanes>::load(row + column * stride));
    }
  }
};

template <Packed P, Real T, Real Parameter, std::copy_constructible Formula>
BLR_INLINE void fill_across_inputs(const ConstBlock<T>& inputs,
                                   const ConstBlock<Parameter>& parameters, Block<T>& features,
                                   const Formula& formula) {
  const Index rows = inputs.rows();
  const Index columns = features.cols();
  const Index stride = features.outerStride();
  const LaneSource<P, T, false> top{inputs.data(), inputs.outerStride()};
  LaneSource<P, Parameter, true> parameter{parameters.data(), parameters.outerStride()};
  constexpr Index outputs = std::tuple_size_v<decltype(formula(top, parameter))>;
  for (Index column = 0; column < columns; column += outputs, ++parameter.row) {
    T* const to = features.data() + column * stride;
    // The last pack overlaps the one before it, so there is no remainder.
    for (Index next = 0; next < rows; next += P::lanes) {
      const Index row = std::min(next, rows - P::lanes);
      const auto values = formula(LaneSource<P, T, false>{top.row + row, top.stride}, parameter);
      unrolled<outputs>([&](auto k) BLR_INLINE_LAMBDA {
        if (k() == 0 || column + k() < columns)
          convert<T>(values[k()]).store(to + k() * stride + row);
      });
    }
  }
}

/// Where a lane comes from when two packs are interleaved and half `Half` of the result is kept.
template <int Lanes, int Half>
constexpr int interleaved_lane(int lane) {
  const int position = Half * Lanes + lane;
  return position % 2 * Lanes + position / 2;
}

template <Packed P, Real T, Real Parameter, std::copy_constructible Formula>
BLR_INLINE void fill_across_features(const LaneSource<P, T, true>& input,
                                     const ConstBlock<Parameter>& parameters, T* to, Index size,
                                     Index stride, const Formula& formula) {
  LaneSource<P, Parameter, false> parameter{parameters.data(), parameters.outerStride()};
  constexpr int outputs = std::tuple_size_v<decltype(formula(input, parameter))>;
  static_assert(outputs <= 2);
  for (Index first = 0; first < size;
       first += Index{outputs} * P::lanes, parameter.row += P::lanes) {
    auto values = formula(input, parameter);
    if constexpr (outputs == 2) {
      values = {values[0].template shuffle<interleaved_lane<P::lanes, 0>>(values[1]),
                values[0].template shuffle<interleaved_lane<P::lanes, 1>>(values[1])};
    }
    unrolled<outputs>([&](auto k) BLR_INLINE_LAMBDA {
      const Index column = first + Index{k()} * P::lanes;
      const auto rounded = convert<T>(values[k()]);
      if (stride == 1 && column + P::lanes <= size) {
        rounded.store(to + column);
      } else {
        BLR_UNROLL
        for (int lane = 0; lane < P::lanes; ++lane) {
          if (column + lane < size) to[(column + lane) * stride] = rounded[lane];
        }
      }
    });
  }
}

/// `parameters` is the block of a ParameterTable. The work is never done in float, which would
/// round away the small difference between a timestamp and a centre.
template <KernelBackend Backend, Real T, Real Parameter, std::copy_constructible Formula>
void fill_basis(ConstBlock<T> inputs, ConstBlock<Parameter> parameters, Block<T> features,
                const Formula& formula) {
  using Work = std::common_type_t<Wide<T>, Parameter>;
  Backend::template run<Work>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    // No store can change a local copy, so its constants stay in registers.
    const Formula local = formula;
    if (inputs.rows() >= P::lanes)
      return fill_across_inputs<P>(inputs, parameters, features, local);
    for (Index i = 0; i < inputs.rows(); ++i) {
      fill_across_features(LaneSource<P, T, true>{inputs.data() + i, inputs.outerStride()},
                           parameters, features.data() + i, features.cols(), features.outerStride(),
                           local);
    }
  });
}

template <class Source>
concept PackSource = Packed<typename Source::Lanes>;

/// A map's own number in every lane of the packs that a formula works on.
template <PackSource Source, Real T>
BLR_INLINE auto in_all_lanes(const Source& /*source*/, T value) {
  using P = typename Source::Lanes;
  return P::broadcast(static_cast<typename P::Scalar>(value));
}

}  // namespace blr::detail
