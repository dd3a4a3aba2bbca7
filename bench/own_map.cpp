// Times a user-written feature map through update, update_batch and predict_batch.

#include <array>
#include <blr/bench.hpp>
#include <cmath>

struct Wave {
  using Input = double;
  static constexpr int fixed_size = 3;
  std::array<double, 3> operator()(double x) const { return {1, std::sin(x), std::cos(x)}; }
};

int main(int argc, char** argv) {
  return blr::bench::run(argc, argv, [](blr::bench::Suite& suite) {
    const Eigen::VectorXd inputs = Eigen::VectorXd::LinSpaced(100'000, 0, 50);
    blr::bench::add_feature_map<double>(suite, "wave", Wave{}, inputs);
  });
}
