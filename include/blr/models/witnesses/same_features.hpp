#pragma once

// Whether two maps gave the same features, but for the rounding of another compiler or processor.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <exception>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "blr/core/error.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Calls `evaluate`, which fills `features`. They are NaN where the map refuses its input.
template <std::invocable Evaluate>
void features_or_nan(double* features, Index size, const Evaluate& evaluate) {
#if defined(__cpp_exceptions)
  try {
    if (!evaluate()) return;
  } catch (const std::exception&) {  // This is a map's other way to refuse.
  }
#else
  if (!evaluate()) return;
#endif
  std::fill_n(features, size, std::numeric_limits<double>::quiet_NaN());
}

/// How far two values of one feature may lie apart: five digits, or four if it is computed in
/// float.
template <Real T>
class FeatureTolerance {
 public:
  /// From the finite values that both maps gave.
  explicit FeatureTolerance(std::vector<T>& values, T range) {
    const bool is_float =
        std::ranges::all_of(values, [](T value) { return static_cast<float>(value) == value; });
    share_ = is_float ? 1e-4 : 1e-5;
    for (T& value : values) value = std::abs(value);
    std::erase(values, 0.0);
    if (values.empty()) return;
    std::ranges::sort(values);
    largest_ = values.back();
    // A value near 0 may be the difference of large terms. Their size is taken from the upper
    // quartile, so that one huge input hides nothing.
    floor_ = share_ * values[(values.size() - 1) * 3 / 4] + 1e-10 * largest_;
    // Nor may a large offset, as of a timestamp, hide the feature's variation.
    const T rounding = (is_float ? 1e-6 : 1e-12) * largest_;
    if (range > rounding) ceiling_ = std::max(range / 100, rounding);
  }

  [[nodiscard]] T largest() const { return largest_; }

  [[nodiscard]] bool allows(T a, T b) const {
    if (!std::isfinite(a) || !std::isfinite(b)) return std::isfinite(a) == std::isfinite(b);
    return std::abs(a - b) <= std::min(share_ * std::abs(a) + floor_, ceiling_);
  }

 private:
  T share_ = 0;
  T largest_ = 0;
  T floor_ = 0;
  T ceiling_ = std::numeric_limits<T>::infinity();
};

struct FeatureDifference {
  Index feature;
  double before;
  double now;

  [[nodiscard]] Fault fault(Status status, const char* subject, const char* rule) const {
    return Fault{status, subject, now, rule, before}.at(feature);
  }
};

/// Both have a column for each input. A feature that stays below its entry in `noise`, if that is
/// given, is all rounding.
template <Real T>
BLR_COLD std::optional<FeatureDifference> find_difference(
    const Matrix<T>& before, const Matrix<T>& now,
    const std::type_identity_t<Vector<T>>& noise = {}) {
  std::vector<T> values;
  const auto gather = [&](const Matrix<T>& features, Index j) {
    const std::ptrdiff_t start = std::ssize(values);
    for (Index k = 0; k < features.cols(); ++k) {
      if (std::isfinite(features(j, k))) values.push_back(features(j, k));
    }
    const auto [least, greatest] = std::minmax_element(values.begin() + start, values.end());
    return least == values.end() ? 0 : *greatest - *least;
  };
  for (Index j = 0; j < before.rows(); ++j) {
    if (before.row(j) == now.row(j)) continue;
    values.clear();
    const T range = gather(before, j);
    const FeatureTolerance<T> tolerance(values, std::min(range, gather(now, j)));
    if (j < noise.size() && tolerance.largest() > 0 && tolerance.largest() < noise(j)) continue;
    for (Index k = 0; k < before.cols(); ++k) {
      if (!tolerance.allows(before(j, k), now(j, k))) return {{j, before(j, k), now(j, k)}};
    }
  }
  return std::nullopt;
}

}  // namespace blr::detail
