#pragma once

// One seeded regression problem, as a model sees it and as the dense formulas do.

#include <cstdint>
#include <vector>

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace regression {

using dense::as, dense::error, dense::Exact, dense::Index, dense::Mat, dense::Vec;

inline constexpr int inputs = 3;
inline constexpr int features = inputs + 1;

/// Most tests share these few types, since each takes seconds to compile.
template <class Scalar = double, int Inputs = blr::Dynamic, class Noise = blr::KnownNoise>
using Model = blr::BayesianLinearRegression<Scalar, blr::Affine<Inputs>, Noise>;
using StudentModel = Model<double, blr::Dynamic, blr::UnknownNoise>;
using Summary = blr::Summary<double, blr::Affine<>>;

/// What rounding may cost on a well-conditioned problem. A float model keeps its state in double.
template <class Scalar = double>
inline constexpr Exact tolerance =
    (std::same_as<Scalar, float> ? 100 : 2000) * dense::epsilon<Scalar>;

/// The prior is correlated and off centre, and no variance is 1.
template <class Scalar = double, int Inputs = blr::Dynamic>
struct Problem {
  using Matrix = blr::Matrix<Scalar>;
  using Vector = blr::Vector<Scalar>;
  using Map = blr::Affine<Inputs>;

  static constexpr Exact noise_variance = 0.375;

  explicit Problem(Index rows, std::uint64_t seed = 1)
      : random(seed),
        prior{random.normal(features), random.covariance(features)},
        X(as<Scalar>(as<float>(random.normal(rows, inputs).array() + 0.5L))),
        y(as<Scalar>(
            as<float>(dense::product(design(X), random.normal(features)) + random.normal(rows)))),
        weights(as<Scalar>(random.weights(rows))),
        queries(as<Scalar>(random.normal(7, inputs))) {}

  static Mat design(const Matrix& rows) { return dense::with_ones(as<Exact>(rows)); }
  static Map map() { return Map(inputs); }

  [[nodiscard]] auto library_prior() const {
    using Wide = blr::Wide<Scalar>;
    return blr::prior::covariance(as<Wide>(prior.mean), as<Wide>(prior.covariance));
  }
  [[nodiscard]] Model<Scalar, Inputs> empty_model() const {
    return {library_prior(), blr::noise::variance(noise_variance), map()};
  }
  [[nodiscard]] Model<Scalar, Inputs> model() const {
    Model<Scalar, Inputs> result = empty_model();
    learn(result);
    return result;
  }

  /// The weighted rows from `first` to `end` - 1, as one batch.
  template <class Learner>
  void learn(Learner& learner, Index first = 0, Index end = -1) const {
    const Index count = (end < 0 ? y.size() : end) - first;
    learner.update_batch(Matrix(X.middleRows(first, count)), Vector(y.segment(first, count)),
                         blr::precision_weight(Vector(weights.segment(first, count))));
  }

  [[nodiscard]] Vector input(Index row) const { return X.row(row).transpose(); }
  [[nodiscard]] Vector query(Index row) const { return queries.row(row).transpose(); }

  [[nodiscard]] Vec noise_variances(Exact variance = noise_variance) const {
    return variance * as<Exact>(weights).cwiseInverse();
  }
  [[nodiscard]] dense::Gaussian posterior(Exact variance = noise_variance) const {
    return prior.given(design(X), as<Exact>(y), noise_variances(variance));
  }
  /// The N x N distribution of the targets.
  [[nodiscard]] dense::Gaussian marginal(Exact variance = noise_variance) const {
    return prior.observed(design(X), noise_variances(variance));
  }

  dense::Random random;
  dense::Gaussian prior;
  Matrix X;  // NOLINT(readability-identifier-naming): the textbook symbol
  Vector y;
  Vector weights;
  Matrix queries;
};

template <class Distribution>
dense::Gaussian moments(const Distribution& distribution) {
  return {as<Exact>(distribution.mean()), as<Exact>(distribution.covariance())};
}

inline Exact error(const dense::Gaussian& actual, const dense::Gaussian& expected) {
  return std::max(error(actual.mean, expected.mean), error(actual.covariance, expected.covariance));
}

/// All that a model or a summary has learnt, for exact comparison.
template <class Learner>
std::vector<long double> state_of(const Learner& learner) {
  const auto read = [](const auto& factor) {
    std::vector<long double> state = refusal::contents(factor.triangle());
    state.insert(state.end(), {static_cast<long double>(factor.count()), factor.log_weight_sum()});
    return state;
  };
  const auto& state = blr::detail::state_of(learner);
  if constexpr (requires { state.factor(); }) {
    return read(state.factor());
  } else {
    return read(state);
  }
}

}  // namespace regression
