#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <initializer_list>
#include <limits>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/feature_units.hpp"
#include "blr/features/parameters.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {

/// φ_j(x) = (map_j(x) - shift_j) / scale_j for every feature but the intercept.
template <FeatureMap Map>
class Standardized {
  static constexpr const char* name = "standardize";
  static constexpr int constants = detail::intercepts<Map>;

 public:
  using Input = detail::WrapperInput<Map>;
  static constexpr bool has_intercept = blr::has_intercept<Map>;
  static constexpr bool thread_safe = is_thread_safe<Map>;
  static constexpr int fixed_size = blr::fixed_size<Map>;

  /// From known values, one for each feature but the intercept. `standardize` finds them from data.
  template <Numbers Shift = std::initializer_list<double>,
            Numbers Scale = std::initializer_list<double>>
  Standardized(Map map, const Shift& shift, const Scale& scale)
      : map_(std::move(map)), table_(checked_count(shift, scale), 3) {
    table_.block().col(0) =
        detail::checked_vector<double>(name, "shift", shift, detail::check_finite<double>);
    table_.block().col(1) =
        detail::checked_vector<double>(name, "scale", scale, detail::check_scale<double>);
    table_.block().col(2) = table_.block().col(1).cwiseInverse();
  }

  [[nodiscard]] Index size() const { return feature_count(map_); }
  [[nodiscard]] Index input_size() const { return blr::input_size(map_); }
  [[nodiscard]] bool reads_input(Index j) const { return detail::reads_input(map_, j); }
  [[nodiscard]] const Map& map() const { return map_; }
  [[nodiscard]] Vector<double> shift() const { return table_.block().col(0); }
  [[nodiscard]] Vector<double> scale() const { return table_.block().col(1); }

  template <Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate(detail::WrapperBlock<Input, T> inputs,
                                               Block<T> features) const {
    if constexpr (std::same_as<T, Wide<T>>) {
      return evaluate_wide(inputs, features);
    } else {
      // Rounding to float before the shift would lose the digits that the shift is there to save.
      const Index rows = features.rows();
      detail::Scratch<Wide<T>> memory(features.size());
      const Block<Wide<T>> wide = detail::block_at(memory.data(), rows, size(), rows);
      const MaybeFault fault = evaluate_wide(inputs, wide);
      if (!fault) features = wide.template cast<T>();
      return fault;
    }
  }

  /// Undoes the shift and scale, and then whatever the wrapped map does.
  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform() const {
    auto padded = detail::padded_transform<T>(map_);
    padded.reports_constant = true;
    padded.matrix.topRightCorner(1, count()) -= shift().transpose().template cast<T>();
    padded.matrix.rightCols(count()) *= table_.block().col(2).template cast<T>().asDiagonal();
    return padded.unpadded(has_intercept);
  }

  bool operator==(const Standardized&) const requires std::equality_comparable<Map>
  = default;

 private:
  [[nodiscard]] Index count() const { return detail::varying_count(map_); }

  [[nodiscard]] Index checked_count(const Numbers auto& shift, const Numbers auto& scale) const {
    constexpr const char* rule = "it must equal the number of features less any intercept,";
    const Index shifts = detail::length_of(name, "shift", shift);
    const Index scales = detail::length_of(name, "scale", scale);
    detail::require(name, detail::check_size("the size of shift", shifts, rule, count()));
    detail::require(name, detail::check_size("the size of scale", scales, rule, count()));
    return count();
  }

  template <std::copy_constructible Inputs, Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate_wide(Inputs inputs, Block<T> features) const {
    if (const MaybeFault fault = detail::evaluate_block(map_, inputs, features)) return fault;
    const ConstBlock<double> table = table_.block();
    const auto rescale = [shifts = table.data(), factors = table.col(2).data(), count = count()](
                             auto raw, auto phi) BLR_INLINE_LAMBDA {
      for (Index j = 0; j < count; ++j) {
        const auto centred =
            detail::difference(raw(j + constants), detail::in_all_lanes(raw, shifts[j]));
        phi.set(j + constants, centred * detail::in_all_lanes(raw, factors[j]));
      }
    };
    detail::across_rows<T>(detail::read_only(features), features, rescale);
    return std::nullopt;
  }

  Map map_;
  detail::ParameterTable<double, fixed_size, 3> table_;  // shift, scale and 1 / scale
};

namespace detail {

/// The mean and standard deviation of each column, merged block by block with nothing squared.
template <Real T>
class ColumnMoments {
 public:
  explicit ColumnMoments(Index columns)
      : origin_(columns), mean_(Vector<T>::Zero(columns)), centred_norm_(mean_), reach_(mean_) {}

  /// Overwrites the block.
  void add(Block<T> block) {
    // Measured from the first row, a constant column is exactly 0.
    if (rows_ == 0) origin_ = block.row(0).transpose();
    const auto added = static_cast<T>(block.rows());
    const T share = added / (rows_ + added);
    for (Index j = 0; j < block.cols(); ++j) {
      block.col(j).array() -= origin_(j);
      reach_(j) = std::max(reach_(j), block.col(j).cwiseAbs().maxCoeff());
      const T mean = block.col(j).mean();
      block.col(j).array() -= mean;
      centred_norm_(j) = std::hypot(centred_norm_(j), block.col(j).stableNorm(),
                                    std::sqrt(rows_ * share) * (mean - mean_(j)));
      mean_(j) += share * (mean - mean_(j));
    }
    rows_ += added;
  }

  [[nodiscard]] Vector<T> mean() const { return origin_ + mean_; }

  /// The standard deviation, unless the rounding of inputs with this ε could explain it. Then the
  /// column's size, or 1 for zeros and for a bounded basis.
  [[nodiscard]] Vector<T> scale(const Flags& has_units, T epsilon) const {
    constexpr T own_epsilon = detail::epsilon_v<T>;
    const T rounding = std::max(16 * own_epsilon, 2 * epsilon);
    // A wave multiplies its input's rounding by the number of cycles, which may cost most digits.
    const T least_reach = 4 * std::pow(std::max(own_epsilon, epsilon), T{0.25});
    Vector<T> scales = centred_norm_ / std::sqrt(rows_);
    for (Index j = 0; j < scales.size(); ++j) {
      const T size = std::abs(origin_(j) + mean_(j));
      if (!has_units(j) && reach_(j) <= least_reach) {
        scales(j) = 1;
      } else if (scales(j) <= rounding * size) {
        scales(j) = size == 0 ? 1 : size;
      }
    }
    return scales;
  }

 private:
  Vector<T> origin_;
  Vector<T> mean_;
  Vector<T> centred_norm_;
  Vector<T> reach_;  // the greatest distance from the origin
  T rows_ = 0;
};

}  // namespace detail

/// Gives each feature but the intercept mean 0 and variance 1 over `inputs`, and freezes that shift
/// and scale. A feature that is constant there, but for rounding, is not magnified. Cost: one pass.
/// Errors: no inputs, and those of `design_matrix`.
template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>>
[[nodiscard]] Standardized<Map> standardize(Map map, const X& inputs) {
  constexpr const char* function = "standardize";
  const auto reader = detail::read_features(map, inputs);
  detail::require(function, detail::check_count("the number of inputs", reader.rows(), 1,
                                                std::numeric_limits<Index>::max()));
  detail::require(function, reader.check_shape());
  const Index size = feature_count(map);
  const Index block_rows = std::min(detail::rows_per_read, reader.rows());
  Matrix<double> memory(block_rows, size);
  detail::ColumnMoments<double> moments(detail::varying_count(map));
  for (Index first = 0; first < reader.rows(); first += block_rows) {
    const Index rows = std::min(block_rows, reader.rows() - first);
    const Block<double> block = detail::block_at(memory.data(), rows, size, block_rows);
    detail::require(function, detail::read_finite<Map>(reader, first, block));
    moments.add(detail::columns_of(block, detail::intercepts<Map>, detail::varying_count(map)));
  }
  const double epsilon =
      std::max(detail::input_epsilon<X>(),
               static_cast<double>(detail::epsilon_v<detail::MapScalar<Map, double>>));
  const Vector<double> scale = moments.scale(detail::carries_units(map), epsilon);
  return {std::move(map), moments.mean(), scale};
}

}  // namespace blr
