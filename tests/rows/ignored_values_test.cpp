// A row of weight 0, and a column that no map reads, may hold anything.

#include <Eigen/SparseCore>
#include <blr/blr.hpp>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace ignored_values_test {
namespace {

using blr::Index, blr::precision_weight;
using Eigen::MatrixXd, Eigen::VectorXd;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class Map>
auto unit_model(const Map& map) {
  return blr::BayesianLinearRegression<double, Map>(blr::prior::isotropic_variance(1),
                                                    blr::noise::variance(1), map);
}

/// Row i is of category i mod 80. Rows 0, 3, 6, … and 240 to 499 have weight 0, and hold junk.
struct Categories {
  static constexpr Index count = 80;

  Categories(Index rows, double junk) : x(rows), y(rows), weights(rows) {
    VectorXd precisions = VectorXd::Ones(count);
    for (Index i = 0; i < rows; ++i) {
      const bool is_junk = i % 3 == 0 || (i >= 240 && i < 500);
      x(i) = is_junk ? junk : static_cast<double>(i % count);
      y(i) = is_junk ? junk : static_cast<double>(i % 7);
      weights(i) = is_junk ? 0 : 2;
      if (is_junk) continue;
      means(i % count) += 2 * y(i);
      precisions(i % count) += 2;
    }
    means.array() /= precisions.array();
  }

  template <class Map, class X>
  void check(const Map& map, const X& inputs) const {
    auto model = unit_model(map);
    model.update_batch(inputs, y, precision_weight(0));
    model.update_batch(inputs, y, precision_weight(weights));
    CHECK(model.count() == (weights.array() > 0).count());
    CHECK(model.posterior().mean().isApprox(means, 1e-12));
  }

  VectorXd x;
  VectorXd y;
  VectorXd weights;
  VectorXd means = VectorXd::Zero(count);
};

TEST_CASE("A row of weight 0 may hold anything, on the dense and the sparse route") {
  constexpr Index count = Categories::count;
  for (const Index rows : {5, 700, 3000}) {
    for (const double junk : {not_a_number, std::numeric_limits<double>::lowest(), -0.5}) {
      CAPTURE(rows, junk);
      const Categories data(rows, junk);
      data.check(blr::OneHot<>(count), data.x);
      MatrixXd X = MatrixXd::Zero(rows, count);
      for (Index i = 0; i < rows; ++i) X(i, i % count) = data.weights(i) > 0 ? 1 : junk;
      data.check(blr::Identity<>(count), X);
      data.check(blr::Identity<>(count), Eigen::SparseMatrix<double>(X.sparseView()));
    }
  }
}

TEST_CASE("A refusal names a row that counts") {
  for (const Index rows : {5, 3000}) {
    Categories data(rows, not_a_number);
    auto model = unit_model(blr::OneHot<>(Categories::count));
    const auto learn = [&] { model.update_batch(data.x, data.y, precision_weight(data.weights)); };
    data.y(4) = not_a_number;
    CHECK_REFUSED(not_finite, "y(4) is", learn());
    data.x(1) = not_a_number;
    CHECK_REFUSED(not_finite, "X(1) is", learn());
  }
}

TEST_CASE("Of one row of weight 0, only the size is checked, in a wide model too") {
  const auto check = [](auto model) {
    model.update({not_a_number, 1}, not_a_number, precision_weight(0));
    CHECK_REFUSED(size_mismatch, "the size of x", model.update({1, 2, 3}, 1, precision_weight(0)));
    model.update_batch(MatrixXd{{not_a_number, 1}, {1, 0}}, {not_a_number, 6},
                       precision_weight(VectorXd{{0, 1}}));
    CHECK(model.count() == 1);
    CHECK(model.posterior().mean().isApprox(VectorXd{{3, 0}}, 1e-14));
  };
  const blr::Identity<> map(2);
  check(unit_model(map));
  check(blr::WideRegression<double, blr::Identity<>>(blr::prior::isotropic_variance(1),
                                                     blr::noise::variance(1), map));
}

TEST_CASE("A map of objects never sees a row of weight 0") {
  auto model =
      unit_model(blr::feature_map<std::string>([](const std::string& s) { return std::stod(s); }));
  model.update_batch(std::vector<std::string>{"1", "missing", "2"}, {3, not_a_number, 6},
                     precision_weight(std::vector{1, 0, 1}));
  CHECK(model.posterior().mean()(0) == Catch::Approx(15.0 / 6).epsilon(1e-14));
}

TEST_CASE("A column that no map reads may hold anything") {
  const auto pick = [](Index column) { return blr::select_columns(blr::Identity<1>(), {column}); };
  const auto map = blr::concatenate(blr::select_columns(pick(1), {0, 3}),
                                    blr::compose(pick(1), blr::Identity<4>()));
  MatrixXd X{{not_a_number, 1, std::numeric_limits<double>::infinity(), 0},
             {0, 0, not_a_number, 2}};
  CHECK((blr::design_matrix(map, X) == MatrixXd{{0, 1}, {2, 0}}));
  auto model = unit_model(map);
  model.update_batch(X, {4, 5});
  model.update(X.row(0), 2);
  CHECK(model.predict(X.row(0)).mean() == Catch::Approx(2).epsilon(1e-14));
  CHECK(model.predict_batch(X).mean()(1) == Catch::Approx(4).epsilon(1e-14));

  X(1, 3) = not_a_number;
  CHECK_REFUSED(not_finite, "X(1, 3) is", model.predict_batch(X));
  CHECK_REFUSED(not_finite, "x(3) is", model.update(X.row(1), 1));
}

}  // namespace
}  // namespace ignored_values_test
