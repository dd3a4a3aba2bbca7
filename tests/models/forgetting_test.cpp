#include "blr/models/multi_output_regression.hpp"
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
    for (const double factor : {0.5, 1e-200, 5e-324, 0.0}) {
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
  for (const double factor : {-1e-300, -0.5, 1.0000001, not_a_number, infinite}) {
    const Status status = std::isfinite(factor) ? Status::out_of_range : Status::not_finite;
    CHECK(model.try_forget(factor) == status);
    CHECK(summary.try_forget(factor) == status);
    CHECK(model.try_forget_along({1, 2, 3}, factor) == status);
  }
  CHECK_REFUSED(out_of_range, "forget: the factor is 2", model.forget(2));
  CHECK_REFUSED(out_of_range, "forget_along: the factor is -1", model.forget_along({1, 2, 3}, -1));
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
  for (const double factor : {0.99, 0.5, 1e-3, 1e-30, 0.0}) {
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

TEST_CASE("Directional forgetting sees a row only through its features over its noise") {
  const auto run = [](double variance, bool scales_rows) {
    blr::BayesianLinearRegression<double, blr::Identity<>> model(
        blr::prior::isotropic_variance(4), blr::noise::variance(variance), blr::Identity<>(inputs));
    for (Observation row : observations(300)) {
      row.weight *= variance / 0.01;
      if (scales_rows) {
        row = {row.x * std::sqrt(row.weight), row.y * std::sqrt(row.weight), 1};
      }
      model.forget_along(row.x, 0.9);
      row.add_to(model);
    }
    return moments(model.posterior());
  };
  for (const double variance : {1e-12, 100.0, 1e12}) {
    CHECK(error(run(variance, false), run(0.01, false)) <= tolerance<>);
    CHECK(error(run(variance, true), run(0.01, false)) <= tolerance<>);
  }
}

/// The rows that the slope needs to cover 95% of a jump. The rows from `first` on, `count` of them,
/// have the input `size`.
int rows_to_track(int first, int count, double size, int ordinary) {
  auto model = unit_model(2);
  dense::Random random(7);
  const auto step = [&](double u, double slope) {
    model.forget_along({1, u}, 0.98);
    model.update({1, u}, 1 + slope * u);
  };
  const auto input = [&] { return static_cast<double>(random.normal(1)(0)); };
  for (int i = 0; i < first + count + ordinary; ++i) {
    const double u = input();
    step(i >= first && i < first + count ? size : u, 2);
  }
  int rows = 0;
  for (; rows < 2000 && model.posterior().mean()(1) < 2.95; ++rows) step(input(), 3);
  return rows;
}

TEST_CASE("Outlying inputs do not stop directional forgetting from tracking") {
  // Each of two directions keeps 0.99 a row, and 0.99^300 is 5%.
  for (const int rows : {rows_to_track(0, 0, 0, 1000), rows_to_track(0, 1, 1e4, 12'000),
                         rows_to_track(500, 1, 1e4, 3000), rows_to_track(500, 3, 1e6, 4000)}) {
    CHECK((rows > 200 && rows < 400));
  }
}

TEST_CASE("Directional forgetting holds its estimate through a long stall, and tracks after it") {
  auto model = unit_model(3);
  dense::Random random(9);
  const auto run = [&](int rows, double spread, double slope) {
    for (int i = 0; i < rows; ++i) {
      const VectorXd noise = spread * as<double>(random.normal(2));
      const VectorXd x{{1, 0.3 + noise(0), -0.7 + noise(1)}};
      model.forget_along(x, 0.8);
      model.update(x, x(0) + slope * x(1));
    }
    return model.posterior().marginal(1);
  };
  run(300, 1, 2);
  const auto early = run(200, 0, 2);
  const auto late = run(5000, 0, 2);
  CHECK(error(late.variance(), early.variance()) <= 1e-6);
  CHECK(error(late.mean(), early.mean()) <= 1e-6);
  CHECK(error(run(400, 1, 5).mean(), 5) <= 1e-3);
}

TEST_CASE("A factor of zero erases the rows of a model, a summary and several targets") {
  using Many = blr::MultiOutputRegression<double, blr::Affine<>>;
  const Rows rows = observations(12);
  const Rows later(rows.begin() + 6, rows.end());
  for (const PriorKind kind : {PriorKind::flat_intercept, PriorKind::sparse, PriorKind::flat}) {
    for (const double factor : {std::exp(-1000.0), 1e-310}) {
      CAPTURE(kind, factor);
      auto model = empty<Model<>>(kind);
      auto many = empty<Many>(kind, Index{2});
      Summary summary(Problem<>::map());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (i == 6) {
          model.forget_along(rows[i].x, 0.5);
          model.forget(factor);
          many.forget(factor);
          summary.forget(factor);
          CHECK(model.effective_count() == 0);
          if (kind != PriorKind::sparse) {
            CHECK_REFUSED(undetermined, "forgetting", model.posterior());
          }
        }
        const double y = i < 6 ? 1e150 : rows[i].y;
        model.update(rows[i].x, y, precision_weight(rows[i].weight));
        summary.update(rows[i].x, y, precision_weight(rows[i].weight));
        many.update(rows[i].x, {0, y}, precision_weight(rows[i].weight));
      }
      auto from_summary = empty<Model<>>(kind);
      from_summary.update(summary);
      for (const Model<>& result : {model, many.output(1), from_summary}) {
        CHECK(Fit(kind, later).error_of(result) <= tolerance<>);
      }
    }
  }
}

TEST_CASE("One target of several is refused wherever its own model is") {
  auto model = empty<Model<>>(PriorKind::flat);
  auto many = empty<blr::MultiOutputRegression<double, blr::Affine<>>>(PriorKind::flat, Index{2});
  const Rows rows = observations(8);
  std::optional<Model<>::Posterior> result;
  for (std::size_t step = 0; step < 70; ++step) {
    const Observation& row = rows[step < rows.size() ? step : 0];
    model.forget(0.5);
    many.forget(0.5);
    Model<> output = many.output(1);
    model.update(row.x, row.y);
    output.update(row.x, row.y);
    many.update(row.x, {0, row.y});
    CHECK(output.try_posterior(result) == model.try_posterior(result));
  }
  CHECK(model.try_posterior(result) == Status::undetermined);
}

TEMPLATE_TEST_CASE("A stuck sensor never stops a stream under the Jeffreys prior", "", float,
                   double) {
  using Stream = Model<TestType, blr::Dynamic, blr::UnknownNoise>;
  const Problem<TestType> problem(60);
  const auto jeffreys = blr::noise::jeffreys();
  for (const Stream& start :
       {Stream(blr::prior::isotropic_variance(9).with_flat_intercept(), jeffreys, problem.map()),
        Stream(blr::prior::flat(), jeffreys, problem.map())}) {
    const auto feed = [&](Stream& model, int rows, std::optional<double> stuck) {
      std::optional<typename Stream::Prediction> forecast;
      for (int step = 0; step < rows; ++step) {
        const Index i = step % 60;
        model.forget(0.875);
        model.update(problem.input(i), stuck.value_or(problem.y(i)));
        if (!stuck) continue;
        REQUIRE(model.try_predict(problem.input(i), forecast) == Status::ok);
        REQUIRE(forecast->scale() > 0);
      }
    };
    Stream steady = start;
    feed(steady, 300, std::nullopt);
    for (const double stuck : {0.0, 5.0}) {
      Stream model = steady;
      feed(model, 5600, stuck);  // 0.875^5600 underflows a double
      CHECK(std::abs(model.predict(problem.query(0)).mean() - stuck) <= 1e-6);
      feed(model, 300, std::nullopt);
      CHECK(error(moments(model.posterior()), moments(steady.posterior())) <= tolerance<TestType>);
    }
  }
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
