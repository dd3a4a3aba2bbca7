#pragma once

// A fit must be the model of the prior that it chose, and no other ratio may score higher.

#include <optional>

#include "blr/blr.hpp"
#include "stress/tracked.hpp"

namespace stress {

/// The rows of `data` under a prior with these variances over σ², and a flat intercept.
inline Oracle with_ratios(const Oracle& data, const VectorXd& ratios, const NoiseValues& noise,
                          const World& world) {
  const MatrixXd variances = (noise.prior_scale() * ratios).asDiagonal();
  Oracle oracle({VectorXd::Zero(world.size), variances, false, world.has_intercept ? 1 : 0},
                noise.prior_scale());
  oracle.merge(data);
  return oracle;
}

/// Whether a fit may have narrowed the prior of a dependent column after its search, so that the
/// prior outweighs that column's rounding.
inline bool may_be_narrowed(const Expected& fitted, const Oracle& data, const NoiseValues& noise) {
  return fitted.truth().condition > 1e6L &&
         has_failed(Expected(data, noise, range_of<double>).qr_error());
}

template <class Fit>
void examine_fitted(const Fit& fitted, const VectorXd& ratios, const Oracle& data,
                    NoiseValues noise, World& world) {
  const Oracle oracle = with_ratios(data, ratios, noise, world);
  // The search may work on a Gram matrix, to ten digits.
  Oracle searched = oracle;
  searched.promise_only(1e-10);
  const Expected expected(searched, noise, range_of<double>);
  if (has_failed(expected.qr_error())) return;

  if (!may_be_narrowed(expected, data, noise)) {
    expected.check("effective_parameters", fitted.effective_parameters,
                   expected.effective_parameters(ratios));
  }
  if (fitted.status == blr::FitStatus::ok || fitted.status == blr::FitStatus::no_signal) {
    expected.check("the fit's noise", fitted.noise_variance, expected.noise_variance());
    expected.check("the fit's evidence", fitted.log_evidence, expected.log_evidence());
  }
  noise.discount = fitted.effective_parameters;
  if constexpr (requires { fitted.model.noise_posterior(); }) {
    // Selection and interpolation have their own rules, which the tests of coverage judge.
    if (fitted.status == blr::FitStatus::interpolating || requires { fitted.kept; }) {
      noise.discount = expected.count() - fitted.model.posterior().degrees_of_freedom();
      demand(noise.discount > -1e-9L, "a fit has more degrees of freedom than rows");
    }
    // With dependent columns and no noise, only `rank` rows supply the residual, and a fit scales
    // it up to all of them. The answers must be those of one such residual.
    const Exact plain = Expected(oracle, noise, range_of<double>).noise_variance().truth();
    if (const Exact growth = fitted.model.noise_variance() / plain;
        plain > 0 && growth > 1.001L &&
        has_failed(Expected(data, noise, range_of<double>).qr_error())) {
      demand(growth < 1.001L * expected.count(), text("the residual grew ", growth, " times"));
      noise.scale = static_cast<double>((growth - 1) * expected.noise_variance().truth() *
                                        expected.count() / 2);
    }
  }
  examine<double>(fitted.model, oracle, noise, world);
}

/// What `fit` maximises: the log evidence, and by default also log γ.
inline Quantity score(const Expected& expected, const VectorXd& ratios, bool evidence_maximum) {
  Quantity sum = expected.log_evidence();
  if (evidence_maximum) return sum;
  const Quantity determined = expected.effective_parameters(ratios);
  sum.values += std::log(determined.values);
  sum.terms += determined.terms / std::abs(determined.truth());
  return sum;
}

inline void check_is_best(const VectorXd& ratios, const VectorXd& rivals, bool evidence_maximum,
                          const Oracle& data, const NoiseValues& noise, World& world) {
  const Expected best(with_ratios(data, ratios, noise, world), noise, range_of<double>);
  if (has_failed(best.qr_error()) || may_be_narrowed(best, data, noise)) return;
  const Quantity chosen = score(best, ratios, evidence_maximum);
  for (const double times :
       {0.0, 0.97, 1.03, world.random.power_of_ten(-2, 2), world.random.power_of_ten(-12, 12)}) {
    const VectorXd other = times * rivals;
    if (!(noise.prior_scale() * other).allFinite()) continue;
    const Expected rival(with_ratios(data, other, noise, world), noise, range_of<double>);
    if (has_failed(rival.qr_error())) continue;
    const Quantity found = score(rival, other, evidence_maximum);
    const Exact gain = found.truth() - chosen.truth();
    demand(!(gain > qr_multiple * (chosen.qr_error() + found.qr_error()) + 1e-8L),
           text("the score is higher by ", gain, " at ", times, " times the ratio"));
  }
}

template <class Fit>
void examine_ard(const Fit& fitted, const Oracle& data, const NoiseValues& noise, World& world) {
  if (fitted.noise_variance == 0) return;
  VectorXd ratios = fitted.prior_variance / fitted.noise_variance;
  if (world.has_intercept) ratios(0) = 1;
  examine_fitted(fitted, ratios, data, noise, world);
}

template <class Fit>
void examine_shared(const Fit& fitted, bool evidence_maximum, const Oracle& data,
                    const NoiseValues& noise, World& world) {
  if (fitted.noise_variance == 0) return;
  const auto prior = blr::detail::state_of(fitted.model).prior_factor();
  VectorXd ratios = Eigen::Map<const VectorXd>(prior.pivots(), world.size).cwiseInverse();
  if (world.has_intercept) ratios(0) = 0;
  if (!fitted.standardized && fitted.status == blr::FitStatus::ok) {
    const Exact ratio = Exact{fitted.prior_variance} / fitted.noise_variance;
    demand(((ratios.cast<Exact>().array() / ratio - 1).abs() < 1e-14L).any(),
           "prior_variance is not the model's");
  }
  examine_fitted(fitted, ratios, data, noise, world);
  const bool found_none = evidence_maximum && fitted.status == blr::FitStatus::no_signal;
  if (fitted.status != blr::FitStatus::ok && !found_none) return;
  VectorXd rivals = ratios;
  if (found_none && !fitted.standardized) rivals.setConstant(1 / world.units.tail(1).squaredNorm());
  check_is_best(ratios, rivals, evidence_maximum, data, noise, world);
}

template <class Noise, class Summary>
void examine_fit(const Summary& summary, const Oracle& data, World& world, Steps& steps) {
  constexpr bool is_known = std::same_as<Noise, blr::KnownNoise>;
  const NoiseValues noise{is_known, world.noise_variance()};
  const auto run = [&](const auto& fit, auto options) {
    if constexpr (is_known) {
      return fit(summary, blr::noise::variance(noise.variance), options);
    } else {
      return fit(summary, options);
    }
  };
  const Index way = world.random.between(0, 3);
  const blr::FitOptions options{way == 3 ? std::nullopt : std::optional(way == 1),
                                world.random.chance(0.3)};
  steps.push_back(way == 0
                      ? "fit_ard"
                      : text("fit in way ", way, ", evidence_maximum ", options.evidence_maximum));
  std::string message;
  const Status status = outcome(
      [&] {
        if (way == 0) return examine_ard(run(blr::fit_ard, blr::ArdOptions{}), data, noise, world);
        examine_shared(run(blr::fit, options), options.evidence_maximum, data, noise, world);
      },
      &message);
  const Exact spare = data.counts().effective - (world.has_intercept ? 1 : 0);
  if (status == Status::ok) return demand(spare > -1e-9L, "a fit was made of too few rows");
  if (spare < 1e-9L) return;
  ++census.refusals;
  const Exact error = Expected(data, noise, range_of<double>).qr_error();
  demand(status == Status::digits_lost && has_failed(error),
         text("the fit was refused, though QR errs by ", error, ": ", message));
}

}  // namespace stress
