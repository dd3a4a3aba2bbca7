#pragma once

#include <limits>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// A map's count of inputs or terms, given as a template argument or at run time.
template <int Fixed, int Least, Index Most = std::numeric_limits<int>::max()>
class Extent {
  static_assert(Fixed >= Least, "blr: this size is too small for the feature map");
  static_assert(Fixed <= Most, "blr: this size is too large for the feature map");

 public:
  Extent() = default;
  Extent(const char* function, const char* subject, Index value) {
    require(function, check_size(subject, value, "it must equal the template argument,", Fixed));
  }

  [[nodiscard]] static constexpr Index value() { return Fixed; }
  bool operator==(const Extent&) const = default;
};

template <int Least, Index Most>
class Extent<Dynamic, Least, Most> {
 public:
  Extent(const char* function, const char* subject, Index value) : value_(value) {
    require(function, check_count(subject, value, Least, Most));
  }

  [[nodiscard]] Index value() const { return value_; }
  bool operator==(const Extent&) const = default;

 private:
  Index value_;
};

/// A count of features, which no model takes past max_wide_dimension.
template <int Fixed>
using FeatureExtent = Extent<Fixed, 1, max_wide_dimension>;

/// The degree of a polynomial in one input.
template <int Fixed>
using DegreeExtent = Extent<Fixed, 0, max_dimension - 1>;

}  // namespace blr::detail
