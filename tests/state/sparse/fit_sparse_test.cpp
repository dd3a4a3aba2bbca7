// fit_sparse against fit, which tunes on a dense reduction with exact derivatives.

#include "state/sparse/sparse_data.hpp"

namespace sparse_data {
namespace {

template <class Noise>
void check_fit(const Table& data, const Noise& noise, blr::FitOptions options = {}) {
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

TEST_CASE("fit_sparse recognises exact fits and constant targets") {
  for (const Pattern pattern : {Pattern::uniform, Pattern::groups}) {
    Table data = table(pattern, 30, 6, 2);
    const auto fit = [&] {
      return blr::fit_sparse(blr::Affine<>(6), data.x, data.y, blr::precision_weight(data.w));
    };
    data.y = (data.x * VectorXd::LinSpaced(6, 0.1, 2)).array() + 5;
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
  const auto fit = [&](Index limit) {
    return blr::detail::SparseFitMethod<blr::Affine<>>::from_rows(
        blr::Affine<>(data.x.cols()), data.x, data.y, blr::precision_weight(data.w),
        blr::noise::jeffreys(), {.standardize = false}, limit);
  };
  const auto exact = fit(blr::default_fill_limit);
  const auto estimate = fit(0);
  CHECK(!estimate.model.is_factored());
  CHECK(estimate.status == exact.status);
  const double standard_error = std::sqrt(2 / exact.effective_parameters);
  CHECK(std::abs(std::log(estimate.prior_variance / exact.prior_variance)) < standard_error / 2);
  CHECK(std::abs(estimate.log_evidence - exact.log_evidence) < 4);
}

}  // namespace sparse_data
