// A feature map of your own is a small struct. This one forecasts CO2 at Mauna Loa.

#include <array>
#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <numbers>

#include "support/co2.hpp"
#include "support/console.hpp"
#include "support/plot.hpp"

struct TrendAndSeason {
  using Input = double;
  static constexpr int fixed_size = 7;
  static constexpr bool has_intercept = true;

  std::array<double, fixed_size> operator()(double year) const {
    const double t = year - 1980;
    const double angle = 2 * std::numbers::pi * t;
    return {
        1, t, t * t, std::sin(angle), std::cos(angle), std::sin(2 * angle), std::cos(2 * angle)};
  }
};

int main() try {
  const auto data = example::read_co2(example::mauna_loa_file, 5);

  // 0.8 ppm is the scatter of the learnt weeks about the fit.
  blr::BayesianLinearRegression<double, TrendAndSeason> model(blr::prior::flat(),
                                                              blr::noise::stddev(0.8));
  model.update_batch(data.past.year, data.past.ppm);

  std::cout << "A map of your own: trend and season of CO2 at Mauna Loa\n";
  const auto growth = model.posterior().marginal(1);
  example::print("growth in 1980, ppm a year", growth.mean(), 5);
  example::draw("example_own_map",
                {example::assess(model.predict_batch(data.held_out.year), data)});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_own_map
// > growth in 1980, ppm a year: 1.3517
// > RMS error in ppm, 1997-2001: 1.38
// > inside the 95% intervals, 1997-2001: 67%
