// A model that took a larger map, against one that had it from the start and saw zeros.

#include "blr/features/maps.hpp"
#include "blr/models/multi_output_regression.hpp"
#include "blr/models/wide_regression.hpp"
#include "support/regression.hpp"

namespace extending {
namespace {

using namespace regression;
using blr::Affine;
using Eigen::MatrixXd, Eigen::VectorXd;
namespace prior = blr::prior;

/// The last two of three inputs are zero in the first rows.
struct Growing : Problem<> {
  MatrixXd early;
  MatrixXd padded = MatrixXd::Zero(6, inputs);
  VectorXd targets;

  Growing()
      : Problem<>(10), early(as<double>(random.normal(6))), targets(as<double>(random.normal(6))) {
    padded.col(0) = early;
  }

  static auto old_prior() { return prior::diagonal_variance({1, -1}, {2, 3}); }
  static auto new_prior() { return prior::diagonal_variance({0.5, 2}, {4, 5}); }
  static auto whole_prior() { return prior::diagonal_variance({1, -1, 0.5, 2}, {2, 3, 4, 5}); }
};

template <class A, class B>
void check_same(const A& actual, const B& expected) {
  CHECK(actual.count() == expected.count());
  CHECK(error(actual.effective_count(), expected.effective_count()) < 1e-14);
  CHECK(error(moments(actual.posterior()), moments(expected.posterior())) < 1e-11);
  CHECK(error(actual.log_evidence(), expected.log_evidence()) < 1e-11);
}

TEST_CASE("A larger map keeps the counts, the prior, the noise and the forgetting") {
  const Growing data;
  const auto check = [&](auto small, auto whole) {
    small.update_batch(data.early, data.targets, blr::precision_weight(2));
    whole.update_batch(data.padded, data.targets, blr::precision_weight(2));
    small.forget(0.8);
    whole.forget(0.8);
    auto model = small.extended(whole.feature_map(), Growing::new_prior());
    check_same(model, whole);
    data.learn(model);
    data.learn(whole);
    check_same(model, whole);
    CHECK(model.try_remove(data.input(0), data.y(0)) == blr::Status::unsupported);
    model.forget(0);
    CHECK(error(model.posterior().mean(), Eigen::Vector4d(1, -1, 0.5, 2)) < 1e-14);
    CHECK(error(moments(model.posterior()), moments(whole.prior())) < 1e-14);
  };
  const auto known = blr::noise::stddev(0.5);
  const auto unknown = blr::noise::inverse_gamma(3, 2);
  check(Model<>(Growing::old_prior(), known, Affine<>(1)),
        Model<double, inputs>(Growing::whole_prior(), known));
  check(StudentModel(Growing::old_prior(), unknown, Affine<>(1)),
        StudentModel(Growing::whole_prior(), unknown, Problem<>::map()));
}

TEST_CASE("Summaries, several targets and wide models take a larger map") {
  const Growing data;
  const auto noise = blr::noise::stddev(0.5);
  Model<> whole(Growing::whole_prior(), noise, Problem<>::map());
  Model<> from_summary = whole;
  whole.update_batch(data.padded, data.targets);
  data.learn(whole);

  Summary small(Affine<>(1));
  small.update_batch(data.early, data.targets);
  Summary summary = small.extended(Problem<>::map());
  data.learn(summary);
  from_summary.update(summary);
  check_same(from_summary, whole);

  blr::WideRegression<double, Affine<>> narrow(Growing::old_prior(), noise, Affine<>(1));
  narrow.update_batch(data.early, data.targets);
  auto wide = narrow.extended(Problem<>::map(), Growing::new_prior());
  data.learn(wide);
  check_same(wide, whole);

  blr::MultiOutputRegression<double, Affine<>> few(9, Growing::old_prior(), noise, Affine<>(1));
  const Eigen::RowVectorXd multiples = Eigen::RowVectorXd::LinSpaced(9, 9, 1);
  few.update_batch(data.early, MatrixXd(data.targets * multiples));
  auto several = few.extended(Problem<>::map(), Growing::new_prior());
  several.update_batch(data.X, MatrixXd(data.y * multiples),
                       blr::precision_weight(VectorXd(data.weights)));
  check_same(several.output(8), whole);
}

TEST_CASE("New weights with a flat prior wait for their rows") {
  const Growing data;
  StudentModel small(prior::flat(), blr::noise::jeffreys(), Affine<>(1));
  StudentModel whole(prior::flat(), blr::noise::jeffreys(), Problem<>::map());
  small.update_batch(data.early, data.targets);
  whole.update_batch(data.padded, data.targets);
  auto model = small.extended(Problem<>::map(), prior::flat());
  CHECK_REFUSED(undetermined, "undetermined", model.predict(data.query(0)));
  data.learn(model);
  data.learn(whole);
  CHECK(error(moments(model.posterior()), moments(whole.posterior())) < 1e-12);
  CHECK(model.posterior().degrees_of_freedom() == 12);

  // Directional forgetting goes on, although its metric knew nothing of the new weights.
  small.forget_along({1}, 0.9);
  model = small.extended(Problem<>::map(), prior::flat());
  data.learn(model);
  const double gain = model.information_gain(data.query(0));
  model.forget_along(data.query(0), 0.5);
  CHECK(model.information_gain(data.query(0)) > 1.2 * gain);
}

TEST_CASE("A larger map must start with the old features") {
  const auto differs = [](const auto& old, const auto& larger) {
    using Old = std::remove_cvref_t<decltype(old)>;
    blr::detail::Witnesses<std::remove_cvref_t<decltype(larger)>> carried;
    return blr::detail::FirstFeatures(old, larger, blr::detail::Witnesses<Old>(), carried)
        .difference()
        .has_value();
  };
  using Bumps = blr::GaussianBasis<>;
  using Names = blr::OneHot<std::string>;
  CHECK(!differs(blr::Polynomial<1>(), Affine<>(3)));
  CHECK(!differs(Bumps({1990, 2000}, 1), Bumps({1990, 2000, 2010}, 1)));
  CHECK(differs(Bumps({1990, 2000}, 1), Bumps({1990, 2001, 2010}, 1)));
  CHECK(!differs(Names({"b", "c"}), Names({"b", "c", "a"})));
  CHECK(differs(Names({"b", "c"}), Names({"a", "b", "c"})));

  const Problem<> data(5);
  const auto model = data.model();
  const auto broad = prior::isotropic_variance(1);
  CHECK_REFUSED(size_mismatch, "does not start with the old features",
                Summary(Problem<>::map()).extended(blr::Identity<>(5)));
  CHECK_REFUSED(out_of_range, "it must be at least 5", model.extended(Problem<>::map(), broad));
  CHECK_REFUSED(size_mismatch, "the number of new features, 1",
                model.extended(Affine<>(4), Growing::new_prior()));
}

TEST_CASE("A user's larger map is tried at the inputs that were learnt") {
  const auto hinge = [](double knot, Index size) {
    return blr::feature_map<double>(size, [=](double x) {
      return VectorXd(VectorXd::Constant(size, std::max(x - knot, 0.0)));
    });
  };
  blr::Summary<double, decltype(hinge(0, 1))> summary(hinge(50, 1));
  summary.update(70, 1);
  CHECK_REFUSED(size_mismatch, "is 10", summary.extended(hinge(60, 2)));
  CHECK_REFUSED(size_mismatch, "is 10", summary.extended(hinge(50, 2)).extended(hinge(60, 3)));
}

}  // namespace
}  // namespace extending
