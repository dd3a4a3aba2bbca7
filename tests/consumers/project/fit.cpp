#include <blr/blr.hpp>
#include <cmath>
#include <cstdlib>
#include <iostream>

int main() try {
  const auto fitted = blr::fit(blr::Polynomial<1>(), {0.0, 1.0, 2.0, 3.0}, {1.0, 3.0, 5.0, 7.0});
  const double mean = fitted.model.predict(4.0).mean();
  std::cout << "The fitted line is at " << mean << " for x = 4.\n";
  return std::abs(mean - 9) < 1e-6 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
