#include <cstdint>
#include <filesystem>
#include <limits>

#include "blr/io.hpp"
#include "joint_gaussian.hpp"

namespace drifting {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;

const MatrixXd correlated = sandwich(normals(3, 2, 1), 0.1 * MatrixXd::Identity(2, 2));
const MatrixXd one_still = VectorXd{{0.3, 0, 0.01}}.asDiagonal();
const MatrixXd mixing{{0.9, 0.3, 0}, {-0.2, 0.8, 0.4}, {0.1, 0, 1}};
const MatrixXd singular{{1, 0.5, 0}, {0, 0, 1}, {0, 0, 0}};

Model model_of(const MatrixXd& F, const MatrixXd& Q) {
  return {prior::isotropic_variance(2), noise::variance(0.5), drift::transition(F, Q),
          blr::Identity<>(F.rows())};
}

void check_against_joint(const Model& empty, const Process& process) {
  const Index rows = 14;
  const MatrixXd X = normals(rows, empty.size(), 2);
  const VectorXd y = 2 * normals(rows, 1, 3);
  const VectorXd t = whole_times(rows);
  const JointGaussian expected(process, X, y, t);
  Model model = empty;
  const auto forecasts = model.observe_series(X, y, t);
  CHECK_THAT(model.log_evidence(), WithinAbs(expected.log_evidence, 1e-9));
  CHECK(distance(model.posterior().mean().transpose(), expected.means.bottomRows(1)) < 1e-9);
  CHECK(distance(model.posterior().stddev().transpose(), expected.stddevs.bottomRows(1)) < 1e-9);
  const auto path = blr::weight_path(empty, X, y, t);
  CHECK(distance(path.mean(), expected.means) < 1e-9);
  CHECK(distance(path.stddev(), expected.stddevs) < 1e-8);

  Model by_rows = empty;
  double sum = 0;
  for (Index i = 0; i < rows; ++i) {
    if (i > 0) by_rows.advance(t(i) - t(i - 1));
    const double score = by_rows.observe(X.row(i), y(i)).log_pdf(y(i));
    CHECK_THAT(forecasts[static_cast<std::size_t>(i)].log_pdf(y(i)), WithinAbs(score, 1e-9));
    sum += score;
    if (i % 5 == 1) by_rows = blr::load<Model>(blr::to_bytes(by_rows));
  }
  CHECK(blr::to_bytes(by_rows) == blr::to_bytes(model));
  if (process.flat.cols() == 0) CHECK_THAT(sum, WithinAbs(expected.log_evidence, 1e-9));

  const VectorXd horizons{{3, 0, 3, 1}};
  const auto batch = model.predict_batch(X.topRows(4), blr::ahead(horizons));
  for (Index i = 0; i < 4; ++i) {
    Model later = model;
    later.advance(horizons(i));
    CHECK_THAT(batch.mean()(i), WithinRel(later.predict(X.row(i)).mean(), 1e-10));
    CHECK_THAT(batch.variance()(i), WithinRel(later.predict(X.row(i)).variance(), 1e-10));
    CHECK_THAT(model.latent(X.row(i), blr::ahead(horizons(i))).variance(),
               WithinRel(later.latent(X.row(i)).variance(), 1e-10));
  }
}

TEST_CASE("The filter and the smoother equal the joint Gaussian of a series") {
  const MatrixXd identity = MatrixXd::Identity(3, 3);
  const MatrixXd F = GENERATE(true, false) ? identity : mixing;
  const MatrixXd Q =
      GENERATE(MatrixXd(correlated), MatrixXd(one_still), MatrixXd(MatrixXd::Zero(3, 3)));
  const auto moves = drift::transition(F, Q);
  const blr::Identity<> map(3);
  const auto known = noise::variance(0.5);
  check_against_joint(model_of(F, Q), {F, Q, 2 * identity, MatrixXd(3, 0), 0.5});
  check_against_joint({prior::flat(), known, moves, map}, {F, Q, 0 * identity, identity, 0.5});
  const MatrixXd precision = VectorXd{{0, 4, 1}}.asDiagonal();
  check_against_joint({prior::precision(VectorXd::Zero(3), precision), known, moves, map},
                      {F, Q, VectorXd{{0, 0.25, 1}}.asDiagonal(), identity.leftCols(1), 0.5});
}

TEST_CASE("Singular transitions, fixed weights and many weights match the joint Gaussian") {
  const MatrixXd identity = MatrixXd::Identity(3, 3);
  check_against_joint(model_of(singular, correlated),
                      {singular, correlated, 2 * identity, MatrixXd(3, 0), 0.5});
  const VectorXd variances{{0, 0, 2}};
  for (const MatrixXd& F : {identity, mixing}) {
    for (const MatrixXd& Q : {one_still, correlated}) {
      check_against_joint({prior::sparse_variance(variances), noise::variance(0.5),
                           drift::transition(F, Q), blr::Identity<>(3)},
                          {F, Q, variances.asDiagonal(), MatrixXd(3, 0), 0.5});
    }
  }
  const MatrixXd large = MatrixXd::Identity(11, 11);
  for (const MatrixXd& Q : {MatrixXd(0.2 * large), sandwich(normals(11, 11, 4), 0.01 * large)}) {
    check_against_joint(model_of(large, Q), {large, Q, 2 * large, MatrixXd(11, 0), 0.5});
  }
}

TEST_CASE("With unknown noise, the drift is in units of the noise variance") {
  const MatrixXd X = normals(12, 3, 5);
  const VectorXd y = 30 * normals(12, 1, 6);
  const MatrixXd identity = MatrixXd::Identity(3, 3);
  const JointGaussian expected({identity, correlated, 0 * identity, identity}, X, y,
                               whole_times(12));
  StudentModel model(prior::flat(), noise::jeffreys(), drift::covariance(correlated),
                     blr::Identity<>(3));
  const auto path = blr::weight_path(model, X, y, whole_times(12));
  model.observe_series(X, y, whole_times(12));
  CHECK_THAT(model.noise_variance(), WithinRel(expected.squares / 9, 1e-10));
  CHECK(distance(path.stddev(), expected.stddevs * std::sqrt(expected.squares / 7)) < 1e-9);
  CHECK(distance(path.interval(0.9).upper.bottomRows(1).transpose(),
                 model.posterior().interval(0.9).upper) < 1e-9);
}

TEST_CASE("Zero drift is the plain model, and a batch is one instant") {
  const MatrixXd X = normals(40, 3, 7);
  const VectorXd y = normals(40, 1, 8);
  const blr::Identity<> map(3);
  blr::BayesianLinearRegression<double, blr::Identity<>> plain(prior::isotropic_variance(2),
                                                               noise::variance(0.5), map);
  plain.update_batch(X, y);
  Model still(prior::isotropic_variance(2), noise::variance(0.5), drift::variance(0), map);
  still.observe_series(X, y);
  Model instant(prior::isotropic_variance(2), noise::variance(0.5), drift::variance(1), map);
  Model moving = instant;
  instant.update_batch(X, y);
  for (const Model* model : {&still, &instant}) {
    CHECK(distance(model->posterior().covariance(), plain.posterior().covariance()) < 1e-12);
    CHECK_THAT(model->log_evidence(), WithinRel(plain.log_evidence(), 1e-12));
  }
  Model other = moving;
  moving.observe_series(X, y);
  const auto comparison = blr::compare_models(plain, instant, moving);
  CHECK_THAT(std::log(comparison.probabilities(2) / comparison.probabilities(0)),
             WithinAbs(moving.log_evidence() - plain.log_evidence(), 1e-9));
  other.observe_series(X, VectorXd(1.001 * y));
  CHECK_REFUSED(size_mismatch, "targets", blr::compare_models(moving, other));
  Model flat(prior::flat(), noise::variance(0.5), drift::variance(1), map);
  Model rescaled = flat;
  flat.observe_series(X, y);
  rescaled.observe_series(MatrixXd(2 * X), y);
  CHECK_REFUSED(unsupported, "flat", blr::compare_models(flat, rescaled));
}

TEST_CASE("Steps of any length have their closed forms") {
  SECTION("an integrated random walk") {
    const double t = GENERATE(1e-3, 0.5, 2.25, 1e12);
    Model model = model_of(level_and_slope, MatrixXd{{1. / 3, 0.5}, {0.5, 1}});
    model.advance(t);
    const MatrixXd expected{{2 + 2 * t * t + t * t * t / 3, 2 * t + t * t / 2},
                            {2 * t + t * t / 2, 2 + t}};
    CHECK(distance(model.posterior().covariance().cwiseQuotient(expected), MatrixXd::Ones(2, 2)) <
          1e-12);
  }
  SECTION("a damped rotation") {
    const double t = GENERATE(0.3, 7.5, 1e12);
    const MatrixXd turn{{std::cos(2.0), std::sin(2.0)}, {-std::sin(2.0), std::cos(2.0)}};
    Model model(prior::diagonal_variance({1, 0}, {2, 2}), noise::variance(1),
                drift::transition(0.8 * turn, MatrixXd::Identity(2, 2)), blr::Identity<>(2));
    model.advance(t);
    const double left = std::pow(0.8, t);
    CHECK_THAT(model.posterior().mean()(0), WithinAbs(left * std::cos(2 * t), 1e-12));
    CHECK_THAT(model.posterior().variance()(1),
               WithinRel(2 * left * left + (1 - left * left) / 0.36, 1e-12));
  }
  SECTION("a fraction of noise that continuous time cannot give") {
    Model model = model_of(level_and_slope, MatrixXd{{0, 0}, {0, 1}});
    model.advance(0.5);
    CHECK(distance(model.posterior().covariance(), MatrixXd{{2.5, 1}, {1, 2.5}}) < 1e-13);
  }
  SECTION("a weight that decays without noise") {
    Model model = model_of(MatrixXd{{1, 1}, {0, 0.5}}, MatrixXd{{1, 0}, {0, 0}});
    for (int i = 0; i < 1500; ++i) model.advance();
    CHECK_THAT(model.posterior().variance()(0), WithinRel(2 + 2 * 4 + 1500.0, 1e-10));
  }
}

TEST_CASE("A gap neither loses a constant weight nor passes rounding for information") {
  const MatrixXd X = normals(6, 2, 9);
  Model model = model_of(MatrixXd::Identity(2, 2), MatrixXd{{0, 0}, {0, 1}});
  model.observe_series(X, X.col(0));
  const MatrixXd before = model.posterior().covariance();
  model.advance(1e24);
  const MatrixXd expected = before + MatrixXd{{0, 0}, {0, 1e24}};
  CHECK(distance(model.posterior().covariance().cwiseQuotient(expected), MatrixXd::Ones(2, 2)) <
        1e-12);

  Model flat(prior::flat(), noise::variance(1), drift::variance(1), blr::Identity<>(2));
  for (int i = 1; i < 30; ++i) {
    flat.update(VectorXd{{0.1 * i, 0.7 * i}}, i % 3);
    flat.advance(i % 10 == 0 ? 1e12 : 0);
    CHECK_REFUSED(undetermined, "undetermined", flat.posterior());
  }
}

TEST_CASE("Timestamps keep their digits, as features and as times") {
  const Index rows = 300;
  MatrixXd X = MatrixXd::Ones(rows, 2);
  X.col(1).setLinSpaced(0, rows - 1);
  const VectorXd y = 0.01 * X.col(1) + normals(rows, 1, 10);
  const MatrixXd shift{{1, -1.7e9}, {0, 1}};
  const VectorXd variances{{0.01, 1e-20}};
  Model centred(prior::flat(), noise::variance(1),
                drift::covariance(sandwich(MatrixXd{{1, 1.7e9}, {0, 1}}, variances.asDiagonal())),
                blr::Identity<>(2));
  centred.observe_series(X, y, VectorXd(3 * X.col(1)));
  Model raw(prior::flat(), noise::variance(1), drift::variance(variances), blr::Identity<>(2));
  std::vector<std::int64_t> nanoseconds;
  nanoseconds.reserve(static_cast<std::size_t>(rows));
  for (Index i = 0; i < rows; ++i) nanoseconds.push_back(1'700'000'000'000'000'000 + 3 * i);
  X.col(1).array() += 1.7e9;
  raw.observe_series(X, y, nanoseconds);
  CHECK_THAT(raw.log_evidence(), WithinAbs(centred.log_evidence(), 1e-6));
  CHECK(distance(raw.posterior().mean(), times(shift, centred.posterior().mean())) < 1e-6);
}

TEST_CASE("A larger map keeps the old weights' drift") {
  MatrixXd X = normals(10, 3, 11);
  const VectorXd y = normals(10, 1, 12);
  Model small = model_of(level_and_slope, MatrixXd::Identity(2, 2));
  small.observe_series(X.leftCols(2), y);
  Model larger = small.extended(blr::Identity<>(3), prior::isotropic_variance(2 + 9 * 0.25),
                                drift::variance(0.25));
  Model whole =
      model_of(MatrixXd{{1, 1, 0}, {0, 1, 0}, {0, 0, 1}}, VectorXd{{1, 1, 0.25}}.asDiagonal());
  MatrixXd padded = X;
  padded.col(2).setZero();
  whole.observe_series(padded, y);
  for (Model* model : {&larger, &whole}) model->observe_series(X, y);
  CHECK_THAT(larger.log_evidence(), WithinRel(whole.log_evidence(), 1e-12));
  CHECK(distance(larger.posterior().covariance(), whole.posterior().covariance()) < 1e-12);
}

TEST_CASE("A float model of fixed size tracks the double one") {
  blr::DriftingRegression<float, blr::Polynomial<1>> narrow(prior::flat(), noise::variance(1),
                                                            drift::variance({0.5, 0}));
  Model wide(prior::flat(), noise::variance(1), drift::variance({0.5, 0}), blr::Identity<>(2));
  for (int i = 0; i < 200; ++i) {
    REQUIRE(narrow.try_advance(0.25) == blr::Status::ok);
    narrow.observe(i % 7, i % 3);
    wide.advance(0.25);
    wide.update(VectorXd{{1, 1.0 * (i % 7)}}, i % 3);
  }
  CHECK_THAT(narrow.predict(2, blr::ahead(3)).variance(),
             WithinRel(wide.predict(VectorXd{{1, 2}}, blr::ahead(3)).variance(), 1e-6));
}

TEST_CASE("A drifting model of format 3 loads") {
  const auto model = blr::load<Model>(std::filesystem::path(BLR_TEST_FIXTURES "/drifting_3.blr"));
  const JointGaussian expected({level_and_slope, MatrixXd{{0.25, 0}, {0, 0.5}},
                                2 * MatrixXd::Identity(2, 2), MatrixXd(2, 0), 0.5},
                               MatrixXd{{1, 0}, {1, 0}, {1, 2}}, VectorXd{{1, 3, 4}},
                               VectorXd{{0, 1, 2}});
  CHECK_THAT(model.log_evidence(), WithinAbs(expected.log_evidence, 1e-12));
  CHECK_THAT(model.latent(VectorXd{{1, 0}}, blr::ahead(2)).mean(),
             WithinRel(expected.means(2, 0) + 2 * expected.means(2, 1), 1e-12));
}

TEST_CASE("Bad steps, times and drifts are refused, and change nothing") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const MatrixXd X = normals(3, 3, 13);
  const VectorXd y{{1, 2, 3}};
  Model model = model_of(GENERATE(MatrixXd(singular), MatrixXd(-3 * mixing)), correlated);
  model.observe_series(X, y);
  const auto before = blr::to_bytes(model);
  CHECK_REFUSED(out_of_range, "the step is -1", model.advance(-1));
  CHECK(model.try_advance(nan) == blr::Status::not_finite);
  CHECK_REFUSED(unsupported, "whole number", model.advance(0.5));
  CHECK_REFUSED(unsupported, "whole number", model.predict(y, blr::ahead(0.5)));
  CHECK_REFUSED(out_of_range, "times(2) is 1", model.observe_series(X, y, {0, 2, 1}));
  CHECK_REFUSED(not_finite, "times(1)", model.observe_series(X, y, {0, nan, 1}));
  CHECK_REFUSED(size_mismatch, "number of times", model.observe_series(X, y, {0, 1}));
  CHECK_REFUSED(not_finite, "y(2)", model.observe_series(X, VectorXd{{1, 2, nan}}));
  CHECK_REFUSED(out_of_range, "horizon(1)", model.predict_batch(X, blr::ahead({1, -1, 2})));
  CHECK_REFUSED(unsupported, "empty_model", blr::weight_path(model, X, y));
  CHECK(blr::to_bytes(model) == before);

  CHECK_REFUSED(overflow, "shorter step", model_of(2 * mixing, correlated).advance(1e6));
  CHECK_REFUSED(overflow, "shorter step",
                model_of(MatrixXd::Identity(3, 3), one_still).advance(1e308));
  CHECK_REFUSED(digits_lost, "exactly",
                model_of(MatrixXd::Ones(2, 2), MatrixXd::Zero(2, 2)).advance());
  const blr::Identity<> map(3);
  CHECK_REFUSED(
      undetermined, "singular",
      Model(prior::flat(), noise::variance(1), drift::transition(singular, correlated), map)
          .advance());
  CHECK_REFUSED(size_mismatch, "size of the drift",
                Model(prior::flat(), noise::variance(1), drift::variance({1, 2}), map));
  CHECK_REFUSED(out_of_range, "variance(1)", drift::variance({1, -2}));
  CHECK_REFUSED(not_positive_definite, "semi-definite",
                drift::covariance(MatrixXd{{1, 2}, {2, 1}}));
  CHECK_REFUSED(not_positive_definite, "semi-definite",
                drift::covariance(MatrixXd{{0, 1e-9}, {1e-9, 1}}));
}

}  // namespace
}  // namespace drifting
