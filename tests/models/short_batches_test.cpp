// Batches on each side of the lengths at which their route changes.

#include <limits>

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"

namespace {

using blr::Dynamic;
using dense::as, dense::error, dense::Exact, dense::Index, dense::Mat, dense::Random;
using Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;

template <int Inputs>
auto new_model(Index inputs) {
  return blr::BayesianLinearRegression<double, blr::Affine<Inputs>>(
      blr::prior::isotropic_precision(2), blr::noise::variance(1), blr::Affine<Inputs>(inputs));
}

template <int Inputs>
void check_batch(Index rows, Index inputs, Exact offset = 0) {
  CAPTURE(rows, inputs, offset);
  Random random(static_cast<std::uint64_t>(rows));
  const Mat X = random.normal(rows, inputs).array() + offset;
  const Mat y = random.normal(rows);
  const Mat features = dense::with_ones(X);
  const Mat covariance = dense::inverse(dense::product(features.transpose(), features) +
                                        2 * dense::identity(inputs + 1));
  const Mat mean = dense::product(covariance, dense::product(features.transpose(), y));

  auto by_columns = new_model<Inputs>(inputs);
  auto by_rows = by_columns;
  auto weighted = by_columns;
  by_columns.update_batch(as<double>(X), as<double>(y));
  by_rows.update_batch(RowMajor(as<double>(X)), as<double>(y));
  weighted.update_batch(as<double>(X), as<double>(y), blr::precision_weight(0.25));
  weighted.update_batch(as<double>(X), as<double>(y), blr::precision_weight(0.75));
  for (const auto* model : {&by_columns, &by_rows, &weighted}) {
    CHECK(error(model->posterior().mean(), mean) < 1e-12);
  }
  CHECK(by_rows.count() == rows);
  const Mat few = features.topRows(std::min<Index>(rows, 17));
  const auto predicted = by_rows.predict_batch(as<double>(few.rightCols(inputs)));
  CHECK(error(predicted.mean(), dense::product(few, mean)) < 1e-12);
  CHECK(error(predicted.variance(), dense::sandwich(few, covariance).diagonal().array() + 1) <
        1e-12);
}

TEST_CASE("Short batches agree with the dense formulas") {
  for (const Index rows : {1, 2, 3, 8, 9, 13, 14, 19, 20, 33, 101}) {
    for (const Index inputs : {1, 6, 7, 21}) check_batch<Dynamic>(rows, inputs);
    check_batch<2>(rows, 2);
  }
  check_batch<Dynamic>(101, 4, 32);
}

template <int Inputs>
void check_refusals(Index rows) {
  CAPTURE(rows);
  Random random(1);
  const MatrixXd table = as<double>(random.normal(rows, 3));
  auto model = new_model<Inputs>(2);
  for (const bool is_new : {true, false}) {
    const auto before = model.predict({1, 2});
    for (const double bad : {std::numeric_limits<double>::quiet_NaN(), 1e200}) {
      for (Index j = 0; j < 3; ++j) {
        MatrixXd spoilt = table;
        spoilt(rows - 1, j) = bad;
        const MatrixXd X = spoilt.leftCols(2);
        CHECK_THROWS_AS(model.update_batch(X, MatrixXd(spoilt.col(2))), blr::Error);
        if (j < 2) CHECK_THROWS_AS(model.predict_batch(X), blr::Error);
      }
    }
    CHECK(model.count() == (is_new ? 0 : rows));
    CHECK(model.predict({1, 2}).mean() == before.mean());
    CHECK(model.predict({1, 2}).variance() == before.variance());
    model.update_batch(MatrixXd(table.leftCols(2)), MatrixXd(table.col(2)));
  }
}

TEST_CASE("A bad value in the last row of a short batch changes nothing") {
  for (const Index rows : {1, 2, 5, 60}) {
    check_refusals<Dynamic>(rows);
    check_refusals<2>(rows);
  }
}

}  // namespace
