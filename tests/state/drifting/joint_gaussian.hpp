#pragma once

// The oracles: all the weights and targets of a series as one Gaussian, and a Kalman filter.

#include <Eigen/Cholesky>
#include <cmath>
#include <random>
#include <vector>

#include "blr/blr.hpp"
#include "blr/io/saved_drifting.hpp"
#include "blr/tuning/drift/fit_drift.hpp"
#include "blr/tuning/drift/weight_path.hpp"
#include "support/refusal.hpp"

namespace drifting {

using blr::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Model = blr::DriftingRegression<double, blr::Identity<>>;
using StudentModel = blr::DriftingRegression<double, blr::Identity<>, blr::UnknownNoise>;
namespace drift = blr::drift;
namespace noise = blr::noise;
namespace prior = blr::prior;

inline MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return a.lazyProduct(b); }
inline MatrixXd sandwich(const MatrixXd& a, const MatrixXd& b) {
  return times(times(a, b), a.transpose());
}

inline MatrixXd normals(Index rows, Index columns, unsigned seed) {
  std::mt19937_64 rng(seed);
  MatrixXd values(rows, columns);
  for (Index k = 0; k < values.size(); ++k) values(k) = blr::Normal<double>(0, 1).sample(rng);
  return values;
}

inline double distance(const MatrixXd& found, const MatrixXd& expected) {
  return (found - expected).norm() / expected.norm();
}

struct Process {
  MatrixXd transition;
  MatrixXd covariance;
  MatrixXd start;  ///< the prior covariance, about a mean of 0
  MatrixXd flat;   ///< orthonormal directions in which the prior is flat instead
  double noise_variance = 1;
};

/// The weights at row i are entries i D to i D + D - 1. The flat part comes by generalised least
/// squares. Times are whole.
struct JointGaussian {
  MatrixXd means;
  MatrixXd stddevs;
  double log_evidence;
  double squares;  ///< the Mahalanobis distance of y

  JointGaussian(const Process& process, const MatrixXd& X, const VectorXd& y, const VectorXd& t) {
    const Index n = X.rows();
    const Index d = X.cols();
    MatrixXd all = MatrixXd::Zero(n * d, n * d);
    MatrixXd flat(n * d, process.flat.cols());
    MatrixXd reading = MatrixXd::Zero(n, n * d);
    MatrixXd variance = process.start;
    MatrixXd carried = process.flat;
    for (Index i = 0; i < n; ++i) {
      MatrixXd step = MatrixXd::Identity(d, d);
      for (double k = i > 0 ? t(i - 1) : t(0); k < t(i); ++k) {
        variance = sandwich(process.transition, variance) + process.covariance;
        step = times(process.transition, step);
      }
      flat.middleRows(i * d, d) = carried = times(step, carried);
      if (i > 0) all.block(i * d, 0, d, i * d) = times(step, all.block((i - 1) * d, 0, d, i * d));
      all.block(0, i * d, i * d, d) = MatrixXd(all.block(i * d, 0, d, i * d).transpose());
      all.block(i * d, i * d, d, d) = variance;
      reading.block(i, i * d, 1, d) = X.row(i);
    }
    const Eigen::LLT<MatrixXd> of_y(sandwich(reading, all) +
                                    process.noise_variance * MatrixXd::Identity(n, n));
    const MatrixXd precision = of_y.solve(MatrixXd::Identity(n, n));
    const MatrixXd design = times(reading, flat);
    const Eigen::LLT<MatrixXd> of_flat(sandwich(design.transpose(), precision));
    const MatrixXd flat_variance = of_flat.solve(MatrixXd::Identity(flat.cols(), flat.cols()));
    const MatrixXd estimate = times(times(flat_variance, design.transpose()), times(precision, y));
    const MatrixXd residual = y - times(design, estimate);
    const MatrixXd cross = times(all, reading.transpose());
    const MatrixXd gain = times(cross, precision);
    const MatrixXd mean = times(flat, estimate) + times(gain, residual);
    const MatrixXd spread =
        all - times(gain, cross.transpose()) + sandwich(flat - times(gain, design), flat_variance);
    means = mean.reshaped(d, n).transpose();
    stddevs = MatrixXd(spread.diagonal().cwiseAbs().cwiseSqrt()).reshaped(d, n).transpose();
    squares = sandwich(residual.transpose(), precision)(0);
    log_evidence =
        -(static_cast<double>(n - flat.cols()) * std::log(2 * std::acos(-1.0)) + squares) / 2 -
        of_y.matrixLLT().diagonal().array().log().sum() -
        of_flat.matrixLLT().diagonal().array().log().sum();
  }
};

inline VectorXd whole_times(Index rows) {
  VectorXd t = VectorXd::Zero(rows);
  for (Index i = 1; i < rows; ++i) t(i) = t(i - 1) + static_cast<double>((i * i + 2) % 7 % 4);
  return t;
}

inline const MatrixXd level_and_slope{{1, 1}, {0, 1}};

}  // namespace drifting
