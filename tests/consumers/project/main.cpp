#include <blr/blr.hpp>
#include <cmath>
#include <cstdlib>
#include <iostream>

int main() try {
  blr::BayesianLinearRegression<double, blr::Polynomial<1>> line(blr::prior::flat(),
                                                                 blr::noise::stddev(0.5));
  line.update(0.0, 1.0);
  line.update(1.0, 3.0);
  const double mean = line.predict(2.0).mean();
  std::cout << "The line through (0, 1) and (1, 3) is at " << mean << " for x = 2.\n";
  return std::abs(mean / 5 - 1) < 1e-14 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
