// Sparse batches on which a plain Gram matrix, or a plain covariance, loses its digits.

#include <cmath>
#include <vector>

#include "batch/sparse/sparse_data.hpp"
#include "support/catch.hpp"

namespace sparse_data {
namespace {

/// The textbook posterior by Givens rotations in long double.
class Rotated {
 public:
  Rotated(const MatrixXd& X, const VectorXd& y, const VectorXd& weights, Exact prior_variance,
          Exact noise) {
    root_.topLeftCorner(size, size).diagonal().setConstant(1 / std::sqrt(prior_variance));
    log_evidence_ = -size * std::log(prior_variance) / 2;
    Vec row(size + 1);
    for (Index i = 0; i < X.rows(); ++i) {
      const Exact scale = std::sqrt(Exact{weights(i)}) / noise;
      row(0) = scale;
      for (Index j = 0; j < inputs; ++j) row(j + 1) = scale * X(i, j);
      row(size) = scale * y(i);
      dense::rotate_in(root_, row.data());
      log_evidence_ += std::log(scale) - std::log(2 * dense::pi) / 2;
    }
    for (Index j = 0; j < size; ++j) log_evidence_ -= std::log(root_(j, j));
    log_evidence_ -= root_(size, size) * root_(size, size) / 2;
    for (Index j = size - 1; j >= 0; --j) {
      mean_(j) = (root_(size, j) - root_.col(j).head(size).dot(mean_)) / root_(j, j);
    }
  }

  [[nodiscard]] const Vec& mean() const { return mean_; }
  [[nodiscard]] Exact log_evidence() const { return log_evidence_; }

  [[nodiscard]] Exact variance(const Vec& features) const {
    Vec z = Vec::Zero(size);
    for (Index j = 0; j < size; ++j) {
      z(j) = (features(j) - root_.row(j).head(size).dot(z)) / root_(j, j);
    }
    return z.squaredNorm();
  }

 private:
  static constexpr Index size = inputs + 1;

  Mat root_ = Mat::Zero(size + 1, size + 1);  // lower triangular
  Vec mean_ = Vec::Zero(size);
  Exact log_evidence_;
};

struct HardBatch {
  MatrixXd design;
  VectorXd y;
  double prior_variance = 4;
  double noise = 0.3;
  VectorXd weights = VectorXd::Ones(rows);
  bool stays_sparse = true;
};

void check_seven_digits(const HardBatch& batch) {
  constexpr Exact tolerance = 1e-7L;
  const ByRows X = batch.design.sparseView();
  const Rotated expected(batch.design, batch.y, batch.weights, batch.prior_variance, batch.noise);
  Model model = empty_model(batch.prior_variance, batch.noise);
  model.update_batch(X, batch.y, blr::precision_weight(batch.weights));
  CHECK(updates_sparsely(model.feature_map(), X, batch.y, batch.weights) == batch.stays_sparse);

  const Vec slopes = as<Exact>(model.posterior().mean().tail(inputs));
  const Vec exact = expected.mean().tail(inputs);
  // An empty column has the slope 0.
  const Vec scales = (exact.array() == 0).select(1, exact.cwiseAbs());
  CHECK((slopes - exact).cwiseAbs().cwiseQuotient(scales).maxCoeff() <= tolerance);
  CHECK(error(model.log_evidence(), expected.log_evidence()) <= tolerance);

  if (!batch.stays_sparse) return;
  CHECK(predicts_sparsely(model, X));
  const auto latent = model.latent_batch(X);
  Exact mean_error = 0;
  Exact variance_error = 0;
  for (Index i = 0; i < rows; i += 41) {
    const Vec features = dense::with_ones(as<Exact>(batch.design.row(i))).transpose();
    const auto at = latent[i];
    mean_error += error(at.mean(), features.dot(expected.mean()));
    variance_error += error(at.variance(), expected.variance(features));
  }
  CHECK(mean_error <= tolerance);
  CHECK(variance_error <= tolerance);
}

TEST_CASE("A sparse batch keeps 7 digits at condition number 1e7") {
  MatrixXd X = scattered();
  X.col(5) = X.col(4) + 1e-7 * X.col(5);
  X.col(70) = X.col(9) - X.col(30) + 1e-5 * X.col(70);
  check_seven_digits({X, targets_for(X, 1e-9), 1e6, 1e-9, some_weights()});
}

TEST_CASE("A sparse batch keeps 7 digits with Unix timestamps as an input") {
  MatrixXd X = scattered();
  X.col(2) = VectorXd::LinSpaced(rows, 1.7e9, 1.7e9 + 1e4);
  VectorXd slopes = some_slopes();
  slopes(2) = 1e-3;
  check_seven_digits({X, targets_for(X, 0.3, slopes).array() - 1.7e6, 1e12, 0.3, some_weights()});
}

TEST_CASE("A sparse batch keeps 7 digits with noise at 1e-7 of the signal") {
  const MatrixXd X = scattered();
  check_seven_digits({X, targets_for(X, 1e-7), 4, 1e-7});
}

TEST_CASE("A sparse batch keeps 7 digits when its last rows are huge and collinear") {
  MatrixXd X = scattered();
  X.bottomLeftCorner(3, 4) += 1e8 * Eigen::Vector3d(1, 0.3, 2) * Eigen::RowVector4d(1, -2, 0.7, 3);
  check_seven_digits({X, targets_for(X)});
}

TEST_CASE("One-hot groups and empty columns under a broad prior stay sparse and keep 7 digits") {
  MatrixXd X = with_one_hot(20);
  X.middleCols(20, 7).setZero();
  for (Index i = 0; i < rows; ++i) X(i, 20 + i % 5) = 1;
  check_seven_digits({X, targets_for(X), 1e6, 0.3, some_weights()});
}

TEST_CASE("One-hot columns beside an intercept give the closed form under vague priors") {
  // With equal groups and a vague prior, the variance of a group's mean is σ² / n, and the
  // intercept is the sum of the groups' means over their number plus one.
  constexpr Index copies = 32;
  MatrixXd X = MatrixXd::Zero(copies * inputs, inputs);
  for (Index i = 0; i < X.rows(); ++i) X(i, i / copies) = 1;
  const VectorXd y = targets_for(X);
  const Vec means = as<Exact>(y).reshaped(copies, inputs).colwise().mean();
  const ByRows sparse = X.sparseView();
  // The last is so broad that even doubled sums cancel.
  for (const double prior_variance : {1e10, 1e16, 2e18}) {
    Model model = empty_model(prior_variance);
    model.update_batch(sparse, y);
    CHECK(error(model.posterior().mean()(0), means.sum() / (inputs + 1)) <= 1e-9);
    CHECK(predicts_sparsely(model, sparse));
    const auto latent = model.latent_batch(sparse);
    CHECK(worst_error(latent.variance(), Vec::Constant(X.rows(), 0.09L / copies)) <= 1e-9);
    CHECK(error(latent[X.rows() - 1].mean(), means(inputs - 1)) <= 1e-9);
  }
}

TEST_CASE("A row that drowns the others sends a sparse batch to the stable route") {
  const MatrixXd X = scattered();
  VectorXd weights = VectorXd::Ones(rows);
  weights(rows - 1) = 1e22;
  const VectorXd y = targets_for(X);
  check_seven_digits({X, y, 4, 0.3, weights, false});
}

TEST_CASE("Sparse batches in other units give the same answer in those units") {
  const MatrixXd X = scattered();
  const ByRows sparse = X.sparseView();
  const VectorXd y = targets_for(X);
  using Plain = blr::BayesianLinearRegression<double, blr::Identity<>>;
  const auto model_in = [](double unit) {
    return Plain(blr::prior::isotropic_variance(4), blr::noise::stddev(0.3 * unit),
                 blr::Identity<>(inputs));
  };
  Plain expected = model_in(1);
  expected.update_batch(X, y);
  const VectorXd variances = expected.predict_batch(X).variance();
  for (const double unit : {1e-142, 1e-60, 1e60, 1e142}) {
    CAPTURE(unit);
    const ByRows scaled = unit * sparse;
    Plain model = model_in(unit);
    model.update_batch(scaled, VectorXd(unit * y));
    CHECK(error(model.posterior().mean(), expected.posterior().mean()) <= 1e-12);
    CHECK(worst_error(model.predict_batch(scaled).variance() / (unit * unit), variances) <= 1e-12);
  }
}

}  // namespace
}  // namespace sparse_data
