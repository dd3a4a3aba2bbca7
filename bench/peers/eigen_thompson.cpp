// Thompson sampling as it is usually written: keep the precision, and factor it for each draw.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <memory>
#include <random>

#include "blr/distributions/variates/ziggurat.hpp"
#include "peers.hpp"
#include "thompson.hpp"

namespace blr::bench::peers {
namespace {

/// Touches only the lower triangle, solves twice for a draw, and never allocates.
template <int Features>
class Refactoring {
  using Matrix = Eigen::Matrix<double, Features, Features>;
  using Vector = Eigen::Vector<double, Features>;

 public:
  Refactoring(Index features, double prior_precision)
      : precision_(prior_precision * Matrix::Identity(features, features)),
        right_side_(Vector::Zero(features)) {}

  void update(const auto& x, double y) {
    precision_.template selfadjointView<Eigen::Lower>().rankUpdate(x.transpose());
    right_side_ += y * x.transpose();
  }

  /// L⁻ᵀ(L⁻¹b + z), which lasts until any model's next draw.
  const Vector& sample_weights(std::mt19937_64& rng) {
    auto& [factor, draw] = *workspace_;
    factor.compute(precision_);
    draw = factor.matrixL().solve(right_side_);
    for (double& value : draw) value += detail::standard_normal(rng);
    factor.matrixU().solveInPlace(draw);
    return draw;
  }

 private:
  struct Workspace {
    Eigen::LLT<Matrix> factor;
    Vector draw;
  };

  Matrix precision_;
  Vector right_side_;
  std::shared_ptr<Workspace> workspace_ = std::make_shared<Workspace>();
};

template <int Features>
Task prepare(const Regression<double>& data) {
  return thompson_task<Features>(data,
                                 Refactoring<Features>(data.size.features, data.prior_precision));
}

}  // namespace

Contenders<Regression<double>> refactoring_thompson(Index features) {
  Contenders<Regression<double>> all{{"eigen-refactor", prepare<Eigen::Dynamic>}};
  if (features == bandit_features) {
    all.push_back({"eigen-refactor-fixed", prepare<bandit_features>});
  }
  return all;
}

}  // namespace blr::bench::peers
