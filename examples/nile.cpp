// The yearly flow of the Nile at Aswan, as a level that drifts. The smoothed path shows its drop.

#include <blr/blr.hpp>
#include <iostream>

#include "support/console.hpp"
#include "support/csv.hpp"
#include "support/plot.hpp"

using example::Colour;
using example::print;

int main() try {
  const Eigen::MatrixXd table = example::read_csv(BLR_EXAMPLE_DATA "/nile.csv", {"year", "volume"});
  const Eigen::VectorXd year = table.col(0);
  const Eigen::VectorXd flow = table.col(1);

  const auto fitted = blr::fit_drift(blr::Polynomial<0>(), year, flow, year);
  const auto path = blr::weight_path(fitted, year, flow, year);

  const Eigen::VectorXd level = path.mean();
  const blr::Index steps = level.size() - 1;
  const Eigen::VectorXd change = level.tail(steps) - level.head(steps);
  blr::Index steepest = 0;
  change.minCoeff(&steepest);

  std::cout << "The flow of the Nile, in 10⁸ m³ a year\n";
  print("noise variance", fitted.noise_variance, 6);
  print("drift variance in a year", fitted.drift_variance(0), 6);
  print("year of the steepest fall", year(steepest + 1));
  print("level five years before and after",
        Eigen::RowVector2d(level(steepest - 4), level(steepest + 6)), 4);

  const auto [lower, upper] = path.interval(0.95);
  example::Panel flows({.title = "The flow and its level",
                        .x_label = "year",
                        .y_label = "10⁸ m³",
                        .legend = "top right"});
  flows.band(year, {lower, upper}, {"95% of the level"})
      .points(year, flow, {"flow", Colour::black, 0.6})
      .lines(year, level, {"level, given all years"});
  example::Panel changes({"The change of the level in a year", "year", "10⁸ m³"});
  changes.lines(year.tail(steps), change);
  example::draw("example_nile", {flows, changes});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_nile
// > noise variance: 15098.5
// > drift variance in a year: 1469.18
// > year of the steepest fall: 1899
