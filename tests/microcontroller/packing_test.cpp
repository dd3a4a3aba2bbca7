// A factor of fixed size is packed and a dynamic one is padded. Whatever reads one must read both.

#include <cmath>
#include <memory>
#include <random>

#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/features/bases/b_spline.hpp"
#include "blr/features/bases/linear.hpp"
#include "blr/io.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/drifting_regression.hpp"
#include "support/catch.hpp"

namespace packing {
namespace {

using blr::BayesianLinearRegression;
using Eigen::MatrixXd;
using Eigen::VectorXd;

static_assert(sizeof(BayesianLinearRegression<float, blr::Identity<4>>) <= 900);

MatrixXd uniform_table(blr::Index rows, blr::Index columns) {
  std::mt19937_64 random(static_cast<unsigned>(columns));
  std::uniform_real_distribution<double> uniform;
  return MatrixXd::NullaryExpr(rows, columns, [&] { return uniform(random); });
}

bool agree(const MatrixXd& a, const MatrixXd& b) { return a.isApprox(b, 1e-10); }

template <class Fixed, class Dynamic>
void check_queries(const Fixed& fixed, const Dynamic& dynamic, const MatrixXd& x) {
  CHECK(agree(fixed.posterior().mean(), dynamic.posterior().mean()));
  CHECK(agree(fixed.posterior().variance(), dynamic.posterior().variance()));
  CHECK(agree(fixed.posterior().covariance(), dynamic.posterior().covariance()));
  CHECK(agree(fixed.predict_batch(x).mean(), dynamic.predict_batch(x).mean()));
  CHECK(agree(fixed.latent_batch(x).variance(), dynamic.latent_batch(x).variance()));
}

template <class FixedMap, class DynamicMap>
void check_model(const FixedMap& fixed_map, const DynamicMap& dynamic_map, const MatrixXd& x) {
  const VectorXd y = uniform_table(x.rows(), 2).col(1);
  const auto prior = blr::prior::isotropic_variance(2);
  const auto noise = blr::noise::stddev(0.3);
  BayesianLinearRegression<double, FixedMap> fixed(prior, noise, fixed_map);
  BayesianLinearRegression<double, DynamicMap> dynamic(prior, noise, dynamic_map);
  REQUIRE(blr::detail::state_of(fixed).factor().triangle().is_packed());
  REQUIRE_FALSE(blr::detail::state_of(dynamic).factor().triangle().is_packed());

  fixed.update_batch(x, y);
  dynamic.update_batch(x, y);
  check_queries(fixed, dynamic, x);
  CHECK(agree(blr::leave_one_out(fixed, x, y).predictions.mean(),
              blr::leave_one_out(dynamic, x, y).predictions.mean()));

  const auto exercise = [&]<class Map>(BayesianLinearRegression<double, Map>& model) {
    blr::Summary<double, Map> summary(model.feature_map());
    for (const int rows : {3, 40}) {
      summary.update_batch(MatrixXd(x.topRows(rows)), VectorXd(y.head(rows)));
    }
    model.update(summary);
    model.forget(0.5);
    model = blr::load<BayesianLinearRegression<double, Map>>(blr::to_bytes(model));
  };
  exercise(fixed);
  exercise(dynamic);
  check_queries(fixed, dynamic, x);
}

TEST_CASE("A packed factor serves batches, merging and files as a padded one does") {
  check_model(blr::Affine<10>(), blr::Affine<>(10), uniform_table(300, 10));
}

TEST_CASE("A packed factor serves a local basis as a padded one does") {
  check_model(blr::BSpline<45>::grid(0, 1, 43), blr::BSpline<>::grid(0, 1, 43),
              uniform_table(500, 1));
}

TEST_CASE("A packed factor serves single rows and drift as a padded one does") {
  const MatrixXd x = uniform_table(40, 4);
  const auto run = [&]<class Map>(const Map& map, const auto& drift) {
    blr::DriftingRegression<double, Map> model(blr::prior::isotropic_variance(2),
                                               blr::noise::stddev(0.3), drift, map);
    for (blr::Index i = 0; i < x.rows(); ++i) {
      model.advance(1);
      model.update(VectorXd(x.row(i).head(3)), x(i, 3));
    }
    return model;
  };
  const auto check = [&](const auto& drift) {
    check_queries(run(blr::Affine<3>(), drift), run(blr::Affine<>(3), drift), x.leftCols(3));
  };
  check(blr::drift::variance(0.1));
  check(blr::drift::transition(uniform_table(4, 4), MatrixXd(MatrixXd::Identity(4, 4))));
}

// On the heap, the address sanitizer sees any read past the factor.
TEST_CASE("The variances of a packed factor are read within it") {
  BayesianLinearRegression<double, blr::Identity<1>> model(blr::prior::isotropic_variance(1),
                                                           blr::noise::variance(1));
  model.update(Eigen::Vector<double, 1>(2), 1);
  const auto weights = std::make_unique<decltype(model)::Posterior>(model.posterior());
  CHECK(std::abs(weights->variance()(0) - 0.2) < 1e-15);  // 1 / (1 + 2²)
  CHECK(std::abs(weights->covariance()(0, 0) - 0.2) < 1e-15);
}

}  // namespace
}  // namespace packing
