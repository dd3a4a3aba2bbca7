// Float models that compute in pairs of floats, against the same rows in long double.

#include <cmath>
#include <limits>
#include <random>

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/catch.hpp"
#include "support/long_run.hpp"

namespace pairs {
namespace {

using namespace blr::detail;
using blr::precision_weight;
using blr::Status;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::Vector3d;

static_assert(InformationFactor<float, 4>::is_paired);

/// Both models have an intercept and three slopes, and see the same doubles.
struct Twins {
  template <class Prior>
  explicit Twins(const Prior& prior)
      : paired(prior, blr::noise::stddev(1)), exact(prior, blr::noise::stddev(1)) {}

  void both(const auto& call) {
    call(paired);
    call(exact);
  }

  /// The largest error in the root of the precision, relative to the norm of its column.
  [[nodiscard]] double error() const {
    const auto found = state_of(paired).factor().root().cast<long double>().eval();
    const auto wanted = state_of(exact).factor().root();
    const auto errors = (found - wanted).colwise().norm().cwiseQuotient(wanted.colwise().norm());
    return static_cast<double>(errors.maxCoeff<Eigen::PropagateNaN>());
  }

  long_run::Model<float> paired;
  long_run::Model<long double> exact;
};

struct Stream {
  void next() {
    for (double& entry : x) entry = uniform(random);
    x(2) += x(0);
    y = 1 + 2 * x(0) - x(1) + x(2) + uniform(random);
  }

  std::mt19937_64 random{1};
  std::uniform_real_distribution<double> uniform{-1, 1};
  Vector3d x;
  double y = 0;
};

TEST_CASE("A double keeps 48 bits as a pair, and a pair loses none as a double") {
  Stream stream;
  for (int exponent = -100; exponent <= 125; ++exponent) {
    stream.next();
    for (const double digits : {1.0, -1.0, 1 - 0x1p-30, 0x1p-40 - 1, 1 + 0x1p-30, stream.x(0)}) {
      const double value = std::ldexp(digits, exponent);
      const FloatPair pair = FloatPair{} + to_pair(value);
      double back = 0;
      store(pair, back);
      CAPTURE(value);
      REQUIRE_THAT(back, WithinRel(value, 0x1p-47));
      REQUIRE(back == double{pair.high} + double{pair.low});
    }
  }
  double zero = 1;
  store(to_pair(1e-300), zero);
  CHECK(zero == 0);
}

TEST_CASE("Pairs keep twelve digits in any units, inside the range of a float and beyond") {
  for (const double unit : {1.0, 1e-30, 1e-9, 1e-7, 1e7, 1e14, 1e16, 1e30}) {
    for (const double weight : {1.0, 1e-30, 1e-17, 1e17, 1e40}) {
      CAPTURE(unit, weight);
      const Vector3d units(unit, 1, 1 / unit);
      const Eigen::Vector4d variances(1, 1 / unit / unit, 1, unit * unit);
      Twins twins(blr::prior::diagonal_variance(Eigen::Vector4d::Zero(), variances / weight));
      Stream stream;
      for (int i = 0; i < 60; ++i) {
        stream.next();
        const double outlier = i % 20 == 9 ? 100 : 1;
        twins.both([&](auto& model) {
          if (i % 2 == 0) model.forget(0.875);
          model.update(Vector3d(outlier * stream.x.cwiseProduct(units)), stream.y,
                       precision_weight(weight));
        });
      }
      CHECK(twins.error() < 1e-12);
      const Vector3d x = stream.x.cwiseProduct(units);
      const auto found = twins.paired.predict(x);
      const auto wanted = twins.exact.predict(x);
      CHECK_THAT(found.mean(), WithinRel(static_cast<float>(wanted.mean()), 2e-7F));
      CHECK_THAT(found.stddev(), WithinRel(static_cast<float>(wanted.stddev()), 3e-7F));
    }
  }
}

TEST_CASE("In pairs, an offset costs no digit of a float, in slopes or in forecasts") {
  for (const double offset : {10.0, 4e3, 1e5, 1.7e9}) {
    CAPTURE(offset);
    Twins twins(blr::prior::isotropic_variance(10).with_flat_intercept());
    Stream stream;
    for (int i = 0; i < 500; ++i) {
      stream.next();
      const Vector3d x = stream.x + Vector3d(offset, 0, 0);
      if (i < 100) {
        twins.both([&](auto& model) { model.update(x, stream.y); });
        continue;
      }
      const auto found = twins.paired.observe(x, stream.y);
      const auto wanted = twins.exact.observe(x, stream.y);
      REQUIRE_THAT(found.mean(), WithinAbs(static_cast<double>(wanted.mean()), 1e-6));
      REQUIRE_THAT(found.variance(), WithinRel(static_cast<float>(wanted.variance()), 3e-7F));
    }
    for (int j = 1; j < 4; ++j) {
      const auto slope = static_cast<float>(twins.exact.posterior().mean()(j));
      CHECK_THAT(twins.paired.posterior().mean()(j), WithinRel(slope, 2e-7F));
    }
  }
}

TEST_CASE("Rows that entered in pairs can be removed") {
  Twins twins(blr::prior::isotropic_variance(10));
  Stream added;
  Stream removed;
  for (int i = 0; i < 300; ++i) {
    added.next();
    twins.both([&](auto& model) { model.update(added.x, added.y); });
    if (i < 20) continue;
    removed.next();
    twins.both([&](auto& model) { model.remove(removed.x, removed.y); });
  }
  CHECK(twins.error() < 1e-11);
}

TEST_CASE("In pairs, a refused row changes nothing") {
  Twins twins(blr::prior::isotropic_variance(10));
  for (int i = 0; i < 3; ++i) twins.paired.update({1, 2, 3}, 4);
  const auto before = state_of(twins.paired).factor().root();
  for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity(), 1e39}) {
    const Status status = bad == 1e39 ? Status::overflow : Status::not_finite;
    CHECK(twins.paired.try_update({1, 2, 3}, bad) == status);
    for (int j = 0; j < 3; ++j) {
      Vector3d x(1, 2, 3);
      x(j) = -bad;
      CHECK(twins.paired.try_update(x, 4) == status);
    }
  }
  CHECK(state_of(twins.paired).factor().root() == before);
}

// The rows say nothing along (0, 1, 1, -1), where the variance must stay the prior's.
TEST_CASE("In pairs, a direction that no row excites is either right or refused") {
  int answers = 0;
  for (double variance = 1e14; variance < 1e32; variance *= 10) {
    CAPTURE(variance);
    Twins twins(blr::prior::isotropic_variance(variance));
    Stream stream;
    for (int i = 0; i < 1000; ++i) {
      stream.next();
      const double a = std::round(stream.x(0) * 0x1p20) / 0x1p20;
      const double b = std::round(stream.x(1) * 0x1p20) / 0x1p20;
      twins.paired.update(Vector3d(a, b, a + b), stream.y, precision_weight(1e6));
    }
    std::optional<long_run::Model<float>::Prediction> along;
    if (twins.paired.try_latent({1, 1, -1}, along) != Status::ok) continue;
    ++answers;
    CHECK_THAT(along->variance(), WithinRel(3 * variance, 0.01));
  }
  CHECK(answers > 0);
}

TEST_CASE("Pairs keep up with doubles once the sums are past 2^24") {
  long_run::compare(5000, 1e8, [&](std::int64_t /*rows*/, const long_run::Gap& gap) {
    CHECK(std::max(gap.mean, gap.variance) <= 1e-6);
  });
}

}  // namespace
}  // namespace pairs
