#pragma once

// How far each row lies from a fit, in the terms of that fit's own noise.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/diagnostics/residual_tails.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr const char* diagnose_name = "diagnose";
inline constexpr double reported_coverage = 0.95;

/// A row that alone fixes a weight has the leverage 1, and no error.
template <Real T>
struct RowErrors {
  Vector<T> targets;
  Vector<T> weights;
  Vector<T> residuals;  ///< y - the fitted mean
  Vector<T> errors;     ///< the same over the noise's scale: independent, but for the fit
  Vector<T> rests;      ///< 1 - h
  Vector<T> held_out;   ///< y - its prediction from the other rows
  Vector<T> reaches;    ///< half the width of that prediction's interval

  /// `reaches` and `held_out` are left to the caller.
  void set(Index row, T residual, T rest, T noise_scale) {
    residuals(row) = residual;
    rests(row) = rest;
    errors(row) = noise_scale > 0 ? std::sqrt(weights(row)) * residual / noise_scale : 0;
  }
};

template <Real T, Numbers Y>
RowErrors<T> blank_errors(const Y& targets, const Vector<T>& weights) {
  const Vector<T> zeros = Vector<T>::Zero(weights.size());
  RowErrors<T> rows{zeros, weights, zeros, zeros, zeros, zeros, zeros};
  copy_vector(targets, rows.targets.data());
  return rows;
}

/// Exact, as `leave_one_out` is.
template <CanHoldOut Model, BatchFor<typename Model::MapType> X, Numbers Y, RowWeights W>
auto held_out_errors(const Model& model, const X& inputs, const Y& targets, const W& weights) {
  using T = Wide<typename Model::ScalarType>;
  HeldOut<T> held = hold_out_rows(diagnose_name, model, inputs, targets, weights);
  RowErrors<T> rows = blank_errors(targets, held.weights);
  for (const Index i : held.undetermined) held.weights(i) = 0;
  const auto scores = score<T>(diagnose_name, state_of(model), held, 0, false);
  const Vector<T> upper = scores.predictions.interval(reported_coverage).upper;
  const T noise_scale = std::sqrt(state_of(model).posterior().squared_scale);
  for (Index k = 0; const Index i : scores.rows) {
    const T rest = 1 / (1 + held.weights(i) * held.quadratic_forms(i));
    rows.set(i, rest * scores.residuals(k), rest, noise_scale);
    rows.held_out(i) = scores.residuals(k);
    rows.reaches(i) = upper(k) - scores.predictions.mean()(k);
    ++k;
  }
  return rows;
}

/// The noise of the row before tells part of a row's, so the rest is what counts.
template <IsAutocorrelatedFit Result, Real T>
void take_innovations(const Result& fitted, RowErrors<T>& rows) {
  T carried = 0;  // the correlation with the last row that had weight
  T last = 0;
  for (Index i = 0; i < rows.weights.size(); ++i) {
    carried *= fitted.lag_correlation(i);
    if (rows.weights(i) == 0) continue;
    const T whitened = std::sqrt(rows.weights(i)) * rows.residuals(i);
    const T kept = std::sqrt(std::max(1 - carried * carried, epsilon_v<T>));
    const T innovation = whitened - carried * std::exchange(last, whitened);
    if (const T scale = std::sqrt(T{fitted.noise_variance}); scale > 0) {
      rows.errors(i) = innovation / kept / scale;
    }
    rows.held_out(i) = innovation / std::sqrt(rows.weights(i)) / rows.rests(i);
    rows.reaches(i) *= kept;
    carried = 1;
  }
}

/// The leverages, from the variances of the fitted means over those of the noise.
template <ModelOrFit Candidate, Real T>
Vector<T> leverages_from(const Candidate& candidate, Vector<T> ratios) {
  if constexpr (IsStudentTFit<Candidate>) {
    require(diagnose_name,
            check_size("the number of inputs in X", ratios.size(), "it must equal that of the fit,",
                       candidate.row_weights.size()));
    ratios.array() *= candidate.row_weights.template cast<T>().array();
  }
  if constexpr (IsStudentTFit<Candidate> || IsAutocorrelatedFit<Candidate>) {
    // Such noise widens the weights, but does not add to their number.
    const T parameters =
        T{candidate.effective_parameters} + intercepts<typename ModelOf<Candidate>::MapType>;
    if (ratios.sum() > 0) ratios *= parameters / ratios.sum();
    return ratios.cwiseMin(static_cast<T>(0.9));
  } else {
    return ratios;
  }
}

/// Each row's fitted value, residual and quadratic form, with all the rows in the model.
template <IsModel Model, class X, Class Source, Real T = Wide<typename Model::ScalarType>>
HeldOut<T> fitted_rows(const Model& model, const X& inputs, const Source& source) {
  if constexpr (requires { state_of(model).determined_factor(""); }) {
    return read_batch<T>(state_of(model).determined_factor(diagnose_name), model.size(), source);
  } else {
    const auto latent = model.latent_batch(inputs);
    const Index count = source.rows();
    HeldOut<T> rows(count, 1);
    source.read_targets(0, block_at(rows.residuals.data(), count, 1, count), rows.weights.data());
    rows.residuals -= latent.mean().template cast<T>();
    const T variance = std::max(T{model.noise_variance()}, std::numeric_limits<T>::min());
    rows.quadratic_forms = latent.scale().template cast<T>().cwiseAbs2() / variance;
    return rows;
  }
}

/// By the closed form alone. It is exact for Gaussian, independent noise. For Student-t noise it is
/// the first step of a refit, and under autocorrelation a forecast from the row before.
template <ModelOrFit Candidate, class X, Numbers Y, RowWeights W>
auto predicted_errors(const Candidate& candidate, const X& inputs, const Y& targets,
                      const W& weights) {
  using Scalar = typename ModelOf<Candidate>::ScalarType;
  using T = Wide<Scalar>;
  const auto& model = model_of(candidate);
  const auto source =
      training_source<T>(diagnose_name, model.feature_map(), inputs, targets, weights.value);
  count_learnt_rows(diagnose_name, model, source, weights);
  require(diagnose_name, state_of(model).check_posterior(0));
  const HeldOut<T> fitted = fitted_rows(model, inputs, source);
  if (!fitted.residuals.allFinite() || !fitted.quadratic_forms.allFinite()) source.blame();
  RowErrors<T> rows = blank_errors(targets, fitted.weights);
  const Index count = source.rows();
  const auto posterior = state_of(model).posterior();
  const Vector<T> ratios = fitted.quadratic_forms.cwiseProduct(rows.weights);
  const Vector<T> leverages = leverages_from(candidate, ratios);
  const T scale = std::sqrt(posterior.squared_scale);
  T half_width = posterior.shape.half_width(reported_coverage);
  if constexpr (IsStudentTFit<Candidate>) {
    half_width =
        std::max(half_width, StudentShape<T>(candidate.tail_degrees).half_width(reported_coverage));
  }
  if constexpr (IsAutocorrelatedFit<Candidate>) {
    // The model's few degrees of freedom are for its weights. Every row tells of the innovations.
    const T degrees = static_cast<T>(model.count()) - leverages.sum() - 1;
    half_width = StudentShape<T>(std::max(degrees, T{1})).half_width(reported_coverage);
  }
  for (Index i = 0; i < count; ++i) {
    const T rest = 1 - leverages(i);
    if (rows.weights(i) == 0 || rest < std::sqrt(epsilon_v<Scalar>)) continue;
    rows.set(i, fitted.residuals(i, 0), rest, scale);
    rows.held_out(i) = rows.residuals(i) / rest;
    rows.reaches(i) = half_width * scale / std::sqrt(rows.weights(i) * rest);
    if constexpr (IsStudentTFit<Candidate>) {
      rows.errors(i) = student_score(rows.errors(i), T{candidate.tail_degrees});
    }
  }
  if constexpr (IsAutocorrelatedFit<Candidate>) take_innovations(candidate, rows);
  return rows;
}

template <ModelOrFit Candidate, class X, Numbers Y, RowWeights W>
auto row_errors(const Candidate& candidate, const X& inputs, const Y& targets, const W& weights) {
  if constexpr (CanHoldOut<ModelOf<Candidate>> && !IsAutocorrelatedFit<Candidate> &&
                !IsStudentTFit<Candidate>) {
    return held_out_errors(model_of(candidate), inputs, targets, weights);
  } else {
    if constexpr (IsAutocorrelatedFit<Candidate> || IsStudentTFit<Candidate>) {
      // Only the plain fit can tell whether these are its rows.
      static_cast<void>(
          hold_out_rows(diagnose_name, candidate.gaussian.model, inputs, targets, weights));
    }
    return predicted_errors(candidate, inputs, targets, weights);
  }
}

}  // namespace blr::detail
