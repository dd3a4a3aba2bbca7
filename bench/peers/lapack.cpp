// What LAPACK does with a Cholesky factor. Making the factor is not timed.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <memory>

#include "blr/bench/eigen_views.hpp"
#include "peers.hpp"

#ifdef BLR_HAS_OPENBLAS
#include "openblas.hpp"
#endif

namespace blr::bench::peers {

#ifdef BLR_HAS_OPENBLAS
namespace {

using Eigen::MatrixXd;

/// The upper factor of [X y]ᵀ[X y], with this ridge on X.
MatrixXd factor_of(const Regression<double>& data, double ridge) {
  MatrixXd rows(data.size.rows, data.size.features + 1);
  rows << features_of<Order::column_major>(data), targets_of(data);
  MatrixXd gram = rows.transpose() * rows;
  gram.diagonal().head(data.size.features).array() += ridge;
  return gram.llt().matrixU();
}

/// A pass calls `change` on a copy of the factor, and `read` takes the answer from that.
Task factor_task(const MatrixXd& factor, auto change, auto read) {
  const auto result = std::make_shared<MatrixXd>();
  return {[=] { change(*result = factor, static_cast<int>(factor.rows())); },
          [=] { return to_answer(Eigen::VectorXd(read(*result))); }};
}

MatrixXd precision_factor(const Regression<double>& data) {
  const Index features = data.size.features;
  return factor_of(data, data.prior_precision).topLeftCorner(features, features);
}

Task covariance_task(const Regression<double>& data) {
  const auto invert = [](MatrixXd& factor, int size) {
    int info = 0;
    dpotri_("U", &size, factor.data(), &size, &info);
  };
  return factor_task(precision_factor(data), invert,
                     [](const MatrixXd& covariance) { return covariance.diagonal(); });
}

Task stddev_task(const Regression<double>& data) {
  const auto invert = [](MatrixXd& factor, int size) {
    int info = 0;
    dtrtri_("U", "N", &size, factor.data(), &size, &info);
  };
  return factor_task(precision_factor(data), invert,
                     [](const MatrixXd& inverse) { return inverse.rowwise().norm(); });
}

Task merge_task(const Regression<double>& data) {
  const auto merge = [](MatrixXd& factor, int size) {
    MatrixXd other = factor;
    const int block = reflector_block(size);
    MatrixXd reflectors(block, size);
    MatrixXd work(block, size);
    int info = 0;
    dtpqrt_(&size, &size, &size, &block, factor.data(), &size, other.data(), &size,
            reflectors.data(), &block, work.data(), &info);
  };
  return factor_task(factor_of(data, 0), merge, [size = data.size.features](const MatrixXd& R) {
    return Eigen::VectorXd(
        R.topLeftCorner(size, size).triangularView<Eigen::Upper>().solve(R.col(size).head(size)));
  });
}

}  // namespace

Contenders<Regression<double>> lapack_covariance() { return {{"potri", covariance_task}}; }
Contenders<Regression<double>> lapack_stddev() { return {{"trtri", stddev_task}}; }
Contenders<Regression<double>> lapack_merge() { return {{"tpqrt", merge_task}}; }
#else
Contenders<Regression<double>> lapack_covariance() { return {}; }
Contenders<Regression<double>> lapack_stddev() { return {}; }
Contenders<Regression<double>> lapack_merge() { return {}; }
#endif

}  // namespace blr::bench::peers
