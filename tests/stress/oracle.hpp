#pragma once

// The truth: a regression by the normal equations in 320-bit arithmetic, which shares no code with
// blr. Beside it run a few Householder factorisations of the same rows, in working precision.

#include <cstdint>
#include <memory>
#include <vector>

#include "stress/problem.hpp"

namespace stress {

/// An answer may be this many times as far from the truth as Householder QR's.
inline constexpr double qr_multiple = 100;

/// One factorisation may hit an answer by luck, so QR's error is the largest of this many.
inline constexpr std::size_t qr_runs = 5;

/// If A is singular to 200 bits, only the first two have a meaning.
struct Truth {
  bool is_singular = false;
  bool is_undetermined = false;  ///< singular in a direction in which the prior is flat
  Solution solution;
  Mat root;              ///< A⁻¹ = root rootᵀ
  Vec log_prior_pivots;  ///< zero where the prior is flat
  Exact target_squares = 0;
  Exact condition = 1;  ///< of R, with unit columns
};

struct Counts {
  std::int64_t rows = 0;
  Exact effective = 0;
  Index flat = 0;
  Exact log_weights = 0;  ///< Σ log w
  Exact log_sizes = 0;    ///< Σ |log w|, with the removed rows
  bool has_forgotten = false;
  bool has_forgotten_along = false;
};

class Oracle {
 public:
  /// `scale` is σ² if that is known, and otherwise 1.
  Oracle(const PriorValues& prior, double scale);

  /// Data alone.
  explicit Oracle(Index size);

  void add(const Rows& rows, Index target = 0);
  void remove(const Rows& row);
  void merge(const Oracle& data);
  void forget(double kept);

  /// Returns the data's share in what was known along the direction.
  Exact forget_along(const VectorXd& features, double kept);
  void make_posterior_the_prior();

  /// From now on QR works in float.
  void narrow();

  /// Where the manual promises only this relative error, QR is made so much worse that the
  /// multiple of its error comes to that.
  void promise_only(double relative_error);

  /// Where the manual says that digits are lost, QR gets rows with this relative error.
  void coarsen(double relative_error);

  [[nodiscard]] const Counts& counts() const;
  [[nodiscard]] Truth solve() const;
  [[nodiscard]] std::vector<Solution> solve_by_qr() const;

 private:
  struct State;
  State& edit();

  std::shared_ptr<const State> state_;
};

/// Of the standard Student-t, or of the normal if `freedom` is infinite.
double quantile(double freedom, double probability);

}  // namespace stress
