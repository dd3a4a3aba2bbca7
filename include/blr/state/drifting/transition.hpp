#pragma once

// θ ← F θ + noise of covariance Q, over any length of time. A whole number n of steps is
//
//   Fⁿ and Σ_{k < n} Fᵏ Q Fᵏᵀ, by repeated squaring.
//
// A fraction t of a step needs the real logarithm L of F, and has the transition exp(t L). Its
// noise is ∫₀ᵗ exp(s L) C exp(s L)ᵀ ds, for the rate C that gives Q at t = 1, so that fractions add
// up exactly. If no such C is semi-definite, no process in continuous time has these steps, and the
// noise of the fraction is taken to be t Q.

#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/state/drifting/square_matrices.hpp"

namespace blr::inline BLR_ABI::detail {

template <EigenDense Square>
struct LinearStep {
  Square transition;
  Square covariance;

  [[nodiscard]] LinearStep then(const LinearStep& next) const {
    return {square_product(next.transition, transition),
            congruence(next.transition, covariance) + next.covariance};
  }

  /// `count` is whole and positive.
  [[nodiscard]] LinearStep repeated(typename Square::Scalar count) const {
    if (count == 1) return *this;
    int digits = 0;
    auto rest = 2 * std::frexp(count, &digits) - 1;
    LinearStep result = *this;
    while (--digits > 0) {
      result = result.then(result);
      rest *= 2;
      if (rest < 1) continue;
      result = result.then(*this);
      rest -= 1;
    }
    return result;
  }
};

/// Adds a term of a series, and returns whether that changed any entry.
template <EigenDense Square>
bool add_term(Square& sum, const Square& term) {
  const Square before = sum;
  sum += term;
  return sum != before;
}

/// L X + X Lᵀ for a symmetric X.
template <EigenDense Square>
Square lyapunov_map(const Square& L, const Square& X) {
  const Square half = square_product(X, L, true);
  return half + half.transpose();
}

/// A process in continuous time: dθ = L θ dt + noise of the covariance C dt.
template <EigenDense Square>
struct Generator {
  using T = typename Square::Scalar;

  Square logarithm;
  Square rate;

  /// Taylor series over a sixteenth of the time, which is at most 1.
  [[nodiscard]] LinearStep<Square> integrate(T time) const {
    constexpr int parts = 16;
    constexpr int most_terms = 30;
    const Square L = logarithm * (time / parts);
    LinearStep<Square> term{identity_like(L), rate * (time / parts)};
    LinearStep<Square> sum = term;
    for (int k = 1; k < most_terms; ++k) {
      term = {square_product(term.transition, L) / static_cast<T>(k),
              lyapunov_map(L, term.covariance) / static_cast<T>(k + 1)};
      const bool has_moved = add_term(sum.transition, term.transition);
      if (!add_term(sum.covariance, term.covariance) && !has_moved) break;
    }
    return sum.repeated(parts);
  }
};

/// The principal square root, by the product form of the Denman-Beavers iteration. There is none
/// if an eigenvalue is zero or negative.
template <EigenDense Square>
std::optional<Square> principal_root(Square matrix) {
  using T = typename Square::Scalar;
  constexpr int most_steps = 40;
  const Square identity = identity_like(matrix);
  Square root = matrix;
  // Convergence is quadratic, so two more steps finish it.
  for (int step = 0, settled = 0; step < most_steps; ++step) {
    const Square inverse = invert_square(matrix).matrix;
    root = square_product(root, Square(identity + inverse)) / T{2};
    matrix = (T{2} * identity + matrix + inverse) / T{4};
    const Square error = matrix - identity;
    // The diagonal of the square does not depend on the weights' units.
    const T size = error.cwiseProduct(error.transpose()).cwiseAbs().sum();
    if (size < epsilon_v<T> && ++settled > 2) return root;
  }
  return std::nullopt;
}

/// log F = 8 artanh((R - I) (R + I)⁻¹), where R is the fourth root of F.
template <EigenDense Square>
std::optional<Square> principal_logarithm(const Square& F) {
  using T = typename Square::Scalar;
  constexpr int highest_power = 200;
  std::optional<Square> root = principal_root(F);
  if (root) root = principal_root(*root);
  if (!root) return std::nullopt;
  const Square identity = identity_like(F);
  Square power =
      square_product(Square(*root - identity), invert_square(Square(*root + identity)).matrix);
  const Square square = square_product(power, power);
  Square sum = power;
  for (int k = 3; k < highest_power; k += 2) {
    power = square_product(power, square);
    if (!add_term(sum, Square(power / static_cast<T>(k)))) return Square(T{8} * sum);
  }
  return std::nullopt;
}

/// C = ℒ / (exp ℒ - 1) Q for ℒ = lyapunov_map, by the series of Bernoulli numbers. It converges if
/// every eigenvalue of L is within π of 0.
template <EigenDense Square>
std::optional<Square> noise_rate(const Square& L, const Square& Q) {
  using T = typename Square::Scalar;
  constexpr std::size_t most_terms = 2000;
  std::array<T, 40> zeta{0, pi_v<T> * pi_v<T> / 6};  // ζ(2k), which then is 1 within rounding
  for (std::size_t k = 2; k < zeta.size(); ++k) {
    for (std::size_t j = 1; j < k; ++j) zeta[k] += zeta[j] * zeta[k - j];
    zeta[k] /= static_cast<T>(k) + T{0.5};
  }
  const Square scaled = L / (2 * pi_v<T>);
  Square sum = Q - lyapunov_map(L, Q) / T{2};
  Square power = T{-2} * Q;
  for (std::size_t k = 1; k < most_terms && sum.allFinite(); ++k) {
    power = -lyapunov_map(scaled, lyapunov_map(scaled, power));
    if (!add_term(sum, Square(power * (k < zeta.size() ? zeta[k] : 1)))) return sum;
  }
  return std::nullopt;
}

inline Fault no_real_power(long double dt) {
  return {Status::unsupported, "the step", dt,
          "it must be a whole number, since the transition has an eigenvalue that is negative, "
          "or too near 0 for a fraction of a step; give the transition for a shorter unit of time"};
}

template <EigenDense Square>
struct Semigroup {
  using T = typename Square::Scalar;

  LinearStep<Square> unit;
  std::optional<Generator<Square>> generator{};
  bool is_continuous = false;  ///< whether the generator's rate is semi-definite

  static Semigroup from_step(const Square& F, const Square& Q) {
    Semigroup result{{F, Q}};
    const std::optional<Square> logarithm = principal_logarithm(F);
    const std::optional<Square> rate = logarithm ? noise_rate(*logarithm, Q) : std::nullopt;
    if (!rate) return result;
    const NoiseRoot<Square> root(*rate, Q.cwiseAbs() + rate->cwiseAbs(), epsilon_v<T>);
    result.generator = {*logarithm, square_product(root.columns, root.columns, true)};
    result.is_continuous = root.misfit <= std::sqrt(epsilon_v<T>);
    return result;
  }

  [[nodiscard]] MaybeFault check_step(T dt) const {
    if (generator || dt == std::floor(dt)) return std::nullopt;
    return no_real_power(dt);
  }

  /// dt is positive, and has passed `check_step`. O(D³ log dt).
  [[nodiscard]] LinearStep<Square> over(T dt) const {
    const T whole = std::floor(dt);
    if (dt == whole) return unit.repeated(whole);
    LinearStep<Square> part = generator->integrate(dt - whole);
    if (!is_continuous) part.covariance = (dt - whole) * unit.covariance;
    return whole > 0 ? unit.repeated(whole).then(part) : part;
  }
};

}  // namespace blr::detail
