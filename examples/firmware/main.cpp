// Firmware that learns a motor's torque while it runs, with no heap and no exceptions. The motor
// is simulated, its friction doubles half way, and its sensor sometimes fails. The program returns
// 0 if it has refused every bad reading and found the new friction.

#include <array>
#include <blr/blr.hpp>
#include <cmath>
#include <limits>
#include <optional>
#include <random>

namespace {

// torque = offset + weights · (current, speed, acceleration)
using Model = blr::BayesianLinearRegression<float, blr::Affine<3>>;
using Input = std::array<float, 3>;

constexpr int steps = 2000;
constexpr int steps_between_faults = 100;
constexpr float sensor_noise = 0.02F;

class Motor {
 public:
  Input read_input() { return {1 + normal_(random_), 3 * normal_(random_), normal_(random_)}; }

  float read_torque(const Input& input, int step) {
    if (step % steps_between_faults == 0) return std::numeric_limits<float>::quiet_NaN();
    return torque(input, step) + sensor_noise * normal_(random_);
  }

  static float torque(const Input& input, int step) {
    const float friction = step < steps / 2 ? 0.1F : 0.2F;
    return 0.05F + 0.8F * input[0] - friction * input[1] - 0.3F * input[2];
  }

 private:
  std::minstd_rand random_;
  std::normal_distribution<float> normal_;
};

}  // namespace

int main() {
  Motor motor;
  Model model(blr::prior::isotropic_variance(1), blr::noise::stddev(sensor_noise));

  int refused = 0;
  for (int step = 0; step < steps; ++step) {
    const Input input = motor.read_input();
    if (model.try_forget(0.99) != blr::Status::ok) return 1;
    if (model.try_update(input, motor.read_torque(input, step)) != blr::Status::ok) ++refused;
  }

  const Input fast{1, 5, 0};
  std::optional<Model::Prediction> torque;
  if (model.try_latent(fast, torque) != blr::Status::ok) return 1;
  const bool is_right =
      std::abs(torque->mean() - Motor::torque(fast, steps)) < 4 * torque->stddev();
  const bool is_sharp = torque->stddev() < sensor_noise;
  return is_right && is_sharp && refused == steps / steps_between_faults ? 0 : 1;
}
