#pragma once

// What a model must answer, by the textbook's formulas on the oracle's solution, and how closely.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>

#include "blr/core/error.hpp"
#include "stress/oracle.hpp"

namespace stress {

using blr::Status;

inline constexpr Exact two_pi = 6.283185307179586476925286766559005768L;
inline constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

/// How much of the work had teeth.
struct Census {
  long comparisons = 0;
  long tight = 0;  ///< comparisons to six digits or more
  long refusals = 0;
};
inline Census census;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.precision(17);
  (out << ... << parts);
  return out.str();
}

inline void demand(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

inline void compare(const char* what, Exact actual, Exact expected, Exact tolerance) {
  ++census.comparisons;
  if (tolerance <= std::abs(expected) * 1e-6L) ++census.tight;
  if (actual == expected || std::abs(actual - expected) <= tolerance) return;
  demand(false, text(what, " is ", actual, ", not ", expected, " within ", tolerance));
}

/// The call's error, or Status::ok. Its message goes to `message`.
inline Status outcome(const std::function<void()>& call, std::string* message = nullptr) {
  try {
    call();
  } catch (const blr::Error& error) {
    ++census.refusals;
    if (message) *message = error.what();
    return error.code();
  }
  return Status::ok;
}

enum class Duty { answer, either, refuse };

struct NoiseValues {
  bool is_known = true;
  double variance = 1;
  double shape = 0;
  double scale = 0;
  Exact discount = 0;
  Exact scale_error = 0;  ///< of the squares, relative to σ² or to twice the scale

  [[nodiscard]] double prior_scale() const { return is_known ? variance : 1; }
};

/// The limits of the scalar in which the answers come.
struct Range {
  Exact epsilon;
  Exact least;
  Exact most;
};

class Expected {
 public:
  Expected(const Oracle& oracle, const NoiseValues& noise, Range range)
      : oracle_(oracle), is_(oracle.solve()), noise_(noise), range_(range) {}

  [[nodiscard]] const Solution& solution() const { return is_; }

  /// A flat prior may give up early, since it cannot tell a faint direction from an open one.
  [[nodiscard]] Duty on_weights() const {
    if (is_.is_singular) return is_.is_undetermined ? Duty::refuse : Duty::either;
    const bool is_plain = oracle_.flat() > 1 ? is_.condition < 1e4L : is_.relative_error < 1e-3L;
    return is_plain ? Duty::answer : Duty::either;
  }

  [[nodiscard]] Duty on_posterior() const {
    if (is_.is_singular) return on_weights();
    if (freedom() <= -1e-9L) return Duty::refuse;
    return freedom() < 1e-9L ? Duty::either : on_weights();
  }

  [[nodiscard]] Duty on_evidence(bool has_intercept) const {
    const bool has_none = oracle_.flat() > (has_intercept ? 1 : 0) || oracle_.has_forgotten_along();
    return has_none ? Duty::refuse : on_posterior();
  }

  /// Runs a query about these points. One whose result is near the scalar's limits may overflow.
  void ask(const char* what, Duty duty, const Mat& points,
           const std::function<void()>& query) const {
    if (is_.is_singular && duty == Duty::either) return;  // beyond the oracle
    std::string message;
    const Status status = outcome(query, &message);
    if (status == Status::ok) return demand(duty != Duty::refuse, text(what, " was not refused"));
    const bool is_excused = duty != Duty::answer || (status == Status::overflow && is_far(points));
    demand(is_excused, text(what, " was refused at condition ", is_.condition, ": ", message));
  }

  [[nodiscard]] Exact freedom() const {
    return noise_.is_known ? infinity : 2 * noise_.shape + is_.count - noise_.discount;
  }
  [[nodiscard]] Exact variance_factor() const {
    return noise_.is_known ? 1 : freedom() / (freedom() - 2);
  }
  [[nodiscard]] Exact noise_variance() const {
    return noise_.is_known ? noise_.variance : scale_after() / shape_after();
  }
  [[nodiscard]] Exact noise_error() const {
    return noise_.is_known
               ? 0
               : (squares_error() + is_.count_error * noise_variance()) / 2 / shape_after();
  }

  [[nodiscard]] Exact mean(const Vec& x) const { return x.dot(is_.mean); }
  [[nodiscard]] Exact mean_error(const Vec& x) const {
    return std::sqrt(form(x, x)) * is_.mean_error + rounded(mean(x));
  }

  /// xᵀA⁻¹z
  [[nodiscard]] Exact form(const Vec& x, const Vec& z) const {
    return (is_.root.transpose() * x).dot(is_.root.transpose() * z);
  }

  /// However bad the conditioning, an answer that is given must not be mostly rounding. But rows of
  /// unlike sizes can be right far past 1 / epsilon, where these bounds say nothing; and rounding
  /// may turn the direction of `forget_along`, which does no harm.
  [[nodiscard]] Exact form_error(const Vec& x, const Vec& z) const {
    const bool is_capped = is_.condition < 1e18L && !oracle_.has_forgotten_along();
    const Exact share = is_capped ? std::min(is_.relative_error, 0.5L) : is_.relative_error;
    return share * std::sqrt(form(x, x)) * std::sqrt(form(z, z));
  }

  void check_mean(const char* what, const Vec& x, Exact actual) const {
    demand(!is_.is_singular, text(what, " is given, though the weights are undetermined"));
    compare(what, actual, mean(x), mean_error(x));
  }

  /// An entry of the scale matrix. `noise_share` is 1 for the variance of an observation.
  void check_spread(const char* what, const Vec& x, const Vec& z, Exact noise_share,
                    Exact actual) const {
    const Exact shape = form(x, z) + noise_share;
    compare(what, actual, noise_variance() * shape,
            (noise_variance() + noise_error()) * form_error(x, z) +
                noise_error() * std::abs(shape) + rounded(noise_variance() * shape));
  }

  /// Of the weights, at this squared distance from their mean in the norm of A.
  [[nodiscard]] Exact log_density(Exact distance) const {
    const auto size = static_cast<Exact>(is_.mean.size());
    const Exact z = distance / noise_variance();
    const Exact shared =
        -is_.root.diagonal().array().log().sum() - size / 2 * std::log(two_pi * noise_variance());
    if (noise_.is_known) return shared - z / 2;
    const Exact half = freedom() / 2;
    return shared + std::lgamma(half + size / 2) - std::lgamma(half) - size / 2 * std::log(half) -
           (half + size / 2) * std::log1p(z / freedom());
  }

  [[nodiscard]] Exact log_evidence() const {
    const Exact shared = (is_.logs - is_.count * std::log(two_pi)) / 2;
    if (noise_.is_known) {
      return shared - (is_.count * std::log(noise_variance()) + is_.squares / noise_.variance) / 2;
    }
    const Exact shape = noise_.shape;
    const Exact before =
        shape == 0 ? 0 : shape * std::log(Exact{noise_.scale}) - std::lgamma(shape);
    return shared + before + std::lgamma(shape_after()) - shape_after() * std::log(scale_after());
  }

  /// Infinite if the noise may be all rounding. Each logarithm summed may be as large as 700.
  [[nodiscard]] Exact evidence_error() const {
    if (2 * noise_error() >= noise_variance()) return infinity;
    const auto size = static_cast<Exact>(is_.mean.size());
    const Exact per_row = 700 + (noise_.is_known ? 0 : 1 / shape_after());
    return size * is_.relative_error + squares_error() / noise_variance() +
           per_row * is_.count_error +
           700 * (size + std::abs(is_.count) + noise_.shape) * 4 * double_epsilon +
           rounded(log_evidence());
  }

  void check_evidence(const char* what, Exact actual) const {
    demand(!std::isnan(actual), text(what, " is NaN"));
    if (evidence_error() < infinity) compare(what, actual, log_evidence(), evidence_error());
  }

  /// What rounding a result to the scalar may cost.
  [[nodiscard]] Exact rounded(Exact value) const {
    return 8 * range_.epsilon * std::abs(value) + range_.least;
  }

 private:
  static constexpr Exact double_epsilon = std::numeric_limits<double>::epsilon();

  [[nodiscard]] Exact squares_error() const {
    return is_.squares_error +
           noise_.scale_error * (noise_.is_known ? noise_.variance : 2 * noise_.scale);
  }
  [[nodiscard]] Exact shape_after() const { return noise_.shape + is_.count / 2; }
  [[nodiscard]] Exact scale_after() const { return noise_.scale + is_.squares / 2; }

  [[nodiscard]] bool is_far(const Mat& points) const {
    const Exact most = range_.most * 1e-4L;
    bool far = noise_variance() - noise_error() < range_.least || noise_variance() > most;
    for (const Vec x : points.rowwise()) {
      far = far || std::abs(mean(x)) > most || form(x, x) > 1e300L ||
            (noise_variance() + noise_error()) * form(x, x) > most;
    }
    return far;
  }

  Oracle oracle_;
  Solution is_;
  NoiseValues noise_;
  Range range_;
};

}  // namespace stress
