#include <clocale>
#include <cmath>
#include <iomanip>
#include <locale>
#include <numbers>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/weight_table.hpp"
#include "blr/features/bases/polynomial.hpp"
#include "blr/tuning/tune_parameter.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::VectorXd;
using Powers = blr::Polynomial<>;

namespace {

const VectorXd three_x{{0, 1, 2}};
const VectorXd three_y{{1, 2, 2}};

template <class Prior, class Noise>
auto trained(const Prior& prior, const Noise& noise, const VectorXd& y = three_y, int degree = 1,
             double weight = 1) {
  blr::BayesianLinearRegression<double, Powers, Noise> model(prior, noise, Powers(degree));
  model.update_batch(VectorXd(three_x.head(y.size())), y, blr::precision_weight(weight));
  return model;
}

const auto unit_prior = blr::prior::isotropic_variance(1);
const auto unit_noise = blr::noise::variance(1);

}  // namespace

TEST_CASE("Model probabilities follow from the textbook's evidences") {
  const auto wide = trained(unit_prior, unit_noise);
  const auto narrow = trained(unit_prior, blr::noise::variance(0.25));
  const auto shifted = trained(blr::prior::covariance({1, -1}, Eigen::Matrix2d{{2, 0.5}, {0.5, 1}}),
                               blr::noise::variance(0.25));
  const auto student = trained(unit_prior, blr::noise::inverse_gamma(2, 1));
  const VectorXd logs{{-4.810840700165, -4.177047701975, -4.745424259036, -4.767065976536}};
  const VectorXd evidence = logs.array().exp();

  const auto comparison = blr::compare_models(wide, narrow, shifted, student);
  CHECK(comparison.log_evidence.isApprox(logs, 1e-11));
  CHECK(comparison.probabilities.isApprox(evidence / evidence.sum(), 1e-11));
  CHECK(comparison.best == 1);

  const auto weighted = blr::compare_models(std::vector{wide, narrow}, {9, 1});
  CHECK_THAT(weighted.probabilities(0), WithinRel(9 / (9 + evidence(1) / evidence(0)), 1e-11));
  CHECK(weighted.best == 0);

  const auto hopeless = trained(unit_prior, blr::noise::variance(1e-9));
  CHECK(blr::compare_models(hopeless, hopeless).probabilities == Eigen::Vector2d(0.5, 0.5));
}

TEST_CASE("Comparisons that mean nothing are refused") {
  const auto model = trained(unit_prior, unit_noise);
  const auto refuses = [&](const auto& other, const char* message) {
    CHECK_THROWS_WITH(blr::compare_models(model, other), ContainsSubstring(message));
  };
  refuses(trained(unit_prior, unit_noise, VectorXd{{1, 2}}), "the count of candidate(1) is 2");
  refuses(trained(unit_prior, unit_noise, VectorXd{{1, 2, 2.001}}), "targets or weights");
  refuses(trained(unit_prior, unit_noise, -three_y), "targets or weights");
  refuses(trained(unit_prior, unit_noise, three_y, 1, 2), "targets or weights");
  refuses(trained(unit_prior.with_flat_intercept(), unit_noise), "a flat intercept");
  refuses(trained(unit_prior, blr::noise::jeffreys()), "noise::jeffreys");
  refuses(trained(blr::prior::flat(), unit_noise), "the prior is flat");

  const auto far = [](const VectorXd& y) {
    return trained(unit_prior.with_flat_intercept(), unit_noise, y.array() + 1e9);
  };
  CHECK_THROWS_WITH(blr::compare_models(far(three_y), far(VectorXd{{0, 2, 3}})),
                    ContainsSubstring("targets or weights"));
  std::vector models{model, model};
  CHECK_THROWS_WITH(blr::compare_models(models, {1, 0}),
                    ContainsSubstring("prior probability(1) is 0"));
  CHECK_THROWS_WITH(blr::compare_models(models, {1}),
                    ContainsSubstring("number of prior probabilities"));
  models.clear();
  CHECK_THROWS_WITH(blr::compare_models(models), ContainsSubstring("number of candidates is 0"));
}

TEST_CASE("compare_maps finds a parabola's degree, with noise, without it, and far from 0") {
  const double noise = GENERATE(0.0, 0.1);
  const double offset = GENERATE(0.0, 1e9);
  std::mt19937 rng(1);
  const VectorXd x = VectorXd::LinSpaced(300, -1, 2);
  const VectorXd y =
      offset + x.array() - 2 * x.array().square() + noise * fit_data::gaussian(300, 1, rng).array();
  const auto comparison =
      blr::compare_maps(std::vector{Powers(0), Powers(1), Powers(2), Powers(3), Powers(4)}, x, y);
  CHECK(comparison.best == 2);
  CHECK(comparison.probabilities(2) > 0.9);
  CHECK(comparison.best_fit().model.size() == 3);
}

TEST_CASE("tune_parameter finds a maximum that is known in closed form") {
  // The constant model has one direction of signal, whose variance 3 v + 1 is best at (Σ y)² / 3.
  const auto with_variance = [](double v) {
    return trained(blr::prior::isotropic_variance(v), unit_noise, three_y, 0);
  };
  const auto tuned = blr::tune_parameter(1e-4, 1e4, with_variance);
  CHECK_THAT(tuned.parameter, WithinRel(22.0 / 9, 1e-5));
  CHECK(tuned.log_evidence == tuned.best.log_evidence());
  CHECK_FALSE(tuned.at_boundary);
  CHECK(tuned.curve.front().parameter == 1e-4);
  CHECK(tuned.curve.back().parameter == 1e4);

  const auto limited = blr::tune_parameter(0.1, 1, with_variance);
  CHECK(limited.parameter == 1);
  CHECK(limited.at_boundary);
  CHECK_THROWS_WITH(blr::tune_parameter(2, 1, with_variance),
                    ContainsSubstring("the upper end is 1"));
}

TEST_CASE("tune_parameter prefers the higher of two peaks, and refuses targets that change") {
  // The evidence rises with the prior mean up to 5 / 3. The narrow peak lies between grid points.
  const auto tuned = blr::tune_parameter(-12, 12, [](double p) {
    const double mean = std::max(1 - std::pow(p + 5, 2) / 9, 1.5 - 4 * std::pow(p - 3.4, 2));
    return trained(blr::prior::diagonal_variance({mean}, {1}), unit_noise, three_y, 0);
  });
  CHECK_THAT(tuned.parameter, WithinAbs(3.4, 1e-5));
  const auto rescaled = [](double p) { return trained(unit_prior, unit_noise, p * three_y); };
  CHECK_THROWS_WITH(blr::tune_parameter(1, 2, rescaled), ContainsSubstring("targets or weights"));
}

TEST_CASE("The table of weights prints the textbook's posterior") {
  // Means (0.8, 0.6), variances (6, 4) / 15, and the normal quantiles 1.959964 and 0.674490. The
  // normal distribution function is 0.89705 at 1.26491, and 0.87736 at 1.16190.
  const auto model = trained(unit_prior, unit_noise);
  CHECK(blr::weight_table(model).to_string(4) ==
        "name       mean      sd     2.5%  97.5%   P(>0)\n"
        "intercept   0.8  0.6325  -0.4396   2.04   0.897\n"
        "w1          0.6  0.5164  -0.4121  1.612  0.8774\n");
  std::ostringstream out;
  out << std::setprecision(2) << blr::weight_table(model.posterior(), {"µ", "größe"}, 0.5);
  CHECK(out.str() ==
        "name   mean    sd   25%   75%  P(>0)\n"
        "µ       0.8  0.63  0.37   1.2    0.9\n"
        "größe   0.6  0.52  0.25  0.95   0.88\n");
  CHECK_THROWS_WITH(blr::weight_table(model, {"x"}), ContainsSubstring("the number of names is 1"));
  CHECK_THROWS_WITH(blr::weight_table(model, {}, 95), ContainsSubstring("write 95% as 0.95"));
}

TEST_CASE("The table takes its decimal point from the stream, and from no global locale") {
  struct Comma : std::numpunct<char> {
   protected:
    [[nodiscard]] char do_decimal_point() const override { return ','; }
  };
  const std::locale comma(std::locale::classic(), new Comma);
  const auto table = blr::weight_table(trained(unit_prior, unit_noise));
  std::ostringstream german;
  german.imbue(comma);
  german << std::setprecision(2) << table;
  CHECK(german.str() ==
        "name       mean    sd   2,5%  97,5%  P(>0)\n"
        "intercept   0,8  0,63  -0,44      2    0,9\n"
        "w1          0,6  0,52  -0,41    1,6   0,88\n");

  std::ostringstream plain;
  const std::locale before = std::locale::global(comma);
  static_cast<void>(std::setlocale(LC_NUMERIC, "de_DE.UTF-8"));  // where it is installed
  plain << table << table.to_string();
  std::locale::global(before);
  CHECK_THAT(plain.str(), ContainsSubstring("0.8") && !ContainsSubstring(","));
}

TEST_CASE("The table of a fit has its status, and Student's probabilities") {
  const auto fitted = fit_data::fit_affine(fit_data::five_x, fit_data::five_y);
  const auto table = blr::weight_table(fitted);
  CHECK_THAT(table.rows[1].probability_positive,
             WithinRel(1 - fitted.model.posterior().marginal(1).cdf(0), 1e-12));
  CHECK(table.to_string().ends_with("\nstatus: ok\n"));
  CHECK(blr::weight_table(fit_data::fit_affine(fit_data::five_x, 2 * fit_data::five_x)).status ==
        blr::FitStatus::exact_fit);
  // The mean of two rows has Cauchy's distribution, here with the centre 2 and the scale 1.
  const auto pair = trained(blr::prior::flat(), blr::noise::jeffreys(), VectorXd{{1, 3}}, 0);
  CHECK_THAT(blr::weight_table(pair).rows[0].probability_positive,
             WithinRel(0.5 + std::atan(2) / std::numbers::pi, 1e-12));
}

TEST_CASE("Names in the table stay text") {
  const std::vector<std::string> names{"007 %s%n 1e5", "a\nb\x1b[2J\xc2\x9b"};
  const auto table = blr::weight_table(trained(unit_prior, unit_noise), names);
  CHECK(table.rows[1].name == names[1]);
  CHECK_THAT(table.to_string(), ContainsSubstring("\n007 %s%n 1e5 "));
  CHECK_THAT(table.to_string(), ContainsSubstring("\na\\x0ab\\x1b[2J\\x9b "));
}
