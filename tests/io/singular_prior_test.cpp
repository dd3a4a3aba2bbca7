#include "blr/io.hpp"
#include "support/regression.hpp"

namespace saved_singular_priors {
namespace {

TEST_CASE("A model under a singular precision is saved with its flat directions") {
  using Model = regression::Model<>;
  const regression::Problem<> problem(9);
  const Eigen::Matrix4d second_differences{
      {1, -2, 1, 0}, {-2, 5, -4, 1}, {1, -4, 5, -2}, {0, 1, -2, 1}};
  Model model(blr::prior::precision({1, 0, 2, 0}, second_differences), blr::noise::variance(2),
              regression::Problem<>::map());
  problem.learn(model, 0, 1);
  auto loaded = blr::load<Model>(blr::to_bytes(model));
  CHECK_REFUSED(undetermined, "flat directions, 2", loaded.posterior());
  problem.learn(model, 1);
  problem.learn(loaded, 1);
  CHECK(blr::load<Model>(blr::to_bytes(loaded)).log_evidence() == model.log_evidence());
}

}  // namespace
}  // namespace saved_singular_priors
