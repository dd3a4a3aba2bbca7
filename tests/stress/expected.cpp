#include "stress/expected.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stress {
namespace {

constexpr Exact two_pi = 2 * std::numbers::pi_v<Exact>;
constexpr Exact rounding = range_of<double>.epsilon;

/// However bad the conditioning, a variance that is given must be within this share of the truth,
/// apart from the error of an estimated σ².
constexpr Exact worst_variance_error = 0.1L;

Values log_gamma(const Values& values) {
  return values.apply([](Exact value) { return std::lgamma(value); });
}

Values log_one_plus(const Values& values) {
  return values.apply([](Exact value) { return std::log1p(value); });
}

Quantity sum_of(std::initializer_list<Values> terms) {
  Quantity sum{Values(1 + qr_runs)};
  for (const Values& term : terms) {
    sum.values += term;
    sum.terms += std::abs(term[0]);
  }
  return sum;
}

Exact relative(Exact error, Exact size) {
  return size > 0 ? error / size : error > 0 ? infinity : 0;
}

}  // namespace

Exact Quantity::qr_error() const {
  Exact most = rounding * std::max(terms, std::abs(truth()));
  for (const Exact value : values) {
    most = std::isfinite(value) ? std::max(most, std::abs(value - truth())) : infinity;
  }
  return most;
}

bool has_failed(Exact qr_error, Range range) { return !(qr_error < std::cbrt(range.epsilon)); }

Expected::Expected(const Oracle& oracle, const NoiseValues& noise, Range range)
    : oracle_(oracle),
      truth_(oracle.solve()),
      noise_(noise),
      range_(range),
      count_(oracle.counts().effective - oracle.counts().flat, 1 + qr_runs) {
  if (truth_.is_singular) return;
  solutions_ = oracle.solve_by_qr();
  solutions_.insert(solutions_.begin(), truth_.solution);
  // A count that has been discounted is rounded too.
  if (oracle.counts().has_forgotten) count_[1] += rounding * oracle.counts().effective;
}

Duty Expected::on_weights() const {
  if (!truth_.is_singular) return Duty::answer;
  return truth_.is_undetermined ? Duty::refuse : Duty::either;
}

Duty Expected::on_posterior() const {
  if (truth_.is_singular) return on_weights();
  if (freedom() <= -1e-9L) return Duty::refuse;
  return freedom() < 1e-9L ? Duty::either : Duty::answer;
}

Duty Expected::on_evidence(bool has_intercept) const {
  const Counts& counts = oracle_.counts();
  const bool has_none = counts.flat > (has_intercept ? 1 : 0) || counts.has_forgotten_along;
  return has_none ? Duty::refuse : on_posterior();
}

void Expected::ask(const char* what, Duty duty, const MatrixXd& points,
                   const std::function<void()>& query) const {
  if (truth_.is_singular && duty == Duty::either) return;  // beyond the oracle
  std::string message;
  const Status status = outcome(query, &message);
  if (status == Status::ok) return demand(duty != Duty::refuse, text(what, " was not refused"));
  if (duty != Duty::answer) return;
  const bool is_justified = may_refuse(status, points);
  ++(is_justified ? census.refusals : census.limits);
  if (is_justified || is_past_limit(status)) return;
  demand(false, text(what, " was refused, though QR errs by ", qr_error(points), " at condition ",
                     truth_.condition, ": ", message));
}

bool Expected::may_refuse(Status status, const MatrixXd& points) const {
  if (status == Status::overflow) return is_far(points);
  if (status == Status::undetermined && range_.epsilon > rounding) {
    Oracle in_float = oracle_;
    in_float.narrow();
    return has_failed(Expected(in_float, noise_, range_).qr_error(points), range_);
  }
  return has_failed(qr_error(points));
}

// The manual's limits: a flat direction that forgetting has left 2e-10 of the others, in squares,
// and a condition number of 5e14, where QR is right only if no rows cancel.
bool Expected::is_past_limit(Status status) const {
  if (status == Status::digits_lost) return truth_.condition > 5e14L;
  return status == Status::undetermined && oracle_.counts().has_forgotten &&
         truth_.condition > 5e4L;
}

bool Expected::is_far(const MatrixXd& points) const {
  const Exact most = range_.most * 1e-4L;
  const Exact noise = noise_variance().truth();
  const Exact slack = qr_multiple * noise_variance().qr_error();
  bool far = noise - slack < range_.least || noise > most;
  for (const VectorXd x : points.rowwise()) {
    const Exact square = form(x, x).truth();
    far = far || std::abs(mean(x).truth()) > most || square > 1e300L ||
          (noise + slack) * square > most;
  }
  return far;
}

Exact Expected::qr_error(const MatrixXd& points) const {
  if (truth_.is_singular) return infinity;
  const Index size = truth_.root.rows();
  const Exact noise = noise_level();
  Exact most = 0;
  for (Index i = 0; i < size + points.rows(); ++i) {
    const VectorXd x =
        i < size ? VectorXd(VectorXd::Unit(size, i)) : points.row(i - size).transpose();
    const Quantity square = form(x, x);
    const Quantity centre = mean(x);
    const Exact extent = std::abs(centre.truth()) + std::sqrt(noise * square.truth());
    most = std::max(
        {most, relative(square.qr_error(), square.truth()), relative(centre.qr_error(), extent)});
  }
  return most;
}

Exact Expected::qr_error_of_squares(Exact before) const {
  if (truth_.is_singular) return infinity;
  const Quantity squares{scale_after() + (noise_.is_known ? noise_.variance : 0), before / 2};
  return relative(squares.qr_error(), squares.truth());
}

bool Expected::is_plain() const {
  return on_posterior() == Duty::answer && qr_error() < 1e-8L &&
         noise_variance().qr_error() < 1e-8L * noise_variance().truth();
}

Exact Expected::freedom() const {
  return noise_.is_known ? infinity : 2 * noise_.shape + count() - noise_.discount;
}

Exact Expected::variance_factor() const {
  return noise_.is_known ? 1 : freedom() / (freedom() - 2);
}

Values Expected::each(const std::function<Exact(const Solution&)>& formula) const {
  demand(!truth_.is_singular, "an answer is given, though the weights are undetermined");
  Values values(solutions_.size());
  std::ranges::transform(solutions_, begin(values), formula);
  return values;
}

// What stands for σ² in the size of a mean's error.
Exact Expected::noise_level() const {
  if (freedom() <= 0) return 0;
  const Quantity noise = noise_variance();
  return std::max(noise.truth(), rounding * noise.terms);
}

Values Expected::shape_after() const { return Exact{noise_.shape} + count_ / 2.0L; }

Values Expected::scale_after() const {
  return each([&](const Solution& is) { return noise_.scale + is.squares / 2; });
}

// An exact fit leaves one rounding of the targets.
Quantity Expected::noise_variance() const {
  if (noise_.is_known) return {Values(noise_.variance, 1 + qr_runs)};
  return {scale_after() / shape_after(), rounding * truth_.target_squares / shape_after()[0]};
}

Quantity Expected::mean(const VectorXd& x) const {
  const Values values = each([&](const Solution& is) { return is.fitted(x); });
  const Exact noise = noise_level();
  return {values, x.cast<Exact>().cwiseAbs().dot(truth_.solution.mean.cwiseAbs()) +
                      std::sqrt(noise) * truth_.solution.whiten(x).norm()};
}

// Σ |x(j)| sd(j), in units of σ.
Exact Expected::reach(const VectorXd& x) const {
  Exact sum = 0;
  for (Index j = 0; j < x.size(); ++j) {
    sum += x(j) == 0 ? 0 : std::abs(x(j)) * truth_.root.row(j).norm();
  }
  return sum;
}

// Rounding moves a point off the span of the rows, unless by luck it cancels.
Quantity Expected::form(const VectorXd& x, const VectorXd& z) const {
  const Exact moved = rounding * reach(x) * reach(z);
  if (x == z) return {each([&](const Solution& is) { return is.whiten(x).squaredNorm(); }), moved};
  const Values values = each([&](const Solution& is) { return is.whiten(x).dot(is.whiten(z)); });
  return {values, truth_.solution.whiten(x).norm() * truth_.solution.whiten(z).norm() + moved};
}

Quantity Expected::information_gain(const VectorXd& x) const {
  const Quantity square = form(x, x);
  return {log_one_plus(square.values) / 2.0L, square.terms / (1 + square.truth())};
}

Quantity Expected::log_density(const VectorXd& weights) const {
  const Exact half_size = static_cast<Exact>(weights.size()) / 2;
  const Values noise = noise_variance().values;
  const Values z = each([&](const Solution& is) { return is.distance(weights); }) / noise;
  const Values volume = each([](const Solution& is) { return is.log_pivots.sum() / 2; });
  const Values unit = -half_size * std::log(two_pi * noise);
  const Values half = shape_after() - noise_.discount / 2;
  Quantity density = noise_.is_known
                         ? sum_of({volume, unit, -z / 2.0L})
                         : sum_of({volume, unit, log_gamma(half + half_size) - log_gamma(half),
                                   -half_size * std::log(half),
                                   -(half + half_size) * log_one_plus(z / half / 2.0L)});
  density.terms += truth_.solution.log_pivots.cwiseAbs().sum() +
                   std::sqrt(z[0] * truth_.target_squares / noise[0]);
  return density;
}

Quantity Expected::log_evidence() const {
  const Counts& counts = oracle_.counts();
  const Exact before = counts.log_weights + truth_.log_prior_pivots.sum();
  const Values volume =
      each([&](const Solution& is) { return (before - is.log_pivots.sum()) / 2; });
  const Values unit = -count_ / 2.0L * std::log(two_pi * noise_.prior_scale());
  const Exact shape = noise_.shape;
  const Values start(shape == 0 ? 0 : shape * std::log(Exact{noise_.scale}) - std::lgamma(shape),
                     1 + qr_runs);
  Quantity evidence = noise_.is_known
                          ? sum_of({volume, unit, -scale_after() / Exact{noise_.variance}})
                          : sum_of({volume, unit, start, log_gamma(shape_after()),
                                    -shape_after() * std::log(scale_after())});
  evidence.terms += counts.log_sizes + truth_.log_prior_pivots.cwiseAbs().sum() +
                    truth_.solution.log_pivots.cwiseAbs().sum() + truth_.root.rows();
  if (2 * noise_variance().qr_error() >= noise_variance().truth()) evidence.terms = infinity;
  return evidence;
}

Quantity Expected::effective_parameters(const VectorXd& ratios) const {
  Quantity sum{Values(1 + qr_runs)};
  for (Index j = oracle_.counts().flat; j < ratios.size(); ++j) {
    if (ratios(j) == 0) continue;
    const VectorXd unit = VectorXd::Unit(ratios.size(), j);
    sum.values += 1.0L - form(unit, unit).values / Exact{ratios(j)};
    ++sum.terms;
  }
  return sum;
}

void Expected::check(const char* what, Exact actual, const Quantity& quantity, Exact limit) const {
  const Exact truth = quantity.truth();
  const Exact yardstick = quantity.qr_error();
  const Exact tolerance = std::min(qr_multiple * yardstick, limit);
  const Exact error = actual == truth ? 0 : std::abs(actual - truth) - rounded(truth);
  if (range_.epsilon > rounding) {
    ++census.in_float;
  } else {
    ++census.comparisons;
    if (tolerance <= 1e-6L * std::abs(truth)) ++census.tight;
  }
  if (error <= tolerance || (tolerance == infinity && !std::isnan(actual))) {
    if (error > census.worst_ratio * yardstick) census.worst_ratio = error / yardstick;
    return;
  }
  demand(false,
         text(what, " is ", actual, ", not ", truth, ": ", static_cast<float>(error / yardstick),
              " times QR's error, at condition ", static_cast<float>(truth_.condition)));
}

void Expected::check_mean(const char* what, const VectorXd& x, Exact actual) const {
  check(what, actual, mean(x));
}

void Expected::check_freedom(Exact actual) const {
  const Exact terms = 2 * noise_.shape + oracle_.counts().effective;
  compare("the degrees of freedom", actual, freedom(),
          qr_multiple * rounding * terms + rounded(terms));
}

void Expected::check_spread(const char* what, const VectorXd& x, const VectorXd& z,
                            Exact noise_share, Exact actual) const {
  const Quantity noise = noise_variance();
  const Quantity shape = form(x, z);
  const Exact size = std::max(shape.terms, shape.truth()) + noise_share;
  const Quantity spread{noise.values * (shape.values + noise_share),
                        std::max(noise.terms, noise.truth()) * size};
  const Exact limit =
      (worst_variance_error * noise.truth() + qr_multiple * noise.qr_error()) * size;
  // Rounding may turn the direction of `forget_along`, which does no harm. Past 1 / epsilon, a
  // model answers only for rows of unlike sizes, where a point's own last digits may decide its
  // variance.
  const bool is_weight = (x.array() != 0).count() == 1 && x == z;
  const bool has_limit =
      !oracle_.counts().has_forgotten_along && (is_weight || truth_.condition < 1 / rounding);
  check(what, actual, spread, size == 0 ? 0 : has_limit ? limit : infinity);
}

Exact Expected::rounded(Exact value) const {
  return 4 * range_.epsilon * std::abs(value) + range_.least;
}

}  // namespace stress
