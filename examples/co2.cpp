// Forecasts CO2 at Mauna Loa from a trend, a season, and a slow wander about the two.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "support/co2.hpp"
#include "support/console.hpp"
#include "support/plot.hpp"

using example::Colour;
using example::print;

// The bumps go on past the last observation. There they keep their prior, and widen the band.
auto learn(const example::Co2& past, double horizon, double noise, double wander) {
  const double first = std::floor(past.year.minCoeff()) - 2;
  const double last = std::ceil(horizon) + 2;
  const auto bumps = blr::GaussianBasis<>::grid(first, last, std::lround(2 * (last - first) + 1));
  auto map = blr::concatenate(blr::Legendre<2>(first, last), blr::Fourier<2>(1.0), bumps);

  Eigen::VectorXd variances = Eigen::VectorXd::Constant(map.size(), 1e6);
  variances.tail(bumps.size()).setConstant(wander * wander);
  blr::BayesianLinearRegression<double, decltype(map)> model(
      blr::prior::diagonal_variance(Eigen::VectorXd::Zero(map.size()), variances),
      blr::noise::stddev(noise), map);
  model.update_batch(past.year, past.ppm);
  return model;
}

// The noise and the wander, in ppm, that have the most evidence. No held-out week has a say.
Eigen::Vector2d tune(const example::Co2& past, double horizon) {
  const Eigen::VectorXd candidates{{0.2, 0.3, 0.4, 0.6, 0.9, 1.4}};
  const auto log_evidence = [&](blr::Index noise, blr::Index wander) {
    return learn(past, horizon, candidates(noise), candidates(wander)).log_evidence();
  };
  blr::Index noise = 0;
  blr::Index wander = 0;
  Eigen::MatrixXd::NullaryExpr(candidates.size(), candidates.size(), log_evidence)
      .eval()
      .maxCoeff(&noise, &wander);
  return {candidates(noise), candidates(wander)};
}

int main(int argc, char** argv) try {
  const std::string path = example::text_argument(argc, argv, "CSV file", example::mauna_loa_file);
  std::cout << "CO2 at Mauna Loa, forecast five and ten years ahead\n";
  std::vector<example::Panel> panels;
  for (const int years : {5, 10}) {
    const auto data = example::read_co2(path, years);
    const auto& [past, held_out] = data;
    const double horizon = held_out.year.maxCoeff();
    if (panels.empty()) {
      panels.emplace_back(example::Axes{"The weekly record", "year", "CO₂ (ppm)"})
          .lines(past.year, past.ppm, {.colour = Colour::grey, .size = 0.5})
          .lines(held_out.year, held_out.ppm, {.colour = Colour::grey, .size = 0.5});
    }
    const Eigen::Vector2d scales = tune(past, horizon);
    const auto model = learn(past, horizon, scales(0), scales(1));
    print("noise and wander, " + std::to_string(years) + " years held out", scales);
    panels.push_back(example::assess(model.predict_batch(held_out.year), data));
  }
  example::draw("example_co2", panels, 1);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_co2
// > noise and wander, 5 years held out: 0.4, 0.6
// > RMS error in ppm, 1997-2001: 0.993
// > inside the 95% intervals, 1997-2001: 98.5%
// > noise and wander, 10 years held out: 0.4, 0.4
// > RMS error in ppm, 1992-2001: 3.08
// > inside the 95% intervals, 1992-2001: 9.2%
// $ example_co2 absent.csv
// ! cannot read absent.csv
