#pragma once

// A regression problem and its solution, in terms that share nothing with blr.

#include <Eigen/Core>
#include <functional>

namespace stress {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Exact = long double;
using Mat = Eigen::Matrix<Exact, Eigen::Dynamic, Eigen::Dynamic>;
using Vec = Eigen::Matrix<Exact, Eigen::Dynamic, 1>;

struct Rows {
  MatrixXd features;
  MatrixXd targets;
  VectorXd weights;

  [[nodiscard]] Index count() const { return features.rows(); }
  [[nodiscard]] Rows row(Index i) const {
    return {features.row(i), targets.row(i), weights.row(i)};
  }
};

struct PriorValues {
  VectorXd mean;
  MatrixXd matrix;  ///< a variance of 0 fixes its weight at 0
  bool is_precision = false;
  Index flat = 0;  ///< how many of the first weights have no prior after all
};

/// With A = σ² S0⁻¹ + ΦᵀWΦ = RᵀR, and the mean m. What a method could not compute is NaN.
struct Solution {
  Vec mean;
  Vec log_pivots;     ///< they sum to log det A
  Exact squares = 0;  ///< the least weighted squared error, with the prior's penalty
  std::function<Exact(const VectorXd&)> fitted;    ///< x ↦ xᵀm
  std::function<Vec(const VectorXd&)> whiten;      ///< x ↦ R⁻ᵀx
  std::function<Exact(const VectorXd&)> distance;  ///< θ ↦ |R (θ - m)|²
};

}  // namespace stress
