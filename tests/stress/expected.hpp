#pragma once

// What a model must answer. Each of the textbook's formulas is worked on the true solution and on
// QR's, and an answer's error may be `qr_multiple` times QR's.

#include <functional>
#include <limits>
#include <string>
#include <valarray>
#include <vector>

#include "stress/oracle.hpp"
#include "stress/verdict.hpp"

namespace stress {

inline constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

/// A quantity's true value, and then its value by each run of QR.
using Values = std::valarray<Exact>;

/// QR's error is taken to be at least one rounding of the terms that the quantity sums.
struct Quantity {
  Values values;
  Exact terms = 0;

  [[nodiscard]] Exact truth() const { return values[0]; }
  [[nodiscard]] Exact qr_error() const;
};

enum class Duty { answer, either, refuse };

struct NoiseValues {
  bool is_known = true;
  double variance = 1;
  double shape = 0;
  double scale = 0;
  Exact discount = 0;

  [[nodiscard]] double prior_scale() const { return is_known ? variance : 1; }
};

/// The limits of the scalar in which the answers come.
struct Range {
  Exact epsilon;
  Exact least;
  Exact most;
};

template <class Scalar>
inline constexpr Range range_of{std::numeric_limits<Scalar>::epsilon(),
                                std::numeric_limits<Scalar>::min(),
                                std::numeric_limits<Scalar>::max()};

class Expected {
 public:
  Expected(const Oracle& oracle, const NoiseValues& noise, Range range);

  [[nodiscard]] const Truth& truth() const { return truth_; }

  [[nodiscard]] Duty on_weights() const;
  [[nodiscard]] Duty on_posterior() const;
  [[nodiscard]] Duty on_evidence(bool has_intercept) const;

  /// Runs a query about these points. It may be refused only where QR fails, or the result is near
  /// the scalar's limits.
  void ask(const char* what, Duty duty, const MatrixXd& points,
           const std::function<void()>& query) const;

  /// QR's worst relative error in the weights, and at these points. A mean is measured against its
  /// size plus its standard deviation.
  [[nodiscard]] Exact qr_error(const MatrixXd& points = {}) const;

  /// The same for the residual sum of squares, with the prior's, once it has fallen from `before`.
  [[nodiscard]] Exact qr_error_of_squares(Exact before) const;

  /// Whether QR gets the weights and the noise to eight digits.
  [[nodiscard]] bool is_plain() const;

  /// The rows, less the flat weights.
  [[nodiscard]] Exact count() const { return count_[0]; }
  [[nodiscard]] Exact freedom() const;
  [[nodiscard]] Exact variance_factor() const;

  [[nodiscard]] Quantity noise_variance() const;
  [[nodiscard]] Quantity mean(const VectorXd& x) const;
  /// xᵀA⁻¹z
  [[nodiscard]] Quantity form(const VectorXd& x, const VectorXd& z) const;
  [[nodiscard]] Quantity information_gain(const VectorXd& x) const;
  [[nodiscard]] Quantity log_density(const VectorXd& weights) const;
  [[nodiscard]] Quantity log_evidence() const;
  /// γ, under a prior with these variances over σ².
  [[nodiscard]] Quantity effective_parameters(const VectorXd& ratios) const;

  /// However badly QR does, the error may not pass `limit`.
  void check(const char* what, Exact actual, const Quantity& quantity,
             Exact limit = infinity) const;
  void check_mean(const char* what, const VectorXd& x, Exact actual) const;
  void check_freedom(Exact actual) const;

  /// An entry of the scale matrix. `noise_share` is 1 for the variance of an observation.
  void check_spread(const char* what, const VectorXd& x, const VectorXd& z, Exact noise_share,
                    Exact actual) const;

  /// What rounding a result to the scalar may cost.
  [[nodiscard]] Exact rounded(Exact value) const;

 private:
  [[nodiscard]] Values each(const std::function<Exact(const Solution&)>& formula) const;
  [[nodiscard]] Exact noise_level() const;
  [[nodiscard]] Values shape_after() const;
  [[nodiscard]] Values scale_after() const;
  [[nodiscard]] Exact reach(const VectorXd& x) const;
  [[nodiscard]] bool is_past_limit(Status status) const;
  [[nodiscard]] bool may_refuse(Status status, const MatrixXd& points) const;
  [[nodiscard]] bool is_far(const MatrixXd& points) const;

  Oracle oracle_;
  Truth truth_;
  NoiseValues noise_;
  Range range_;
  std::vector<Solution> solutions_;  // in the order of Values
  Values count_;
};

/// Whether QR's relative error is too large to call its answer right: it has kept under a third of
/// the scalar's digits.
bool has_failed(Exact qr_error, Range range = range_of<double>);

}  // namespace stress
