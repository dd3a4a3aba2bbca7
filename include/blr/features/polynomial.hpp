#pragma once

#include "blr/core/types.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"

namespace blr {

/// φ(x) = (1, x, x², ..., x^Degree). `Polynomial<>(degree)` takes the degree at run time.
template <int Degree = Dynamic>
class Polynomial {
 public:
  using Input = AnyNumber;
  static constexpr int fixed_size = detail::add_sizes(Degree, 1);
  static constexpr bool has_intercept = true;

  Polynomial() requires(Degree != Dynamic) = default;
  explicit Polynomial(Index degree) : degree_("Polynomial", "the degree", degree) {}

  [[nodiscard]] Index degree() const { return degree_.value(); }
  [[nodiscard]] Index size() const { return degree() + 1; }

  template <Real T>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    if (inputs.rows() == 1) {
      T power = 1;
      for (Index k = 0; k < size(); ++k, power *= inputs(0, 0)) features(0, k) = power;
      return;
    }
    features.col(0).setOnes();
    for (Index k = 1; k < size(); ++k) {
      features.col(k) = features.col(k - 1).cwiseProduct(inputs.col(0));
    }
  }

  bool operator==(const Polynomial&) const = default;

 private:
  [[no_unique_address]] detail::DegreeExtent<Degree> degree_;
};

}  // namespace blr
