#pragma once

#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {

/// φ(x) = (1, x, x², ..., x^Degree). `Polynomial<>(degree)` takes the degree at run time.
template <int Degree = Dynamic>
class Polynomial {
 public:
  using Input = AnyNumber;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = detail::add_sizes(Degree, 1);
  static constexpr bool has_intercept = true;

  Polynomial() requires(Degree != Dynamic) = default;
  explicit Polynomial(Index degree) : degree_("Polynomial", "the degree", degree) {}

  [[nodiscard]] Index degree() const { return degree_.value(); }
  [[nodiscard]] Index size() const { return degree() + 1; }

  template <Real T>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    detail::across_rows<T>(inputs, features, [map = *this](auto input, auto phi) BLR_INLINE_LAMBDA {
      const auto x = input(0);
      auto power = detail::in_all_lanes(input, 1);
      for (Index k = 0; k < map.size(); ++k, power = power * x) phi.set(k, power);
    });
  }

  bool operator==(const Polynomial&) const = default;

 private:
  [[no_unique_address]] detail::DegreeExtent<Degree> degree_;
};

}  // namespace blr
