#include <cmath>
#include <random>

#include "blr/diagnostics/diagnose.hpp"
#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

namespace diagnosed_noise {
namespace {

using Catch::Matchers::WithinAbs;
using Eigen::MatrixXd, Eigen::VectorXd;

/// `draw` makes noise of the kind that `noise` names, and that plain fits must be warned of.
template <class Noise, class Draw>
void check_advice(const Noise& noise, blr::Assumption assumption, const Draw& draw) {
  constexpr int runs = 20;
  const MatrixXd X = VectorXd::LinSpaced(150, 0, 1);
  int warned_before = 0;
  int warned_after = 0;
  double coverage = 0;
  for (int run = 0; run < runs; ++run) {
    const VectorXd y = 5 * X + draw(X.rows());
    warned_before += blr::diagnose(fit_data::fit_affine(X, y), X, y).fails(assumption) ? 1 : 0;
    const auto fitted = blr::fit(blr::Affine<>(1), X, y, noise);
    const blr::Diagnosis report = blr::diagnose(fitted, X, y);
    warned_after += report.ok() ? 0 : 1;
    coverage += report.leave_one_out_coverage / runs;
    CHECK_REFUSED(unsupported, "call diagnose", blr::leave_one_out(fitted, X, y));
    CHECK_REFUSED(size_mismatch, "not the model's data", blr::diagnose(fitted, X, 2 * y));
  }
  CHECK(warned_before >= runs - 1);
  CHECK(warned_after <= 2);
  CHECK_THAT(coverage, WithinAbs(0.95, 0.02));
}

TEST_CASE("Following the advice of diagnose clears its warning") {
  std::mt19937 rng(1);
  check_advice(blr::noise::autocorrelated(), blr::Assumption::independent_noise,
               [&](blr::Index rows) {
                 VectorXd noise = fit_data::gaussian(rows, 1, rng);
                 for (blr::Index i = 1; i < rows; ++i) {
                   noise(i) = 0.8 * noise(i - 1) + 0.6 * noise(i);
                 }
                 return noise;
               });
  check_advice(blr::noise::student_t(), blr::Assumption::gaussian_noise, [&](blr::Index rows) {
    std::student_t_distribution<double> student(2);
    return VectorXd(VectorXd::NullaryExpr(rows, [&] { return student(rng); }));
  });
}

TEST_CASE("diagnose notices slow noise that white noise hides from one correlation") {
  std::mt19937 rng(2);
  const MatrixXd X = VectorXd::LinSpaced(600, 0, 1);
  for (int run = 0; run < 5; ++run) {
    VectorXd slow = fit_data::gaussian(600, 1, rng);
    for (blr::Index i = 1; i < 600; ++i) slow(i) = 0.9 * slow(i - 1) + 0.44 * slow(i);
    const VectorXd y = 5 * X + slow + fit_data::gaussian(600, 1, rng);
    const auto fitted = blr::fit(blr::Affine<>(1), X, y, blr::noise::autocorrelated());
    CHECK_FALSE(blr::diagnose(fitted, X, y).ok());
  }
}

}  // namespace
}  // namespace diagnosed_noise
