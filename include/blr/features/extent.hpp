#pragma once

#include <limits>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"

namespace blr::detail {

/// A map's count of inputs or terms, given as a template argument or at run time.
template <int Fixed, int Least>
class Extent {
  static_assert(Fixed >= Least, "blr: this size is too small for the feature map");

 public:
  Extent() = default;
  Extent(const char* function, const char* subject, Index value) {
    require(function, check_size(subject, value, "it must equal the template argument,", Fixed));
  }

  [[nodiscard]] static constexpr Index value() { return Fixed; }
};

template <int Least>
class Extent<Dynamic, Least> {
 public:
  Extent(const char* function, const char* subject, Index value) : value_(value) {
    require(function, check_count(subject, value, Least, std::numeric_limits<int>::max()));
  }

  [[nodiscard]] Index value() const { return value_; }

 private:
  Index value_;
};

}  // namespace blr::detail
