#pragma once

// What `fit_targets` knows, apart from the map: each target's tuning and slopes, and a rotation for
// each scaling. A target that its rotation cannot serve is answered by the state that `fit` would
// give it, which is built when it is needed and never kept.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "blr/state/dense/multi_target_state.hpp"
#include "blr/tuning/ridge/fit.hpp"
#include "blr/tuning/ridge/shared_rotation.hpp"

namespace blr::inline BLR_ABI::detail {

/// The numbers of a Fit, with an element for each target.
template <Real Scalar>
struct TargetReports {
  Vector<Scalar> noise_variance;
  Vector<Scalar> prior_variance;
  Vector<Scalar> effective_parameters;
  Vector<Scalar> log_evidence;
  std::vector<FitStatus> status;
  std::vector<bool> standardized;
};

/// Each call must pass the summary that it was made from.
template <Real Scalar, NoiseModel Noise>
class TunedTargets {
  using T = Wide<Scalar>;
  using S = typename NoisePosterior<T, Noise>::Shape;
  using Rows = MultiTargetSummaryState<Scalar>;
  static constexpr const char* function = "fit_targets";

 public:
  TunedTargets(const Rows& rows, const FeatureTraits& features, const Noise& noise,
               FitOptions options, TargetReports<Scalar>& reports);

  [[nodiscard]] StateFit<Scalar, TunedState<Scalar, Noise>> fit_of(const Rows& rows,
                                                                   Index target) const {
    Tuning<T> tuning = targets_.data()[target].tuning;
    return fit_at(rows, target, tuning);
  }

  /// D × K.
  [[nodiscard]] Matrix<T> means(const Rows& rows) const {
    Matrix<T> result(rows.size(), slopes_.cols());
    result.bottomRows(slopes_.rows()) = slopes_;
    const T* const centres = rows.triangle().row(0);
    for (Index k = 0; k < slopes_.cols() && slopes_.rows() < rows.size(); ++k) {
      result(0, k) =
          centres[rows.size() + k] - dot(centres + 1, slopes_.col(k).data(), slopes_.rows());
    }
    return result;
  }

  /// Appends a batch for each target. `noise_share` is 1 for an observation and 0 for the function.
  [[nodiscard]] MaybeFault predict(const Rows& rows, const RowSource<T>& queries, T noise_share,
                                   std::vector<Batch<Scalar, S>>& batches) const;

 private:
  struct Target {
    Tuning<T> tuning;
    T squared_scale;
    S shape;
  };

  /// So that an error says which target it concerns.
  static std::string name_of(Index target) {
    return std::string(function) + ": target " + std::to_string(target);
  }

  [[nodiscard]] SummaryState<Scalar, Dynamic> rows_of(const Rows& rows, Index target) const {
    return without_constants(rows.target(target), lengths_);
  }

  [[nodiscard]] TunedState<Scalar, Noise> state_at(const Rows& rows, Index target,
                                                   const Tuning<T>& tuning) const {
    return tuned_state(name_of(target).c_str(), rows_of(rows, target), tuning, noise_);
  }

  [[nodiscard]] StateFit<Scalar, TunedState<Scalar, Noise>> fit_at(const Rows& rows, Index target,
                                                                   Tuning<T>& tuning) const {
    const std::string name = name_of(target);
    const auto own = rows_of(rows, target);
    auto state = tuned_state(name.c_str(), own, tuning, noise_);
    lower_ratio_until_answered(name.c_str(), own, noise_, tuning, state);
    return report_fit<Scalar>(name.c_str(), std::move(state), tuning);
  }

  [[nodiscard]] S shape_of(const Rows& rows, T discount) const {
    NoisePosterior<T, Noise> noise(function, noise_);
    if constexpr (HasDegreesOfFreedom<S>) noise.discount(discount);
    return noise.shape({rows.effective_count() - static_cast<T>(rows.size() - lengths_.size()), 0});
  }

  const SharedRotation<T>& rotation_for(const RidgeTuner<Scalar>& tuner, const Tuning<T>& tuning) {
    auto& rotation = rotations_[tuning.standardized ? 1 : 0];
    return rotation ? *rotation : rotation.emplace(tuner.scaled(tuning.standardized));
  }

  std::optional<SlopeMarginals<T, S>> marginals_at(const Rows& rows,
                                                   const RidgeTuner<Scalar>& tuner, Index target,
                                                   const Tuning<T>& tuning) {
    const SharedRotation<T>& rotation = rotation_for(tuner, tuning);
    if (!rotation.serves(tuning) || !is_told_by_curve(tuning)) {
      return slope_marginals(function, state_at(rows, target, tuning), lengths_.size());
    }
    Vector<T> variances = rotation.variances(tuning.ratio);
    for (const Index j : constants_) variances(j) = tuning.ratios(j);
    return {{rotation.slopes(tuner.scaled(tuning.standardized).data, target, tuning),
             tuning.curve.best().noise_variance * variances, shape_of(rows, 0)}};
  }

  /// Whether the model's noise is that of the curve, and the model would not be refused.
  [[nodiscard]] bool is_told_by_curve(const Tuning<T>& tuning) const {
    const T scale = NoisePosterior<T, Noise>(function, noise_).prior_scale();
    return !is_noise_free(tuning.status) && tuning.added_squares == 0 &&
           std::isnormal(static_cast<Scalar>(tuning.curve.best().noise_variance)) &&
           std::none_of(tuning.ratios.begin(), tuning.ratios.end(),
                        [&](T ratio) { return check_ratio(ratio, scale).has_value(); });
  }

  void add_target(const Rows& rows, RidgeTuner<Scalar>& tuner, Index k,
                  TargetReports<Scalar>& reports) {
    Tuning<T> tuning = tuner.tune_target(
        k, [&](const Tuning<T>& tried) { return marginals_at(rows, tuner, k, tried); });
    const SharedRotation<T>& rotation = rotation_for(tuner, tuning);
    const EvidencePoint<T> best = tuning.curve.best();
    T noise_variance = best.noise_variance;
    if (rotation.serves(tuning) && is_told_by_curve(tuning)) {
      slopes_.col(k) = rotation.slopes(tuner.scaled(tuning.standardized).data, k, tuning);
      reports.prior_variance(k) =
          reported_prior_variance<Scalar>(name_of(k).c_str(), tuning.ratio, noise_variance);
      reports.log_evidence(k) = static_cast<Scalar>(best.log_evidence);
    } else {
      const auto fitted = fit_at(rows, k, tuning);
      slopes_.col(k) = fitted.model.gaussian().mean().tail(slopes_.rows());
      noise_variance = fitted.model.posterior().squared_scale;
      reports.prior_variance(k) = fitted.prior_variance;
      reports.log_evidence(k) = fitted.log_evidence;
    }
    reports.noise_variance(k) = static_cast<Scalar>(noise_variance);
    reports.effective_parameters(k) = static_cast<Scalar>(tuning.curve.best().effective_parameters);
    reports.status.push_back(tuning.status);
    reports.standardized.push_back(tuning.standardized);
    const S shape = shape_of(rows, tuning.discount);
    targets_.push_back({std::move(tuning), noise_variance, shape});
  }

  [[nodiscard]] bool is_rotated(const Tuning<T>& tuning) const {
    return rotations_[tuning.standardized ? 1 : 0]->serves(tuning);
  }

  /// Writes the targets that a rotation serves, for the panel of queries that starts at `first`.
  void write_rotated(const Rows& rows, Block<T> panel, Index first,
                     BatchMoments<Scalar>& moments) const {
    const bool has_intercept = lengths_.size() < rows.size();
    const T* const centres = rows.triangle().row(0);
    for (Index j = 1; j < rows.size() && has_intercept; ++j) panel.col(j).array() -= centres[j];
    const Block<T> centred = columns_of(panel, has_intercept ? 1 : 0, lengths_.size());
    Matrix<T> fitted = multiply(centred, slopes_);
    std::array<std::optional<Panel<T>>, 2> rotated;
    for (Index k = 0; k < fitted.cols(); ++k) {
      const Tuning<T>& tuning = targets_.data()[k].tuning;
      if (!is_rotated(tuning)) continue;
      const std::size_t scaling = tuning.standardized ? 1 : 0;
      if (!rotated[scaling]) rotated[scaling] = rotations_[scaling]->rotate(centred);
      Vector<T> forms = rotations_[scaling]->quadratic_forms(*rotated[scaling], tuning.ratio);
      for (const Index j : constants_) {
        forms += (std::sqrt(tuning.ratios(j)) * centred.col(j)).cwiseAbs2();
      }
      if (has_intercept) {
        fitted.col(k).array() += centres[rows.size() + k];
        forms.array() += 1 / rows.triangle().pivots()[0];
      }
      moments.write(k, first, 1, &fitted(0, k), ConstValues<T>(forms.data(), forms.size()));
    }
  }

  Noise noise_;
  Vector<T> lengths_;             // of the slopes' columns
  std::vector<Index> constants_;  // where those are 0
  Matrix<T> slopes_;
  std::vector<Target> targets_;
  std::array<std::optional<SharedRotation<T>>, 2> rotations_;
};

template <Real Scalar, NoiseModel Noise>
TunedTargets<Scalar, Noise>::TunedTargets(const Rows& rows, const FeatureTraits& features,
                                          const Noise& noise, FitOptions options,
                                          TargetReports<Scalar>& reports)
    : noise_(noise) {
  CentredData<T> data = centre<Scalar>(function, rows, features);
  lengths_ = data.columns.lengths;
  for (Index j = 0; j < lengths_.size(); ++j) {
    if (lengths_(j) == 0) constants_.push_back(j);
  }
  const Vector<Scalar> room = Vector<Scalar>::Zero(rows.targets());
  reports = {room, room, room, room, {}, {}};
  slopes_.resize(data.slopes(), rows.targets());
  targets_.reserve(static_cast<std::size_t>(rows.targets()));
  RidgeTuner<Scalar> tuner(std::move(data), known_variance<T>(function, noise), options);
  for (Index k = 0; k < rows.targets(); ++k) add_target(rows, tuner, k, reports);
}

template <Real Scalar, NoiseModel Noise>
MaybeFault TunedTargets<Scalar, Noise>::predict(const Rows& rows, const RowSource<T>& queries,
                                                T noise_share,
                                                std::vector<Batch<Scalar, S>>& batches) const {
  BatchMoments<Scalar> shared(queries.rows(), rows.targets(), noise_share);
  for (Index k = 0; k < rows.targets(); ++k) shared.scale(k) = targets_.data()[k].squared_scale;
  PanelReader<T, T> reader(queries, rows.size());
  for (Index first = 0; first < queries.rows(); first += reader.panel().rows()) {
    reader.read(first, queries.rows());
    write_rotated(rows, reader.panel().block(), first, shared);
  }
  if (const MaybeFault fault = shared.check()) return fault;

  for (Index k = 0; k < rows.targets(); ++k) {
    const Target& target = targets_.data()[k];
    if (!is_rotated(target.tuning)) {
      BatchMoments<Scalar> own(queries.rows(), 1, noise_share);
      own.scale(0) = target.squared_scale;
      write_dense_moments(state_at(rows, k, target.tuning).factor().triangle(), rows.size(),
                          queries, own);
      if (const MaybeFault fault = own.check()) return fault;
      shared.means(k).swap(own.means(0));
      shared.squared_scales(k).swap(own.squared_scales(0));
    }
    batches.emplace_back(std::move(shared.means(k)), std::move(shared.squared_scales(k)),
                         target.shape);
  }
  return std::nullopt;
}

}  // namespace blr::detail
