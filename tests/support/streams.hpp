#pragma once

// Each kind of prior and noise, as a model and as the dense fit of any weighted rows.

#include <optional>
#include <type_traits>
#include <vector>

#include "support/regression.hpp"

namespace streams {

using namespace regression;
using blr::precision_weight;
using blr::Status;
using Eigen::MatrixXd;
using Eigen::VectorXd;

enum class PriorKind { correlated, flat_intercept, sparse, flat };
inline constexpr std::array proper_enough{PriorKind::correlated, PriorKind::flat_intercept,
                                          PriorKind::sparse};

inline constexpr Exact noise_variance = Problem<>::noise_variance;
inline constexpr Exact noise_shape = 2.5;
inline constexpr Exact noise_scale = 0.75;

template <class M>
inline constexpr bool is_student = requires(M model) {
  model.noise_posterior();
};

/// A prior in units of σ², as rows [R, R m0] with RᵀR = S0⁻¹. A sparse one fixes weight 2 at 0.
inline Mat prior_rows(PriorKind kind) {
  switch (kind) {
    case PriorKind::correlated:
      return Mat{{2, 1, -1, 0.5, 1}, {0, 0.5, 1, 0, -2}, {0, 0, 1.5, 1, 0.5}, {0, 0, 0, 0.25, 1}};
    case PriorKind::flat_intercept:
      return Mat{{0, 0.5, 0, 0, 0.5}, {0, 0, 2, 0, -4}, {0, 0, 0, 0.25, 0.75}};
    case PriorKind::sparse:
      return Mat{{2, 0, 0, 0, 0}, {0, 0.5, 0, 0, 0}, {0, 0, 0, 0.25, 0}};
    default:
      return Mat(0, features + 1);  // NOLINT(modernize-return-braced-init-list): a size
  }
}

/// `leading` are the constructor's arguments before the prior.
template <class M, bool Student = is_student<M>, class... Leading>
M empty(PriorKind kind, Leading... leading) {
  const double unit = Student ? 1 : noise_variance;
  const auto with = [&](const auto& prior) {
    if constexpr (Student) {
      return M(leading..., prior, blr::noise::inverse_gamma(noise_shape, noise_scale),
               blr::Affine<>(inputs));
    } else {
      return M(leading..., prior, blr::noise::variance(noise_variance), blr::Affine<>(inputs));
    }
  };
  switch (kind) {
    case PriorKind::correlated: {
      const Mat root = prior_rows(kind).leftCols(features);
      const Mat covariance = dense::inverse(dense::product(root.transpose(), root));
      const Mat mean = dense::product(dense::product(covariance, root.transpose()),
                                      prior_rows(kind).col(features));
      return with(blr::prior::covariance(as<double>(mean), as<double>(unit * covariance)));
    }
    case PriorKind::flat_intercept:
      return with(blr::prior::diagonal_variance({9, 1, -2, 3}, {1, 4 * unit, unit / 4, 16 * unit})
                      .with_flat_intercept());
    case PriorKind::sparse:
      return with(blr::prior::sparse_variance({unit / 4, 4 * unit, 0, 16 * unit}));
    default:
      return with(blr::prior::flat());
  }
}

struct Observation {
  VectorXd x;
  double y;
  double weight;
  Exact share = 1;  ///< what forgetting has left

  template <class Learner>
  void add_to(Learner& learner) const {
    learner.update(x, y, precision_weight(weight));
  }
  template <class Learner>
  Status remove_from(Learner& learner) const {
    return learner.try_remove(x, y, precision_weight(weight));
  }
};
using Rows = std::vector<Observation>;

inline Rows observations(Index count, std::uint64_t seed = 1) {
  const Problem<> problem(count, seed);
  Rows rows;
  for (Index i = 0; i < count; ++i) {
    rows.push_back({problem.input(i), problem.y(i), problem.weights(i)});
  }
  return rows;
}

/// Least squares on the prior's rows and the data's, by modified Gram-Schmidt, since the normal
/// equations would not survive an outlier.
class Fit {
 public:
  Fit(PriorKind kind, const Rows& rows) {
    const Mat prior = prior_rows(kind);
    Mat stack(prior.rows() + std::ssize(rows), features + 1);
    stack.topRows(prior.rows()) = prior;
    Index next = prior.rows();
    for (const auto& [x, y, weight, share] : rows) {
      const Exact root = std::sqrt(weight * share);
      stack(next, 0) = root;
      for (Index j = 0; j < inputs; ++j) stack(next, j + 1) = root * x(j);
      stack(next++, features) = root * y;
      count_ += share;
      logs_ += share * std::log(Exact{weight});
    }

    // The same column operations on the identity give V with A⁻¹ = V Vᵀ, and minus the mean.
    Mat steps = dense::identity(features + 1);
    for (Index j = 0, pivot = 0; j < features; ++j) {
      if (kind == PriorKind::sparse && j == 2) {
        steps.col(j).setZero();
        continue;
      }
      const bool is_flat = kind == PriorKind::flat || (kind == PriorKind::flat_intercept && j == 0);
      const Exact norm = stack.col(j).norm();
      logs_ += 2 * std::log((is_flat ? 1 : prior(pivot++, j)) / norm);
      count_ -= is_flat ? 1 : 0;
      stack.col(j) /= norm;
      steps.col(j) /= norm;
      for (Index k = j + 1; k <= features; ++k) {
        const Exact overlap = stack.col(j).dot(stack.col(k));
        stack.col(k) -= overlap * stack.col(j);
        steps.col(k) -= overlap * steps.col(j);
      }
    }
    const Mat root = steps.topLeftCorner(features, features);
    weights_ = {-steps.col(features).head(features), dense::product(root, root.transpose())};
    squares_ = stack.col(features).squaredNorm();
  }

  /// The largest relative error in the covariance, each variance, the evidence and each weight,
  /// which is measured against its size plus its standard deviation.
  template <class M>
  [[nodiscard]] Exact error_of(const M& model) const {
    const Exact shape = noise_shape + count_ / 2;
    const Exact scale = noise_scale + squares_ / 2;
    const Exact variance = is_student<M> ? scale / (shape - 1) : noise_variance;
    const Exact noise_part = is_student<M>
                                 ? std::lgamma(shape) - std::lgamma(noise_shape) +
                                       noise_shape * std::log(noise_scale) - shape * std::log(scale)
                                 : -(count_ * std::log(variance) + squares_ / variance) / 2;
    const dense::Gaussian actual = moments(model.posterior());
    Exact worst = error(actual.covariance, variance * weights_.covariance);
    for (Index j = 0; j < features; ++j) {
      const Exact spread = variance * weights_.covariance(j, j);
      const Exact gap = std::abs(actual.mean(j) - weights_.mean(j));
      worst = std::max({worst, error(actual.covariance(j, j), spread),
                        gap == 0 ? 0 : gap / (std::abs(weights_.mean(j)) + std::sqrt(spread))});
    }
    if (blr::detail::state_of(model).flat_count() > 1) return worst;
    // A logarithm near 0 has no relative accuracy.
    const Exact evidence = noise_part + (logs_ - count_ * std::log(2 * dense::pi)) / 2;
    return std::max(std::abs(model.log_evidence() - evidence) / (1 + std::abs(evidence)), worst);
  }

 private:
  dense::Gaussian weights_;  // the covariance is in units of σ²
  Exact squares_ = 0;
  Exact count_ = 0;
  Exact logs_ = 0;
};

/// The prior N(0, I), noise of variance 1 and no intercept.
inline auto unit_model(Index size) {
  return blr::BayesianLinearRegression<double, blr::Identity<>>(
      blr::prior::isotropic_variance(1), blr::noise::variance(1), blr::Identity<>(size));
}

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinite = std::numeric_limits<double>::infinity();

}  // namespace streams
