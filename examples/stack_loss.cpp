// Twenty-one days of a plant that oxidises ammonia, of which a few are known to be odd. Least
// squares bends towards them, and so hides them. Student-t noise fits the others, and marks them.

#include <blr/blr.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/csv.hpp"
#include "support/plot.hpp"

using example::Colour;
using example::print;

int main() try {
  const Eigen::MatrixXd table = example::read_csv(
      BLR_EXAMPLE_DATA "/stackloss.csv", {"airflow", "watertemp", "acidconc", "stackloss"});
  const Eigen::MatrixXd X = table.leftCols(3);
  const Eigen::VectorXd y = table.col(3);
  const auto fitted = blr::fit(blr::Affine<>(3), X, y, blr::noise::student_t());

  const std::vector<std::string> names{"intercept", "air flow", "temperature", "acid"};
  std::cout << "Stack loss with Gaussian noise\n" << blr::weight_table(fitted.gaussian, names);
  std::cout << "With Student-t noise\n" << blr::weight_table(fitted, names);
  print("tail degrees", fitted.tail_degrees, 2);
  const Eigen::VectorXd days = Eigen::VectorXd::LinSpaced(y.size(), 1, 21);
  const Eigen::VectorXd odd_days = days(fitted.outliers);
  print("outlying days", odd_days.transpose());

  const Eigen::VectorXd plain = y - fitted.gaussian.model.predict_batch(X).mean();
  const Eigen::VectorXd robust = y - fitted.model.predict_batch(X).mean();
  example::Panel residuals({.title = "Residuals",
                            .x_label = "day",
                            .y_label = "stack loss",
                            .x_range = {{0, 22}},
                            .legend = "top right"});
  residuals.points(days, plain, {.label = "Gaussian", .colour = Colour::grey})
      .points(days, robust, {"Student-t"})
      .points(odd_days, robust(fitted.outliers), {"outlier", Colour::red});
  example::Panel weights({.title = "The weight of each day",
                          .x_label = "day",
                          .y_label = "row weight",
                          .x_range = {{0, 22}}});
  weights.points(days, fitted.row_weights)
      .points(odd_days, fitted.row_weights(fitted.outliers), {.colour = Colour::red});
  example::draw("example_stack_loss", {residuals, weights});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_stack_loss
// > outlying days: 1, 3, 4, 21
