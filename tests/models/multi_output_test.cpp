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
