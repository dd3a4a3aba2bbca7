#include <cstdint>
#include <limits>

#include "blr/features/bases/bumps.hpp"
#include "support/regression.hpp"

namespace summaries {
namespace {

using namespace regression;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// [Φ y]ᵀ[Φ y]
Mat moments_of(const Problem<>& problem) {
  Mat rows(problem.y.size(), features + 1);
  rows << Problem<>::design(problem.X), as<Exact>(problem.y);
  return dense::product(rows.transpose(), rows);
}

Summary from_moments(const Mat& sums, std::int64_t count) {
  const MatrixXd rounded = as<double>(sums);
  return Summary::from_moments(
      Problem<>::map(), MatrixXd(rounded.topLeftCorner(features, features)),
      VectorXd(rounded.col(features).head(features)), rounded(features, features), count);
}

void check_holds(const Summary& summary, const Problem<>& problem) {
  Model<> model = problem.empty_model();
  model.update(summary);
  CHECK(summary.count() == problem.y.size());
  CHECK(error(moments(model.posterior()), problem.posterior()) <= tolerance<>);
  CHECK(error(model.log_evidence(), problem.marginal().log_pdf(as<Exact>(problem.y))) <=
        tolerance<>);
}

TEST_CASE("A summary takes rows, batches and other summaries") {
  const Problem<> problem(30);
  Summary summary(Problem<>::map());
  Summary other = summary;
  summary.merge(other);
  summary.update(problem.input(0), problem.y(0), blr::precision_weight(problem.weights(0)));
  problem.learn(summary, 1, 10);
  problem.learn(other, 10);
  summary.merge(other);
  check_holds(summary, problem);
  CHECK(other.count() == 20);
}

TEST_CASE("A summary merged with itself holds every row twice") {
  Problem<> problem(6);
  Summary summary(Problem<>::map());
  problem.learn(summary);
  summary.merge(summary);
  problem.X = problem.X.replicate(2, 1).eval();
  problem.y = problem.y.replicate(2, 1).eval();
  problem.weights = problem.weights.replicate(2, 1).eval();
  check_holds(summary, problem);
}

TEST_CASE("A merge that is refused changes nothing") {
  Summary summary(Problem<>::map());
  summary.update({1e151, 0, 0}, 1);
  const auto before = state_of(summary);
  CHECK_REFUSED(size_mismatch, "merge: the size of the summary is 3",
                summary.merge(Summary(blr::Affine<>(2))));
  CHECK_REFUSED(overflow, "merge: the squares of the data overflow", summary.merge(summary));
  CHECK(state_of(summary) == before);

  using Bumps = blr::GaussianBasis<double>;
  blr::Summary<double, Bumps> narrow(Bumps({0, 1}, 0.5));
  const blr::Summary<double, Bumps> wide(Bumps({0, 1}, 2));
  CHECK_REFUSED(size_mismatch, "another feature map", narrow.merge(wide));
}

TEST_CASE("Moments give the summary of their rows, also with few, collinear or exact rows") {
  for (const Index rows : {0, 1, 2, 4, 5, 40}) {
    for (int kind = 0; kind < 4; ++kind) {
      CAPTURE(rows, kind);
      Problem<> problem(rows);
      problem.weights.setOnes();
      if (kind == 1) problem.X.col(2) = 0.1 * problem.X.col(0) - 3 * problem.X.col(1);
      if (kind == 2) problem.X.col(1).setZero();
      if (kind == 3) problem.y = 0.7 * problem.X.col(0);
      check_holds(from_moments(moments_of(problem), rows), problem);
    }
  }
}

TEST_CASE("Moments are read in any units") {
  const Mat sums = moments_of(Problem<>(9));
  for (const Exact unit : {1e-60L, 1e60L}) {
    const Mat units = Vec{{1, unit, 1 / unit, 1, unit}}.asDiagonal();
    const auto summary = from_moments(dense::sandwich(units, sums), 9);
    const Mat root = as<Exact>(blr::detail::state_of(summary).root());
    CHECK(error(dense::sandwich(dense::inverse(units), dense::product(root.transpose(), root)),
                sums) <= tolerance<>);
  }
}

TEST_CASE("Moments that no data could give are refused") {
  const Mat sums = moments_of(Problem<>(9));
  const auto with = [&](Index i, Index j, Exact value) {
    Mat changed = sums;
    changed(i, j) = changed(j, i) = value;
    return from_moments(changed, 9);
  };
  const std::string impossible = "no data have these moments";
  const Exact least_target_squares = sums(4, 4) - 1 / dense::inverse(sums)(4, 4);
  CHECK_REFUSED(not_positive_definite, impossible, with(4, 4, 0.999L * least_target_squares));
  CHECK_REFUSED(not_positive_definite, impossible, with(4, 4, -1));
  CHECK_REFUSED(not_positive_definite, impossible, with(2, 2, 0));
  CHECK_REFUSED(not_positive_definite, impossible,
                with(1, 2, 2 * std::sqrt(sums(1, 1) * sums(2, 2))));
  // Three rows cannot span five columns.
  CHECK_REFUSED(not_positive_definite, impossible, from_moments(sums / 3, 3));
  CHECK_REFUSED(out_of_range, "it must equal the count, 10", from_moments(sums, 10));
  CHECK_REFUSED(out_of_range, "the count is -9", from_moments(sums, -9));

  const Exact nan = std::numeric_limits<Exact>::quiet_NaN();
  CHECK_REFUSED(not_finite, "ΦᵀΦ(2, 1) is nan", with(1, 2, nan));
  CHECK_REFUSED(not_finite, "Φᵀy(3) is nan", with(3, 4, nan));
  CHECK_REFUSED(not_finite, "yᵀy is nan", with(4, 4, nan));
  CHECK_REFUSED(overflow, "overflow", with(4, 4, 1e308L));

  Mat lopsided = sums;
  lopsided(1, 2) += 1;
  CHECK_REFUSED(not_symmetric, "ΦᵀΦ(1, 2)", from_moments(lopsided, 9));
  const MatrixXd unit = MatrixXd::Identity(2, 2);
  const VectorXd zeros = VectorXd::Zero(3);
  CHECK_REFUSED(size_mismatch, "the size of ΦᵀΦ is 2",
                Summary::from_moments(blr::Affine<>(2), unit, zeros, 1, 1));
  CHECK_REFUSED(size_mismatch, "the size of Φᵀy is 3",
                Summary::from_moments(blr::Affine<>(1), unit, zeros, 1, 1));
}

TEST_CASE("No merge, batch or row makes a count wrap") {
  const Problem<> problem(1000);
  Summary summary(Problem<>::map());
  problem.learn(summary);
  for (int merges = 0; merges < 53; ++merges) summary.merge(summary);
  CHECK(summary.count() == std::int64_t{1000} << 53);
  Model<> model = problem.empty_model();
  model.update(summary);
  const auto before = std::pair(state_of(summary), state_of(model));
  CHECK_REFUSED(overflow, "it overflows the count", summary.merge(summary));
  CHECK_REFUSED(overflow, "it overflows the count", model.update(summary));
  CHECK(std::pair(state_of(summary), state_of(model)) == before);

  const auto sums_of = [](std::int64_t count) {
    return from_moments(static_cast<Exact>(count) * dense::identity(features + 1), count);
  };
  Summary full = sums_of(blr::detail::max_count);
  CHECK(full.try_update(problem.input(0), 1) == blr::Status::overflow);
  CHECK_REFUSED(overflow, "overflow", problem.learn(full));
  CHECK(full.count() == blr::detail::max_count);
  CHECK_REFUSED(overflow, "overflow", sums_of(std::numeric_limits<std::int64_t>::max()));
}

}  // namespace
}  // namespace summaries
