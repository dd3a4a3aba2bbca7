#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/local/local_maps.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

/// φ(x)ᵀθ from the non-zeros of φ. It keeps a copy of the map, to which its other parts refer.
template <Real T, FeatureMap Map>
class LocalSum {
 public:
  LocalSum(Map map, const T* weights)
      : map_(std::move(map)),
        compact_(LocalForm<Map>::compact(map_)),
        layout_(local_layout<T>(map_)) {
    // A sum of this share of the largest weight keeps eleven digits despite the truncation.
    constexpr T least_share = 1e-5;
    for (const auto& [first, end] : layout_.truncated) {
      const T largest = ConstValues<T>(weights + first, end - first).cwiseAbs().maxCoeff();
      least_sum_ = std::max(least_sum_, least_share * largest);
    }
    if (least_sum_ > 0) whole_layout_ = local_layout<T>(map_, false);
  }

  /// Null unless there are zeros enough to repay O(D) once, and a look-up for each input.
  [[nodiscard]] static std::shared_ptr<const LocalSum> if_quicker(const Map& map,
                                                                  const T* weights) {
    constexpr Index fewest_zeros = 48;
    if (feature_count(map) < fewest_zeros) return nullptr;
    auto sum = std::make_shared<const LocalSum>(map, weights);
    Index zeros = 0;
    for (const auto& basis : sum->layout_.bases) zeros += basis->windows().zeros();
    return zeros >= fewest_zeros ? sum : nullptr;
  }

  template <InputFor<Map> X>
  [[nodiscard]] MaybeFault at_one(const X& x, const T* weights, T& sum) const {
    const Index size = feature_count(compact_);
    Scratch<T> row(size);
    const MaybeFault fault = evaluate_one(compact_, x, row.data());
    if (!fault) add_up(block_at(row.data(), 1, size, 1), weights, &sum);
    return fault;
  }

  /// At the inputs of a reader of the same map.
  template <std::destructible Reader, Real Scalar>
  [[nodiscard]] MaybeFault at_each(const Reader& reader, const T* weights, Scalar* values) const {
    const auto take = [&](Index first, const Block<T>& rows) {
      std::array<T, rows_per_read> sums;
      add_up(rows, weights, sums.data());
      for (Index i = 0; i < rows.rows(); ++i) {
        values[first + i] = static_cast<Scalar>(sums.data()[i]);
      }
      return MaybeFault();
    };
    return for_each_feature_block<T>(reader.through(compact_), feature_count(compact_),
                                     {0, reader.rows()}, take);
  }

 private:
  void add_up(Block<T> rows, const T* weights, T* sums) const {
    add_up(layout_, rows, weights, sums);
    for (Index i = 0; whole_layout_ && i < rows.rows(); ++i) {
      if (std::abs(sums[i]) >= least_sum_) continue;
      add_up(*whole_layout_, block_at(&rows(i, 0), 1, rows.cols(), rows.outerStride()), weights,
             sums + i);
    }
  }

  static void add_up(const LocalLayout<T>& layout, const Block<T>& rows, const T* weights,
                     T* sums) {
    const Index count = rows.rows();
    std::fill_n(sums, count, T{0});
    layout.for_each_column(
        [&](Index c, Index feature) {
          for (Index i = 0; i < count; ++i) sums[i] += rows(i, c) * weights[feature];
        },
        [&](Index c, const LocalBasis<T>& basis) {
          const T* const coordinates = rows.data() + c * rows.outerStride();
          const Index width = basis.windows().width;
          const T* const own = weights + basis.first();
          std::array<int, rows_per_read> starts;
          Scratch<T> memory(count * width);
          const T* values = memory.data();
          basis.write_each(coordinates, starts.data(),
                           block_at(memory.data(), count, width, count));
          for (Index i = 0; i < count; ++i, ++values) {
            T sum = 0;
            for (Index j = 0; j < width; ++j) sum += values[j * count] * own[starts.data()[i] + j];
            sums[i] += sum;
          }
        });
  }

  Map map_;
  CompactMap<Map> compact_;
  LocalLayout<T> layout_;
  T least_sum_ = 0;
  std::optional<LocalLayout<T>> whole_layout_;  // for smaller sums
};

}  // namespace blr::detail
