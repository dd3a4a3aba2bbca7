// expect: call .eval() on it

#include "blr/features/maps.hpp"

const auto map = blr::feature_map<double>(2, [](double x) { return 2 * Eigen::Vector2d(1, x); });
