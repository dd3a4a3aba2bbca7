#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "blr/features/maps.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"

namespace local_data {

using dense::as;
using dense::error;
using dense::Exact;
using dense::Mat;
using dense::Vec;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

inline constexpr Index rows = 1203;

/// Unsorted and normal, so that some windows fill many panels while others have a row or none.
inline MatrixXd normal(std::uint64_t seed, double scale, Index columns = 1, Index count = rows) {
  return scale * as<double>(dense::Random(seed).normal(count, columns));
}

inline VectorXd targets_for(const VectorXd& x) {
  return (3 * x).array().sin() + 2 + normal(9, 0.25, 1, x.size()).array();
}

/// Every seventh is 0.
inline VectorXd some_weights(Index count = rows) {
  VectorXd weights = as<double>(dense::Random(4).weights(count));
  for (Index i = 0; i < count; i += 7) weights(i) = 0;
  return weights;
}

/// The posterior for unit noise, by Givens rotations of dense rows in long double.
class Rotated {
 public:
  /// From the upper-triangular root of the prior's precision.
  explicit Rotated(const Mat& root) : size_(root.rows()), root_(Mat::Zero(size_ + 1, size_ + 1)) {
    root_.topLeftCorner(size_, size_) = root.transpose();
    log_evidence_ = root.diagonal().array().log().sum();
  }

  void add(const MatrixXd& features, const VectorXd& y, const VectorXd& weights) {
    Vec row(size_ + 1);
    for (Index i = 0; i < y.size(); ++i) {
      if (weights(i) == 0) continue;
      const Exact scale = std::sqrt(Exact{weights(i)});
      for (Index j = 0; j < size_; ++j) row.data()[j] = scale * features.data()[j * y.size() + i];
      row(size_) = scale * y(i);
      dense::rotate_in(root_, row.data());
      log_evidence_ += std::log(scale) - std::log(2 * dense::pi) / 2;
    }
  }

  [[nodiscard]] Exact log_evidence() const {
    return log_evidence_ - root_.diagonal().head(size_).array().log().sum() -
           root_(size_, size_) * root_(size_, size_) / 2;
  }

  /// The mean and the variance of f.
  [[nodiscard]] std::pair<Exact, Exact> at(Vec z) const {
    std::pair<Exact, Exact> moments;
    for (Index j = 0; j < size_; ++j) {
      const Exact* const upper = root_.data() + j * root_.rows();
      const Exact solved = z(j) / upper[j];
      for (Index k = j + 1; k < size_; ++k) z.data()[k] -= solved * upper[k];
      moments.first += solved * upper[size_];
      moments.second += solved * solved;
    }
    return moments;
  }

 private:
  Index size_;
  Mat root_;  // transposed
  Exact log_evidence_;
};

/// Holds the evidence, and both moments at some of the inputs, to the rotations'.
template <class Model, class X>
void check_posterior(const Model& model, const Rotated& expected, const X& inputs,
                     Exact tolerance = 1e-11L) {
  const MatrixXd features = blr::design_matrix(model.feature_map(), inputs);
  const auto latent = model.latent_batch(inputs);
  const VectorXd means = as<double>(latent.mean());
  const VectorXd variances = as<double>(latent.variance());
  const VectorXd values = as<double>(model.mean_function().batch(inputs));
  Exact worst_mean = 0;
  Exact worst_variance = 0;
  for (Index i = 0; i < features.rows(); i += 5) {
    const auto [mean, variance] = expected.at(as<Exact>(features.row(i).transpose()));
    const Exact scale = std::abs(mean) + std::sqrt(variance) + 1;
    worst_mean = std::max(
        {worst_mean, std::abs(means(i) - mean) / scale, std::abs(values(i) - mean) / scale});
    constexpr Exact underflow = 1e-290L;  // far from every bump
    worst_variance =
        std::max(worst_variance, error(variances(i) + underflow, variance + underflow));
  }
  CHECK((means + variances + values).allFinite());
  CHECK(worst_mean < tolerance);
  CHECK(worst_variance < tolerance);
  CHECK(error(model.log_evidence(), expected.log_evidence()) < tolerance);
}

/// Whether the model's factor is read as a band, for a batch of these inputs.
template <class Model, class X>
bool is_band(const Model& model, const X& inputs) {
  namespace detail = blr::detail;
  using Map = std::remove_cvref_t<decltype(model.feature_map())>;
  const MatrixXd compact =
      blr::design_matrix(detail::LocalForm<Map>::compact(model.feature_map()), inputs);
  const auto layout = detail::local_layout<double>(model.feature_map());
  const detail::MatrixSource<double> source(compact);
  const auto batch = detail::as_band<double>(layout, source, 1, false);
  return batch && detail::project_band<double>(detail::state_of(model).factor().triangle(), *batch,
                                               [](Index, const MatrixXd&, const VectorXd&) {});
}

/// A weighted batch and then a plain one, under an isotropic prior. Returns the model.
template <class Scalar = double, class Map, class X>
auto check_map(const Map& map, const X& inputs, const VectorXd& y, const VectorXd& weights,
               double variance = 4, Exact tolerance = 1e-11L) {
  blr::BayesianLinearRegression<Scalar, Map> model(blr::prior::isotropic_variance(variance),
                                                   blr::noise::variance(1.0), map);
  Rotated expected(dense::identity(map.size()) / std::sqrt(Exact{variance}));
  const MatrixXd features = blr::design_matrix(map, inputs);
  model.update_batch(inputs, y, blr::precision_weight(weights));
  model.update_batch(inputs, y);
  expected.add(features, y, weights);
  expected.add(features, y, VectorXd::Ones(y.size()));
  check_posterior(model, expected, inputs, tolerance);
  return model;
}

}  // namespace local_data
