#pragma once

// Sparse tables of several shapes, and a comparison of two models' answers. Plain loops stand for
// Eigen's expressions, which are slow to compile.

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "blr/blr.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace sparse_data {

using blr::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Rows = Eigen::SparseMatrix<double, Eigen::RowMajor>;
using Sparse = blr::SparseRegression<double, blr::Affine<>, blr::UnknownNoise>;
using Dense = blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise>;

inline Rows sparse_of(const MatrixXd& dense) {
  Rows result(dense.rows(), dense.cols());
  for (Index i = 0; i < dense.rows(); ++i) {
    result.startVec(i);
    for (Index j = 0; j < dense.cols(); ++j) {
      if (dense(i, j) != 0) result.insertBack(i, j) = dense(i, j);
    }
  }
  result.finalize();
  return result;
}

struct Table {
  Rows x;
  VectorXd y;
  VectorXd w;

  /// `count` rows from `first` on, and round again past the last.
  [[nodiscard]] Table part(Index first, Index count) const {
    Table result{Rows(count, x.cols()), VectorXd(count), VectorXd(count)};
    for (Index i = 0; i < count; ++i) {
      const Index from = (first + i) % x.rows();
      result.x.startVec(i);
      for (Rows::InnerIterator entry(x, from); entry; ++entry) {
        result.x.insertBack(i, entry.col()) = entry.value();
      }
      result.y(i) = y(from);
      result.w(i) = w(from);
    }
    result.x.finalize();
    return result;
  }

  [[nodiscard]] Eigen::SparseVector<double> row(Index i) const {
    Eigen::SparseVector<double> result(x.cols());
    for (Rows::InnerIterator entry(x, i); entry; ++entry) {
      result.insertBack(entry.col()) = entry.value();
    }
    return result;
  }

  /// Row i times slopes that rise evenly from `low` to `high`.
  [[nodiscard]] double signal(Index i, double low, double high) const {
    const double step = (high - low) / static_cast<double>(x.cols() - 1);
    double sum = 0;
    for (Rows::InnerIterator entry(x, i); entry; ++entry) {
      sum += entry.value() * (low + step * static_cast<double>(entry.col()));
    }
    return sum;
  }
};

enum class Pattern { uniform, zipf, banded, groups };

/// With `groups`, each row has one level of each of `width` factors, so the columns are collinear.
inline Table table(Pattern pattern, Index rows, Index columns, Index width, unsigned seed = 1) {
  std::mt19937 rng(seed);
  const auto uniform = [&] { return (static_cast<double>(rng()) + 0.5) / 4294967296.0; };
  const auto below = [&](Index end) {
    return static_cast<Index>(uniform() * static_cast<double>(end));
  };
  Table data{Rows(rows, columns), VectorXd(rows), VectorXd(rows)};
  for (Index i = 0; i < rows; ++i) {
    std::vector<Index> listed;
    const Index start = below(columns - width + 1);
    for (Index k = 0; k < width; ++k) {
      const auto zipf = static_cast<Index>(std::pow(static_cast<double>(columns), uniform()));
      listed.push_back(pattern == Pattern::uniform ? below(columns)
                       : pattern == Pattern::zipf  ? zipf - 1
                       : pattern == Pattern::banded
                           ? start + k
                           : k * (columns / width) + below(columns / width));
    }
    std::sort(listed.begin(), listed.end());
    listed.erase(std::unique(listed.begin(), listed.end()), listed.end());
    data.x.startVec(i);
    data.y(i) = 3 + 2 * (uniform() - 0.5);
    for (const Index j : listed) {
      const double value = pattern == Pattern::groups ? 1 : 2 * uniform() - 0.5;
      data.x.insertBack(i, j) = value;
      data.y(i) += value * std::sin(static_cast<double>(j * j));
    }
    data.w(i) = 0.5 + uniform();
  }
  data.x.finalize();
  return data;
}

/// Against the largest entry, or with `each` against its own. NaN if any is.
template <class Values>
double gap(const Values& actual, const Values& expected, bool each = false) {
  REQUIRE(actual.size() == expected.size());
  double largest = 0;
  for (Index i = 0; i < expected.size(); ++i) largest = std::max(largest, std::abs(expected(i)));
  double worst = 0;
  for (Index i = 0; i < expected.size(); ++i) {
    const double one = std::abs((actual(i) - expected(i)) / (each ? expected(i) : largest));
    if (one > worst || std::isnan(one)) worst = one;
  }
  return worst;
}

inline double gap_of_each(const VectorXd& actual, const VectorXd& expected) {
  return gap(actual, expected, true);
}

template <class Model>
void teach(Model& model, const Table& data) {
  model.update_batch(data.x, data.y, blr::precision_weight(data.w));
}

template <class Model, class Prior>
Model learnt(const Table& data, const Prior& prior) {
  Model model(prior, blr::noise::inverse_gamma(2, 1e-20), blr::Affine<>(data.x.cols()));
  teach(model, data);
  return model;
}

template <class Model, class Reference>
void check_predictions(const Model& model, const Reference& reference, const Rows& queries,
                       double tolerance) {
  const auto actual = model.latent_batch(queries);
  const auto expected = reference.latent_batch(queries);
  CHECK(gap(actual.mean(), expected.mean()) < tolerance);
  CHECK(gap_of_each(actual.scale(), expected.scale()) < tolerance);
}

template <class Model, class Reference>
void check_answers(const Model& model, const Reference& reference, const Rows& queries,
                   double tolerance) {
  check_predictions(model, reference, queries, tolerance);
  CHECK(std::abs(model.log_evidence() / reference.log_evidence() - 1) < tolerance);
  CHECK(std::abs(model.noise_variance() / reference.noise_variance() - 1) < tolerance);
  const auto actual = model.posterior();
  const auto expected = reference.posterior();
  CHECK(gap(actual.mean(), expected.mean()) < tolerance);
  CHECK(gap_of_each(actual.scale(), expected.scale()) < tolerance);
}

inline Index stored_rows(const Sparse& model) {
  return blr::detail::state_of(model).system().rows().rows();
}

inline const auto unit_prior = blr::prior::isotropic_variance(1).with_flat_intercept();

}  // namespace sparse_data
