#include <cmath>
#include <random>

#include "features/map_checks.hpp"
#include "support/bare_generator.hpp"

using namespace map_checks;
using blr::design_matrix;
using Eigen::MatrixXd;
using Eigen::VectorXd;

static_assert(blr::fixed_size<blr::GaussianBasis<double, 9>> == 9 &&
              blr::fixed_size<blr::Fourier<3>> == 6);
static_assert(!blr::has_intercept<blr::GaussianBasis<>> && !blr::has_intercept<blr::Fourier<>>);

namespace {

/// Checks an instruction set that this processor may not choose, along inputs and along features.
template <class Backend, class Map>
void check_backend(const Map& map, const MatrixXd& X, const blr::Matrix<Exact>& expected,
                   double tolerance) {
  for (const Index rows : {Index{1}, X.rows()}) {
    MatrixXd features(rows, map.size());
    map.template evaluate<double, Backend>(
        blr::detail::block_at(X.data(), rows, X.cols(), X.rows()),
        blr::detail::block_at(features.data(), rows, map.size(), rows));
    CHECK(distance(features, expected.topRows(rows)) <= tolerance);
  }
}

template <class Map, class Inputs>
void check_every_path(const Map& map, const Inputs& X, const blr::Matrix<Exact>& expected,
                      double tolerance) {
  check_features(map, X, expected, tolerance);
  check_backend<blr::detail::Portable>(map, X, expected, tolerance);
  check_backend<blr::detail::Baseline>(map, X, expected, tolerance);
  check_backend<blr::detail::Generic<64>>(map, X, expected, tolerance);
}

/// The root mean square error of φ(x)·φ(x') as an estimate of kernel(r), with length scales 0.5, 3.
template <class Kernel>
double kernel_error(const blr::RandomFourier<>& map, const Kernel& kernel) {
  const MatrixXd X = scatter(30, 2) * Eigen::Vector2d(1, 6).asDiagonal();
  const MatrixXd features = design_matrix<double>(map, X);
  double sum = 0;
  for (Index i = 0; i < 30; ++i) {
    for (Index j = 0; j < 30; ++j) {
      const double r = std::hypot((X(i, 0) - X(j, 0)) / 0.5, (X(i, 1) - X(j, 1)) / 3);
      sum += std::pow(features.row(i).dot(features.row(j)) - kernel(r), 2);
    }
  }
  return std::sqrt(sum) / 30;
}

}  // namespace

TEST_CASE("Gaussian and sigmoid bumps match their formulas at any offset") {
  const double offset = GENERATE(0.0, timestamp);
  const VectorXd x = 4 * scatter(21, 1).array() + offset;
  const VectorXd centres = VectorXd::LinSpaced(11, -3.1, 3.1).array() + offset;
  const auto u = [&](Index i, Index j) { return (Exact{x(i)} - centres(j)) / 0.7; };
  const auto bumps =
      tabulate(21, 11, [&](Index i, Index j) { return std::exp(-u(i, j) * u(i, j) / 2); });
  const auto steps =
      tabulate(21, 11, [&](Index i, Index j) { return (1 + std::tanh(u(i, j) / 2)) / 2; });
  check_every_path(blr::GaussianBasis<double>(centres, 0.7), x, bumps, 2 * epsilon);
  check_every_path(blr::SigmoidBasis<double, 11>(centres, 0.7), x, steps, 2 * epsilon);
  check_features<float>(blr::GaussianBasis<float>(centres, 0.7), x, bumps, 1e-7);
  check_features<long double>(blr::GaussianBasis<double>(centres, 0.7), x, bumps, 1e-18);
}

TEST_CASE("float inputs meet centres that float cannot hold") {
  const Eigen::VectorXf x = Eigen::VectorXf::LinSpaced(9, 2020, 2021);
  const auto bumps = tabulate(9, 1, [&](Index i, Index) {
    return std::exp(-std::pow((Exact{x(i)} - 2020.3) / 0.1, 2) / 2);
  });
  check_features<float>(blr::GaussianBasis<float>({2020.3}, 0.1), x, bumps, 1e-7);
}

TEST_CASE("bumps keep their tails and reach their limits") {
  const MatrixXd bumps = design_matrix<double>(blr::GaussianBasis<>({0}, 1), {32, 40, -1e308});
  CHECK_THAT(bumps(0), Catch::Matchers::WithinULP(std::exp(-512.0), 2));
  CHECK(bumps.bottomRows(2).isZero(0));
  CHECK(design_matrix<double>(blr::SigmoidBasis<double, 1>({0}, 1e-9), {-1e308, 0, 1e308}) ==
        Eigen::Vector3d(0, 0.5, 1));
}

TEST_CASE("a grid of bumps has its spacing as the default width") {
  CHECK(blr::GaussianBasis<>::grid(1, 2, 3) == blr::GaussianBasis<>({1, 1.5, 2}, 0.5));
  CHECK(blr::GaussianBasis<>::grid(1, 2, 3, 0.2).width() == 0.2);
  CHECK_FALSE(blr::GaussianBasis<>::grid(1, 2, 3) == blr::GaussianBasis<>::grid(1, 2, 4));
}

TEST_CASE("bad bumps are refused") {
  using Bumps = blr::GaussianBasis<>;
  CHECK_REFUSED(out_of_range, "GaussianBasis: the width is 0; it must be positive",
                Bumps({0, 1}, 0));
  CHECK_REFUSED(not_finite, "the width", Bumps({0, 1}, not_a_number));
  CHECK_REFUSED(overflow, "the width", Bumps({0, 1}, 1e-320));
  CHECK_REFUSED(not_finite, "centres(1) is inf", Bumps({0, infinity}, 1));
  CHECK_REFUSED(out_of_range, "the number of centres is 0", Bumps(VectorXd(), 1));
  CHECK_REFUSED(size_mismatch, "centres must be a vector", Bumps(scatter(2, 2), 1));
  CHECK_REFUSED(out_of_range, "at least 2", Bumps::grid(0, 1, 1));
  CHECK_REFUSED(too_large, "the limit is 16777216", Bumps::grid(0, 1, 1'000'000'000'000));
  CHECK_REFUSED(size_mismatch, "template argument, 11", blr::SigmoidBasis<double, 11>({0, 1}, 1));
}

TEST_CASE("radial bumps match their formula at any offset") {
  const double offset = GENERATE(0.0, timestamp);
  const MatrixXd X = scatter(19, 3).array() + offset;
  const MatrixXd centres = scatter(30, 3).bottomRows(11).array() + offset;
  const Eigen::Vector3d widths(0.5, 2, 1.1);
  const auto expected = tabulate(19, 11, [&](Index i, Index j) {
    Exact sum = 0;
    for (Index k = 0; k < 3; ++k) sum += std::pow((Exact{X(i, k)} - centres(j, k)) / widths(k), 2);
    return std::exp(-sum / 2);
  });
  check_every_path(blr::RadialBasis<>(centres, widths), X, expected, 2 * epsilon);
  CHECK(blr::RadialBasis<>({{1, 2}, {3, 4}}, 0.5) ==
        blr::RadialBasis<>(MatrixXd{{1, 2}, {3, 4}}, {0.5, 0.5}));
}

TEST_CASE("bad radial bumps are refused") {
  using Radial = blr::RadialBasis<>;
  CHECK_REFUSED(out_of_range, "width(1) is -1", Radial({{1, 2}}, {1, -1}));
  CHECK_REFUSED(size_mismatch, "the number of widths is 3", Radial({{1, 2}}, {1, 1, 1}));
  CHECK_REFUSED(size_mismatch, "(1) is 1", Radial({{1, 2}, {3}}, 0.5));
  CHECK_REFUSED(not_finite, "centres(1, 1)", Radial({{1, 2}, {3, not_a_number}}, 0.5));
}

TEST_CASE("Fourier harmonics keep their phase at any offset") {
  const double period = GENERATE(0.1, 86400.0, 365.2425);
  const double offset = GENERATE(0.0, -2020.0, timestamp, 1000 * timestamp);
  const VectorXd x = 3 * period * scatter(21, 1).array() + offset;
  const auto expected = tabulate(21, 22, [&](Index i, Index j) {
    const Index harmonic = j / 2 + 1;
    const Exact angle = two_pi * harmonic * std::fmod(Exact{x(i)}, Exact{period}) / period;
    return j % 2 == 0 ? std::cos(angle) : std::sin(angle);
  });
  // Two roundings of an angle of up to 11 π.
  check_every_path(blr::Fourier<>(period, 11), x, expected, 36 * epsilon);
  check_features<float>(blr::Fourier<11>(period), x, expected, 1e-7);
  check_features<long double>(blr::Fourier<>(period, 11), x, expected, 2e-17);
}

TEST_CASE("a sine that vanishes at every input is exactly zero") {
  const VectorXd hours = 3600 * VectorXd::LinSpaced(100, 472'000, 472'099);
  CHECK(design_matrix<double>(blr::Fourier<>(86400, 12), hours).col(23).isZero(0));
}

TEST_CASE("bad harmonics are refused") {
  CHECK_REFUSED(out_of_range, "Fourier: the period is -1; it must be positive",
                blr::Fourier<11>(-1));
  CHECK_REFUSED(not_finite, "the period", blr::Fourier<>(infinity, 2));
  CHECK_REFUSED(out_of_range, "the number of harmonics is 0", blr::Fourier<>(1, 0));
  CHECK_REFUSED(too_large, "the limit is 16384", blr::Fourier<>(1, 20'000));
}

TEST_CASE("random features are the waves that they report, at any offset") {
  const double offset = GENERATE(0.0, timestamp);
  std::mt19937 rng(3);
  const auto map = blr::RandomFourier<>::squared_exponential({0.5, 3}, 21, rng);
  const MatrixXd frequencies = map.frequencies();
  const VectorXd phases = map.phases();
  const MatrixXd X = scatter(19, 2).array() + offset;
  const auto expected = tabulate(19, 21, [&](Index i, Index j) {
    Exact turns = phases(j / 2);
    for (Index k = 0; k < 2; ++k) {
      // The rounded product and its error, which together are exact.
      const double product = frequencies(j / 2, k) * X(i, k);
      turns += std::fmod(Exact{product}, 1) + std::fma(frequencies(j / 2, k), X(i, k), -product);
    }
    return std::sqrt(2 / Exact{21}) *
           (j % 2 == 0 ? std::cos(two_pi * turns) : std::sin(two_pi * turns));
  });
  check_every_path(map, X, expected, 8 * epsilon);
}

TEST_CASE("random features converge to their kernels") {
  using Map = blr::RandomFourier<>;
  std::mt19937 rng(4);
  const Index size = GENERATE(501, 32'000);
  // Each entry has a variance of at most 1 / size.
  const double bound = 2 / std::sqrt(static_cast<double>(size));
  CHECK(kernel_error(Map::squared_exponential({0.5, 3}, size, rng),
                     [](double r) { return std::exp(-r * r / 2); }) < bound);
  CHECK(kernel_error(Map::matern(0.5, {0.5, 3}, size, rng), [](double r) { return std::exp(-r); }) <
        bound);
  CHECK(kernel_error(Map::matern(2.5, {0.5, 3}, size, rng), [](double r) {
          const double s = std::sqrt(5) * r;
          return (1 + s + s * s / 3) * std::exp(-s);
        }) < bound);
}

TEST_CASE("random features follow the generator and the units") {
  const auto draw = [](unsigned seed, double scale) {
    std::mt19937 rng(seed);
    return blr::RandomFourier<>::matern(1.5, scale, 8, rng);
  };
  CHECK(draw(1, 2) == draw(1, 2));
  BareGenerator bare;
  CHECK(blr::RandomFourier<>::matern(1.5, 2.0, 8, bare) == draw(std::mt19937::default_seed, 2));
  CHECK_FALSE(draw(1, 2) == draw(2, 2));
  const MatrixXd x = scatter(9, 1);
  CHECK(distance(design_matrix<double>(draw(1, 2e-7), MatrixXd(1e-7 * x)),
                 design_matrix<double>(draw(1, 2), x)) < 8 * epsilon);
}

TEST_CASE("bad random features are refused") {
  using Map = blr::RandomFourier<>;
  std::mt19937 rng(5);
  CHECK_REFUSED(out_of_range, "length_scales(1) is 0", Map::squared_exponential({1, 0}, 8, rng));
  CHECK_REFUSED(out_of_range, "the number of features is 0", Map::squared_exponential({1}, 0, rng));
  CHECK_REFUSED(too_large, "the limit is 16777216", Map::squared_exponential({1}, 1 << 30, rng));
  CHECK_REFUSED(out_of_range, "the smoothness is 0", Map::matern(0, {1}, 8, rng));
  CHECK(rng == std::mt19937(5));
  CHECK_REFUSED(overflow, "raise the smoothness", Map::matern(1e-9, {1}, 8, rng));
}
