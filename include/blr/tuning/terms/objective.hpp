#pragma once

// What is maximised over ρ: log evidence + Σ log γ, with σ² integrated out unless it is known. With
// flat fixed effects the evidence is REML's. Each γ is proportional to its variance near 0 and
// constant where the signal is strong, so its logarithm keeps variances off 0 and has no units.
//
// A random line has the 2 × 2 matrix Γ = Σ H_ll over its levels, and adds log det Γ. That is the
// same in any units and origin of its column, and keeps the covariance off singular.
//
// Where the features could fit any y, the evidence cannot tell noise from signal. Then the noise
// gets a multiple of log(n - Σ γ). For one variance and equal eigenvalues, that is the half-Cauchy
// tail of the usual `fit`.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/maximise.hpp"
#include "blr/tuning/terms/secant_correction.hpp"
#include "blr/tuning/terms/traces.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class TermsObjective {
 public:
  TermsObjective(Elimination<T>& solved, TermPriors<T>& priors, EvidenceFormula<T> formula,
                 std::optional<T> known_noise)
      : is_tuned(priors.parameters, 1),
        solved_(solved),
        priors_(priors),
        traces_(solved.data.partition),
        formula_(formula),
        known_noise_(known_noise) {}

  List<char> is_tuned;  ///< a variance of which the data say nothing has no log γ
  T freedom_weight = 1;
  bool interpolates = false;

  /// False on overflow.
  bool move_to(const Vector<T>& point) {
    if (point_ && *point_ == point) return is_valid_;
    point_ = point;
    has_traces_ = false;
    priors_.move_to(point);
    return is_valid_ = solved_.solve(priors_);
  }

  /// Adds to the residual sum of squares.
  void add_squares(T squares) {
    solved_.added_squares += squares;
    point_.reset();
  }

  const Traces<T>& traces() {
    if (!std::exchange(has_traces_, true)) traces_.update(priors_, solved_);
    return traces_;
  }

  [[nodiscard]] T log_evidence() const {
    return formula_.with(known_noise_, solved_.log_determinant, solved_.misfit());
  }

  [[nodiscard]] T noise_variance() const {
    return known_noise_.value_or(std::max(solved_.misfit() / formula_.rows, min_reliable<T>));
  }

  /// Σ γ.
  T freedom() {
    T sum = 0;
    for_each_variance([&](Index i) { sum += traces().freedom(i); });
    return sum;
  }

  [[nodiscard]] T rows() const { return formula_.rows; }

  /// Calls `visit(i)` for each parameter that is a log variance.
  template <std::invocable<Index> Visit>
  void for_each_variance(const Visit& visit) const {
    for (const TermPrior<T>& term : priors_.terms) {
      for (Index m = 0; m < term.penalties.cols(); ++m) visit(term.parameter + m);
    }
    if (priors_.shrinks_flats) visit(priors_.parameters - 1);
  }

  /// det Γ, of a line.
  T joint_freedom(const TermPrior<T>& line) {
    const T* const gamma = traces().freedom.data() + line.parameter;
    return gamma[0] * gamma[1] - gamma[2] * gamma[2] / 4;
  }

  T value(const Vector<T>& point) {
    if (!move_to(point)) return -std::numeric_limits<T>::infinity();
    if (freedom_weight == 0) return log_evidence();
    T logs = 0;
    for_each_variance([&](Index i) { logs += is_tuned[i] ? std::log(traces().freedom(i)) : 0; });
    for (const TermPrior<T>& term : priors_.terms) {
      if (!is_joint(term)) continue;
      const T* const gamma = traces().freedom.data() + term.parameter;
      logs += std::log(joint_freedom(term) / gamma[0] / gamma[1]);
    }
    return log_evidence() + freedom_weight * logs +
           (interpolates ? noise_weight() * std::log(rows() - freedom()) : 0);
  }

  /// The gradient is exact, and so is the evidence's part of the curvature.
  Derivatives<T> derivatives() {
    const Traces<T>& at = traces();
    const Index count = priors_.parameters;
    const T noise = noise_variance();
    const Vector<T> excess = at.penalty / noise - at.freedom;
    const Vector<T> rates = list_rates();
    Derivatives<T> result{rates.cwiseProduct(excess) / 2, -at_second_derivatives(excess) / 2};
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < count; ++i) {
        const T profiled =
            known_noise_ ? 0 : at.penalty(i) / noise * (at.penalty(j) / noise) / rows();
        result.curvature(i, j) +=
            rates(i) * rates(j) *
            (at.information(i, j) / noise - (at.overlap(i, j) + profiled) / 2);
      }
    }
    if (freedom_weight == 0) return result;
    Derivatives<T> added{Vector<T>::Zero(count), Matrix<T>::Zero(count, count)};
    add_log_freedoms(rates, added);
    if (interpolates) add_noise_freedom(rates, added);
    secants_.apply(*point_, added);
    result.gradient += added.gradient;
    result.curvature += added.curvature;
    return result;
  }

 private:
  // Each log γ pushes σ² down. With ten smooths on 40 rows, the weight 1/2 alone gave a twentieth
  // of the true σ², and 95% intervals covered 62% of new rows; this gives 0.7 of it, and 92%.
  [[nodiscard]] T noise_weight() const {
    T others = -1;
    for_each_variance([&](Index i) { others += is_tuned[i] ? 1 : 0; });
    return T{0.5} + 2 * freedom_weight * std::max(others, T{0});
  }

  [[nodiscard]] bool is_joint(const TermPrior<T>& term) const {
    return term.is_line && is_tuned[term.parameter + 2];
  }

  [[nodiscard]] Vector<T> list_rates() const {
    Vector<T> rates = Vector<T>::Ones(priors_.parameters);
    for (const TermPrior<T>& term : priors_.terms) {
      for (Index i = 0; i < term.parameters(); ++i) rates(term.parameter + i) = term.rate(i);
    }
    return rates;
  }

  [[nodiscard]] Matrix<T> at_second_derivatives(const Vector<T>& values) const {
    Matrix<T> result = Matrix<T>::Zero(values.size(), values.size());
    result.diagonal() = values;
    for (const TermPrior<T>& term : priors_.terms) {
      result.block(term.parameter, term.parameter, term.parameters(), term.parameters()) =
          term.at_second_derivatives(values.data() + term.parameter);
    }
    return result;
  }

  // ∂γ_j / ∂ρ_i = tr(H E_ij) - tr(H E_i H E_j), where E_ij is the second derivative. The curvature
  // would need third ones, so it is that of one eigenvalue, and fades as the evidence's grows.
  void add_log_freedoms(const Vector<T>& rates, Derivatives<T>& to) {
    const Traces<T>& at = traces();
    const Index count = rates.size();
    const Matrix<T> second = at_second_derivatives(at.freedom);
    Vector<T> inverses = Vector<T>::Zero(count);
    for_each_variance([&](Index i) {
      if (!is_tuned[i]) return;
      inverses(i) = 1 / at.freedom(i);
      const T rise = std::clamp((second(i, i) - at.overlap(i, i)) * inverses(i), T{0}, T{1});
      to.curvature(i, i) += freedom_weight * rise * (1 - rise) * std::min(inverses(i), T{1});
    });
    Vector<T> gradient(count);
    for (Index i = 0; i < count; ++i) gradient(i) = dot(&second(0, i), inverses.data(), count);
    for (const TermPrior<T>& term : priors_.terms) {
      for (Index i = 0; is_joint(term) && i < 3; ++i) {
        const T entry =
            i < 2 ? at.freedom(term.parameter + 1 - i) : -at.freedom(term.parameter + 2) / 2;
        inverses(term.parameter + i) = entry / joint_freedom(term);
        gradient(term.parameter + i) = i < 2 ? 1 : 0;
      }
    }
    for (Index i = 0; i < count; ++i) {
      gradient(i) -= rates(i) * dot(&at.overlap(0, i), inverses.data(), count);
    }
    to.gradient += freedom_weight * gradient;
  }

  void add_noise_freedom(const Vector<T>& rates, Derivatives<T>& to) {
    const Traces<T>& at = traces();
    const T left = rows() - freedom();
    Vector<T> falls = at.freedom;
    for (Index i = 0; i < rates.size(); ++i) {
      for_each_variance([&](Index j) { falls(i) -= at.overlap(j, i); });
      falls(i) *= rates(i) / left;
    }
    add_scaled(to.gradient.data(), -noise_weight(), falls.data(), falls.size());
    for (Index i = 0; i < rates.size(); ++i) {
      to.curvature(i, i) += noise_weight() * std::max(falls(i) * (1 - falls(i)), T{0}) / 2;
    }
  }

  Elimination<T>& solved_;
  TermPriors<T>& priors_;
  Traces<T> traces_;
  EvidenceFormula<T> formula_;
  std::optional<T> known_noise_;
  std::optional<Vector<T>> point_;
  SecantCorrection<T> secants_;
  bool is_valid_ = false;
  bool has_traces_ = false;
};

}  // namespace blr::detail
