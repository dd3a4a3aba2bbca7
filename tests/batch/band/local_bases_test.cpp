// Long batches through one local basis, against dense rotations in long double.

#include <limits>
#include <vector>

#include "batch/band/local_data.hpp"
#include "blr/models/multi_output_regression.hpp"

namespace local_data {
namespace {

using Spline = blr::BSpline<>;
using SplineModel = blr::BayesianLinearRegression<double, Spline>;

SplineModel empty_model(const Spline& map) {
  return {blr::prior::isotropic_variance(4.0), blr::noise::variance(1.0), map};
}

TEST_CASE("A spline of any degree makes a band, with inputs on its knots and beyond them") {
  VectorXd knots = VectorXd::LinSpaced(57, -1, 1).array().cube();
  knots(30) = knots(29);
  VectorXd x = normal(1, 0.5);
  for (Index k = 0; k < knots.size(); ++k) x(5 * k) = knots(k);
  for (const int degree : {1, 2, 3, 7}) {
    const Spline map(knots, degree, degree == 2 ? blr::Outside::constant : blr::Outside::linear);
    CHECK(is_band(check_map(map, x, targets_for(x), some_weights()), x));
  }
  const Spline steps = Spline::grid(-1, 1, 65, 0);
  for (Index k = 0; k < 65; ++k) x(5 * k) = steps.knots()(k);
  CHECK(is_band(check_map(steps, x, targets_for(x), some_weights()), x));
}

TEST_CASE("Categories make a band, in any order and with a baseline") {
  std::vector<int> categories;
  categories.reserve(61);
  for (int j = 0; j < 61; ++j) categories.push_back(j * 17 % 61 - 30);
  VectorXd x = normal(1, 8).array().round();
  for (Index i = 0; i < rows; i += 15) x(i) = 1000;
  const auto map = blr::OneHot<>(categories).with_baseline(1000);
  CHECK(is_band(check_map(map, x, targets_for(x), some_weights()), x));
}

TEST_CASE("Bumps make a band if they are sorted and not too broad") {
  const VectorXd x = normal(1, 0.4, 1, 900);
  const VectorXd centres = VectorXd::LinSpaced(91, -1, 1) + normal(2, 0.002, 1, 91);
  for (const double width : {0.4, 1.0, 1.3}) {
    const blr::GaussianBasis<> map(centres, width / 45);
    CHECK(is_band(check_map(map, x, targets_for(x), some_weights(900)), x));
  }
  const VectorXd few = x.head(200);
  const blr::GaussianBasis<> reversed(centres.reverse().eval(), 1.0 / 45);
  CHECK(!is_band(check_map(reversed, few, targets_for(few), some_weights(200)), few));
}

TEST_CASE("The far tails of bumps count where nothing else holds their weights") {
  // Only its tail, 1e-22 at the nearest row, reaches the data from the last bump.
  VectorXd centres = VectorXd::LinSpaced(80, 0, 79);
  const VectorXd x = VectorXd::LinSpaced(rows, 0, 79);
  centres(79) = 89;
  const blr::GaussianBasis<> map(centres, 1);
  blr::BayesianLinearRegression<double, blr::GaussianBasis<>> model(blr::prior::flat(),
                                                                    blr::noise::variance(1.0), map);
  model.update_batch(x, targets_for(x));
  Rotated expected(Mat::Zero(map.size(), map.size()));
  expected.add(blr::design_matrix(map, x), targets_for(x), VectorXd::Ones(rows));
  const Index i = rows - 9;
  const auto [mean, variance] = expected.at(as<Exact>(blr::design_matrix(map, {x(i)}).transpose()));
  CHECK(error(model.latent_batch(x).mean()(i), mean) < 1e-11);
  CHECK(error(model.latent_batch(x).variance()(i), variance) < 1e-11);
  CHECK(error(model.mean_function()(x(i)), mean) < 1e-11);
}

TEST_CASE("A band keeps the digits of light rows beside heavy ones, and of a broad prior") {
  const Spline map = Spline::grid(-1, 1, 51);
  const VectorXd x = normal(1, 0.3);
  VectorXd weights = some_weights();
  weights(600) = 1e20;
  weights(901) = 1e16;
  check_map(map, x, targets_for(x), weights);
  check_map(map, x, targets_for(x), some_weights(), 1e8, 1e-9L);
}

TEST_CASE("The chunks of a long batch add up") {
  const Spline map = Spline::grid(-1, 1, 13, 1);
  const VectorXd x = normal(1, 0.5);
  const VectorXd y = targets_for(x);
  constexpr Index copies = 60;
  SplineModel model = empty_model(map);
  model.update_batch(VectorXd(x.replicate(copies, 1)), VectorXd(y.replicate(copies, 1)));
  Rotated expected(dense::identity(map.size()) / 2);
  expected.add(blr::design_matrix(map, x), y, VectorXd::Constant(rows, copies));
  const auto latent = model.latent_batch(VectorXd(x.replicate(8, 1)));
  const auto [mean, variance] = expected.at(as<Exact>(blr::design_matrix(map, {x(7)}).transpose()));
  CHECK(error(latent.mean()(7 * rows + 7), mean) < 1e-13);
  CHECK(error(latent.variance()(7 * rows + 7), variance) < 1e-13);
}

TEST_CASE("Rows in a band join a factor that is none") {
  const Spline map = Spline::grid(-1, 1, 41);
  const VectorXd x = normal(1, 0.4);
  const VectorXd y = targets_for(x);
  const Mat precision = dense::Random(5).covariance(map.size());
  SplineModel model(blr::prior::precision(VectorXd::Zero(map.size()), as<double>(precision)),
                    blr::noise::variance(1.0), map);
  model.update_batch(x, y);
  Rotated expected(precision.llt().matrixU());
  expected.add(blr::design_matrix(map, x), y, VectorXd::Ones(rows));
  CHECK(!is_band(model, x));
  check_posterior(model, expected, x);
}

TEST_CASE("A flat prior stays undetermined while a spline has no rows") {
  const Spline map = Spline::grid(-1, 1, 21);
  const VectorXd x = VectorXd::LinSpaced(rows, -1, 0.3);
  SplineModel model(blr::prior::flat(), blr::noise::variance(1.0), map);
  model.update_batch(x, x);
  CHECK_THROWS_AS(model.predict(0.0), blr::Error);
  model.update_batch(VectorXd(-x), VectorXd(-x));
  CHECK(error(model.predict_batch(x).mean(), x) < 1e-14);
}

TEST_CASE("Each of several targets has its own column of the border") {
  const Spline map = Spline::grid(-1, 1, 45);
  const VectorXd x = normal(1, 0.4);
  const MatrixXd Y = normal(2, 1, 4);
  blr::MultiOutputRegression<double, Spline> model(Y.cols(), blr::prior::isotropic_variance(4.0),
                                                   blr::noise::variance(1.0), map);
  model.update_batch(x, Y);
  const MatrixXd features = blr::design_matrix(map, x);
  for (const Index k : {0, 3}) {
    Rotated expected(dense::identity(map.size()) / 2);
    expected.add(features, Y.col(k), VectorXd::Ones(rows));
    const Exact mean = expected.at(as<Exact>(features.row(3).transpose())).first;
    CHECK(error(model.latent_batch(x).data()[k].mean()(3), mean) < 1e-11);
    CHECK(error(model.output(k).log_evidence(), expected.log_evidence()) < 1e-12);
  }
}

TEST_CASE("A refused batch names its row and changes nothing, unless that row has weight 0") {
  const Spline map = Spline::grid(1, 9, 61, 3, blr::Outside::refuse);
  const VectorXd good = normal(1, 0.5).array() + 5;
  SplineModel model = empty_model(map);
  model.update_batch(good, good);
  const VectorXd before = model.mean_function().weights();
  const auto with = [&](double value) {
    VectorXd values = good;
    values(700) = value;
    return values;
  };
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const auto names_row = Catch::Matchers::ContainsSubstring("700");
  for (const double bad : {nan, 10.0}) {
    CHECK_THROWS_WITH(model.update_batch(with(bad), good), names_row);
    CHECK_THROWS_WITH(model.predict_batch(with(bad)), names_row);
    CHECK_THROWS_WITH(model.mean_function().batch(with(bad)), names_row);
    CHECK_THROWS_AS(model.mean_function()(bad), blr::Error);
  }
  CHECK_THROWS_WITH(model.update_batch(good, with(nan)), names_row);
  CHECK_THROWS_AS(model.update_batch(good, with(1e200)), blr::Error);
  CHECK(model.mean_function().weights() == before);

  SplineModel twin = model;
  model.update_batch(with(nan), with(nan), blr::precision_weight(some_weights()));
  twin.update_batch(good, good, blr::precision_weight(some_weights()));
  CHECK(model.mean_function().weights() == twin.mean_function().weights());
}

TEST_CASE("A function of a local basis outlives its original") {
  const Spline map = Spline::grid(-1, 1, 101, 1);
  std::vector<blr::Function<double, Spline>> copies;
  {
    const blr::Function<double, Spline> line(map, 3 * map.knots());
    copies.push_back(line);
  }
  for (const double x : {-7.0, -1.0, 0.123, 1.0, 2.5}) CHECK(error(copies[0](x), 3 * x) < 1e-13);
}

}  // namespace
}  // namespace local_data
