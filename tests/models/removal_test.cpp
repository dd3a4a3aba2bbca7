#include "support/streams.hpp"

namespace removal {
namespace {

using namespace streams;

TEST_CASE("A row that the data cannot hold is not removed") {
  auto model = unit_model(1);
  CHECK_REFUSED(not_positive_definite, "remove: the row cannot be removed", model.remove({0.6}, 2));
  CHECK(state_of(model) == state_of(unit_model(1)));

  model.update({0.5}, 1);
  const auto before = state_of(model);
  CHECK(model.try_remove({0.6}, 1.2) == Status::not_positive_definite);
  CHECK(model.try_remove({5}, 1) == Status::not_positive_definite);
  CHECK(model.try_remove({0.5}, 2) == Status::not_positive_definite);
  CHECK(model.try_remove({0.5}, 1, precision_weight(2)) == Status::not_positive_definite);
  CHECK(model.try_remove({not_a_number}, 1) == Status::not_finite);
  CHECK(model.try_remove({0.5}, infinite) == Status::not_finite);
  CHECK(model.try_remove({1e200}, 1) == Status::not_positive_definite);
  CHECK(model.try_remove({0.5}, 1e200) == Status::not_positive_definite);
  CHECK(model.try_remove({0.5, 1}, 1) == Status::size_mismatch);
  CHECK(model.try_remove({0.5}, 1, precision_weight(-1)) == Status::out_of_range);
  CHECK(model.try_remove({0.5}, 1, precision_weight(0)) == Status::ok);
  CHECK(state_of(model) == before);

  model.forget(0.5);
  CHECK_REFUSED(unsupported, "forgetting", model.remove({0.5}, 1));
}

TEST_CASE("A removal that would lose its digits is refused") {
  auto model = unit_model(1);
  model.update({1e7}, 1);
  const auto before = state_of(model);
  CHECK_REFUSED(digits_lost, "cannot be removed accurately", model.remove({1e7}, 1));
  CHECK(state_of(model) == before);

  // No one of these steps loses much, but together they would.
  auto stairs = unit_model(1);
  for (const double x : {1e1, 1e4, 1e7}) stairs.update({x}, 0);
  CHECK(stairs.try_remove({1e7}, 0) == Status::ok);
  CHECK(stairs.try_remove({1e4}, 0) == Status::digits_lost);
}

TEST_CASE("A removal that would magnify the targets' rounding past the residual is refused") {
  for (const double offset : {0.0, 3e15, 1e17, 2e17, 7e17}) {
    blr::BayesianLinearRegression<double, blr::Affine<>> model(
        blr::prior::isotropic_variance(1).with_flat_intercept(), blr::noise::variance(1),
        blr::Affine<>(1));
    model.update({0}, offset, precision_weight(1e4));
    model.update({16}, offset + 1.6e7);
    const Status status = model.try_remove({0}, offset, precision_weight(1e4));
    const double slope = model.posterior().mean()(1);
    CAPTURE(offset, slope);
    // One row says nothing of the slope, whose prior is N(0, 1).
    CHECK((status == Status::digits_lost || std::abs(slope) < 0.1));
  }
}

TEMPLATE_TEST_CASE("Removing rows, down to the fewest, gives the fit of the others", "", Model<>,
                   StudentModel) {
  for (const PriorKind kind :
       {PriorKind::correlated, PriorKind::flat_intercept, PriorKind::sparse, PriorKind::flat}) {
    auto model = empty<TestType>(kind);
    Problem<>(20).learn(model);
    Rows rows = observations(20);
    while (model.count() > blr::detail::state_of(model).flat_count()) {
      CAPTURE(kind, rows.size());
      const auto leaving = rows.begin() + std::ssize(rows) / 3;
      REQUIRE(leaving->remove_from(model) == Status::ok);
      rows.erase(leaving);
      CHECK(model.count() == std::ssize(rows));
      CHECK(Fit(kind, rows).error_of(model) <= 1e-10);
    }
    if (!rows.empty()) CHECK(rows[0].remove_from(model) == Status::digits_lost);
  }
}

TEST_CASE("A summary gives rows back") {
  Rows rows = observations(12);
  Summary summary(Problem<>::map());
  for (const Observation& row : rows) row.add_to(summary);
  for (; rows.size() > 5; rows.pop_back()) REQUIRE(rows.back().remove_from(summary) == Status::ok);
  auto model = empty<StudentModel>(PriorKind::correlated);
  model.update(summary);
  CHECK(Fit(PriorKind::correlated, rows).error_of(model) <= 1e-10);
}

/// By `place`: one input, the target, the whole row or the weight is too large.
Observation enlarged(int place, double size) {
  Observation row = observations(1, 5)[0];
  if (place < inputs) row.x(place) *= size;
  if (place == 3 || place == 4) row.y *= size;
  if (place == 4) row.x *= size;
  if (place == 5) row.weight *= size;
  return row;
}

TEMPLATE_TEST_CASE("Removing an outlier of any size is right, or refused with nothing changed", "",
                   Model<>, StudentModel) {
  const Rows rows = observations(10);
  for (const PriorKind kind : proper_enough) {
    const Fit expected(kind, rows);
    for (int place = 0; place < 6; ++place) {
      for (int decade = 0; decade <= 20; ++decade) {
        CAPTURE(kind, place, decade);
        const Observation outlier = enlarged(place, std::pow(10.0, decade));
        auto model = empty<TestType>(kind);
        outlier.add_to(model);
        for (const Observation& row : rows) row.add_to(model);
        const auto before = state_of(model);
        if (const Status status = outlier.remove_from(model); status == Status::ok) {
          CHECK(expected.error_of(model) <= (decade <= 3 ? 1e-8 : 4e-6));
        } else {
          CHECK(decade > 4);
          CHECK(status == Status::digits_lost);
          CHECK(state_of(model) == before);
        }
      }
    }
  }
}

TEMPLATE_TEST_CASE("A sentinel value among precise rows can be removed", "", Model<>,
                   StudentModel) {
  Rows rows = observations(100);
  dense::Random random(4);
  for (Observation& row : rows) {
    row = {row.x, 0.1 * (row.x.sum() + static_cast<double>(random.normal(1)(0))), 1};
  }
  for (const Observation& sentinel :
       {Observation{rows[0].x, 9999, 1}, Observation{VectorXd{{1, 9999, 0}}, 0.5, 1}}) {
    for (const PriorKind kind : {PriorKind::flat_intercept, PriorKind::flat}) {
      auto model = empty<TestType>(kind);
      sentinel.add_to(model);
      for (const Observation& row : rows) row.add_to(model);
      REQUIRE(sentinel.remove_from(model) == Status::ok);
      CHECK(Fit(kind, rows).error_of(model) <= 1e-6);
    }
  }
}

TEST_CASE("Several outliers are removed in turn to six digits, or refused") {
  const Rows rows = observations(10);
  const Fit expected(PriorKind::flat_intercept, rows);
  dense::Random random(6);
  int accepted = 0;
  for (int trial = 0; trial < 400; ++trial) {
    auto model = empty<StudentModel>(PriorKind::flat_intercept);
    Rows outliers = observations(3, static_cast<std::uint64_t>(trial) + 2);
    for (Observation& outlier : outliers) {
      const VectorXd sizes = (4 * as<double>(random.normal(features))).array().abs().exp();
      outlier.x.array() *= sizes.head(inputs).array();
      outlier.y *= sizes(inputs);
      outlier.add_to(model);
    }
    for (const Observation& row : rows) row.add_to(model);
    Status status = Status::ok;
    for (const Observation& outlier : outliers) {
      if (status == Status::ok) status = outlier.remove_from(model);
    }
    CAPTURE(trial);
    if (status == Status::ok) {
      ++accepted;
      CHECK(expected.error_of(model) <= 4e-6);
    } else {
      CHECK(status == Status::digits_lost);
    }
  }
  CHECK(accepted > 200);
}

TEMPLATE_TEST_CASE("Thousands of additions and removals leave the fit of what is held", "", Model<>,
                   StudentModel) {
  const Rows stream = observations(4000);
  for (const PriorKind kind : proper_enough) {
    auto model = empty<TestType>(kind);
    std::mt19937_64 random(1);
    Rows held;
    for (std::size_t step = 0; step < stream.size(); ++step) {
      CAPTURE(kind, step);
      stream[step].add_to(model);
      held.push_back(stream[step]);
      for (const std::size_t keep = 2 + random() % 40; held.size() > keep; held.pop_back()) {
        std::swap(held[random() % held.size()], held.back());
        REQUIRE(held.back().remove_from(model) == Status::ok);
      }
      if (step % 200 == 199) CHECK(Fit(kind, held).error_of(model) <= 1e-8);
    }
  }
}

TEST_CASE("Each try_ form returns what the plain one throws, and sets a result only on success") {
  auto model = empty<Model<>>(PriorKind::flat_intercept);
  std::optional<Model<>::Prediction> observed;
  std::optional<Model<>::Prediction> value;
  std::optional<Model<>::Posterior> weights;
  std::optional<double> evidence;
  CHECK(model.try_predict({1, 2, 3}, observed) == Status::undetermined);
  CHECK(model.try_latent({1, 2, 3}, value) == Status::undetermined);
  CHECK(model.try_posterior(weights) == Status::undetermined);
  CHECK(model.try_log_evidence(evidence) == Status::undetermined);

  const Rows rows = observations(6);
  for (const Observation& row : rows) {
    CHECK(model.try_update(row.x, row.y, precision_weight(row.weight)) == Status::ok);
  }
  CHECK(model.try_update({1, 2, 3}, not_a_number) == Status::not_finite);
  CHECK(model.try_update({1, 2, 1e200}, 1) == Status::overflow);
  CHECK(model.try_update({1, 2}, 1) == Status::size_mismatch);
  CHECK(model.try_update({1, 2, 3}, 1, precision_weight(-1)) == Status::out_of_range);
  CHECK(model.try_predict({1, infinite, 3}, observed) == Status::not_finite);
  CHECK(model.try_predict({1, 2}, observed) == Status::size_mismatch);
  CHECK(model.try_latent({1, 1e200, 3}, value) == Status::overflow);
  CHECK(!(observed || value || weights || evidence));
  CHECK(Fit(PriorKind::flat_intercept, rows).error_of(model) <= tolerance<>);

  REQUIRE(model.try_predict({1, 2, 3}, observed) == Status::ok);
  REQUIRE(model.try_latent({1, 2, 3}, value) == Status::ok);
  REQUIRE(model.try_posterior(weights) == Status::ok);
  REQUIRE(model.try_log_evidence(evidence) == Status::ok);
  const dense::Gaussian expected = moments(*weights).observed(Mat{{1, 1, 2, 3}}, 0);
  CHECK(error(observed->mean(), expected.mean(0)) <= tolerance<>);
  CHECK(error(value->variance(), expected.covariance(0)) <= tolerance<>);
  CHECK(error(observed->variance(), expected.covariance(0) + noise_variance) <= tolerance<>);
  CHECK(weights->mean() == model.posterior().mean());
  CHECK(*evidence == model.log_evidence());
}

}  // namespace
}  // namespace removal
