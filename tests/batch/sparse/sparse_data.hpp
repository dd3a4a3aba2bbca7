#pragma once

#include <Eigen/SparseCore>
#include <cstdint>
#include <random>
#include <vector>

#include "blr/blr.hpp"
#include "support/dense.hpp"

namespace sparse_data {

using dense::as;
using dense::error;
using dense::Exact;
using dense::Mat;
using dense::Vec;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

using ByColumns = Eigen::SparseMatrix<double>;
using ByRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;
using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;

/// Just large enough for the sparse route, with a last panel that is not full.
inline constexpr Index rows = 2503;
inline constexpr Index inputs = 85;

/// Up to three normal entries a row, among the columns from `first` on. Some rows are empty.
inline MatrixXd scattered(Index first = 0, Index count = rows) {
  std::mt19937_64 engine(1);
  const Mat values = dense::Random(2).normal(count, 3);
  MatrixXd X = MatrixXd::Zero(count, inputs);
  const auto choices = static_cast<std::uint64_t>(inputs - first);
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < i % 4; ++k) {
      X(i, first + static_cast<Index>(engine() % choices)) = static_cast<double>(values(i, k));
    }
  }
  return X;
}

/// Sorted one-hot columns 0 to `levels` - 1, which sum to the intercept, before scattered ones.
inline MatrixXd with_one_hot(Index levels) {
  MatrixXd X = scattered(levels);
  for (Index i = 0; i < rows; ++i) X(i, i * levels / rows) = 1;
  return X;
}

inline VectorXd some_slopes() { return VectorXd::LinSpaced(inputs, 0.7, 2.3); }

inline VectorXd targets_for(const MatrixXd& X, double noise = 0.3,
                            const VectorXd& slopes = some_slopes()) {
  const VectorXd errors = as<double>(dense::Random(3).normal(X.rows()));
  return (ByRows(X.sparseView()) * slopes + noise * errors).array() + 3;
}

inline VectorXd some_weights() { return as<double>(dense::Random(4).weights(rows)); }

inline Model empty_model(double prior_variance = 4, double noise = 0.3) {
  return {blr::prior::isotropic_variance(prior_variance), blr::noise::stddev(noise),
          blr::Affine<>(inputs)};
}

/// The worst relative error of any entry.
template <class A, class B>
Exact worst_error(const Eigen::DenseBase<A>& actual, const Eigen::DenseBase<B>& expected) {
  const Mat exact = as<Exact>(expected);
  return error(as<Exact>(actual).cwiseQuotient(exact).eval(), Mat::Ones(exact.rows(), 1).eval());
}

/// Whether an update of the model would take the sparse route, and finish on it.
template <class Map, class X>
bool updates_sparsely(const Map& map, const X& batch, const VectorXd& y, const VectorXd& weights) {
  using Reader = blr::detail::ReaderOf<VectorXd>;
  const blr::detail::TrainingSource<double, Map, blr::detail::FeaturesOf<Map, X>, Reader, Reader>
      source("test", map, batch, y, weights);
  blr::detail::Triangle<double> factor(blr::feature_count(map) + 1);
  return source.try_absorb(factor.view(), 1);
}

inline bool predicts_sparsely(const Model& model, const ByRows& batch) {
  using Map = blr::Affine<>;
  const blr::detail::QuerySource<double, Map, blr::detail::FeaturesOf<Map, ByRows>> source(
      "test", model.feature_map(), batch);
  return source.try_project(blr::detail::state_of(model).factor().triangle(),
                            [](Index, const MatrixXd&, const VectorXd&) {});
}

}  // namespace sparse_data
