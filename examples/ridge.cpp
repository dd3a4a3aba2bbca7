// The posterior mean is ridge regression with the penalty alpha / beta. As the prior widens,
// alpha goes to 0 and the mean becomes least squares.

#include <Eigen/QR>
#include <blr/blr.hpp>
#include <cmath>
#include <iostream>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

using example::Colour;
using example::print;
using Quintic = blr::Polynomial<5>;
using Model = blr::BayesianLinearRegression<double, Quintic>;

// Minimises |y - Φw|² + penalty |w|² with Eigen alone.
Eigen::VectorXd ridge(const Eigen::MatrixXd& features, const Eigen::VectorXd& y, double penalty) {
  const blr::Index size = features.cols();
  Eigen::MatrixXd stacked(features.rows() + size, size);
  stacked << features, std::sqrt(penalty) * Eigen::MatrixXd::Identity(size, size);
  Eigen::VectorXd targets = Eigen::VectorXd::Zero(stacked.rows());
  targets.head(y.size()) = y;
  return stacked.householderQr().solve(targets);
}

int main() try {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(8, -1, 1);
  const Eigen::VectorXd y = example::Simulator(2).add_noise((2 * x.array()).sin(), 0.2);

  const double beta = 25;
  const auto learn = [&](const auto& prior) {
    Model model(prior, blr::noise::precision(beta));
    model.update_batch(x, y);
    return model;
  };
  const auto with_alpha = [&](double alpha) {
    return learn(blr::prior::isotropic_precision(alpha));
  };
  const Model flat = learn(blr::prior::flat());
  const Eigen::MatrixXd features = blr::design_matrix<double>(Quintic(), x);

  std::cout << "From ridge regression to least squares (degree 5, beta = 25)\n";
  print("posterior mean, alpha = 2", with_alpha(2).posterior().mean(), 4);
  print("ridge, penalty 2/25", ridge(features, y, 2 / beta), 4);
  print("posterior mean, alpha = 0.01", with_alpha(0.01).posterior().mean(), 4);
  print("posterior mean, alpha = 1e-9", with_alpha(1e-9).posterior().mean(), 4);
  print("posterior mean, flat prior", flat.posterior().mean(), 4);
  print("least squares", ridge(features, y, 0), 4);

  const Eigen::VectorXd variances = Eigen::pow(10.0, Eigen::ArrayXd::LinSpaced(71, -3, 4));
  Eigen::MatrixXd paths(variances.size(), flat.size());
  for (blr::Index i = 0; i < variances.size(); ++i) {
    paths.row(i) = with_alpha(1 / variances(i)).posterior().mean().transpose();
  }
  const Eigen::MatrixXd limits = flat.posterior().mean().transpose().replicate(variances.size(), 1);
  example::Panel weights({.title = "The six weights as the prior widens",
                          .x_label = "prior variance, 1/α",
                          .y_label = "weight",
                          .log_x = true,
                          .legend = "bottom left"});
  weights.lines(variances, limits, {"least squares", Colour::red, 0.5, true})
      .lines(variances, paths, {"posterior mean"});

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(101, -1.2, 1.2);
  example::Panel fits({.title = "The fitted functions", .y_range = {{-2, 2}}});
  fits.lines(grid, with_alpha(200).latent_batch(grid).mean(), {"α = 200", Colour::grey})
      .lines(grid, with_alpha(2).latent_batch(grid).mean(), {"α = 2"})
      .lines(grid, flat.latent_batch(grid).mean(), {"least squares", Colour::red, 1, true})
      .points(x, y, {.colour = Colour::black});
  example::draw("example_ridge", {weights, fits});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_ridge
// > posterior mean, alpha = 2: 0.07513, 1.871, -0.3382, -0.2978, 0.2159, -0.6299
// > ridge, penalty 2/25: 0.07513, 1.871, -0.3382, -0.2978, 0.2159, -0.6299
// > posterior mean, alpha = 1e-9: 0.1584, 2.755, -0.9653, -2.883, 0.7914, 1.043
// > posterior mean, flat prior: 0.1584, 2.755, -0.9653, -2.883, 0.7914, 1.043
// > least squares: 0.1584, 2.755, -0.9653, -2.883, 0.7914, 1.043
