#pragma once

// Polynomials that stay far from collinear on an interval, wherever it lies. Both families are in
// u = (2x - lower - upper) / (upper - lower), and continue as polynomials outside the interval.

#include <concepts>
#include <type_traits>

#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/parameters.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

enum class PolynomialFamily { chebyshev, legendre };

/// p_0 = 1, p_1 = u, and p_k = (1 + c_k) u p_{k-1} - c_k p_{k-2}.
template <PolynomialFamily Family, int Degree>
class OrthogonalPolynomials {
  static constexpr bool is_legendre = Family == PolynomialFamily::legendre;
  static constexpr const char* name = is_legendre ? "Legendre" : "Chebyshev";

 public:
  using Input = AnyNumber;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = add_sizes(Degree, 1);
  static constexpr bool has_intercept = true;

  OrthogonalPolynomials(double lower, double upper) requires(Degree != Dynamic)
      : OrthogonalPolynomials(lower, upper, Degree) {}

  /// Errors: an interval that is empty or not finite, and a negative degree.
  OrthogonalPolynomials(double lower, double upper, std::integral auto degree)
      : degree_(name, "the degree", static_cast<Index>(degree)), lower_(lower), upper_(upper) {
    require(name, check_interval(lower, upper));
  }

  [[nodiscard]] double lower() const { return lower_; }
  [[nodiscard]] double upper() const { return upper_; }
  [[nodiscard]] Index degree() const { return degree_.value(); }
  [[nodiscard]] Index size() const { return degree() + 1; }

  template <Real T>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    across_rows<Wide<T>>(inputs, features, [map = *this](auto x, auto phi) BLR_INLINE_LAMBDA {
      const auto one = in_all_lanes(x, 1);
      const auto u = to_unit(x(0), in_all_lanes(x, map.lower_), in_all_lanes(x, map.upper_));
      auto before = one;
      auto last = u;
      phi.set(0, one);
      for (Index k = 1; k < map.size(); ++k) {
        phi.set(k, last);
        const auto c = in_all_lanes(x, damping<Wide<T>>(k + 1));
        const auto next = (one + c) * u * last - c * before;
        before = last;
        last = next;
      }
    });
  }

  /// Column k holds the coefficients of p_k in powers of x - origin. Cost: O(degree²).
  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform(std::type_identity_t<T> origin = 0) const {
    require("weight_transform", check_finite("the origin", origin));
    const T offset =
        to_unit<Pack<T, 1>>({origin}, {static_cast<T>(lower_)}, {static_cast<T>(upper_)}).value;
    const T slope = 2 / (static_cast<T>(upper_) - static_cast<T>(lower_));
    Matrix<T> p = Matrix<T>::Zero(size(), size());
    p(0, 0) = 1;
    for (Index k = 1; k < size(); ++k) {
      p.col(k) = offset * p.col(k - 1);
      p.col(k).tail(degree()) += slope * p.col(k - 1).head(degree());
      if (k > 1) p.col(k) += damping<T>(k) * (p.col(k) - p.col(k - 2));
      require("weight_transform", check_representable("the coefficient of a power", p(k, k)));
    }
    require("weight_transform", check_no_overflow("the sum of the coefficients", p.sum()));
    return p;
  }

  bool operator==(const OrthogonalPolynomials&) const = default;

 private:
  template <Real T>
  BLR_INLINE static T damping(Index k) {
    return is_legendre ? static_cast<T>(k - 1) / static_cast<T>(k) : 1;
  }

  /// Both differences are exact near a distant interval, where its rounded midpoint is not.
  template <Packed P>
  BLR_INLINE static P to_unit(const P& x, const P& lower, const P& upper) {
    return (difference(x, lower) + difference(x, upper)) / difference(upper, lower);
  }

  [[no_unique_address]] DegreeExtent<Degree> degree_;
  double lower_;
  double upper_;
};

}  // namespace detail

/// φ(x) = (1, u, 2u² - 1, ...), the Chebyshev polynomials of the first kind up to `Degree`. Made by
/// `Chebyshev<5>(lower, upper)` or `Chebyshev<>(lower, upper, degree)`.
template <int Degree = Dynamic>
using Chebyshev = detail::OrthogonalPolynomials<detail::PolynomialFamily::chebyshev, Degree>;

/// φ(x) = (1, u, (3u² - 1) / 2, ...), the Legendre polynomials up to `Degree`. Made like Chebyshev.
template <int Degree = Dynamic>
using Legendre = detail::OrthogonalPolynomials<detail::PolynomialFamily::legendre, Degree>;

}  // namespace blr
