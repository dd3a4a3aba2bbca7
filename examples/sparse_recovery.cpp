// Six of 200 features matter, and there are only 60 rows. One shared prior variance spreads the
// signal over all the weights; a variance for each finds the six.

#include <blr/blr.hpp>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/scores.hpp"
#include "support/simulator.hpp"

using example::Colour;
using example::print;

int main() try {
  constexpr blr::Index features = 200;
  const std::vector<blr::Index> relevant{12, 47, 80, 113, 151, 188};
  Eigen::VectorXd truth = Eigen::VectorXd::Zero(features);
  truth(relevant) = Eigen::VectorXd{{2, -1.5, 1, -2.5, 0.8, 1.7}};

  example::Simulator simulator(1);
  const auto simulate = [&](blr::Index rows) {
    Eigen::MatrixXd X(rows, features);
    for (double& x : X.reshaped()) x = simulator.noise(1);
    return std::pair{X, simulator.add_noise(X * truth, 0.5)};
  };
  const auto [X, y] = simulate(60);
  const auto test = simulate(1000);

  const blr::Identity<> map(features);
  const auto shared = blr::fit(map, X, y);
  const auto sparse = blr::fit_ard(map, X, y);

  std::cout << "Sparse recovery from 60 rows of 200 features (noise sd 0.5)\n";
  std::string kept;
  for (const blr::Index j : sparse.kept) kept += (kept.empty() ? "" : " ") + std::to_string(j);
  print("kept features", kept);

  const Eigen::VectorXd index = Eigen::VectorXd::LinSpaced(features, 0, features - 1);
  const auto report = [&](const std::string& name, const auto& model) {
    const auto prediction = model.predict_batch(test.first);
    print(name + ", error on new rows", example::rms_error(prediction.mean(), test.second), 3);
    print(name + ", share inside the 95% interval",
          example::coverage(prediction.interval(0.95), test.second), 3);

    example::Panel panel({.title = name,
                          .x_label = "feature",
                          .y_label = "weight",
                          .y_range = {{-3, 3.5}},
                          .legend = "top right horizontal"});
    return panel
        .points(index(relevant), truth(relevant),
                {.label = "truth", .colour = Colour::orange, .size = 2})
        .points(index, model.posterior().mean(), {.label = "posterior mean", .size = 0.7});
  };
  example::draw("example_sparse_recovery",
                {report("fit", shared.model), report("fit_ard", sparse.model)});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_sparse_recovery
// > kept features: 12 47 80 113 151 188
