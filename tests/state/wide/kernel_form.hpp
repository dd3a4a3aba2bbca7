#pragma once

// The N x N formulas of a Gaussian process, in 100 digits. They share no code with the library.

#include <Eigen/Core>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>
#include <vector>

namespace kernel_form {

using Big = boost::multiprecision::cpp_bin_float_100;
using Bigs = std::vector<Big>;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Stands in for a flat prior.
inline constexpr double vast_variance = 1e60;

/// The features are (1, x).
struct Problem {
  MatrixXd inputs;
  VectorXd targets;
  VectorXd weights;
  VectorXd prior_mean;
  VectorXd prior_variances;
  double noise_variance;
};

class Posterior {
 public:
  explicit Posterior(Problem problem) : problem_(std::move(problem)) {
    for (Index i = 0; i < problem_.inputs.rows(); ++i) {
      VectorXd row = VectorXd::Ones(problem_.inputs.cols() + 1);
      row.tail(problem_.inputs.cols()) = problem_.inputs.row(i);
      Bigs line = whiten(row);
      const Big variance =
          kernel(row, row) + Big(problem_.noise_variance) / problem_.weights(i) - dot(line, line);
      const Big surprise = problem_.targets(i) - guess(row) - dot(line, residuals_);
      line.emplace_back(sqrt(variance));
      residuals_.emplace_back(surprise / line.back());
      log_determinant_ += std::log(variance.convert_to<double>());
      cholesky_.push_back(line);
      rows_.push_back(row);
    }
  }

  /// Of aᵀθ.
  [[nodiscard]] double mean(const VectorXd& a) const {
    return Big(guess(a) + dot(whiten(a), residuals_)).convert_to<double>();
  }

  /// Of aᵀθ and bᵀθ.
  [[nodiscard]] double covariance(const VectorXd& a, const VectorXd& b) const {
    return Big(kernel(a, b) - dot(whiten(a), whiten(b))).convert_to<double>();
  }

  /// A flat intercept counts with unit density.
  [[nodiscard]] double log_evidence() const {
    const double log_two_pi = std::log(2 * std::numbers::pi);
    const bool is_flat = problem_.prior_variances(0) == vast_variance;
    return -(static_cast<double>(rows_.size()) * log_two_pi + log_determinant_ +
             dot(residuals_, residuals_).convert_to<double>() -
             (is_flat ? log_two_pi + std::log(vast_variance) : 0)) /
           2;
  }

 private:
  static Big dot(const Bigs& a, const Bigs& b) {
    Big sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
    return sum;
  }

  [[nodiscard]] Big guess(const VectorXd& a) const {
    Big sum = 0;
    for (Index j = 0; j < a.size(); ++j) sum += Big(a(j)) * problem_.prior_mean(j);
    return sum;
  }

  [[nodiscard]] Big kernel(const VectorXd& a, const VectorXd& b) const {
    Big sum = 0;
    for (Index j = 0; j < a.size(); ++j) {
      if (a(j) != 0 && b(j) != 0) sum += Big(a(j)) * b(j) * problem_.prior_variances(j);
    }
    return sum;
  }

  [[nodiscard]] Bigs whiten(const VectorXd& a) const {
    Bigs result;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const Big rest = kernel(rows_[i], a) - dot(result, cholesky_[i]);
      result.emplace_back(rest / cholesky_[i][i]);
    }
    return result;
  }

  Problem problem_;
  std::vector<VectorXd> rows_;
  std::vector<Bigs> cholesky_;
  Bigs residuals_;
  double log_determinant_ = 0;
};

}  // namespace kernel_form
