// A plant y = offset + gain * u whose parameters drift, and whose input u stalls for a long time.
// Through the stall the data say nothing of the gain. With `forget` its estimate goes back to the
// prior, and with `forget_along` it stays. With a model of the drift it stays too, and its doubt
// grows with the time for which it was hidden.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

namespace {

using example::Colour;
using example::print;

constexpr int steps = 3000;
constexpr int stall_start = 600;
constexpr int stall_end = 2400;
constexpr double noise_stddev = 0.1;
constexpr double forgetting = 0.98;

/// A row for each step. The columns of `means` and `stddevs` are the offset and the gain.
struct Track {
  Eigen::MatrixX2d means{steps, 2};
  Eigen::MatrixX2d stddevs{steps, 2};
  Eigen::VectorXd errors{steps};  // of each forecast, made before its output is seen
};

/// `age(model, u)` lets one step pass.
Track track(auto model, const Eigen::VectorXd& u, const Eigen::VectorXd& y, const auto& age) {
  Track result;
  for (blr::Index t = 0; t < steps; ++t) {
    age(model, u(t));
    result.errors(t) = y(t) - model.observe(u(t), y(t)).mean();
    const auto posterior = model.posterior();
    result.means.row(t) = posterior.mean();
    result.stddevs.row(t) << posterior.marginal(0).stddev(), posterior.marginal(1).stddev();
  }
  return result;
}

}  // namespace

int main() try {
  const Eigen::VectorXd time = Eigen::VectorXd::LinSpaced(steps, 0, steps - 1);
  example::Simulator simulator(1);
  Eigen::MatrixX2d truth(steps, 2);
  Eigen::VectorXd u(steps);
  Eigen::VectorXd y(steps);
  for (blr::Index t = 0; t < steps; ++t) {
    truth.row(t) << 1 + 0.5 * std::sin(time(t) / 400), 2 + 0.3 * time(t) / steps;
    u(t) = t >= stall_start && t < stall_end ? 0 : simulator.uniform(-1, 1);
    y(t) = truth(t, 0) + truth(t, 1) * u(t) + simulator.noise(noise_stddev);
  }

  const auto shown = Eigen::seq(4, steps - 1, 5);
  const auto panel = [](const std::string& title, const std::string& y_label,
                        const std::string& legend) {
    return example::Panel(
        {.title = title, .x_label = "step", .y_label = y_label, .legend = legend});
  };
  std::vector panels{panel("The input", "u", "top left"),
                     panel("The offset, which the stall still shows", "offset", "bottom left"),
                     panel("The gain, which it hides", "gain", "at 2300, 1.5"),
                     panel("The doubt about the gain", "standard deviation", "at 2300, 1.2")};
  panels[0].points(time(shown), u(shown), {.colour = Colour::black, .size = 0.4});

  std::cout << "A drifting plant whose input stalls from step " << stall_start << " to "
            << stall_end << '\n';
  print("true offset and gain, end of stall", truth.row(stall_end - 1), 5);
  const auto prior = blr::prior::isotropic_variance(4.0);
  const auto noise = blr::noise::stddev(noise_stddev);
  const blr::BayesianLinearRegression<double, blr::Polynomial<1>> constant(prior, noise);
  // The plant's designer knows that the offset moves faster. fit_drift would tune these from a log.
  const blr::DriftingRegression<double, blr::Polynomial<1>> drifting(
      prior, noise, blr::drift::variance({2e-5, 5e-6}));
  const std::vector<std::pair<example::Style, Track>> tracks{
      {{"forget", Colour::orange},
       track(constant, u, y, [](auto& model, double) { model.forget(forgetting); })},
      {{"forget_along", Colour::blue},
       track(constant, u, y, [](auto& model, double x) { model.forget_along(x, forgetting); })},
      {{"drift", Colour::green},
       track(drifting, u, y, [](auto& model, double) { model.advance(); })}};
  for (const auto& [style, result] : tracks) {
    const auto& [means, stddevs, errors] = result;
    print(style.label + ": estimates", means.row(stall_end - 1), 5);
    print(style.label + ": sd of the gain", stddevs(stall_end - 1, 1), 5);
    print(style.label + ": first error after", errors(stall_end), 5);
    panels[1].lines(time(shown), means(shown, 0), style);
    panels[2].lines(time(shown), means(shown, 1), style);
    panels[3].lines(time(shown), stddevs(shown, 1), style);
  }
  const example::Style reference{"truth", Colour::black, 0.6, true};
  panels[1].lines(time(shown), truth(shown, 0), reference);
  panels[2].lines(time(shown), truth(shown, 1), reference);
  example::draw("example_drifting_plant", panels);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_drifting_plant
// > forget: sd of the gain: 2
// > forget: first error after: -1.6475
// > forget_along: estimates: 0.81534, 2.058
// > forget_along: sd of the gain: 0.018004
// > forget_along: first error after: -0.17889
// > drift: estimates: 0.86154, 2.0344
// > drift: sd of the gain: 0.096954
