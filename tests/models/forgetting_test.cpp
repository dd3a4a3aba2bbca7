#include "support/long_run.hpp"
#include "support/streams.hpp"

namespace forgetting {
namespace {

using namespace streams;

Exact variance_along(const Mat& covariance, const Vec& direction) {
  return dense::sandwich(direction.transpose(), covariance)(0);
}

/// Whether `bound` - `covariance` is positive semi-definite, up to rounding.
bool is_within(const Mat& covariance, const Mat& bound) {
  return std::isfinite(dense::invert((1 + 1e-9L) * bound - covariance).log_determinant);
}

TEST_CASE("Forgetting leaves an empty model at its prior") {
  auto model = unit_model(1);
  model.forget(0.9);
  model.forget_along({1}, 0.9);
  model.update({1}, 2);
  CHECK(error(moments(model.posterior()), {Vec{{1}}, Mat{{0.5}}}) <= tolerance<>);
  CHECK(model.effective_count() == 1);
}

TEST_CASE("A stalled input does not wind the model up") {
  auto model = unit_model(2);
  for (int step = 0; step < 10'000; ++step) {
    model.forget(0.9);
    model.update({1, 1}, 2);
  }
  const dense::Gaussian posterior = moments(model.posterior());
  CHECK(error(posterior.mean, Vec::Constant(2, 20.0L / 21)) <= tolerance<>);
  CHECK(error(variance_along(posterior.covariance, Vec{{1, -1}}), 2) <= tolerance<>);
  CHECK(model.count() == 10'000);
  CHECK(error(model.effective_count(), 10) <= tolerance<>);
}

TEMPLATE_TEST_CASE("Forgetting discounts each row by its age, and never the prior", "", Model<>,
                   StudentModel) {
  for (const PriorKind kind :
       {PriorKind::correlated, PriorKind::flat_intercept, PriorKind::sparse, PriorKind::flat}) {
    auto model = empty<TestType>(kind);
    Summary summary(Problem<>::map());
    Rows seen;
    for (const Observation& row : observations(24)) {
      const double factor = std::array{0.9, 1.0, 0.625, 0.999}[seen.size() % 4];
      model.forget(factor);
      CHECK(summary.try_forget(factor) == Status::ok);
      for (Observation& old : seen) old.share *= factor;
      row.add_to(model);
      row.add_to(summary);
      seen.push_back(row);
      if (seen.size() < 8 && kind == PriorKind::flat) continue;

      CAPTURE(kind, seen.size());
      auto from_summary = empty<TestType>(kind);
      from_summary.update(summary);
      const Fit expected(kind, seen);
      CHECK(expected.error_of(model) <= tolerance<>);
      CHECK(expected.error_of(from_summary) <= tolerance<>);
    }
    CHECK(model.count() == 24);
  }
}

TEMPLATE_TEST_CASE("With no input at all, a model forgets its way back to the prior", "", Model<>,
                   StudentModel) {
  for (const PriorKind kind : {PriorKind::correlated, PriorKind::sparse}) {
    for (const double factor : {0.5, 1e-200, 5e-324}) {
      CAPTURE(kind, factor);
      auto model = empty<TestType>(kind);
      const Rows rows = observations(9);
      for (const Observation& row : rows) row.add_to(model);
      for (int step = 0; step < 1200; ++step) model.forget(factor);
      CHECK(Fit(kind, {}).error_of(model) <= tolerance<>);
      rows[0].add_to(model);
      CHECK(Fit(kind, {rows[0]}).error_of(model) <= tolerance<>);
    }
  }
}

TEST_CASE("Under a flat prior a faded direction is undetermined, until data return") {
  auto model = empty<Model<>>(PriorKind::flat);
  Rows rows = observations(8);
  for (const Observation& row : rows) row.add_to(model);
  for (int step = 0; step < 3000; ++step) {
    model.forget(0.5);
    rows[0].add_to(model);
  }
  CHECK_REFUSED(undetermined, "undetermined", model.posterior());
  for (const Observation& row : rows) row.add_to(model);
  rows[0].share = 3;
  CHECK(Fit(PriorKind::flat, rows).error_of(model) <= tolerance<>);
}

TEST_CASE("Under a flat prior a stall is refused before it can wind up the mean") {
  auto model = empty<Model<>>(PriorKind::flat);
  const auto plane = [](const VectorXd& x) { return 1 + x.sum(); };
  for (const Observation& row : observations(8)) model.update(row.x, plane(row.x));
  const VectorXd stalled{{0.3, 0.7, -0.1}};
  const VectorXd elsewhere{{1, -1, 2}};
  std::optional<Model<>::Prediction> answer;
  int answers = 0;
  for (int step = 0; step < 1000; ++step) {
    model.forget(0.9);
    model.update(stalled, plane(stalled) + 0.1);
    model.update(stalled, plane(stalled) - 0.1);
    if (model.try_latent(elsewhere, answer) != Status::ok) continue;
    ++answers;
    REQUIRE(error(answer->mean(), plane(elsewhere)) <= 1e-5);
  }
  CHECK(answers > 100);
  CHECK_REFUSED(undetermined, "forgetting", model.posterior());
}

TEST_CASE("Directional forgetting still follows a change after a long run") {
  auto model = unit_model(3);
  dense::Random random(5);
  for (int step = 0; step < 20'500; ++step) {
    const VectorXd x{{1, 5 + static_cast<double>(random.normal(1)(0)),
                      static_cast<double>(random.normal(1)(0))}};
    model.forget_along(x, 0.9);
    model.update(x, x(2) * (step < 20'000 ? 2 : 4));
  }
  // Each of three directions is discounted a third of the time, so 500 steps leave e^-17 of the
  // past.
  CHECK(error(model.posterior().mean()(2), 4) <= 1e-3);
}

TEST_CASE("A bad factor or direction is refused, and changes nothing") {
  Model<> model = Problem<>(9).model();
  Summary summary(Problem<>::map());
  Problem<>(9).learn(summary);
  const auto before = std::pair(state_of(model), state_of(summary));
  for (const double factor : {0.0, -0.5, 1.0000001, not_a_number, infinite}) {
    const Status status = std::isfinite(factor) ? Status::out_of_range : Status::not_finite;
    CHECK(model.try_forget(factor) == status);
    CHECK(summary.try_forget(factor) == status);
    CHECK(model.try_forget_along({1, 2, 3}, factor) == status);
  }
  CHECK_REFUSED(out_of_range, "forget: the factor is 2", model.forget(2));
  CHECK_REFUSED(out_of_range, "forget_along: the factor is 0", model.forget_along({1, 2, 3}, 0));
  CHECK(model.try_forget_along({1, not_a_number, 3}, 0.5) == Status::not_finite);
  CHECK(model.try_forget_along({1, 2}, 0.5) == Status::size_mismatch);
  CHECK(model.try_forget_along({1, 1e200, 3}, 0.5) == Status::overflow);
  model.forget(1);
  model.forget_along({1, 2, 3}, 1);
  CHECK(std::pair(state_of(model), state_of(summary)) == before);
}

TEST_CASE("Directional forgetting takes a share of what the data know in one direction") {
  for (const PriorKind kind :
       {PriorKind::correlated, PriorKind::flat_intercept, PriorKind::sparse, PriorKind::flat}) {
    CAPTURE(kind);
    auto model = empty<Model<>>(kind);
    for (const Observation& row : observations(12)) row.add_to(model);
    const dense::Gaussian before = moments(model.posterior());
    const Mat pick = kind == PriorKind::sparse ? Mat{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 0, 1}}
                                               : dense::identity(features);
    const Mat root = dense::product(prior_rows(kind).leftCols(features), pick.transpose());
    const Mat covariance = dense::sandwich(pick, before.covariance);
    const Mat precision = dense::inverse(covariance);
    const Mat data = precision - dense::product(root.transpose(), root) / noise_variance;
    const Vec v = dense::product(covariance, dense::product(pick, Vec{{1, 0.5, -2, 3}}));
    const Vec known = dense::product(data, v);
    const Mat after =
        dense::inverse(precision - 0.25L * dense::product(known, known.transpose()) / known.dot(v));

    CHECK(model.try_forget_along({0.5, -2, 3}, 0.75) == Status::ok);
    CHECK(error(moments(model.posterior()),
                {before.mean, dense::sandwich(pick.transpose(), after)}) <= tolerance<>);
    CHECK(model.try_remove({0.5, -2, 3}, 1) == Status::unsupported);
    if (kind != PriorKind::flat) CHECK_REFUSED(unsupported, "forget_along", model.log_evidence());
  }
}

TEST_CASE("Directional forgetting keeps the estimates that a stalled input does not excite") {
  auto model = unit_model(3);
  for (int i = 0; i < 99; ++i) {
    model.update({1, 0, 0}, 1);
    model.update({0, 1, 0}, 2);
    model.update({0, 0, 1}, 3);
  }
  for (int step = 0; step < 5000; ++step) {
    model.forget_along({1, 1, 0}, 0.9);
    model.update({1, 1, 0}, 7);
  }
  const dense::Gaussian after = moments(model.posterior());
  CHECK(error(after.mean, Vec{{3.005L, 3.995L, 2.97L}}) <= 1e-10);
  CHECK(error(variance_along(after.covariance, Vec{{1, -1, 0}}), 0.02L) <= 1e-10);
  CHECK(error(after.covariance(2, 2), 0.01L) <= 1e-10);
  CHECK(error(variance_along(after.covariance, Vec{{1, 1, 0}}), 2.0L / 21) <= 1e-10);
}

TEST_CASE("No variance exceeds the prior's, under either kind of forgetting") {
  const Rows rows = observations(40);
  for (const double factor : {0.99, 0.5, 1e-3, 1e-30}) {
    for (const bool is_directional : {false, true}) {
      auto model = empty<Model<>>(PriorKind::correlated);
      const Mat prior = as<Exact>(model.prior().covariance());
      // Varied rows; a stall; a stall with no data; then varied rows with no data.
      for (std::size_t step = 0; step < 2000; ++step) {
        const Observation& row = rows[step < 40 || step >= 1500 ? step % 40 : 0];
        is_directional ? model.forget_along(row.x, factor) : model.forget(factor);
        if (step < 1000) row.add_to(model);
        if (step % 100 != 99) continue;
        CAPTURE(factor, is_directional, step);
        CHECK(is_within(as<Exact>(model.posterior().covariance()), prior));
        CHECK(model.posterior().mean().norm() < 100);
      }
    }
  }
}

TEMPLATE_TEST_CASE("Directional forgetting does not depend on units", "", Model<>, StudentModel) {
  const auto run = [](const VectorXd& units, double y_unit) {
    const VectorXd variances = VectorXd{{2, 3, 0.5, 4}}.cwiseQuotient(units.cwiseAbs2());
    auto model = [&] {
      if constexpr (is_student<TestType>) {
        return TestType(blr::prior::sparse_variance(variances), blr::noise::jeffreys(),
                        Problem<>::map());
      } else {
        return TestType(blr::prior::sparse_variance(VectorXd(y_unit * y_unit * variances)),
                        blr::noise::stddev(y_unit / 2), Problem<>::map());
      }
    }();
    for (Observation row : observations(60)) {
      row.x.array() *= units.tail(inputs).array();
      row.y *= y_unit;
      model.forget_along(row.x, 0.8);
      row.add_to(model);
    }
    const Mat back = Vec(as<Exact>(units) / y_unit).asDiagonal();
    return moments(model.posterior()).observed(back, 0);
  };
  CHECK(error(run(VectorXd{{1, 1e-30, 3e7, 1e40}}, 1e-20), run(VectorXd::Ones(features), 1)) <=
        tolerance<>);
}

TEST_CASE("Directional forgetting waits for a flat prior to be overcome, then follows the noise") {
  StudentModel model(blr::prior::flat(), blr::noise::jeffreys(), Problem<>::map());
  dense::Random random(3);
  for (int step = 0; step < 3000; ++step) {
    const VectorXd x = as<double>(random.normal(inputs));
    const auto before = state_of(model);
    model.forget_along(x, 0.995);
    if (step < features) CHECK(state_of(model) == before);
    model.update(x, x.sum() + (step < 1000 ? 3 : 0.5) * static_cast<double>(random.normal(1)(0)));
  }
  // The estimate rests on about 400 rows, so its standard error is 7%.
  CHECK(error(model.noise_variance(), 0.25) < 0.25);
  CHECK(error(model.posterior().degrees_of_freedom(), 200) < 1e-3);
}

TEST_CASE("A float model keeps up with a double one, also once its sums are past 2^24") {
  for (const double head_start : {0.0, 1e8}) {
    long_run::compare(20'000, head_start, [&](std::int64_t rows, const long_run::Gap& gap) {
      CAPTURE(head_start, rows);
      CHECK(std::max(gap.mean, gap.variance) <= tolerance<float>);
    });
  }
}

}  // namespace
}  // namespace forgetting
