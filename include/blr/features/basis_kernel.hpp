#pragma once

// Applies one formula to every pair of an input and a basis function. A formula is written once,
// on packs: `formula(input, parameter)` reads `input(k)` and `parameter(k)`, and returns an array
// of the features that one basis function gives. The lanes run over inputs where there are enough
// of them, and otherwise over basis functions.

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "blr/core/types.hpp"
#include "blr/features/across_rows.hpp"
#include "blr/linalg/block.hpp"
#include "blr/linalg/dispatch.hpp"
#include "blr/linalg/pack_math.hpp"

namespace blr::detail {

/// One row of a block, with each entry in all lanes.
template <Packed P, Real T>
struct RepeatedRow {
  using Lanes = P;

  const T* first;
  Index stride;

  BLR_INLINE P operator()(Index column) const {
    return in_all_lanes(*this, first[column * stride]);
  }
};

template <Packed P, Real T, Real Parameter, std::copy_constructible Formula>
BLR_INLINE void fill_across_inputs(const ConstBlock<T>& inputs,
                                   const ConstBlock<Parameter>& parameters, Block<T>& features,
                                   const Formula& formula) {
  const Index rows = inputs.rows();
  const Index columns = features.cols();
  const Index stride = features.outerStride();
  const Strip<P, const T> top{inputs.data(), inputs.outerStride()};
  RepeatedRow<P, Parameter> parameter{parameters.data(), parameters.outerStride()};
  constexpr Index outputs = std::tuple_size_v<decltype(formula(top, parameter))>;
  for (Index column = 0; column < columns; column += outputs, ++parameter.first) {
    T* const to = features.data() + column * stride;
    // The last pack overlaps the one before it, so there is no remainder.
    for (Index next = 0; next < rows; next += P::lanes) {
      const Index row = std::min(next, rows - P::lanes);
      const auto values = formula(Strip<P, const T>{top.first + row, top.stride}, parameter);
      unrolled<outputs>([&](auto k) BLR_INLINE_LAMBDA {
        if (k() == 0 || column + k() < columns) {
          convert<T>(values[k()]).store(to + k() * stride + row);
        }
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
BLR_INLINE void fill_across_features(const RepeatedRow<P, T>& input,
                                     const ConstBlock<Parameter>& parameters, T* to, Index size,
                                     Index stride, const Formula& formula) {
  Strip<P, const Parameter> parameter{parameters.data(), parameters.outerStride()};
  constexpr int outputs = std::tuple_size_v<decltype(formula(input, parameter))>;
  static_assert(outputs <= 2);
  for (Index first = 0; first < size;
       first += Index{outputs} * P::lanes, parameter.first += P::lanes) {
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
    if (inputs.rows() >= P::lanes) {
      return fill_across_inputs<P>(inputs, parameters, features, local);
    }
    for (Index i = 0; i < inputs.rows(); ++i) {
      fill_across_features(RepeatedRow<P, T>{inputs.data() + i, inputs.outerStride()}, parameters,
                           features.data() + i, features.cols(), features.outerStride(), local);
    }
  });
}

}  // namespace blr::detail
