// The joint distribution of several values, made from a root of its covariance.

#include "blr/distributions/joint.hpp"

#include "support/regression.hpp"

namespace joint {
namespace {

using namespace regression;
using Normal = blr::Joint<double, blr::NormalShape<double>>;
using Student = blr::Joint<double, blr::StudentShape<double>>;

constexpr Index rank = 5;

struct Case {
  Case(Index size, double noise_variance) : noise(noise_variance) {
    dense::Random random(1);
    root = random.normal(size, rank);
    mean = random.normal(size);
    point = random.normal(size);
  }

  [[nodiscard]] blr::detail::Projection<double> projection() const {
    return {as<double>(mean), as<double>(root)};
  }
  [[nodiscard]] dense::Gaussian expected() const {
    return {mean, dense::product(root, root.transpose()) + noise * dense::identity(mean.size())};
  }

  double noise;
  Mat root;
  Vec mean;
  Vec point;
};

TEST_CASE("A joint distribution has the dense moments and density, with and without noise") {
  for (const Case& given : {Case(1, 0), Case(3, 0), Case(rank, 0), Case(1, 0.25), Case(3, 0.25),
                            Case(20, 0.25), Case(70, 3)}) {
    const Index size = given.mean.size();
    CAPTURE(size, given.noise);
    const dense::Gaussian expected = given.expected();
    const Normal normal(given.projection(), given.noise);
    CHECK(error(moments(normal), expected) <= tolerance<>);
    CHECK(error(normal.stddev(), expected.covariance.diagonal().cwiseSqrt()) <= tolerance<>);
    CHECK(error(normal.marginal(size - 1).variance(), expected.covariance(size - 1, size - 1)) <=
          tolerance<>);
    CHECK(error(normal.log_pdf(given.point), expected.log_pdf(given.point)) <= tolerance<>);

    const Student student(given.projection(), given.noise, blr::StudentShape<double>(4.5));
    CHECK(error(student.covariance(), expected.covariance * 4.5L / 2.5L) <= tolerance<>);
    CHECK(error(student.log_pdf(given.point), expected.student_log_pdf(given.point, 4.5)) <=
          tolerance<>);
  }
}

TEST_CASE("Joint draws have the joint moments") {
  const Case given(7, 2);
  const dense::Gaussian expected = given.expected();
  const Normal normal(given.projection(), given.noise);
  const Student student(given.projection(), given.noise, blr::StudentShape<double>(12));
  std::mt19937_64 rng(1);
  CHECK(dense::standard_errors(expected, [&] { return normal.sample(rng); }) <= 4);
  const dense::Gaussian wider{expected.mean, expected.covariance * 12 / 10};
  CHECK(dense::standard_errors(
            wider, [&] { return student.sample(rng); }, 10.0L / 8) <= 4);
}

TEST_CASE("A singular joint distribution has a covariance and draws, but no density") {
  Case repeated(3, 0);
  repeated.root.row(2) = repeated.root.row(0);
  repeated.mean(2) = repeated.mean(0);
  for (const Case& given : {repeated, Case(rank + 1, 0)}) {
    const Normal normal(given.projection(), 0);
    CHECK(error(moments(normal), given.expected()) <= tolerance<>);
    CHECK_REFUSED(not_positive_definite, "the distribution is singular",
                  normal.log_pdf(given.point));
  }
  std::mt19937_64 rng(1);
  const Eigen::VectorXd draw = Normal(repeated.projection(), 0).sample(rng);
  CHECK(error(draw(2), draw(0)) <= tolerance<>);
  CHECK(draw(0) != repeated.mean(0));
}

TEST_CASE("A joint distribution refuses bad arguments") {
  const Normal normal(Case(2, 1).projection(), 1);
  CHECK_REFUSED(out_of_range, "the index is 2", normal.marginal(2));
  CHECK_REFUSED(size_mismatch, "the size of the argument is 3", normal.log_pdf({1, 2, 3}));
  CHECK_REFUSED(not_finite, "the argument(1) is inf", normal.log_pdf({1, HUGE_VAL}));
}

}  // namespace
}  // namespace joint
