#pragma once

// Applies one formula to every pair of an input and a basis function. A formula is written once,
// on packs, in two steps:
//
//   sum = formula.add(sum, x, parameter, k);   for each number k of the input, from sum = 0
//   formula.finish(sum, parameters);           the array of this basis function's features
//
// The lanes run over inputs where there are enough of them, and otherwise over basis functions.

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "blr/core/block.hpp"
#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack_math.hpp"

namespace blr::inline BLR_ABI::detail {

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

/// Enough independent sums to keep the multiply-add units busy, with each load used several times.
inline constexpr int tile_packs = 2;
inline constexpr int tile_functions = 4;

template <Packed P>
using SumTile = std::array<std::array<P, tile_packs>, tile_functions>;

template <Packed P, Real T, Real Parameter, Class Formula>
BLR_INLINE SumTile<P> sum_tile(const std::array<Strip<P, const T>, tile_packs>& x, Index count,
                               const RepeatedRow<P, Parameter>& parameter, const Formula& formula) {
  SumTile<P> sums{};
  for (Index k = 0; k < count; ++k) {
    unrolled<tile_functions>([&](auto j) BLR_INLINE_LAMBDA {
      const Parameter* const from = parameter.first + j() + k * parameter.stride;
      const P value = convert<typename P::Scalar>(Pack<Parameter, P::lanes>::broadcast_from(from));
      unrolled<tile_packs>([&](auto i) BLR_INLINE_LAMBDA {
        sums[j][i] = formula.add(sums[j][i], x[i](k), value, k);
      });
    });
  }
  return sums;
}

template <Packed P, Real T, Real Parameter, Class Formula>
BLR_INLINE void fill_across_inputs(const ConstBlock<T>& inputs,
                                   const ConstBlock<Parameter>& parameters, Block<T>& features,
                                   const Formula& formula) {
  const Index last_row = inputs.rows() - P::lanes;
  const Index columns = features.cols();
  const Index stride = features.outerStride();
  for (Index first = 0; first < parameters.rows(); first += tile_functions) {
    const Index end = std::min(first + tile_functions, parameters.rows());
    for (Index next = 0; next < inputs.rows(); next += Index{tile_packs} * P::lanes) {
      // The last pack overlaps the one before it, so there is no remainder.
      const auto row = [&](Index pack)
                           BLR_INLINE_LAMBDA { return std::min(next + pack * P::lanes, last_row); };
      RepeatedRow<P, Parameter> parameter{parameters.data() + first, parameters.outerStride()};
      const SumTile<P> sums =
          sum_tile<P, T>({{{inputs.data() + row(0), inputs.outerStride()},
                           {inputs.data() + row(1), inputs.outerStride()}}},
                         Formula::takes_number ? 1 : inputs.cols(), parameter, formula);
      for (Index j = first; j < end; ++j, ++parameter.first) {
        for (Index pack = 0; const P& sum : sums.data()[j - first]) {
          const auto values = formula.finish(sum, parameter);
          const Strip<P, T> out{features.data() + row(pack++), stride};
          constexpr Index outputs = std::tuple_size_v<decltype(values)>;
          out.set(j * outputs, values.front());
          if (outputs == 2 && 2 * j + 1 < columns) out.set(2 * j + 1, values.back());
        }
      }
    }
  }
}

/// Where a lane comes from when two packs are interleaved and half `Half` of the result is kept.
template <int Lanes, int Half>
constexpr int interleaved_lane(int lane) {
  const int position = Half * Lanes + lane;
  return position % 2 * Lanes + position / 2;
}

template <Packed P, Real T, Real Parameter, Class Formula>
BLR_INLINE void fill_across_features(const RepeatedRow<P, T>& input, Index count,
                                     const ConstBlock<Parameter>& parameters, T* to, Index size,
                                     Index stride, const Formula& formula) {
  Strip<P, const Parameter> parameter{parameters.data(), parameters.outerStride()};
  constexpr int outputs = std::tuple_size_v<decltype(formula.finish(P::zero(), parameter))>;
  static_assert(outputs <= 2, "blr: a basis function must give at most two features");
  for (Index first = 0; first < size;
       first += Index{outputs} * P::lanes, parameter.first += P::lanes) {
    P sum = P::zero();
    for (Index k = 0; k < count; ++k) sum = formula.add(sum, input(k), parameter(k), k);
    auto values = formula.finish(sum, parameter);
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
template <KernelBackend Backend, Real T, Real Parameter, Class Formula>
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
      fill_across_features(RepeatedRow<P, T>{inputs.data() + i, inputs.outerStride()},
                           Formula::takes_number ? 1 : inputs.cols(), parameters,
                           features.data() + i, features.cols(), features.outerStride(), local);
    }
  });
}

}  // namespace blr::detail
