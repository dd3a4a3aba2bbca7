#include "blr/models/multi_output_regression.hpp"
#include "support/streams.hpp"

namespace multi_output {
namespace {

using namespace streams;

template <class Scalar, class Noise>
struct Several {
  using Many = blr::MultiOutputRegression<Scalar, blr::Affine<>, Noise>;
  using Matrix = blr::Matrix<Scalar>;
  using Vector = blr::Vector<Scalar>;
  static constexpr Index targets = 7;
  static constexpr Exact close = std::same_as<Scalar, float> ? tolerance<float> : 1e-10L;

  /// Two unrelated targets, a copy, a combination, a constant, zeros and one in other units.
  explicit Several(Index count) : problem(count), values(count, targets) {
    const Vector other = as<Scalar>(problem.random.normal(count));
    values << problem.y, other, problem.y, 2 * problem.y - other, Vector::Constant(count, 7),
        Vector::Zero(count), 1e6 * other;
  }

  static Many empty_model(PriorKind kind) {
    return empty<Many, std::same_as<Noise, blr::UnknownNoise>>(kind, targets);
  }

  void check(const Many& many, PriorKind kind, Exact share = 1) const {
    const Matrix means = many.mean();
    const auto observed = many.predict(problem.query(0));
    const auto value = many.latent(problem.query(0));
    const auto all_observed = many.predict_batch(problem.queries);
    const auto all_values = many.latent_batch(problem.queries);
    Exact evidence = 0;
    for (Index k = 0; k < targets; ++k) {
      CAPTURE(kind, k, values.rows());
      Rows rows;
      for (Index i = 0; i < values.rows(); ++i) {
        rows.push_back({as<double>(problem.input(i)), values(i, k), problem.weights(i), share});
      }
      const auto one = many.output(k);
      CHECK(one.count() == values.rows());
      CHECK(Fit(kind, rows).error_of(one) <= close);
      evidence += one.log_evidence();

      const auto expected = one.predict_batch(problem.queries);
      const auto expected_values = one.latent_batch(problem.queries);
      const auto place = static_cast<std::size_t>(k);
      CHECK(error(means.col(k), one.posterior().mean()) <= close);
      CHECK(error(all_observed[place].mean(), expected.mean()) <= close);
      CHECK(error(all_observed[place].variance(), expected.variance()) <= close);
      CHECK(error(all_values[place].variance(), expected_values.variance()) <= close);
      CHECK(error(observed[k].mean(), expected[0].mean()) <= close);
      CHECK(error(observed[k].variance(), expected[0].variance()) <= close);
      CHECK(error(value[k].variance(), expected_values[0].variance()) <= close);
    }
    CHECK(error(many.log_evidence(), evidence) <= close);
  }

  Problem<Scalar> problem;
  Matrix values;
};

using Known = Several<double, blr::KnownNoise>;
using Kinds =
    std::tuple<Known, Several<double, blr::UnknownNoise>, Several<float, blr::KnownNoise>>;

TEMPLATE_LIST_TEST_CASE("Several targets equal separate models, by rows and by batches", "",
                        Kinds) {
  using Vector = typename TestType::Vector;
  for (const Index count : {3, 40, 1500}) {
    const TestType data(count);
    for (const PriorKind kind : proper_enough) {
      auto many = TestType::empty_model(kind);
      many.update_batch(data.problem.X, data.values, precision_weight(data.problem.weights));
      data.check(many, kind);
      if (count > 40) continue;

      many = TestType::empty_model(kind);
      for (Index i = 0; i < count; ++i) {
        many.update(data.problem.input(i), Vector(data.values.row(i).transpose()),
                    precision_weight(data.problem.weights(i)));
      }
      data.check(many, kind);
      many.forget(0.75);
      data.check(many, kind, 0.75);
    }
  }
}

/// Each target against its own model, which has a whole triangle.
template <class Feed>
void check_many_targets(Index features, Index targets, const MatrixXd& values, const Feed& feed) {
  using Map = blr::Affine<>;
  const auto prior = blr::prior::isotropic_variance(3).with_flat_intercept();
  blr::MultiOutputRegression<double, Map, blr::UnknownNoise> many(
      targets, prior, blr::noise::jeffreys(), Map(features - 1));
  feed(many, values);
  const MatrixXd queries = MatrixXd::Random(11, features - 1);
  const auto all = many.predict_batch(queries);
  const auto first = many.predict(queries.row(0));
  for (Index k = 0; k < targets; k += 1 + targets / 20) {
    CAPTURE(features, targets, k);
    blr::BayesianLinearRegression<double, Map, blr::UnknownNoise> one(prior, blr::noise::jeffreys(),
                                                                      Map(features - 1));
    feed(one, VectorXd(values.col(k)));
    const auto expected = one.predict_batch(queries);
    CHECK(all[static_cast<std::size_t>(k)].mean().isApprox(expected.mean(), 1e-10));
    CHECK(all[static_cast<std::size_t>(k)].variance().isApprox(expected.variance(), 1e-9));
    CHECK(error(first[k].mean(), expected[0].mean()) <= 1e-9);
  }
}

TEST_CASE("Targets past the features' last group need no rows of their own") {
  const auto shape = GENERATE(std::pair<Index, Index>{8, 2}, std::pair<Index, Index>{3, 14},
                              std::pair<Index, Index>{21, 13}, std::pair<Index, Index>{104, 7});
  const Index features = shape.first;
  const Index targets = shape.second;
  constexpr Index rows = 1400;
  const MatrixXd X = MatrixXd::Random(rows, features - 1);
  MatrixXd values = MatrixXd::Random(rows, targets);
  values.col(targets - 1) *= 1e9;
  // Equal residuals, a large offset and a zero target each close the Gram route.
  if (GENERATE(false, true)) {
    values.col(0) = 1e-3 * values.col(0).array() + 1e3 * X.col(0).array() + 1e3;
    values.col(targets / 2).setZero();
    values.col(1) = values.col(0);
  }
  check_many_targets(features, targets, values, [&](auto& model, const auto& Y) {
    model.update_batch(X.topRows(5), Y.topRows(5));
    for (Index i = 5; i < 30; ++i) {
      if constexpr (requires { model.targets(); }) {
        model.update(X.row(i), Y.row(i));
      } else {
        model.update(X.row(i), Y(i));
      }
    }
    model.update_batch(X.middleRows(30, 70), Y.middleRows(30, 70));
    model.forget(0.9);
    model.update_batch(X.bottomRows(rows - 100), Y.bottomRows(rows - 100));
  });
}

TEST_CASE("A hundred thousand targets fit in memory, and their summaries merge") {
  constexpr Index targets = 100'000;
  const MatrixXd X = MatrixXd::Random(16, 2);
  const MatrixXd values = MatrixXd::Random(16, targets);
  using Summary = blr::MultiOutputSummary<double, blr::Affine<>>;
  check_many_targets(3, targets, values, [&](auto& model, const auto& Y) {
    if constexpr (requires { model.targets(); }) {
      Summary upper(targets, blr::Affine<>(2));
      Summary lower = upper;
      upper.update_batch(X.topRows(15), Y.topRows(15));
      lower.update(X.row(15), Y.row(15));
      lower.merge(upper);
      model.update(lower);
      CHECK_REFUSED(size_mismatch, "number of targets is 2",
                    model.update(Summary(2, blr::Affine<>(2))));
    } else {
      model.update_batch(X, Y);
    }
  });
  CHECK_REFUSED(too_large, "the limit is", Summary(1 << 21, blr::Affine<>(1000)));
}

TEST_CASE("A model of several targets refuses bad input, and changes nothing") {
  CHECK_REFUSED(out_of_range, "the number of targets is 0",
                empty<Known::Many, false>(PriorKind::sparse, Index{0}));
  Known data(300);
  auto many = Known::empty_model(PriorKind::flat_intercept);
  CHECK_REFUSED(undetermined, "mean", many.mean());
  CHECK_REFUSED(undetermined, "predict", many.predict(data.problem.query(0)));
  std::optional<Known::Many::Predictions> forecast;
  std::optional<double> evidence;
  CHECK(many.try_predict(data.problem.query(0), forecast) == Status::undetermined);
  CHECK(many.try_log_evidence(evidence) == Status::undetermined);
  CHECK_FALSE((forecast || evidence));
  const auto weights = precision_weight(data.problem.weights);
  many.update_batch(data.problem.X, data.values, weights);
  REQUIRE(many.try_latent(data.problem.query(0), forecast) == Status::ok);
  CHECK(forecast->variance() == many.latent(data.problem.query(0)).variance());

  const VectorXd x = data.problem.query(0);
  VectorXd y = VectorXd::Ones(Known::targets);
  CHECK(many.try_update(x, y, precision_weight(0)) == Status::ok);
  CHECK(many.try_update(x, x) == Status::size_mismatch);
  CHECK(many.try_forget(-1) == Status::out_of_range);
  y(5) = 1e200;
  CHECK(many.try_update(x, y) == Status::overflow);
  y(5) = not_a_number;
  CHECK_REFUSED(not_finite, "y(5) is nan", many.update(x, y));
  MatrixXd bad = data.values;
  bad(299, 6) = infinite;
  CHECK_REFUSED(not_finite, "(299, 6) is inf", many.update_batch(data.problem.X, bad, weights));
  CHECK_REFUSED(size_mismatch, "update_batch",
                many.update_batch(data.problem.X, MatrixXd(bad.leftCols(2)), weights));
  CHECK_REFUSED(out_of_range, "output", many.output(Known::targets));
  data.check(many, PriorKind::flat_intercept);
}

}  // namespace
}  // namespace multi_output
