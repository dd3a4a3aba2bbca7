#pragma once

// Random problems: units, kinds of column, rows and priors.

#include <algorithm>
#include <cmath>
#include <vector>

#include "stress/random.hpp"

namespace stress {

enum class PriorKind {
  covariance,
  precision,
  diagonal,
  sparse,
  isotropic_variance,
  isotropic_precision,
  flat
};

struct World {
  enum class Kind { plain, offset, copy, near_copy, indicator, zero, twin, time };
  struct Column {
    Kind kind;
    double amount;
    Index source;
  };

  Random& random;
  Index size;
  bool has_intercept;
  bool is_float;
  bool is_hard = random.chance(0.5);
  bool has_mixed_units = random.chance(0.4);
  double target_unit = any_unit();
  double noise = is_hard ? random.pick({1.0, 1e-3, 1e-8, 0.0}) : random.pick({3.0, 1.0, 0.03});
  double weight_spread = random.pick({0.0, 1.0, is_hard ? 8.0 : 2.0});
  VectorXd units = VectorXd::Constant(size, any_unit());
  MatrixXd slopes;
  std::vector<Column> columns;

  World(Random& source, Index features, bool intercept, bool in_float, Index targets = 1)
      : random(source), size(features), has_intercept(intercept), is_float(in_float) {
    slopes = random.matrix(size, targets);
    for (Index j = 0; j < size; ++j) {
      if (has_mixed_units) units(j) = any_unit();
      const bool is_odd = is_hard && j > 0 && random.chance(2 / static_cast<double>(size));
      const Kind kind = is_odd ? static_cast<Kind>(random.between(1, 7)) : Kind::plain;
      const double amount = random.power_of_ten(1, is_float ? 4 : 10);
      columns.push_back({kind, amount, random.between(0, std::max<Index>(j - 1, 0))});
    }
    if (has_intercept) units(0) = 1;
    if (is_hard && size > 2 && random.chance(0.15)) make_twin_times();
  }

  /// Features like those of the rows, but one of the first row's may leave their span.
  MatrixXd queries(Index count) {
    MatrixXd features = rows(count).features;
    if (!is_float && random.chance(0.3)) features(0, size - 1) += units(size - 1);
    return features;
  }

  double any_unit() {
    const double reach = is_float ? 6 : 60;
    return random.pick({1.0, random.power_of_ten(-reach, reach), random.power_of_ten(-reach, reach),
                        std::pow(10.0, random.pick({-reach, reach}))});
  }

  /// In a hard world a few rows are far too large, and a batch may change its character half way.
  Rows rows(Index count) {
    Rows made{MatrixXd(count, size), MatrixXd(count, slopes.cols()), VectorXd(count)};
    const Index outlier = is_hard && random.chance(0.15) ? random.between(0, count) : count;
    const Index change = is_hard && random.chance(0.15) ? random.between(0, count) : count;
    const bool is_weighted = random.chance(0.7);
    for (Index i = 0; i < count; ++i) {
      VectorXd x = unitless_features();
      if (i >= change && size > 2) x(2) = x(1) *= 1000;
      if (i == outlier) x.tail(size - 1) *= random.power_of_ten(0, is_float ? 3 : 8);
      for (Index k = 0; k < slopes.cols(); ++k) {
        made.targets(i, k) = target_unit * (x.dot(slopes.col(k)) + noise * random.centred());
      }
      if (i == outlier && random.chance(0.5)) made.targets.row(i) *= random.power_of_ten(0, 6);
      made.features.row(i) = x.cwiseProduct(units);
      made.weights(i) = is_weighted ? any_weight() : 1;
    }
    if (is_float) {
      made.features = made.features.cast<float>().cast<double>();
      made.targets = made.targets.cast<float>().cast<double>();
    }
    return made;
  }

  [[nodiscard]] double noise_variance() const {
    return std::pow(target_unit * std::max(noise, 1e-4), 2);
  }

  /// `scale` is σ² if that is known, and otherwise 1.
  PriorValues prior(PriorKind kind, double scale) {
    const double breadth = is_hard ? random.power_of_ten(-3, is_float ? 6 : 18) : 1;
    const double sigma = std::sqrt(noise_variance());
    VectorXd spread = breadth * std::sqrt(scale) * units.cwiseInverse();
    for (double& value : spread) value *= random.power_of_ten(-1, 1);
    PriorValues values{VectorXd::Zero(size), MatrixXd::Identity(size, size)};
    if (kind <= PriorKind::diagonal) {
      values.mean = random.pick({sigma, target_unit}) * random.matrix(size, 1).cwiseQuotient(units);
    }
    if (kind <= PriorKind::precision) {
      const MatrixXd mixing = random.matrix(size, 2);
      values.matrix += mixing * mixing.transpose();
    }
    if (kind >= PriorKind::isotropic_variance) spread.setConstant(spread(size - 1));
    values.is_precision = kind == PriorKind::precision || kind == PriorKind::isotropic_precision;
    if (values.is_precision) spread = spread.cwiseInverse();
    for (double& value : spread) value *= kind == PriorKind::sparse && random.chance(0.3) ? 0 : 1;
    values.matrix = values.matrix.cwiseProduct(spread * spread.transpose());
    values.flat = has_intercept && random.chance(0.4) ? 1 : 0;
    if (kind == PriorKind::flat) values.flat = size;
    return values;
  }

 private:
  void make_twin_times() {
    columns.end()[-2].kind = Kind::time;
    columns.back() = {Kind::twin, 0, size - 2};
    units(size - 1) = units(size - 2);
  }

  double any_weight() {
    return random.chance(0.05) ? 0 : random.power_of_ten(-weight_spread, weight_spread);
  }

  VectorXd unitless_features() {
    VectorXd x = random.matrix(size, 1);
    if (has_intercept) x(0) = 1;
    for (Index j = 0; const auto& [kind, amount, source] : columns) {
      if (kind == Kind::offset) x(j) += amount;
      if (kind == Kind::copy) x(j) = 3 * x(source) - x(0);
      if (kind == Kind::near_copy) x(j) = x(source) + x(j) / amount;
      if (kind == Kind::indicator) x(j) = x(j) > 1.5 ? 1 : 0;
      if (kind == Kind::zero) x(j) = 0;
      if (kind == Kind::twin) x(j) = x(source);
      if (kind == Kind::time) x(j) = std::round(amount * (x(j) + (is_float ? 10 : 1e5)));
      ++j;
    }
    return x;
  }
};

}  // namespace stress
