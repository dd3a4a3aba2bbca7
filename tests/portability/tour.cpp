// A small tour of blr in one unit, without Catch2, for the builds that cannot afford more: other
// compilers, processors and systems, and -ffast-math. It dwells on what those get wrong.

#include <Eigen/SparseCore>
#include <blr/blr.hpp>
#include <blr/io.hpp>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <limits>
#include <random>

#include "support/bare_generator.hpp"

namespace {

using blr::Index;
#if defined(TOUR_LONG_DOUBLE)
using Scalar = long double;
#else
using Scalar = double;
#endif
using Matrix = blr::Matrix<Scalar>;
using Vector = blr::Vector<Scalar>;
using Model = blr::BayesianLinearRegression<Scalar, blr::Affine<>>;

constexpr long double pi = 3.141592653589793238462643383279502884L;
constexpr long double epsilon = std::numeric_limits<double>::epsilon();

int failures = 0;

void check(const char* claim, bool holds) {
  if (holds) return;
  std::cerr << "failed: " << claim << '\n';
  ++failures;
}

void check_near(const char* claim, long double value, long double exact, long double tolerance) {
  const bool holds = std::abs(value - exact) <= tolerance;
  if (!holds) std::cerr << value << " is off by " << value - exact << "; ";
  check(claim, holds);
}

template <class Call>
void check_refused(const char* claim, blr::Status status, const Call& call) {
  try {
    call();
    check(claim, false);
  } catch (const blr::Error& error) {
    check(claim, error.code() == status);
  }
}

/// The compiler must not work a result out by itself, in other arithmetic than the processor's.
template <class T>
T at_run_time(T value) {
  const volatile T hidden = value;
  return hidden;
}

/// Small integers, so that y = 3 + x₀ - 2 x₁ is exact. One input in `spacing` is not zero.
struct Plane {
  Plane(Index rows, Index inputs, Index spacing = 1) : x(Matrix::Zero(rows, inputs)), y(rows) {
    std::minstd_rand rng(1);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = i % spacing; j < inputs; j += spacing) {
        x(i, j) = static_cast<Scalar>(rng() % 33) - 16;
      }
      y(i) = 3 + x(i, 0) - 2 * x(i, 1);
    }
  }

  Matrix x;
  Vector y;
};

void check_plane(const char* claim, Vector weights, long double tolerance = 1e3L * epsilon) {
  weights(0) -= 3;
  weights(1) -= 1;
  weights(2) += 2;
  check_near(claim, weights.cwiseAbs().sum(), 0, tolerance);
}

Model flat_model(Index inputs) {
  return {blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(inputs)};
}

void rows_and_batches(Index inputs) {
  const Plane plane(500, inputs);
  Model batch = flat_model(inputs);
  Model stream = batch;
  batch.update_batch(plane.x, plane.y);
  for (Index i = 0; i < plane.y.size(); ++i) stream.update(plane.x.row(i), plane.y(i));
  check_plane("a batch", batch.posterior().mean());
  check_plane("a stream", stream.posterior().mean());
  check_near("leverages sum to the number of weights", batch.latent_batch(plane.x).variance().sum(),
             static_cast<long double>(inputs + 1), 1e4L * epsilon);

  using Limits = std::numeric_limits<Scalar>;
  constexpr auto not_finite = blr::Status::not_finite;
  for (const Scalar bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    Matrix x = plane.x;
    x(499, inputs - 1) = bad;
    const Vector y = x.col(inputs - 1);
    check_refused("a bad prior", not_finite, [&] { return blr::prior::isotropic_variance(bad); });
    check_refused("a bad input", not_finite, [&] { batch.update(x.row(499), Scalar{1}); });
    check_refused("a bad target", not_finite, [&] { batch.update(x.row(0), bad); });
    check_refused("bad inputs", not_finite, [&] { batch.update_batch(x, plane.y); });
    check_refused("bad targets", not_finite, [&] { batch.update_batch(plane.x, y); });
    check_refused("a bad query", not_finite, [&] { return batch.predict(x.row(499)); });
    check_refused("bad queries", not_finite, [&] { return batch.predict_batch(x); });
  }
  check_refused("a target whose square overflows", blr::Status::overflow,
                [&] { batch.update(plane.x.row(0), Limits::max() / 4); });
  check_plane("a refusal changes nothing", batch.posterior().mean());

  Matrix twice = plane.x;
  twice.col(1) = twice.col(0) / 3;
  Model open = flat_model(inputs);
  open.update_batch(twice, plane.y);
  check_refused("dependent columns", blr::Status::undetermined, [&] { return open.posterior(); });
}

void sparse_wide_and_tuned() {
  const Plane sparse(4000, 80, 20);
  Model model = flat_model(80);
  model.update_batch(Eigen::SparseMatrix<Scalar>(sparse.x.sparseView()), sparse.y);
  check_plane("a sparse batch", model.posterior().mean());

  const Plane few(9, 70);
  blr::WideRegression<Scalar, blr::Affine<>> wide(blr::prior::isotropic_variance(1),
                                                  blr::noise::variance(1e-9), blr::Affine<>(70));
  wide.update_batch(few.x, few.y);
  check_near("a wide model interpolates", (wide.predict_batch(few.x).mean() - few.y).norm(), 0,
             1e-9L);

  // Each row comes twice, with opposite errors, so least squares finds the plane exactly.
  Plane noisy(200, 5);
  noisy.x.bottomRows(100) = noisy.x.topRows(100);
  noisy.y.tail(100) = noisy.y.head(100).array() - Scalar{0x1p-10};
  noisy.y.head(100).array() += Scalar{0x1p-10};
  const auto fitted = blr::fit(blr::Affine<>(5), noisy.x, noisy.y);
  check_plane("fit", fitted.model.posterior().mean(), 1e-8L);
  check_near("the noise of fit", fitted.noise_variance * 0x1p20L, 200.0L / 194, 0.02L);
}

void unix_times() {
  constexpr Index rows = 3000;
  Matrix t(rows, 1);
  Vector y(rows);
  Model stream = flat_model(1);
  Model batch = stream;
  for (Index i = 0; i < rows; ++i) {
    const Scalar seconds = static_cast<Scalar>(i * 37 % 101) / 8;
    t(i, 0) = at_run_time<Scalar>(1.7e9 + seconds);
    y(i) = 3 * seconds;
    stream.update(t.row(i), y(i));
  }
  batch.update_batch(t, y);
  check_near("streamed Unix times", stream.posterior().mean()(1), 3, 100 * epsilon);
  // A batch rounds its means, by 1.2e-7 against a spread of 3.6.
  check_near("a batch of Unix times", batch.posterior().mean()(1), 3, 1e-7L);
}

void compensated_sums() {
  using Doubled = blr::detail::Doubled<double>;
  // (2³⁰ + i)² summed, less the part 2⁶⁰ of each: 2³¹ Σi + Σi² fits a double, but no square does.
  Doubled sum;
  for (int i = 1; i <= at_run_time(100); ++i) {
    sum = sum + Doubled::product(0x1p30 + i, 0x1p30 + i);
  }
  check("a compensated sum", (sum + Doubled{-100 * 0x1p60}).high == 0x1p31 * 5050 + 338350);
  const Doubled third = Doubled{at_run_time(3.0)}.reciprocal();
  check_near("a compensated third", third.low * 0x1p54, 1.0L / 3, 8 * epsilon);
}

void vector_functions() {
  const auto map = blr::concatenate(blr::Fourier<2>(86400),
                                    blr::GaussianBasis<double>(Eigen::Vector2d(0, 5), 4));
  for (const double origin : {0.0, 86400 * 20000.0}) {
    Eigen::VectorXd x(61);
    const double step = origin == 0 ? 2 : 1777.25;
    for (Index i = 0; i < x.size(); ++i) x(i) = origin + static_cast<double>(i - 30) * step;
    const Eigen::MatrixXd features = blr::design_matrix<double>(map, x);
    for (Index i = 0; i < x.size(); ++i) {
      const long double offset = static_cast<long double>(i - 30) * step;
      const long double angle = 2 * pi * offset / 86400;
      check_near("a cosine", features(i, 0), std::cos(angle), 8 * epsilon);
      check_near("a sine", features(i, 3), std::sin(2 * angle), 16 * epsilon);
      const long double bump = origin == 0 ? std::exp(-offset * offset / 32) : 0;
      check_near("an exponential", features(i, 4), bump, 4 * epsilon * bump);
    }
  }
}

void distributions() {
  const blr::StudentT<Scalar> cauchy(0, 1, blr::StudentShape<Scalar>(1));
  for (const long double tail : {1e-20L, 1e-150L, 1e-280L}) {
    check_near("a Cauchy quantile", cauchy.quantile(at_run_time(static_cast<Scalar>(tail))) * tail,
               -1 / pi, 1e3L * epsilon);
  }
  check_near("a normal quantile", blr::Normal<Scalar>(0, 1).quantile(at_run_time(Scalar{39} / 40)),
             1.959963984540054235524594L, 8 * epsilon);
  const blr::StudentShape<Scalar> nearly_normal(at_run_time<Scalar>(1e200));
  check_near("a quantile of very many degrees of freedom", nearly_normal.quantile(Scalar{1} / 1000),
             -3.090232306167813541540399L, 100 * epsilon);
  // With shape 1 the distribution function is exp(-1 / x).
  check_near("an inverse gamma quantile",
             blr::InverseGamma<Scalar>(1, 1).quantile(at_run_time(Scalar{0x1p-600})) * 600,
             1 / std::log(2.0L), 16 * epsilon);

  BareGenerator rng;
  long double squares = 0;
  for (int i = 0; i < 4000; ++i) squares += std::pow(blr::Normal<Scalar>(0, 1).sample(rng), 2);
  check_near("the variance of normal draws", squares / 4000, 1, 0.1L);
}

void saving() {
  const Plane plane(60, 4);
  Model model = flat_model(4);
  model.update_batch(plane.x, plane.y);
  const std::filesystem::path folder = u8"José";
  std::filesystem::create_directory(folder);
  const std::filesystem::path file = folder / u8"модель.blr";
  blr::save(file, flat_model(4));
  blr::save(file, model);
  check("a saved model", blr::to_bytes(blr::load<Model>(file)) == blr::to_bytes(model));
  check("saving leaves one file", std::filesystem::remove(file) && std::filesystem::remove(folder));
}

template <class Part>
void run(const Part& part) try {
  part();
} catch (const std::exception& error) {
  check(error.what(), false);
}

}  // namespace

int main() {
  for (const Index inputs : {2, 7, 40}) run([inputs] { rows_and_batches(inputs); });
  for (const auto part : {sparse_wide_and_tuned, unix_times, compensated_sums, vector_functions,
                          distributions, saving}) {
    run(part);
  }
  std::cout << "the tour had " << failures << " failures\n";
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
