// fit_sparse against fit, which tunes on a dense reduction with exact derivatives.

#include "state/sparse/sparse_data.hpp"

namespace sparse_data {
namespace {

/// Returns whether the features were standardised.
template <class Noise>
bool check_fit(const Table& data, const Noise& noise, blr::FitOptions options = {}) {
  const blr::Affine<> map(data.x.cols());
  const auto weights = blr::precision_weight(data.w);
  const auto actual =
      blr::detail::FitSparse::from_rows(map, data.x, data.y, weights, noise, options);
  const auto expected =
      blr::detail::FitRidge::from_rows(map, data.x, data.y, weights, noise, options);
  CHECK(actual.status == expected.status);
  CHECK(actual.standardized == expected.standardized);
  CHECK(std::abs(actual.prior_variance - expected.prior_variance) <=
        1e-5 * expected.prior_variance);
  CHECK(std::abs(actual.noise_variance / expected.noise_variance - 1) < 1e-5);
  CHECK(std::abs(actual.effective_parameters - expected.effective_parameters) < 1e-4);
  CHECK(std::abs(actual.log_evidence - expected.log_evidence) < 1e-5);
  check_predictions(actual.model, expected.model, table(Pattern::uniform, 5, data.x.cols(), 4).x,
                    1e-5);
  return actual.standardized;
}

auto fit_within(Index fill_limit, const Table& data, blr::FitOptions options) {
  return blr::detail::SparseFitMethod<blr::Affine<>>::from_rows(
      blr::Affine<>(data.x.cols()), data.x, data.y, blr::precision_weight(data.w),
      blr::noise::jeffreys(), options, fill_limit);
}

}  // namespace

TEST_CASE("fit_sparse agrees with fit") {
  const auto unknown = blr::noise::jeffreys();
  check_fit(table(Pattern::zipf, 120, 60, 5), unknown);
  check_fit(table(Pattern::uniform, 25, 150, 6), unknown);
  check_fit(table(Pattern::groups, 90, 21, 3), unknown,
            {.standardize = false, .evidence_maximum = true});
  check_fit(table(Pattern::banded, 60, 30, 3), blr::noise::stddev(0.4), {.standardize = true});

  Table units = table(Pattern::uniform, 80, 12, 4);
  for (Index i = 0; i < units.x.rows(); ++i) {
    units.x.coeffRef(i, 0) = 1.7e12 + 1e3 * static_cast<double>(i);
    units.x.coeffRef(i, 1) *= 1e-9;
  }
  check_fit(units, unknown);

  Table noise = table(Pattern::uniform, 40, 6, 2);
  noise.y = table(Pattern::uniform, 40, 6, 2, 3).w;
  check_fit(noise, unknown);
  const auto plain =
      blr::fit_sparse(blr::Affine<>(6), noise.x, noise.y, blr::precision_weight(noise.w),
                      blr::FitOptions{.evidence_maximum = true});
  CHECK(plain.status == blr::FitStatus::no_signal);
  CHECK(plain.prior_variance == 0);
}

TEST_CASE("fit_sparse, like fit, does not take copies of rows for an exact fit") {
  const Table data = table(Pattern::uniform, 15, 60, 6);
  for (const Index rows : {16, 30, 60}) check_fit(data.part(0, rows), blr::noise::jeffreys());
  Table repeated = data.part(0, 30);
  for (Index i = 0; i < 15; ++i) repeated.y(i) += data.w(i) - 1;
  check_fit(repeated, blr::noise::jeffreys());
}

TEST_CASE("fit_sparse, like fit, frees a weak slope on a short column") {
  // The columns decay, which favours the given scales, but the last is tiny. Two are never seen.
  const Table source = table(Pattern::uniform, 120, 30, 60);
  int standardized = 0;
  for (const double slope : {0.0, 0.2, 0.35, 0.5, 2.0}) {
    CAPTURE(slope);
    MatrixXd x = MatrixXd::Zero(120, 32);
    VectorXd y(120);
    for (Index i = 0; i < 120; ++i) {
      y(i) = 2 * source.w(i) + slope * source.x.coeff(i, 29);
      for (Index j = 0; j < 29; ++j) {
        x(i, j) = source.x.coeff(i, j) * std::pow(static_cast<double>(j + 1), -1.5);
        y(i) += 20 * std::cos(static_cast<double>(j * j)) * x(i, j);
      }
      x(i, 29) = 1e-5 * source.x.coeff(i, 29);
    }
    const Table data{sparse_of(x), y, VectorXd::Ones(120)};
    const bool is_scaled = check_fit(data, blr::noise::jeffreys());
    standardized += is_scaled ? 1 : 0;
    if (slope == 0 || slope == 2) CHECK(fit_within(0, data, {}).standardized == is_scaled);
  }
  CHECK(standardized > 1);
  CHECK(standardized < 5);
}

TEST_CASE("fit_sparse recognises exact fits and constant targets") {
  for (const Pattern pattern : {Pattern::uniform, Pattern::groups}) {
    Table data = table(pattern, 30, 6, 2);
    const auto fit = [&] {
      return blr::fit_sparse(blr::Affine<>(6), data.x, data.y, blr::precision_weight(data.w));
    };
    for (Index i = 0; i < 30; ++i) data.y(i) = data.signal(i, 0.1, 2) + 5;
    const auto exact = fit();
    CHECK(exact.status == blr::FitStatus::exact_fit);
    CHECK(gap(exact.model.predict_batch(data.x).mean(), data.y) < 1e-12);
    data.y.setConstant(0.1);
    const auto constant = fit();
    CHECK(constant.status == blr::FitStatus::constant_target);
    CHECK(gap(constant.model.predict_batch(data.x).mean(), data.y) < 1e-15);
  }
}

TEST_CASE("fit_sparse past the fill limit is well within the statistical error") {
  const bool is_wide = GENERATE(false, true);
  const Table data =
      table(is_wide ? Pattern::zipf : Pattern::uniform, is_wide ? 60 : 200, is_wide ? 400 : 80, 4);
  const auto exact = fit_within(blr::default_fill_limit, data, {.standardize = false});
  const auto estimate = fit_within(0, data, {.standardize = false});
  CHECK(!estimate.model.is_factored());
  CHECK(estimate.status == exact.status);
  const double standard_error = std::sqrt(2 / exact.effective_parameters);
  CHECK(std::abs(std::log(estimate.prior_variance / exact.prior_variance)) < standard_error / 2);
  CHECK(std::abs(estimate.log_evidence - exact.log_evidence) < 4);
}

}  // namespace sparse_data
