#pragma once

// term::custom: any map of numbers as a term. Its type is erased, so that Terms stays one type.

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "blr/features/single_input.hpp"
#include "blr/features/terms/term.hpp"
#include "blr/models/witnesses/own_maps.hpp"
#include "blr/models/witnesses/same_features.hpp"
#include "blr/state/semidefinite.hpp"
#include "blr/state/symmetric.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

inline constexpr const char* custom_name = "term::custom";

template <class Columns>
concept ColumnsLike = ColumnLike<Columns> ||
    (std::ranges::forward_range<const Columns>&&
         std::convertible_to<std::ranges::range_value_t<const Columns>, ColumnKey>);

template <NumericFeatureMap Map>
class ErasedMap : public CustomMap {
 public:
  explicit ErasedMap(Map map) : map_(std::move(map)) {
    size = varying_count(map_);
    inputs = input_size(map_);
    thread_safe = is_thread_safe<Map>;
    if constexpr (HasFingerprint<Map>) fingerprint = map_.fingerprint();
    evaluate = evaluate_map;
    try_at = try_map_at;
    gives = [](const CustomMap& self, const Matrix<double>& points,
               const Matrix<double>& features) {
      return !find_difference(features, try_map_at(self, points));
    };
  }

 private:
  static MaybeFault evaluate_map(const CustomMap& self, ConstBlock<double> points,
                                 Block<double> features) {
    const Map& map = static_cast<const ErasedMap&>(self).map_;
    if constexpr (has_intercept<Map>) {
      Scratch<double> memory(features.rows() * (self.size + 1));
      const Block<double> all =
          block_at(memory.data(), features.rows(), self.size + 1, features.rows());
      const MaybeFault fault = evaluate_block(map, points, all);
      if (!fault) features = columns_of(all, 1, self.size);
      return fault;
    } else {
      return evaluate_block(map, points, features);
    }
  }

  static Matrix<double> try_map_at(const CustomMap& self, const Matrix<double>& points) {
    Matrix<double> features(self.size, points.cols());
    for (Index k = 0; k < points.cols(); ++k) {
      features_or_nan(&features(0, k), self.size, [&] {
        return evaluate_map(self, block_at(points.col(k).data(), 1, points.rows(), 1),
                            block_at(&features(0, k), 1, self.size, 1));
      });
    }
    return features;
  }

  Map map_;
};

template <NumericFeatureMap Map, ColumnsLike Columns>
TermRequest custom_request(Map map, const Columns& columns) {
  TermRequest request{TermKind::custom, {}};
  if constexpr (ColumnLike<Columns>) {
    request.columns.emplace_back(columns);
  } else {
    for (const auto& column : columns) request.columns.emplace_back(column);
  }
  const Index count = std::ssize(request.columns);
  require(custom_name, check_count("the number of columns", count, 1, max_dimension));
  require(custom_name, check_input_size(map, "the number of columns", count));
  require(custom_name, check_count("the number of features besides an intercept",
                                   varying_count(map), 1, max_dimension));
  request.custom = std::make_shared<const ErasedMap<Map>>(std::move(map));
  return request;
}

}  // namespace detail

namespace term {

/// The features of `map` at one column or a list of them, with one variance. They are neither
/// scaled nor centred. An intercept of the map is left out, since Terms has one.
template <NumericFeatureMap Map,
          detail::ColumnsLike Columns = std::initializer_list<detail::ColumnKey>>
[[nodiscard]] Term custom(Map map, const Columns& columns) {
  return Term(detail::custom_request(std::move(map), columns));
}

/// With the prior precision penalty / variance, which has a row for each feature of the map. Its
/// null space is flat. Errors: a matrix that is not symmetric and positive semi-definite.
template <NumericFeatureMap Map,
          detail::ColumnsLike Columns = std::initializer_list<detail::ColumnKey>, class Derived>
[[nodiscard]] Term custom(Map map, const Columns& columns,
                          const Eigen::EigenBase<Derived>& penalty) {
  constexpr const char* function = detail::custom_name;
  const Index features = feature_count(map);
  detail::TermRequest request = detail::custom_request(std::move(map), columns);
  const Index size = request.custom->size;
  if (penalty.rows() != size) {
    detail::require(function,
                    detail::check_size("the size of the penalty", penalty.rows(),
                                       "it must equal the number of features,", features));
  }
  const auto root = detail::semidefinite_root(
      function, detail::symmetric_part<double, Dynamic>(function, "the penalty", penalty),
      detail::rounding_of<double, typename Derived::Scalar>);
  // The flat intercept absorbs the map's own, so the first row of the root is marginalised.
  const Matrix<double> kept = root.bottomRightCorner(size, size);
  request.penalty_root.assign(kept.data(), kept.data() + kept.size());
  return Term(std::move(request));
}

}  // namespace term
}  // namespace blr
