#pragma once

// The Gaussian prior on the weights. Each function is named after its parameterisation, and
// refuses bad arguments at once. With UnknownNoise, every variance here is in units of σ².

#include <array>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/state/prior_forms.hpp"
#include "blr/state/semidefinite.hpp"
#include "blr/state/symmetric.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <Numbers Values>
inline constexpr int fixed_length =
    std::remove_cvref_t<decltype(as_eigen(std::declval<const Values&>()))>::SizeAtCompileTime;

template <Number T, std::size_t Size>
inline constexpr int fixed_length<std::array<T, Size>> = Size;

/// At least double, and as wide as either argument.
template <Number A, Number B>
using PriorScalar = std::common_type_t<A, B, double>;

template <Real T, int Size, Numbers Values>
Vector<T, Size> prior_vector(const char* function, const char* subject, const Values& values) {
  const Index size = as_eigen(values).size();
  require(function, check_is_vector(subject, values));
  require(function, check_count("the size of the prior", size, 1, max_wide_dimension));
  Vector<T, Size> vector = as_eigen(values).reshaped().template cast<T>();
  require(function, check_all_finite(subject, vector));
  return vector;
}

template <Real T, int Size>
DiagonalPrior<T, Size> diagonal_prior(const char* function, Vector<T, Size> mean,
                                      const Vector<T, Size>& variances) {
  Vector<T, Size> precisions = variances.cwiseInverse();
  for (Index i = 0; i < mean.size(); ++i) {
    if (variances(i) == 0) {
      precisions(i) = std::numeric_limits<T>::infinity();
    } else if (const MaybeFault fault = check_representable("1 / variance", precisions(i))) {
      raise(function, fault->at(i));
    }
  }
  return {std::move(mean), std::move(precisions)};
}

enum class Given { covariance, precision };

template <Given What, Numbers Mean, class Derived>
auto dense_prior(const char* function, const Mean& mean, const Eigen::EigenBase<Derived>& matrix) {
  using T = PriorScalar<ElementOf<Mean>, typename Derived::Scalar>;
  constexpr int fixed = Derived::RowsAtCompileTime;
  const char* subject = What == Given::covariance ? "the covariance" : "the precision";
  const Index size = matrix.rows();
  require(function, check_count("the size of the prior", size, 1, max_dimension));
  require(function, check_size("the size of the mean", as_eigen(mean).size(),
                               "it must equal the number of rows of the matrix,", size));
  const Vector<T, fixed> centre = prior_vector<T, fixed>(function, "the mean", mean);
  SquareMatrix<T, fixed> root = symmetric_part<T, fixed>(function, subject, matrix);

  if constexpr (What == Given::precision) {
    root = semidefinite_root(function, root, rounding_of<T, typename Derived::Scalar>);
  } else {
    // The factor of S = V Vᵀ with V upper triangular is that of S in reverse order; then R = V⁻¹.
    root = root.reverse().eval();
    const SquareMatrix<T, fixed> upper = definite_root(function, root).transpose().reverse();
    root.setIdentity();
    upper.template triangularView<Eigen::Upper>().solveInPlace(root);
  }
  return DensePrior<T, fixed>(function, centre, root);
}

}  // namespace detail

namespace prior {

/// N(mean, covariance). The matrix must be positive definite, and symmetric up to rounding. O(D³).
template <Numbers Mean = std::initializer_list<double>, class Derived>
[[nodiscard]] auto covariance(const Mean& mean, const Eigen::EigenBase<Derived>& covariance) {
  return detail::dense_prior<detail::Given::covariance>("prior::covariance", mean, covariance);
}

/// N(mean, precision⁻¹). The matrix must be positive semi-definite, and symmetric up to rounding.
/// A singular one, such as a difference penalty, is flat on its null space: queries are errors
/// until the data determine those directions, and the evidence gives them unit density. O(D³).
template <Numbers Mean = std::initializer_list<double>, class Derived>
[[nodiscard]] auto precision(const Mean& mean, const Eigen::EigenBase<Derived>& precision) {
  return detail::dense_prior<detail::Given::precision>("prior::precision", mean, precision);
}

/// Independent weights, each with its own mean and positive variance.
template <Numbers Mean = std::initializer_list<double>, Numbers Variances>
[[nodiscard]] auto diagonal_variance(const Mean& mean, const Variances& variances) {
  using T = detail::PriorScalar<detail::ElementOf<Mean>, detail::ElementOf<Variances>>;
  constexpr int size = detail::fixed_length<Variances>;
  constexpr const char* function = "prior::diagonal_variance";
  const auto values = detail::prior_vector<T, size>(function, "variance", variances);
  detail::require(function, detail::check_each("variance", values, detail::check_positive<T>));
  detail::require(function,
                  detail::check_size("the size of the mean", detail::as_eigen(mean).size(),
                                     "it must equal the number of variances,", values.size()));
  return detail::diagonal_prior<T, size>(
      function, detail::prior_vector<T, size>(function, "the mean", mean), values);
}

/// Independent weights with mean zero. A variance of zero fixes its weight at exactly zero.
template <Numbers Variances>
[[nodiscard]] auto sparse_variance(const Variances& variances) {
  using T = detail::PriorScalar<double, detail::ElementOf<Variances>>;
  constexpr int size = detail::fixed_length<Variances>;
  constexpr const char* function = "prior::sparse_variance";
  const auto values = detail::prior_vector<T, size>(function, "variance", variances);
  detail::require(function, detail::check_each("variance", values, detail::check_not_negative<T>));
  return detail::diagonal_prior<T, size>(function, Vector<T, size>::Zero(values.size()), values);
}

// Only a built-in array takes its size from braces, which keeps such a prior off the heap.
// NOLINTBEGIN(modernize-avoid-c-arrays)
template <Numbers Mean = std::initializer_list<double>, std::size_t Size>
[[nodiscard]] auto diagonal_variance(const Mean& mean, const double (&variances)[Size]) {
  return diagonal_variance(mean, std::to_array(variances));
}

template <std::size_t Size>
[[nodiscard]] auto sparse_variance(const double (&variances)[Size]) {
  return sparse_variance(std::to_array(variances));
}
// NOLINTEND(modernize-avoid-c-arrays)

/// N(0, I / alpha), of any size.
template <Number Value>
[[nodiscard]] detail::IsotropicPrior isotropic_precision(Value alpha) {
  const auto value = static_cast<long double>(alpha);
  detail::require("prior::isotropic_precision", detail::check_positive("the precision", value));
  return {value};
}

/// N(0, variance · I), of any size.
template <Number Value>
[[nodiscard]] detail::IsotropicPrior isotropic_variance(Value variance) {
  const auto value = static_cast<long double>(variance);
  detail::require("prior::isotropic_variance", detail::check_positive("the variance", value));
  detail::require("prior::isotropic_variance",
                  detail::check_representable("1 / variance", 1 / value));
  return {1 / value};
}

/// The improper uniform prior: the mean is then least squares. Queries are errors until the data
/// determine every weight, and there is no evidence.
[[nodiscard]] inline detail::IsotropicPrior flat() { return {0}; }

}  // namespace prior
}  // namespace blr
