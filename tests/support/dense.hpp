#pragma once

// Textbook formulas on dense long double matrices, which share no code with the library.

#include <Eigen/Dense>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <utility>

namespace dense {

using Eigen::Index;
using Exact = long double;
using Mat = Eigen::Matrix<Exact, Eigen::Dynamic, Eigen::Dynamic>;
using Vec = Eigen::Matrix<Exact, Eigen::Dynamic, 1>;

inline constexpr Exact pi = 3.141592653589793238462643383279502884L;

template <class T>
inline constexpr Exact epsilon = std::numeric_limits<T>::epsilon();

/// A copy in another scalar type.
template <class T, class Derived>
Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> as(const Eigen::DenseBase<Derived>& values) {
  Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> copy(values.rows(), values.cols());
  const auto& plain = values.derived().eval();
  for (Index j = 0; j < copy.cols(); ++j) {
    for (Index i = 0; i < copy.rows(); ++i) copy(i, j) = static_cast<T>(plain(i, j));
  }
  return copy;
}

/// Seeded numbers that a float holds exactly, so that every scalar type sees the same problem.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  Mat normal(Index rows, Index columns = 1) {
    Mat values(rows, columns);
    for (Index i = 0; i < values.size(); ++i) values(i) = normal_(engine_);
    return values;
  }

  /// Between 1/4 and 4.
  Vec weights(Index rows) {
    Vec values(rows);
    for (Exact& value : values) value = std::uniform_real_distribution<float>(0.25, 4)(engine_);
    return values;
  }

  /// Positive definite, far from diagonal, and with unequal variances.
  Mat covariance(Index size) {
    const Mat root = normal(size, 2 * size + 2);
    return as<Exact>(as<float>(root.lazyProduct(root.transpose()) / size));
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<float> normal_;
};

/// The largest error over the largest expected entry. NaN, and a wrong shape, fail every bound.
inline Exact matrix_error(const Mat& actual, const Mat& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols() || actual.hasNaN()) {
    return std::numeric_limits<Exact>::infinity();
  }
  if (actual == expected) return 0;
  return (actual - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
}

template <class A, class B>
Exact error(const Eigen::DenseBase<A>& actual, const Eigen::DenseBase<B>& expected) {
  return matrix_error(as<Exact>(actual), as<Exact>(expected));
}

inline Exact error(Exact actual, Exact expected) {
  return actual == expected ? 0 : std::abs(actual - expected) / std::abs(expected);
}

inline Mat product(const Mat& a, const Mat& b) { return a.lazyProduct(b); }
inline Mat sandwich(const Mat& outer, const Mat& inner) {
  return product(product(outer, inner), outer.transpose());
}
inline Mat identity(Index size) { return Mat::Identity(size, size); }

inline Mat with_ones(const Mat& inputs) {
  Mat features = Mat::Ones(inputs.rows(), inputs.cols() + 1);
  features.rightCols(inputs.cols()) = inputs;
  return features;
}

struct Inverse {
  Mat matrix;
  Exact log_determinant = 0;  ///< of the matrix that was inverted
};

/// Of a positive definite matrix, by Gauss-Jordan elimination.
inline Inverse invert(const Mat& matrix) {
  Inverse result{matrix};
  Mat& a = result.matrix;
  for (Index k = 0; k < a.rows(); ++k) {
    const Exact pivot = std::exchange(a(k, k), 1);
    result.log_determinant += std::log(pivot);
    a.row(k) /= pivot;
    for (Index i = 0; i < a.rows(); ++i) {
      if (i != k) a.row(i) -= std::exchange(a(i, k), 0) * a.row(k);
    }
  }
  return result;
}

inline Mat inverse(const Mat& matrix) { return invert(matrix).matrix; }

struct Gaussian {
  Vec mean;
  Mat covariance;

  [[nodiscard]] Exact distance(const Vec& point) const {
    return sandwich((point - mean).transpose(), inverse(covariance))(0);
  }

  [[nodiscard]] Exact log_pdf(const Vec& point) const {
    const auto size = static_cast<Exact>(mean.size());
    return -(size * std::log(2 * pi) + invert(covariance).log_determinant + distance(point)) / 2;
  }

  /// Of the Student-t whose scale matrix is `covariance`.
  [[nodiscard]] Exact student_log_pdf(const Vec& point, Exact degrees) const {
    const auto size = static_cast<Exact>(mean.size());
    return std::lgamma((degrees + size) / 2) - std::lgamma(degrees / 2) -
           (size * std::log(degrees * pi) + invert(covariance).log_determinant +
            (degrees + size) * std::log1p(distance(point) / degrees)) /
               2;
  }

  /// Of features · weights, plus independent noise.
  [[nodiscard]] Gaussian observed(const Mat& features, const Vec& noise_variances) const {
    Gaussian result{product(features, mean), sandwich(features, covariance)};
    result.covariance.diagonal() += noise_variances;
    return result;
  }

  [[nodiscard]] Gaussian observed(const Mat& features, Exact noise_variance) const {
    return observed(features, Vec::Constant(features.rows(), noise_variance));
  }

  /// The posterior, by the normal equations.
  [[nodiscard]] Gaussian given(const Mat& features, const Vec& targets,
                               const Vec& noise_variances) const {
    const Mat weighted = features.transpose() * noise_variances.cwiseInverse().asDiagonal();
    const Mat precision = inverse(covariance);
    const Mat after = inverse(precision + product(weighted, features));
    return {product(after, product(precision, mean) + product(weighted, targets)), after};
  }
};

/// The mean and covariance of `count` results of `draw()`.
template <class Draw>
Gaussian moments_of_draws(int count, Draw draw) {
  const Vec first = as<Exact>(draw());
  Mat draws(first.size(), count);
  for (int i = 0; i < count; ++i) draws.col(i) = as<Exact>(draw());
  const Vec mean = draws.rowwise().mean();
  draws.colwise() -= mean;
  return {mean, product(draws, draws.transpose()) / (count - 1)};
}

/// The largest gap between the moments of many draws and the expected ones, in standard errors.
/// `kurtosis` is that of one coordinate over the normal's.
template <class Draw>
Exact standard_errors(const Gaussian& expected, Draw draw, Exact kurtosis = 1) {
  constexpr int count = 20'000;
  const Gaussian drawn = moments_of_draws(count, draw);
  const Vec variances = expected.covariance.diagonal();
  const Mat spread = kurtosis * product(variances, variances.transpose()) +
                     (2 * kurtosis - 1) * expected.covariance.cwiseAbs2();
  Mat squares(spread.rows(), spread.cols() + 1);
  squares << (drawn.mean - expected.mean).cwiseAbs2().cwiseQuotient(variances),
      (drawn.covariance - expected.covariance).cwiseAbs2().cwiseQuotient(spread);
  return std::sqrt(count * squares.maxCoeff<Eigen::PropagateNaN>());
}

/// Adds a row, which is destroyed, to a lower-triangular root, by Givens rotations.
inline void rotate_in(Mat& root, Exact* row) {
  const Index size = root.rows();
  for (Index j = 0; j < size; ++j) {
    if (row[j] == 0) continue;
    Exact* const kept = root.data() + j * size;
    const Exact length = std::sqrt(kept[j] * kept[j] + row[j] * row[j]);
    const Exact cosine = kept[j] / length;
    const Exact sine = row[j] / length;
    for (Index k = j; k < size; ++k) {
      const Exact old = kept[k];
      kept[k] = cosine * old + sine * row[k];
      row[k] = cosine * row[k] - sine * old;
    }
  }
}

}  // namespace dense
