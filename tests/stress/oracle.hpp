#pragma once

// A regression by the normal equations in 320-bit arithmetic, which shares no code with blr. It
// also bounds what rounding may do to a stable method in working precision.

#include <Eigen/Core>
#include <cstdint>
#include <memory>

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

/// With A = σ² S0⁻¹ + ΦᵀWΦ. If A is singular to 200 bits, only the first two have a meaning.
struct Solution {
  bool is_singular = false;
  bool is_undetermined = false;  ///< singular in a direction in which the prior is flat
  Vec mean;
  Mat root;           ///< A⁻¹ = root rootᵀ
  Exact squares = 0;  ///< the least weighted squared error, with the prior's penalty
  Exact count = 0;    ///< the effective rows, less the flat weights
  Exact count_error = 0;
  Exact logs = 0;           ///< Σ log w + log det A0 - log det A
  Exact condition = 1;      ///< of the root of A, with unit columns
  Exact loss = 1;           ///< what was ever in A, over what is left
  Exact gross_squares = 0;  ///< `squares` with the removed rows put back

  Exact relative_error = 0;  ///< that A may have in any direction
  Exact mean_error = 0;      ///< in the norm of A
  Exact squares_error = 0;
};

class Oracle {
 public:
  /// `scale` is σ² if that is known, and otherwise 1.
  Oracle(const PriorValues& prior, double scale);

  /// Data alone.
  explicit Oracle(Index size);

  void add(const Rows& rows, Index target = 0);
  void remove(const Rows& rows);
  void merge(const Oracle& data);
  void forget(double kept);
  void forget_along(const VectorXd& features, double kept);
  void make_posterior_the_prior();

  /// Allows for work in a scalar of this epsilon, and for this relative error in A.
  void allow(double epsilon, double relative_error = 0);

  /// Allows for a method that rotates the weights, in units of their independent priors. Each
  /// column then takes on the rounding of the longest, and under a flat intercept that of the first
  /// row.
  void allow_rotation();

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] Exact effective_count() const;
  [[nodiscard]] Index flat() const;
  [[nodiscard]] bool has_forgotten() const;
  [[nodiscard]] bool has_forgotten_along() const;
  [[nodiscard]] Solution solve() const;

 private:
  struct State;
  State& edit();

  std::shared_ptr<const State> state_;
};

/// Of the standard Student-t, or of the normal if `freedom` is infinite.
double quantile(double freedom, double probability);

}  // namespace stress
