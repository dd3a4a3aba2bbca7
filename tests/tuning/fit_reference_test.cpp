// The expected values are from scikit-learn 1.9.1: BayesianRidge with fit_intercept=False, its four
// hyper-priors at 0 and tol=1e-14, on X and y multiplied by the Helmert matrix, which centres them
// and drops a row. For the standardised cases X was first divided by its standard deviations.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "blr/tuning/fit.hpp"
#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The inputs, then the target.
MatrixXd read_table(const std::string& name, blr::Index rows, blr::Index columns = 9) {
  std::ifstream file(std::filesystem::path(BLR_REFERENCE_DATA) / name);
  std::string line;
  REQUIRE(std::getline(file, line));
  MatrixXd table(rows, columns);
  for (auto row : table.rowwise()) {
    std::getline(file, line);
    std::replace(line.begin(), line.end(), ',', ' ');
    std::istringstream cells(line);
    for (double& cell : row) cells >> cell;
    REQUIRE(cells);
  }
  return table;
}

void check_fit(const MatrixXd& table, blr::FitOptions options, double noise_variance,
               double prior_variance, const VectorXd& slopes) {
  const auto fitted = fit_data::fit_affine(table.leftCols(8), table.col(8), options);
  CHECK(fitted.status == blr::FitStatus::ok);
  CHECK_THAT(fitted.noise_variance, WithinRel(noise_variance, 1e-8));
  CHECK_THAT(fitted.prior_variance, WithinRel(prior_variance, 1e-8));
  for (blr::Index j = 0; j < 8; ++j) {
    CHECK_THAT(fit_data::slopes_of(fitted)(j), WithinRel(slopes(j), 1e-6));
  }
}

}  // namespace

TEST_CASE("fit agrees with scikit-learn on the concrete table", "[reference]") {
  const MatrixXd table = read_table("concrete.csv", 1030);
  check_fit(table, fit_data::textbook, 108.201485738, 0.0151766178157,
            VectorXd{{0.120466643495, 0.104513544738, 0.0904710578898, -0.164785997551,
                      0.19937193005, 0.0156580940203, 0.0197020368367, 0.113967716506}});
  check_fit(table, {.standardize = true, .evidence_maximum = true}, 108.161061689, 39.861256478,
            VectorXd{{0.115422185147, 0.0986837253709, 0.0817010246257, -0.164062555409,
                      0.293574583831, 0.0141232660435, 0.0152164009329, 0.113580784341}});
}

TEST_CASE("fit agrees with scikit-learn on the collinear energy table", "[reference]") {
  const MatrixXd table = read_table("energy.csv", 768);
  check_fit(table, fit_data::textbook, 8.62321162128, 471.686028793,
            VectorXd{{-52.9026153868, -0.0476622022921, 0.0356281451586, -0.0416451829873,
                      4.41864379998, -0.0233276807613, 19.9046833152, 0.204281885364}});
  check_fit(table, {.standardize = true, .evidence_maximum = true}, 8.61149999439, 18.6965384377,
            VectorXd{{-59.773934443, -0.0387122525015, 0.0183192741979, -0.0821684567106,
                      4.25073761316, -0.0233141427897, 19.9204832196, 0.203872618208}});
}

TEST_CASE("With no options, fit is near least squares on tables in raw units", "[reference]") {
  // Least squares gives -3.80 ± 1.07 for a car's weight, and -0.301 ± 0.047 for the murder rate.
  const MatrixXd cars = read_table("mtcars.csv", 32, 4);
  const auto mileage = fit_data::fit_affine(cars.leftCols(3), cars.col(3));
  CHECK(mileage.standardized);
  CHECK_THAT(fit_data::slopes_of(mileage)(0), WithinAbs(-3.31, 0.005));
  const MatrixXd states = read_table("state_x77.csv", 50, 8);
  const auto life = fit_data::fit_affine(states.leftCols(7), states.col(7));
  CHECK_THAT(fit_data::slopes_of(life)(3), WithinAbs(-0.264, 0.0005));
}

TEST_CASE("A flat prior on the energy table names the three areas", "[reference]") {
  const MatrixXd table = read_table("energy.csv", 768);
  blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise> model(
      blr::prior::flat(), blr::noise::jeffreys(), blr::Affine<>(8));
  model.update_batch(MatrixXd(table.leftCols(8)), VectorXd(table.col(8)));
  CHECK_REFUSED(undetermined, "features 2, 3 and 4 are linearly dependent", model.posterior());
}
