// What must hold for every scalar type, at fixed and at dynamic size.

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include "support/regression.hpp"

namespace laws {
namespace {

using namespace regression;
using blr::precision_weight;

using Problems =
    std::tuple<Problem<float>, Problem<float, inputs>, Problem<double>, Problem<double, inputs>,
               Problem<long double>, Problem<long double, inputs>>;

template <class P>
using ScalarOf = typename P::Vector::Scalar;

template <class P>
constexpr Exact close = tolerance<ScalarOf<P>>;

TEMPLATE_LIST_TEST_CASE("Batch, rows in any order and merged shards give the dense posterior", "",
                        Problems) {
  // Few rows are rotated, more are reflected, and many take the Gram route.
  for (const Index rows : {3, 40, 1500}) {
    CAPTURE(rows);
    const TestType problem(rows);
    const auto batch = problem.model();

    auto shuffled = problem.empty_model();
    std::vector<Index> order(static_cast<std::size_t>(rows));
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937_64(1));
    for (const Index i : order) {
      shuffled.update(problem.input(i), problem.y(i), precision_weight(problem.weights(i)));
    }

    std::vector shards(3, blr::Summary<ScalarOf<TestType>, typename TestType::Map>(problem.map()));
    problem.learn(shards[0], 0, 1);
    problem.learn(shards[1], 1, rows / 2);
    problem.learn(shards[2], rows / 2, rows);
    shards[2].merge(shards[0]);
    auto merged = problem.empty_model();
    merged.update(shards[2]);
    merged.update(shards[1]);

    for (const auto& model : {batch, shuffled, merged}) {
      CHECK(model.count() == rows);
      CHECK(error(moments(model.posterior()), problem.posterior()) <= close<TestType>);
      CHECK(error(moments(model.prior()), problem.prior) <= close<TestType>);
      CHECK(error(model.log_evidence(), shuffled.log_evidence()) <= close<TestType>);
    }
  }
}

TEMPLATE_LIST_TEST_CASE("A posterior as the next prior equals all the data", "", Problems) {
  TestType problem(30);
  auto first = problem.empty_model();
  problem.learn(first, 0, 12);
  // The later rows are given four times the noise variance, and four times the weight.
  decltype(first) second(first.posterior(), blr::noise::variance(4 * problem.noise_variance),
                         problem.map());
  TestType heavier = problem;
  heavier.weights *= 4;
  heavier.learn(second, 12);
  CHECK(error(moments(second.posterior()), problem.posterior()) <= close<TestType>);
  CHECK(error(first.log_evidence() + second.log_evidence(),
              problem.marginal().log_pdf(as<Exact>(problem.y))) <= close<TestType>);
}

TEMPLATE_LIST_TEST_CASE("The evidence is the sum of one-step log densities, and the dense formula",
                        "", Problems) {
  TestType problem(25);
  CHECK(error(problem.model().log_evidence(), problem.marginal().log_pdf(as<Exact>(problem.y))) <=
        close<TestType>);

  problem.weights.setOnes();
  auto model = problem.empty_model();
  Exact sum = 0;
  for (Index i = 0; i < problem.y.size(); ++i) {
    sum += model.predict(problem.input(i)).log_pdf(problem.y(i));
    model.update(problem.input(i), problem.y(i));
    CHECK(error(model.log_evidence(), sum) <= close<TestType>);
  }
  CHECK(error(sum, problem.marginal().log_pdf(as<Exact>(problem.y))) <= close<TestType>);
}

TEMPLATE_LIST_TEST_CASE("Single, batch and joint queries give the dense answer", "", Problems) {
  const TestType problem(20);
  const auto model = problem.model();
  const auto check = [&](Exact noise, const auto& one, const auto& batch, const auto& joint) {
    const dense::Gaussian expected =
        problem.posterior().observed(problem.design(problem.queries), noise);
    CHECK(error(one.mean(), expected.mean(2)) <= close<TestType>);
    CHECK(error(one.variance(), expected.covariance(2, 2)) <= close<TestType>);
    CHECK(error(batch.mean(), expected.mean) <= close<TestType>);
    CHECK(error(batch.variance(), expected.covariance.diagonal()) <= close<TestType>);
    CHECK(error(moments(joint), expected) <= close<TestType>);
    CHECK(error(model.mean_function()(problem.queries), expected.mean) <= close<TestType>);
  };
  check(problem.noise_variance, model.predict(problem.query(2)),
        model.predict_batch(problem.queries), model.predict_joint(problem.queries));
  check(0, model.latent(problem.query(2)), model.latent_batch(problem.queries),
        model.latent_joint(problem.queries));
}

TEMPLATE_LIST_TEST_CASE("Other units give the same answer in those units", "", Problems) {
  using Scalar = ScalarOf<TestType>;
  // Powers of two keep the problem the same: about 1e60, or 1e9 for float.
  const Exact unit = std::ldexp(1.0L, std::same_as<Scalar, float> ? 30 : 200);
  for (const Index rows : {3, 40, 1500}) {
    const TestType problem(rows);
    for (const Exact y_unit : {1 / unit, 1.0L, unit}) {
      for (const Vec& x_units : {Vec{{1, unit, unit, unit}}, Vec{{1, 1 / unit, 1 / unit, 1 / unit}},
                                 Vec{{1, unit, 1, 1 / unit}}}) {
        CAPTURE(rows, y_unit, x_units(1), x_units(3));
        const Mat weight_units = (y_unit * x_units.cwiseInverse()).asDiagonal();
        TestType scaled = problem;
        scaled.X =
            as<Scalar>(dense::product(as<Exact>(problem.X), x_units.tail(inputs).asDiagonal()));
        scaled.y *= static_cast<Scalar>(y_unit);
        scaled.prior = problem.prior.observed(weight_units, 0);
        decltype(problem.model()) batch(
            scaled.library_prior(), blr::noise::variance(problem.noise_variance * y_unit * y_unit),
            problem.map());
        auto by_rows = batch;
        scaled.learn(batch);
        for (Index i = 0; i < rows; ++i) {
          by_rows.update(scaled.input(i), scaled.y(i), precision_weight(scaled.weights(i)));
        }

        const Exact log_evidence = problem.model().log_evidence() - rows * std::log(y_unit);
        const dense::Gaussian at_first =
            problem.posterior().observed(problem.design(problem.X).row(0), problem.noise_variance);
        for (const auto& model : {batch, by_rows}) {
          const dense::Gaussian back =
              moments(model.posterior()).observed(dense::inverse(weight_units), 0);
          CHECK(error(back, problem.posterior()) <= close<TestType>);
          CHECK(error(model.log_evidence(), log_evidence) <= close<TestType>);
          CHECK(error(model.predict(scaled.input(0)).stddev(),
                      y_unit * std::sqrt(at_first.covariance(0))) <= close<TestType>);
        }
      }
    }
  }
}

TEMPLATE_LIST_TEST_CASE("A refused call changes nothing", "", Problems) {
  TestType problem(2000);
  auto model = problem.model();
  const auto before = state_of(model);
  problem.X(1999, 2) = std::numeric_limits<ScalarOf<TestType>>::quiet_NaN();
  CHECK_REFUSED(not_finite, "X(1999, 2) is nan", problem.learn(model));
  CHECK_REFUSED(not_finite, "x(2) is nan", model.update(problem.input(1999), 1));
  CHECK(state_of(model) == before);
}

TEST_CASE("A model too large for the stack gives the dense answers") {
  constexpr Index size = 131;
  dense::Random random(1);
  const dense::Gaussian prior{random.normal(size), random.covariance(size)};
  const Mat X = random.normal(300, size - 1);
  const Vec y = random.normal(300);
  Model<> model(blr::prior::covariance(as<double>(prior.mean), as<double>(prior.covariance)),
                blr::noise::variance(3), blr::Affine<>(size - 1));
  model.update_batch(as<double>(X), Eigen::VectorXd(as<double>(y)));
  const dense::Gaussian expected = prior.given(dense::with_ones(X), y, Vec::Constant(300, 3));
  CHECK(error(moments(model.posterior()), expected) <= tolerance<>);
  const Mat queries = random.normal(5, size - 1);
  CHECK(error(moments(model.predict_joint(as<double>(queries))),
              expected.observed(dense::with_ones(queries), 3)) <= tolerance<>);
}

TEST_CASE("A float model stays right over a quarter of a million rows") {
  const Problem<float> problem(1000);
  auto by_rows = problem.empty_model();
  auto by_batches = problem.empty_model();
  constexpr int repeats = 250;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    problem.learn(by_batches);
    for (Index i = 0; i < problem.y.size(); ++i) {
      by_rows.update(problem.input(i), problem.y(i), precision_weight(problem.weights(i)));
    }
  }
  const dense::Gaussian expected = problem.posterior(Problem<float>::noise_variance / repeats);
  CHECK(error(moments(by_rows.posterior()), expected) <= tolerance<float>);
  CHECK(error(moments(by_batches.posterior()), expected) <= tolerance<float>);
}

}  // namespace
}  // namespace laws
