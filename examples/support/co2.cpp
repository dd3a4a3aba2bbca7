#include "support/co2.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "support/console.hpp"
#include "support/csv.hpp"
#include "support/scores.hpp"

namespace example {
namespace {

Eigen::MatrixXd sorted_by_first_column(const Eigen::MatrixXd& table) {
  std::vector<Eigen::Index> order(static_cast<std::size_t>(table.rows()));
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return table(a, 0) < table(b, 0); });
  return table(order, std::vector{0, 1});
}

}  // namespace

Co2Split read_co2(const std::string& path, int held_out_years) {
  const Eigen::MatrixXd table = sorted_by_first_column(read_csv(path, {"year", "co2"}));
  const Eigen::VectorXd year = table.col(0);
  const Eigen::VectorXd ppm = table.col(1);
  const double cut = std::floor(year.maxCoeff()) + 1 - held_out_years;
  const Eigen::Index past = (year.array() < cut).count();
  const Eigen::Index later = year.size() - past;
  if (past == 0) {
    throw std::runtime_error(path + ": no row before " + to_text(cut) + " to learn from");
  }
  return {{year.head(past), ppm.head(past)}, {year.tail(later), ppm.tail(later)}};
}

Panel assess(const blr::NormalBatch<double>& forecast, const Co2Split& data) {
  const auto& [year, ppm] = data.held_out;
  const auto band = forecast.interval(0.95);
  const std::string inside = to_text(100 * coverage(band, ppm), 3) + "%";
  const double first = std::floor(year.minCoeff());
  const std::string period = to_text(first) + "-" + to_text(std::floor(year.maxCoeff()));
  print("RMS error in ppm, " + period, rms_error(forecast.mean(), ppm), 3);
  print("inside the 95% intervals, " + period, inside);

  const Eigen::Index recent = (data.past.year.array() >= first - 3).count();
  Panel panel({.title = "Forecast of " + period + ": " + inside + " inside the band",
               .x_label = "year",
               .y_label = "CO₂ (ppm)"});
  return panel.band(year, band, {"95% of y"})
      .lines(data.past.year.tail(recent), data.past.ppm.tail(recent), {"learnt", Colour::grey, 0.6})
      .lines(year, forecast.mean(), {"forecast", Colour::blue, 0.7})
      .lines(year, ppm, {"held out", Colour::red, 0.6});
}

}  // namespace example
