#pragma once

#include <Eigen/Core>
#include <cmath>
#include <random>
#include <vector>

#include "blr/tuning/fit.hpp"
#include "support/refusal.hpp"

namespace mixed {

using blr::Index;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
namespace term = blr::term;

inline constexpr blr::FitOptions reml{.evidence_maximum = true};

/// Columns 0 and 2 are uniform, 1 is a group, and 3 is another that crosses it.
struct Sample {
  MatrixXd inputs;
  VectorXd wave;
  VectorXd intercepts;
  VectorXd slopes;  ///< of column 0, times that column
  VectorXd crossed;
  VectorXd noise;

  Sample(Index rows, Index levels, Index other_levels = 5, unsigned seed = 1)
      : inputs(rows, 4), wave(rows), intercepts(rows), slopes(rows), crossed(rows), noise(rows) {
    // The standard distributions differ between libraries.
    std::mt19937 rng(seed);
    const auto uniform = [&] { return (static_cast<double>(rng()) + 0.5) / 0x1p32; };
    const auto normal = [&] {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      return radius * std::cos(6.283185307179586 * uniform());
    };
    MatrixXd effects(std::max(levels, other_levels), 3);
    for (Index i = 0; i < effects.size(); ++i) effects(i) = normal();
    for (Index i = 0; i < rows; ++i) {
      const Index level = i % levels;
      const Index other =
          i < other_levels ? i : static_cast<Index>(uniform() * static_cast<double>(other_levels));
      inputs(i, 0) = uniform();
      inputs(i, 1) = static_cast<double>(level);
      inputs(i, 2) = uniform();
      inputs(i, 3) = static_cast<double>(other);
      wave(i) = std::sin(6 * inputs(i, 0));
      intercepts(i) = effects(level, 0);
      slopes(i) = effects(level, 1) * inputs(i, 0);
      crossed(i) = effects(other, 2);
      noise(i) = 0.3 * normal();
    }
  }
};

inline auto fit(const std::vector<blr::Term>& terms, const MatrixXd& X, const VectorXd& y,
                blr::FitOptions options = {}) {
  return blr::fit(blr::Terms(X, terms), X, y, options);
}

using Fitted = decltype(fit({}, {}, {}));

/// The means agree to this share of a standard error, and so do the standard errors.
template <class Batch>
void check_same(const Batch& found, const Batch& expected, double tolerance) {
  const VectorXd scale = expected.scale();
  const VectorXd other = found.scale();
  double worst = 0;
  for (Index i = 0; i < scale.size(); ++i) {
    const double error =
        std::abs(found.mean()(i) - expected.mean()(i)) + std::abs(other(i) - scale(i));
    if (!(error / scale(i) <= worst)) worst = error / scale(i);
  }
  CHECK(worst < tolerance);
}

inline double error_of(const Fitted& fitted, const MatrixXd& X, const VectorXd& truth) {
  return (fitted.model.latent_batch(X).mean() - truth).norm() /
         std::sqrt(static_cast<double>(X.rows()));
}

}  // namespace mixed
