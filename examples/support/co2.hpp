#pragma once

#include <Eigen/Core>
#include <string>

#include "blr/distributions/normal.hpp"
#include "support/plot.hpp"

namespace example {

inline constexpr const char* mauna_loa_file = BLR_EXAMPLE_DATA "/co2.csv";

struct Co2 {
  Eigen::VectorXd year;
  Eigen::VectorXd ppm;
};

struct Co2Split {
  Co2 past;
  Co2 held_out;
};

/// Reads the columns "year" and "co2", and sets the last calendar years aside.
Co2Split read_co2(const std::string& path, int held_out_years);

/// Prints the error and the coverage of a forecast of the held-out rows, and pictures it.
Panel assess(const blr::NormalBatch<double>& forecast, const Co2Split& data);

}  // namespace example
