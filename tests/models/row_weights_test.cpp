// Counts against the repeated rows, and covariances and weighted predictions against N x N
// formulas.

#include <deque>

#include "blr/diagnostics/compare.hpp"
#include "blr/models/multi_output_regression.hpp"
#include "blr/models/sliding_window.hpp"
#include "blr/tuning/ard/fit_ard.hpp"
#include "blr/tuning/ridge/fit_wide.hpp"
#include "support/regression.hpp"

namespace row_weights {
namespace {

using namespace regression;
using blr::frequency_weight, blr::precision_weight, blr::relative_covariance, blr::Status;
using Eigen::MatrixXd, Eigen::VectorXd;
using Wide = blr::WideRegression<double, blr::Affine<>>;
using Several = blr::MultiOutputRegression<double, blr::Affine<>>;

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr Exact close = 1e-11L;

struct Counted : Problem<> {
  std::vector<int> counts{3, 1, 0, 2, 5, 1, 4, 2};
  MatrixXd all_inputs;
  VectorXd all_targets;

  Counted() : Problem<>(8), all_inputs(18, inputs), all_targets(18) {
    for (Index i = 0, row = 0; i < 8; ++i) {
      for (int k = 0; k < count(i); ++k, ++row) {
        all_inputs.row(row) = X.row(i);
        all_targets(row) = y(i);
      }
    }
  }
  [[nodiscard]] int count(Index i) const { return counts.data()[i]; }
};

template <class A, class B>
void check_alike(const A& actual, const B& expected, Exact bound = close) {
  CHECK(actual.count() == expected.count());
  CHECK(error(moments(actual.posterior()), moments(expected.posterior())) < bound);
  CHECK(error(actual.log_evidence(), expected.log_evidence()) < bound);
}

auto flat_intercept() { return blr::prior::isotropic_variance(2).with_flat_intercept(); }

TEST_CASE("A frequency weight equals the repeated rows") {
  const Counted data;
  const auto check = [&](const auto& empty) {
    auto repeated = empty;
    auto by_row = empty;
    auto by_batch = empty;
    repeated.update_batch(data.all_inputs, data.all_targets);
    for (Index i = 0; i < 8; ++i) {
      by_row.update(data.input(i), data.y(i), frequency_weight(data.count(i)));
    }
    by_batch.update_batch(data.X, data.y, frequency_weight(data.counts));
    check_alike(by_row, repeated);
    check_alike(by_batch, repeated);
    CHECK(error(blr::compare_models(by_row, repeated).probabilities(0), 0.5) < close);
    return by_row;
  };
  auto model = check(StudentModel(flat_intercept(), blr::noise::jeffreys(), Problem<>::map()));
  CHECK(model.posterior().degrees_of_freedom() == 17);
  check(Wide(flat_intercept(), blr::noise::stddev(0.5), Problem<>::map()));

  auto fewer = model;
  model.remove(data.input(4), data.y(4), frequency_weight(3));
  for (int k = 0; k < 3; ++k) fewer.remove(data.input(4), data.y(4));
  check_alike(model, fewer);
  CHECK(model.try_remove(data.input(4), data.y(4), frequency_weight(16)) ==
        Status::not_positive_definite);
}

TEST_CASE("Counts serve fits, summaries and several targets") {
  const Counted data;
  const auto check = [&](const auto& fitter) {
    check_alike(fitter(Problem<>::map(), data.X, data.y, frequency_weight(data.counts)).model,
                fitter(Problem<>::map(), data.all_inputs, data.all_targets).model, 1e-6L);
  };
  check(blr::fit);
  check(blr::fit_ard);
  check(blr::fit_wide);

  Summary summary(Problem<>::map());
  summary.update_batch(data.X, data.y, frequency_weight(std::int64_t{1} << 40));
  summary.update_batch(data.X, data.y, frequency_weight(std::deque<double>(8, 2.0)));
  CHECK(summary.count() == (std::int64_t{8} << 40) + 16);

  Several several(2, data.library_prior(), blr::noise::variance(Problem<>::noise_variance),
                  Problem<>::map());
  for (Index i = 0; i < 8; ++i) {
    several.update(data.input(i), {0, data.y(i)}, frequency_weight(data.count(i)));
  }
  auto repeated = data.empty_model();
  repeated.update_batch(data.all_inputs, data.all_targets);
  check_alike(several.output(1), repeated);
}

TEST_CASE("A count fills that many places of a window") {
  const Counted data;
  for (const Index length : {4, 7, 30}) {
    blr::SlidingWindow window(data.empty_model(), length);
    for (Index i = 0, rows = 0; i < 8; ++i) {
      window.update(data.input(i), data.y(i), frequency_weight(data.count(i)));
      rows += data.count(i);
      const Index kept = std::min(rows, length);
      auto last = data.empty_model();
      last.update_batch(MatrixXd(data.all_inputs.middleRows(rows - kept, kept)),
                        VectorXd(data.all_targets.segment(rows - kept, kept)));
      check_alike(window.model(), last);
    }
  }
}

TEST_CASE("A bad count is refused, and changes nothing") {
  const Counted data;
  auto model = data.model();
  const auto before = state_of(model);
  const auto x = data.input(0);
  CHECK_REFUSED(out_of_range, "the frequency weight is -1; it must not be negative",
                model.update(x, 1, frequency_weight(-1)));
  CHECK_REFUSED(out_of_range, "is 2.5; it must be a whole number",
                model.update(x, 1, frequency_weight(2.5)));
  CHECK(model.try_update(x, 1, frequency_weight(infinite)) == Status::not_finite);
  CHECK(model.try_update(x, 1, frequency_weight(1e300)) == Status::too_large);
  CHECK_REFUSED(
      out_of_range, "frequency weight(2) is -3",
      model.update_batch(data.X, data.y, frequency_weight(std::vector{1, 1, -3, 1, 1, 1, 1, 1})));
  CHECK_REFUSED(size_mismatch, "the number of weights is 1",
                model.update_batch(data.X, data.y, frequency_weight(std::vector{1})));
  const MatrixXd many = MatrixXd::Ones(5000, inputs);
  const VectorXd ones = many.col(0);
  CHECK_REFUSED(overflow, "overflows the count",
                model.update_batch(many, ones, frequency_weight(std::int64_t{1} << 52)));
  CHECK_REFUSED(overflow, "overflows the count",
                model.update_batch(many, ones, frequency_weight(std::deque<double>(5000, 4e15))));
  CHECK(state_of(model) == before);
}

TEST_CASE("A prediction at a precision has the noise variance over that weight") {
  Problem<> data(20);
  const auto model = data.model();
  const VectorXd weights = as<double>(data.random.weights(7));
  const dense::Gaussian expected =
      data.posterior().observed(Problem<>::design(data.queries),
                                Problem<>::noise_variance * as<Exact>(weights).cwiseInverse());
  const auto joint = model.predict_joint(data.queries, precision_weight(weights));
  const VectorXd point = as<double>(data.random.normal(7));
  CHECK(error(moments(joint), expected) < close);
  CHECK(error(joint.log_pdf(point), expected.log_pdf(as<Exact>(point))) < close);
  CHECK(error(model.predict_batch(data.queries, precision_weight(weights)).variance(),
              expected.covariance.diagonal()) < close);

  const auto third = precision_weight(weights(3));
  std::optional<blr::Normal<double>> tried;
  REQUIRE(model.try_predict(data.query(3), third, tried) == Status::ok);
  for (const double variance :
       {tried->variance(), model.predict(data.query(3), third).variance(),
        joint.marginal(3).variance(), model.predict_batch(data.queries, third).variance()(3),
        model.predict_joint(data.queries, third).variance()(3)}) {
    CHECK(error(variance, expected.covariance(3, 3)) < close);
  }

  CHECK_REFUSED(out_of_range, "the weight is 0; it must be positive",
                model.predict(data.query(0), precision_weight(0.0)));
  CHECK_REFUSED(not_finite, "call latent",
                model.predict(data.query(0), precision_weight(infinite)));
  CHECK(model.try_predict(data.query(0), precision_weight(-1.0), tried) == Status::out_of_range);
  const VectorXd negative = -weights;
  const VectorXd few = weights.head(3);
  CHECK_REFUSED(out_of_range, "weight(0) is -",
                model.predict_batch(data.queries, precision_weight(negative)));
  CHECK_REFUSED(size_mismatch, "the number of weights is 3",
                model.predict_joint(data.queries, precision_weight(few)));
}

MatrixXd autocorrelation(Index size, double correlation) {
  MatrixXd C(size, size);
  for (Index k = 0; k < C.size(); ++k) C(k) = std::pow(correlation, std::abs(k / size - k % size));
  return C;
}

TEST_CASE("Rows with a relative covariance follow the N x N formulas, in any units") {
  for (const auto& setting : {std::pair(3, 1.0), {9, 1.0}, {3, 1e-18}, {9, 1e18}}) {
    const Index rows = setting.first;
    const double unit = setting.second;
    CAPTURE(rows, unit);
    Problem<> data(rows);
    const MatrixXd C = as<double>(data.random.covariance(rows));
    const auto covariance = relative_covariance(MatrixXd(unit * C));
    const auto noise = blr::noise::variance(Problem<>::noise_variance / unit);
    const Mat design = Problem<>::design(data.X);
    const Mat prior = 2 * dense::identity(features);
    const dense::Gaussian marginal{
        Vec::Zero(rows), dense::sandwich(design, prior) + Problem<>::noise_variance * as<Exact>(C)};
    const Mat gain = dense::product(2 * design.transpose(), dense::inverse(marginal.covariance));
    const dense::Gaussian posterior{dense::product(gain, as<Exact>(data.y)),
                                    prior - 2 * dense::product(gain, design)};
    const auto check = [&](const auto& model) {
      CHECK(model.count() == rows);
      CHECK(error(moments(model.posterior()), posterior) < close);
      CHECK(error(model.log_evidence(), marginal.log_pdf(as<Exact>(data.y))) < close);
    };

    Model<> model(blr::prior::isotropic_variance(2), noise, Problem<>::map());
    Model<> from_summary = model;
    Wide wide(blr::prior::isotropic_variance(2), noise, Problem<>::map());
    Several several(2, blr::prior::isotropic_variance(2), noise, Problem<>::map());
    Summary summary(Problem<>::map());
    model.update_batch(data.X, data.y, covariance);
    wide.update_batch(data.X, data.y, covariance);
    several.update_batch(data.X, MatrixXd(data.y.replicate(1, 2)), covariance);
    summary.update_batch(data.X, data.y, covariance);
    from_summary.update(summary);
    check(model);
    check(wide);
    check(several.output(1));
    check(from_summary);
  }
}

TEST_CASE("Strong correlations leave offsets and constant columns harmless") {
  Problem<> data(12);
  const auto covariance = relative_covariance(autocorrelation(12, 0.9999));
  MatrixXd shifted = data.X;
  shifted.col(0) = (64 * data.X.col(0)).array().round() + 1e9;
  shifted.col(2).setConstant(1013.3);
  MatrixXd centred = shifted;
  centred.col(0).array() -= 1e9;
  const auto fitted = blr::fit(Problem<>::map(), shifted, data.y, covariance);
  const auto expected =
      blr::fit(blr::Affine<>(2), MatrixXd(centred.leftCols(2)), data.y, covariance);
  CHECK(error(fitted.log_evidence, expected.log_evidence) < 1e-6);
  CHECK(error(fitted.model.posterior().mean().segment(1, 2),
              expected.model.posterior().mean().tail(2)) < 1e-6);

  Wide wide(flat_intercept(), blr::noise::stddev(50), Problem<>::map());
  Model<> model(flat_intercept(), blr::noise::stddev(50), Problem<>::map());
  wide.update_batch(shifted, data.y, covariance);
  model.update_batch(centred, data.y, covariance);
  CHECK(error(wide.predict_batch(shifted).mean(), model.predict_batch(centred).mean()) < 1e-6);
  CHECK(error(wide.log_evidence(), model.log_evidence()) < 1e-6);
}

TEST_CASE("A bad covariance is refused, and changes nothing") {
  Problem<> data(3);
  auto model = data.model();
  const auto before = state_of(model);
  const auto learn = [&](const MatrixXd& C) {
    model.update_batch(data.X, data.y, relative_covariance(C));
  };
  MatrixXd C = autocorrelation(3, 0.5);
  CHECK_REFUSED(size_mismatch, "the size of the covariance is 2", learn(autocorrelation(2, 0.5)));
  CHECK_REFUSED(size_mismatch, "columns", learn(C.leftCols(2)));
  CHECK_REFUSED(not_positive_definite, "not positive definite", learn(autocorrelation(3, 1)));
  CHECK_REFUSED(not_positive_definite, "not positive definite",
                relative_covariance({{1, 2}, {2, 1}}));
  CHECK_REFUSED(not_finite, "the covariance(0, 0)", learn(infinite * C));
  data.y(1) = infinite;
  CHECK_REFUSED(not_finite, "y(1)", learn(C));
  C(0, 1) = 0.4;
  CHECK_REFUSED(not_symmetric, "the covariance(0, 1)", learn(C));
  CHECK(state_of(model) == before);
}

}  // namespace
}  // namespace row_weights
