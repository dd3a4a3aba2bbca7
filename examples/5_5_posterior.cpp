// Example 5.5. Three points turn the prior over the two weights into a posterior.

#include <blr/blr.hpp>
#include <iostream>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/textbook.hpp"

using example::Colour;
using example::print;
using example::textbook::x, example::textbook::y;

int main(int argc, char** argv) try {
  const double noise_variance = example::number_argument(argc, argv, "noise variance", 1);

  blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(
      blr::prior::isotropic_variance(1.0), blr::noise::variance(noise_variance));
  model.update_batch(x, y);
  const auto prior = model.prior();
  const auto posterior = model.posterior();

  std::cout << "Example 5.5: the posterior over the weights\n";
  print("noise variance", noise_variance);
  print("design matrix", blr::design_matrix<double>(blr::Polynomial<1>(), x));
  print("posterior precision", posterior.precision());
  print("posterior covariance", posterior.covariance());
  print("posterior mean", posterior.mean());

  example::Axes axes{.x_label = "intercept", .y_label = "slope"};
  axes.x_range = {-3.6, 3.6};
  axes.y_range = {-2.6, 2.6};
  axes.title = "Prior: 50%, 80% and 95% regions";
  example::Panel before(axes);
  before.ellipses(prior.mean(), prior.covariance(), {.colour = Colour::grey})
      .point(prior.mean(), {.colour = Colour::black});
  axes.title = "Posterior, around its mean";
  example::Panel after(axes);
  after.ellipses(posterior.mean(), posterior.covariance())
      .point(posterior.mean(), {.colour = Colour::black});
  example::draw("example_5_5_posterior", {before, after});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_5_5_posterior
// > design matrix: 1, 0 | 1, 1 | 1, 2
// > posterior precision: 4, 3 | 3, 6
// > posterior covariance: 0.4, -0.2 | -0.2, 0.2666666667
// > posterior mean: 0.8, 0.6
// $ example_5_5_posterior 0.25
// > posterior precision: 13, 12 | 12, 21
// > posterior covariance: 0.1627906977, -0.09302325581 | -0.09302325581, 0.1007751938
// > posterior mean: 1.023255814, 0.5581395349
