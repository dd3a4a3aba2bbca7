// Built several times with different flags, and with a new name for `plain` each time.

#include <blr/blr.hpp>

using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;

// Every unit defines this, and they link only because the flags are in its symbol. So a unit that
// asks one with other flags for a model does not link.
Model make_model() { return {blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(24)}; }

// Learns y = slope x₀ from enough rows for two threads, and returns the slope found.
double plain(double slope) {
  const Eigen::MatrixXd x = Eigen::MatrixXd::Random(40'000, 24);
  Model model = make_model();
  model.update_batch(x, slope * x.col(0));
  return model.posterior().mean()(1);
}
