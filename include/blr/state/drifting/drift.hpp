#pragma once

// How the weights move in one unit of time. Each function refuses bad arguments at once. With
// UnknownNoise, every variance here is in units of σ², as the prior's are.

#include <array>
#include <cstddef>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/state/drifting/square_matrices.hpp"
#include "blr/state/prior.hpp"
#include "blr/state/symmetric.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

struct UniformDrift {
  long double variance;
};

template <EigenDense Variances>
struct DiagonalDrift {
  Variances variances;
};

template <EigenDense Square>
struct CovarianceDrift {
  Square covariance;
};

template <EigenDense Square>
struct TransitionDrift {
  Square transition;
  Square covariance;
};

/// A transition whose noise is still to be tuned.
template <Real T>
struct GivenTransition {
  Matrix<T> matrix;
};

template <class Form>
inline constexpr bool is_drift = std::same_as<Form, UniformDrift>;
template <class Values>
inline constexpr bool is_drift<DiagonalDrift<Values>> = true;
template <class Values>
inline constexpr bool is_drift<CovarianceDrift<Values>> = true;
template <class Values>
inline constexpr bool is_drift<TransitionDrift<Values>> = true;

inline constexpr Fault indefinite_drift{
    Status::not_positive_definite, "the drift's covariance is not positive semi-definite",
    std::nullopt, "it has a negative eigenvalue beyond rounding, so check its entries"};

template <Real T, int Size, class Derived>
SquareMatrix<T, Size> drift_covariance(const char* function, const Eigen::EigenBase<Derived>& Q) {
  require(function, check_count("the size of the covariance", Q.rows(), 1, max_dimension));
  SquareMatrix<T, Size> covariance = symmetric_part<T, Size>(function, "the covariance", Q);
  const T epsilon = rounding_of<T, typename Derived::Scalar>;
  const NoiseRoot<SquareMatrix<T, Size>> root(covariance, covariance, epsilon);
  if (!(root.misfit <= 128 * static_cast<T>(Q.rows()) * epsilon)) raise(function, indefinite_drift);
  return covariance;
}

template <Real T, int Size, class Derived>
SquareMatrix<T, Size> transition_matrix(const char* function, const Eigen::EigenBase<Derived>& F) {
  require(function, check_count("the size of the transition", F.rows(), 1, max_dimension));
  require(function, check_size("the number of columns of the transition", F.cols(),
                               "it must equal the number of rows,", F.rows()));
  SquareMatrix<T, Size> matrix = square_copy<T, Size>(F);
  require(function, check_all_finite("the transition", matrix));
  return matrix;
}

}  // namespace detail

/// The result of a function in blr::drift.
template <class Form>
concept Drift = detail::is_drift<Form>;

namespace drift {

/// Each weight takes a random walk of its own, and gains this variance in a unit of time.
template <Number Value>
[[nodiscard]] detail::UniformDrift variance(Value variance) {
  const auto value = static_cast<long double>(variance);
  detail::require("drift::variance", detail::check_not_negative("the variance", value));
  return {value};
}

/// The same with a variance for each weight. One with 0 stays constant.
template <Numbers Variances>
[[nodiscard]] auto variance(const Variances& variances) {
  using T = detail::PriorScalar<double, detail::ElementOf<Variances>>;
  using Values = Vector<T, detail::fixed_length<Variances>>;
  constexpr const char* function = "drift::variance";
  detail::require(function, detail::check_is_vector("variance", variances));
  detail::require(function,
                  detail::check_count("the number of variances", detail::as_eigen(variances).size(),
                                      1, max_dimension));
  Values values = detail::as_eigen(variances).reshaped().template cast<T>();
  detail::require(function, detail::check_each("variance", values, detail::check_not_negative<T>));
  return detail::DiagonalDrift<Values>{std::move(values)};
}

// Only a built-in array takes its size from braces, which keeps such a drift off the heap.
template <std::size_t Size>
[[nodiscard]] auto variance(const double (&variances)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
  return variance(std::to_array(variances));
}

/// A random walk that gains the covariance Q in a unit of time. Q must be positive semi-definite,
/// and symmetric up to rounding. O(D³).
template <class Derived>
[[nodiscard]] auto covariance(const Eigen::EigenBase<Derived>& Q) {
  using T = detail::PriorScalar<double, typename Derived::Scalar>;
  constexpr int size = Derived::RowsAtCompileTime;
  return detail::CovarianceDrift<SquareMatrix<T, size>>{
      detail::drift_covariance<T, size>("drift::covariance", Q)};
}

/// In a unit of time the weights become F θ, plus noise of the covariance Q. A step that is not
/// whole needs F to have a real power.
template <class Transition, class Derived>
[[nodiscard]] auto transition(const Eigen::EigenBase<Transition>& F,
                              const Eigen::EigenBase<Derived>& Q) {
  using T = detail::PriorScalar<typename Transition::Scalar, typename Derived::Scalar>;
  constexpr int size = Transition::RowsAtCompileTime;
  constexpr const char* function = "drift::transition";
  SquareMatrix<T, size> matrix = detail::transition_matrix<T, size>(function, F);
  detail::require(function, detail::check_size("the size of the covariance", Q.rows(),
                                               "it must equal that of the transition,", F.rows()));
  return detail::TransitionDrift<SquareMatrix<T, size>>{
      std::move(matrix), detail::drift_covariance<T, size>(function, Q)};
}

/// For `fit_drift`, which tunes the noise.
template <class Transition>
[[nodiscard]] auto transition(const Eigen::EigenBase<Transition>& F) {
  using T = detail::PriorScalar<double, typename Transition::Scalar>;
  return detail::GivenTransition<T>{detail::transition_matrix<T, Dynamic>("drift::transition", F)};
}

}  // namespace drift
}  // namespace blr
