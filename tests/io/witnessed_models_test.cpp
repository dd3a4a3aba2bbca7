#include "io/own_maps.hpp"

namespace own_maps {

TEST_CASE("Every model keeps witnesses of a user's map") {
  const Eigen::VectorXd xs = grid(0, 100, 30);
  const auto prior = blr::prior::isotropic_variance(1);
  const auto noise = blr::noise::inverse_gamma(2, 1);

  LineSummary summary(hinge(20));
  summary.update_batch(xs, xs);
  blr::BayesianLinearRegression<double, Line, blr::UnknownNoise> model(prior, noise, hinge(70));
  CHECK_REFUSED(size_mismatch, "at a learnt input", model.update(summary));
  model = {prior, noise, hinge(20)};
  model.update(summary);
  check_tells(model, hinge(20), hinge(70));

  blr::MultiOutputRegression<double, Line, blr::UnknownNoise> several(2, prior, noise, hinge(20));
  several.update(50, {1, 2});
  check_tells(several, hinge(20), hinge(70));
  check_tells(several.output(1), hinge(20), hinge(70));

  blr::WideRegression<double, Line, blr::UnknownNoise> wide(prior, noise, hinge(20));
  auto singly = wide;
  wide.update_batch(xs, xs);
  singly.update(50, 1);
  check_tells(wide, hinge(20), hinge(70));
  check_tells(singly, hinge(20), hinge(70));
}

TEST_CASE("Every fit keeps witnesses of a user's map") {
  const Eigen::VectorXd xs = grid(0, 100, 30);
  LineSummary summary(hinge(20));
  summary.update_batch(xs, xs);
  check_tells(blr::fit(summary).model, hinge(20), hinge(70));
  check_tells(blr::fit(hinge(20), xs, xs).model, hinge(20), hinge(70));
  check_tells(blr::fit_ard(hinge(20), xs, xs).model, hinge(20), hinge(70));
  check_tells(blr::fit_wide(hinge(20), xs, xs).model, hinge(20), hinge(70));
}

}  // namespace own_maps
