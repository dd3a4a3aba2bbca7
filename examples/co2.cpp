// Forecasts CO2 at Mauna Loa ten years ahead, from a level, a slope and a season that all drift.
// One decade says little of a band's honesty, so it starts from several years.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <map>
#include <numbers>
#include <string>
#include <vector>

#include "support/co2.hpp"
#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/scores.hpp"

namespace {

using example::Colour;
using example::to_text;

constexpr blr::Index harmonics = 3;
constexpr blr::Index size = 2 + 2 * harmonics;
constexpr double months_ahead = 120;

/// The mean of each month that has readings. Months count from the year 0.
struct Months {
  Eigen::VectorXd month;
  Eigen::VectorXd ppm;
};

Months monthly_means(const example::Co2Split& data) {
  std::map<double, std::vector<double>> readings;
  for (const auto& [year, ppm] : {data.past, data.held_out}) {
    for (blr::Index i = 0; i < year.size(); ++i) {
      readings[std::floor(12 * year(i))].push_back(ppm(i));
    }
  }
  Months means{Eigen::VectorXd(readings.size()), Eigen::VectorXd(readings.size())};
  for (blr::Index i = 0; const auto& [month, values] : readings) {
    means.month(i) = month;
    means.ppm(i++) = Eigen::VectorXd::Map(values.data(), std::ssize(values)).mean();
  }
  return means;
}

/// A reading is the level plus the season. The slope is never read: it only moves the level.
Eigen::MatrixXd features(const Eigen::VectorXd& month) {
  Eigen::MatrixXd X = Eigen::MatrixXd::Zero(month.size(), size);
  X.col(0).setOnes();
  for (blr::Index k = 1; k <= harmonics; ++k) {
    const Eigen::ArrayXd angle = std::numbers::pi * static_cast<double>(k) / 6 * month;
    X.col(2 * k) = angle.cos();
    X.col(2 * k + 1) = angle.sin();
  }
  return X;
}

/// Tunes on the months before this year. No later month has a say.
example::Panel forecast_from(double year, const Months& all) {
  const blr::Index learnt = (all.month.array() < 12 * year).count();
  const blr::Index held_out = (all.month.array() < 12 * year + months_ahead).count() - learnt;
  const Eigen::VectorXd past = all.month.head(learnt);
  const Eigen::VectorXd future = all.month.segment(learnt, held_out);
  const Eigen::VectorXd actual = all.ppm.segment(learnt, held_out);

  Eigen::MatrixXd F = Eigen::MatrixXd::Identity(size, size);
  F(0, 1) = 1;
  const auto fitted = blr::fit_drift(blr::Identity<>(size), features(past), all.ppm.head(learnt),
                                     past, blr::drift::transition(F));
  const Eigen::VectorXd horizons = future.array() - past(learnt - 1);
  const auto forecast = fitted.model.predict_batch(features(future), blr::ahead(horizons));

  const auto band = forecast.interval(0.95);
  const std::string inside = to_text(100 * example::coverage(band, actual), 3) + "%";
  const std::string period = to_text(year) + "-" + to_text(year + 9);
  example::print("RMS error in ppm, " + period, example::rms_error(forecast.mean(), actual), 2);
  example::print("inside the 95% intervals, " + period, inside);

  const blr::Index recent = (past.array() >= 12 * (year - 3)).count();
  return example::Panel({period + ": " + inside + " inside the band", "year", "CO₂ (ppm)"})
      .band(future / 12, band, {"95% of y"})
      .lines(past.tail(recent) / 12, all.ppm.head(learnt).tail(recent),
             {"learnt", Colour::grey, 0.6})
      .lines(future / 12, forecast.mean(), {"forecast", Colour::blue, 0.7})
      .lines(future / 12, actual, {"held out", Colour::red, 0.6});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string path = example::text_argument(argc, argv, "CSV file", example::mauna_loa_file);
  const Months all = monthly_means(example::read_co2(path, 10));
  std::cout << "CO2 at Mauna Loa, forecast ten years ahead\n";
  const double latest = std::floor(all.month.maxCoeff() / 12) - 9;
  std::vector<example::Panel> panels;
  for (const double earlier : {22, 17, 12, 7, 4, 0}) {
    const double year = latest - earlier;
    if (earlier == 0 || 12 * (year - 10) >= all.month(0)) {
      panels.push_back(forecast_from(year, all));
    }
  }
  example::draw("example_co2", panels);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_co2
// > inside the 95% intervals, 1970-1979: 100%
// > inside the 95% intervals, 1975-1984: 76.7%
// > inside the 95% intervals, 1980-1989: 100%
// > inside the 95% intervals, 1985-1994: 100%
// > inside the 95% intervals, 1988-1997: 98.3%
// > inside the 95% intervals, 1992-2001: 100%
// $ example_co2 absent.csv
// ! cannot read absent.csv
