#pragma once

// What the functions in prior.hpp return. Each form can write itself as the factor of
// [S0⁻¹, S0⁻¹ m0], with its precisions multiplied by a scale.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/factor/reshape.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// A zero or infinite precision is deliberate; any other must stay in range.
template <Real T, Real Given>
MaybeFault write_pivot(TriangleView<T> factor, Index i, Given precision, long double scale) {
  const T pivot = factor.pivots()[i] = static_cast<T>(precision * scale);
  if (precision == 0 || std::isinf(precision)) return std::nullopt;
  if (pivot >= min_reliable<T> && pivot <= max_trace<T>) return std::nullopt;
  return Fault{Status::overflow, "the noise variance over a prior variance", precision * scale,
               "it is too far from 1 for the scalar type, so choose other units"};
}

template <Real T>
MaybeFault check_prior_size(Index size, TriangleView<T> factor) {
  return check_size("the size of the prior", size, "it must equal the number of features,",
                    factor.size() - 1);
}

template <Real T, Real Given>
MaybeFault write_factor(ConstTriangleView<Given> from, TriangleView<T> to, long double scale) {
  if (const MaybeFault fault = check_prior_size(from.size() - 1, to)) return fault;
  for (Index i = 0; i + 1 < to.size(); ++i) {
    if (const MaybeFault fault = write_pivot(to, i, from.pivots()[i], scale)) return fault;
    to.tail(i, to.size()) = from.tail(i, to.size()).template cast<T>();
  }
  return std::nullopt;
}

template <class Form>
concept PriorForm = requires(const Form form, TriangleView<double> factor) {
  { form.write(factor, 1.0L) } -> std::same_as<MaybeFault>;
};

/// A flat prior on the intercept, and the marginal of `Form` on the other weights.
template <PriorForm Form>
struct WithFlatIntercept {
  static constexpr bool needs_intercept = true;

  Form form;

  /// Row 0 is the intercept given the others, so the rows below it are their marginal.
  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    const MaybeFault fault = form.write(factor, scale);
    factor.pivots()[0] = 0;
    factor.tail(0, factor.size()).setZero();
    return fault;
  }
};

struct IsotropicPrior {
  long double precision;

  [[nodiscard]] auto with_flat_intercept() const;

  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    const MaybeFault fault = write_pivot(factor, 0, precision, scale);
    std::fill_n(factor.pivots(), factor.size() - 1, factor.pivots()[0]);
    return fault;
  }
};

inline auto IsotropicPrior::with_flat_intercept() const {
  return WithFlatIntercept<IsotropicPrior>{*this};
}

template <Real Given, int Size>
struct DiagonalPrior {
  Vector<Given, Size> mean;
  Vector<Given, Size> precisions;

  [[nodiscard]] auto with_flat_intercept() const { return WithFlatIntercept<DiagonalPrior>{*this}; }

  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    if (const MaybeFault fault = check_prior_size(mean.size(), factor)) return fault;
    for (Index i = 0; i < mean.size(); ++i) {
      if (const MaybeFault fault = write_pivot(factor, i, precisions(i), scale)) return fault;
      factor.row(i)[mean.size()] = static_cast<T>(mean(i));
    }
    return std::nullopt;
  }
};

template <Real Given, int Size>
class DensePrior {
 public:
  /// From the upper-triangular R with RᵀR = S0⁻¹. A row of zeros is a flat direction.
  DensePrior(const char* function, const Vector<Given, Size>& mean,
             const SquareMatrix<Given, Size>& root)
      : factor_(mean.size() + 1) {
    const Index size = mean.size();
    const TriangleView<Given> factor = factor_.view();
    for (Index i = 0; i < size; ++i) {
      if (root(i, i) == 0) continue;
      factor.pivots()[i] = root(i, i) * root(i, i);
      require(function, check_representable("a precision", factor.pivots()[i]));
      factor.row(i)[size] = mean(i);
      for (Index j = i + 1; j < size; ++j) {
        factor.row(i)[j] = root(i, j) / root(i, i);
        factor.row(i)[size] += factor.row(i)[j] * mean(j);
      }
    }
  }

  [[nodiscard]] auto with_flat_intercept() const { return WithFlatIntercept<DensePrior>{*this}; }

  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    return write_factor(factor_.view(), factor, scale);
  }

 private:
  Triangle<Given, add_sizes(Size, 1)> factor_;
};

template <PriorForm Form, Real T>
MaybeFault write_prior(const Form& form, TriangleView<T> factor, T scale) {
  return form.write(factor, scale);
}

/// A posterior as the next prior. A Student-t one is in units of σ² already.
template <Real Scalar, int Size, Shape S, Real T>
MaybeFault write_prior(const Weights<Scalar, Size, S>& weights, TriangleView<T> factor, T scale) {
  const auto posterior = state_of(weights);
  const long double squared_scale = HasDegreesOfFreedom<S> ? 1 : posterior.squared_scale;
  return write_factor(posterior.gaussian.factor(), factor, scale / squared_scale);
}

/// Writes the prior, and its trace, into an empty factor with any number of targets.
template <class Prior, Real T>
MaybeFault write_for_each_target(const Prior& prior, Index features, TriangleView<T> factor,
                                 T scale) {
  if (factor.size() > features + 1) {
    Triangle<T> single(features + 1);
    if (const MaybeFault fault = write_prior(prior, single.view(), scale)) return fault;
    Reshape<T>::marginalise(features, 0).copy(single.view(), factor);
  } else if (const MaybeFault fault = write_prior(prior, factor, scale)) {
    return fault;
  }
  if (recompute_trace(factor)) return std::nullopt;
  return Fault{Status::overflow, "the prior overflows the scalar type", std::nullopt,
               "choose units nearer to 1"};
}

template <class Prior, bool Student>
inline constexpr bool is_posterior = false;

template <Real Scalar, int Size, Shape S, bool Student>
inline constexpr bool is_posterior<Weights<Scalar, Size, S>, Student> =
    HasDegreesOfFreedom<S> == Student;

}  // namespace blr::detail
