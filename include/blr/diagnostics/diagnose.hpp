#pragma once

// Whether the data meet a model's assumptions, and what to call if they do not.
//
//   std::cout << blr::diagnose(fitted, X, y);

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "blr/diagnostics/diagnosis.hpp"
#include "blr/diagnostics/input_columns.hpp"
#include "blr/diagnostics/residual_checks.hpp"
#include "blr/diagnostics/row_errors.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <Real T>
Vector<T> picked(const Vector<T>& values, const std::vector<Index>& rows) {
  Vector<T> result(std::ssize(rows));
  for (Index k = 0; const Index i : rows) result(k++) = values(i);
  return result;
}

template <Real T>
T correlation_of(const Vector<T>& first, const Vector<T>& second) {
  const Vector<T> a = first.array() - first.mean();
  const Vector<T> b = second.array() - second.mean();
  const T lengths = a.norm() * b.norm();
  return lengths > 0 ? a.dot(b) / lengths : 0;
}

template <Real T>
T excess_kurtosis_of(const Vector<T>& values) {
  const Vector<T> squares = (values.array() - values.mean()).square();
  if (!(squares.sum() > 0)) return 0;
  return (squares / squares.mean()).squaredNorm() / static_cast<T>(squares.size()) - 3;
}

/// By Cook's distance, r² h / ((1 - h) tr H) for the standardised residual r.
template <Real T>
std::vector<InfluentialRow> most_influential(const RowErrors<T>& rows,
                                             const std::vector<Index>& judged, T parameters) {
  constexpr std::size_t most = 5;
  std::vector<InfluentialRow> top;
  for (const Index i : judged) {
    const T rest = rows.rests(i);
    const T residual = rows.errors(i) / std::sqrt(rest);
    const auto distance = static_cast<double>(residual * residual * (1 - rest) / rest / parameters);
    if (!(distance > (top.size() < most ? 0 : top.back().cooks_distance))) continue;
    const auto is_lower = [&](const InfluentialRow& row) { return row.cooks_distance < distance; };
    top.insert(std::find_if(top.begin(), top.end(), is_lower),
               {i, distance, static_cast<double>(1 - rest), static_cast<double>(residual)});
    if (top.size() > most) top.pop_back();
  }
  return top;
}

/// What the report needs to know of the fit.
template <Real T>
struct Diagnosed {
  T epsilon;  ///< of the model's scalar
  bool is_noise_free;
  bool is_noise_known;
  bool is_student_t;
  bool is_autocorrelated;
};

/// Sets the report's measures of fit, and returns the size of the targets' rounding error, or
/// nothing if the residuals are no larger.
template <Real T>
std::optional<T> measure_fit(const RowErrors<T>& rows, const std::vector<Index>& judged,
                             const Diagnosed<T>& fit, Diagnosis& report) {
  const Vector<T> targets = (rows.weights.array() > 0).select(rows.targets, T{0});
  const Vector<T> shares = rows.weights / rows.weights.sum();
  const auto size = [&](const Vector<T>& values) {
    return std::sqrt(shares.dot(values.cwiseAbs2()));
  };
  Vector<T> deviations = targets.array() - shares.dot(targets);
  deviations.array() -= shares.dot(deviations);
  const T spread = size(deviations);
  const T residual = size(rows.residuals);
  // An ill-conditioned map magnifies rounding, but hardly past ten digits.
  const T rounding = std::max(std::max(fit.epsilon, 64 * epsilon_v<T>) * size(targets),
                              static_cast<T>(1e-10) * spread);
  const bool is_exact = fit.is_noise_free || residual <= rounding;
  const T unexplained = is_exact ? 0 : spread > rounding ? residual / spread : 1;

  report.count = (rows.weights.array() > 0).count();
  report.effective_parameters =
      static_cast<double>(static_cast<T>(report.count) - rows.rests.sum());
  report.r_squared = static_cast<double>(1 - unexplained * unexplained);
  report.leave_one_out_coverage = 1;
  if (judged.empty()) return std::nullopt;
  report.leave_one_out_error =
      static_cast<double>(size(rows.held_out) / std::sqrt(picked(shares, judged).sum()));
  const auto is_inside = [&](Index i) {
    return std::abs(rows.held_out(i)) <= rows.reaches(i) + rounding;
  };
  report.leave_one_out_coverage =
      static_cast<double>(std::count_if(judged.begin(), judged.end(), is_inside)) /
      static_cast<double>(judged.size());
  return is_exact ? std::nullopt : std::optional(rounding);
}

template <Real T>
Diagnosis diagnose_rows(const RowErrors<T>& rows, const InputColumns<T>& inputs,
                        const Diagnosed<T>& fit) {
  std::vector<Index> judged;
  for (Index i = 0; i < rows.rests.size(); ++i) {
    if (rows.rests(i) > 0) judged.push_back(i);
  }
  Diagnosis report;
  const std::optional<T> rounding = measure_fit(rows, judged, fit, report);
  if (!rounding) return report;

  const Vector<T> means = picked<T>(rows.targets - rows.residuals, judged);
  std::vector<Covariate<T>> covariates{{std::nullopt, means, 16 * *rounding}};
  for (Index k = 0; const InputColumn& column : inputs.columns) {
    Covariate<T> covariate(column.index, picked<T>(inputs.values.col(k++), judged), 0);
    if (!covariate.values.isZero(0)) covariates.push_back(std::move(covariate));
  }
  const Vector<T> errors = picked(rows.errors, judged);
  const Vector<T> rests = picked(rows.rests, judged);
  const Vector<T> standardised = errors.cwiseQuotient(rests.cwiseSqrt());
  report.lag_one_correlation = static_cast<double>(lag_one_correlation(errors));
  report.excess_kurtosis = static_cast<double>(excess_kurtosis_of(standardised));
  report.spread_correlation = static_cast<double>(
      correlation_of<T>(standardised.cwiseAbs().cwiseSqrt(), covariates.front().values));
  report.influential_rows =
      most_influential(rows, judged, static_cast<T>(report.effective_parameters));

  const Vector<T> roots = (picked(rows.weights, judged) / rows.weights.maxCoeff()).cwiseSqrt();
  ResidualChecks<T> checks(errors, rests, roots, std::move(covariates));
  for (const Finding& finding :
       checks.run(!fit.is_student_t, fit.is_autocorrelated, fit.is_noise_known)) {
    const InputColumn column = inputs.subject_of(finding.column);
    report.warnings.push_back(
        {finding.assumption, sentence_for(finding, column, fit.is_autocorrelated)});
  }
  return report;
}

template <ModelOrFit Candidate>
bool was_noise_free(const Candidate& candidate, bool is_noise_known) {
  if constexpr (IsFit<Candidate>) {
    return !is_noise_known && is_noise_free(candidate.status);
  } else {
    return false;
  }
}

}  // namespace detail

/// Checks a model or a fit against the rows that it has learnt, in the order in which they were
/// measured. It warns only where an assumption clearly fails: on data that meet them all, in under
/// 5% of runs. It costs `leave_one_out`, and O(N) for each input column. Errors: those of
/// `leave_one_out`, except that a row which alone fixes a weight is passed over.
template <ModelOrFit Candidate, class X = std::initializer_list<double>,
          Numbers Y = std::initializer_list<double>, detail::RowWeights W = detail::Unweighted>
requires BatchFor<X, typename detail::ModelOf<Candidate>::MapType>
[[nodiscard]] Diagnosis diagnose(const Candidate& candidate, const X& inputs, const Y& targets,
                                 const W& weights = {1}) {
  using Model = detail::ModelOf<Candidate>;
  using Scalar = typename Model::ScalarType;
  using T = Wide<Scalar>;
  static_assert(!detail::is_frequency<W>,
                "blr: diagnose judges single rows in their order, so repeat each row in place of "
                "frequency_weight");
  static_assert(
      !requires(const Model& model) { model.output(0); },
      "blr: diagnose takes one target, so pass model.output(k) and that column of Y");
  static_assert(
      !requires(Model & model) { model.advance(1); },
      "blr: a drifting model's weights fit only its last rows, so diagnose cannot judge "
      "it; score the forecasts of observe instead");
  const auto& model = detail::model_of(candidate);
  constexpr bool is_noise_known = !requires { model.noise_posterior(); };
  const detail::RowErrors<T> rows = detail::row_errors(candidate, inputs, targets, weights);
  return detail::diagnose_rows<T>(
      rows, detail::input_columns<T>(model.feature_map(), inputs, rows.weights.size()),
      {detail::epsilon_v<Scalar>, detail::was_noise_free(candidate, is_noise_known), is_noise_known,
       detail::IsStudentTFit<Candidate>, detail::IsAutocorrelatedFit<Candidate>});
}

}  // namespace blr
