#include "blr/features/bases/linear.hpp"
#include "support/regression.hpp"

namespace singular_priors {
namespace {

using namespace regression;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Exact variance = 0.375;

/// A precision RᵀR of full row rank, and a basis of its null space.
struct Penalty {
  Mat root;
  Mat null_space;

  [[nodiscard]] Index size() const { return root.cols(); }
  [[nodiscard]] Mat matrix() const { return dense::product(root.transpose(), root); }
};

/// Differences of this order leave the polynomials of lower degree free.
Penalty differences(Index size, Index order, Exact strength) {
  Penalty penalty{std::sqrt(strength) * dense::identity(size), Mat(size, order)};
  for (Index k = 0; k < order; ++k) {
    const Index rows = penalty.root.rows() - 1;
    penalty.root = Mat(penalty.root.bottomRows(rows) - penalty.root.topRows(rows));
    penalty.null_space.col(k) = Vec::LinSpaced(size, -1, 1).array().pow(static_cast<Exact>(k));
  }
  return penalty;
}

std::vector<Penalty> penalties() {
  return {differences(6, 1, 0.3L),
          differences(12, 2, 7.1L),
          differences(30, 3, 0.7L),
          {Mat{{0, 2, 0, 0}, {0, 0, 0, 0.5}}, Mat{{1, 0}, {0, 0}, {0, 1}, {0, 0}}},
          {Mat{{0.3, 0.6, 1, 0}, {0.7, 1.4, 0, 0}, {0, 0, 1, 2}}, Mat{{2}, {-1}, {0}, {0}}}};
}

template <class Noise>
Model<double, blr::Dynamic, Noise> model_of(const Mat& precision, const Vec& mean, Noise noise) {
  return {blr::prior::precision(as<double>(mean), as<double>(precision)), noise,
          blr::Affine<>(mean.size() - 1)};
}

/// Rows of equal weight under a penalty in units of σ², by the normal equations.
struct Case {
  Case(const Penalty& given, Index rows)
      : penalty(given),
        mean(as<Exact>(as<double>(random.normal(given.size())))),
        points(as<double>(random.normal(rows, given.size() - 1))),
        y(as<double>(random.normal(rows))) {}

  /// `share` is what forgetting has left of the rows.
  void check(const Model<>& known, const StudentModel& unknown, Exact share) const {
    const Mat design = dense::with_ones(as<Exact>(points));
    const Vec errors = as<Exact>(y) - dense::product(design, mean);
    const Vec cross = share * dense::product(design.transpose(), errors);
    const dense::Inverse after =
        dense::invert(penalty.matrix() + share * dense::product(design.transpose(), design));
    const Vec shift = dense::product(after.matrix, cross);
    const Exact squares = share * errors.squaredNorm() - cross.dot(shift);
    const Exact degrees =
        share * static_cast<Exact>(y.size()) - static_cast<Exact>(penalty.null_space.cols());
    // The eigenvalues of R Rᵀ are the positive ones of RᵀR.
    const Exact logs =
        dense::invert(dense::product(penalty.root, penalty.root.transpose())).log_determinant -
        after.log_determinant;

    CHECK(error(moments(known.posterior()), {mean + shift, variance * after.matrix}) <= 1e-9);
    CHECK(error(known.log_evidence(),
                (logs - degrees * std::log(2 * dense::pi * variance) - squares / variance) / 2) <=
          1e-9);
    CHECK(error(unknown.posterior().degrees_of_freedom(), degrees) <= tolerance<>);
    CHECK(error(unknown.noise_variance(), squares / degrees) <= 1e-9);
    CHECK(error(unknown.log_evidence(),
                std::lgamma(degrees / 2) + (logs - degrees * std::log(dense::pi * squares)) / 2) <=
          1e-9);
  }

  dense::Random random{3};
  Penalty penalty;
  Vec mean;
  MatrixXd points;
  VectorXd y;
};

TEST_CASE("A singular precision is flat on its null space, with the evidence of REML") {
  for (const Penalty& penalty : penalties()) {
    CAPTURE(penalty.size(), penalty.null_space.cols());
    const Case data(penalty, 16);
    auto known = model_of(penalty.matrix() / variance, data.mean, blr::noise::variance(variance));
    auto unknown = model_of(penalty.matrix(), data.mean, blr::noise::jeffreys());
    CHECK_REFUSED(undetermined, "the prior is improper", known.prior());
    std::optional<Model<>::Posterior> weights;
    for (Index i = 0; i < data.y.size(); ++i) {
      CHECK((known.try_posterior(weights) == blr::Status::ok) == (i >= penalty.null_space.cols()));
      known.update(VectorXd(data.points.row(i)), data.y(i));
    }
    unknown.update_batch(data.points, data.y);
    data.check(known, unknown, 1);

    const VectorXd extra = VectorXd::Constant(penalty.size() - 1, 0.25);
    known.update(extra, 3);
    known.remove(extra, 3);
    known.forget(0.5);
    unknown.forget(0.5);
    data.check(known, unknown, 0.5);

    const Mat basis = penalty.null_space;
    const Mat seen = dense::product(dense::with_ones(as<Exact>(data.points)), basis);
    const auto& belief = blr::detail::state_of(known);
    CHECK(std::abs(belief.null_space().log_information(belief.prior_factor(),
                                                       belief.factor().triangle()) -
                   dense::invert(dense::product(seen.transpose(), seen) / 2).log_determinant +
                   dense::invert(dense::product(basis.transpose(), basis)).log_determinant) <=
          1e-7);
    known.forget(0);
    CHECK(known.try_posterior(weights) == blr::Status::undetermined);
  }
}

TEST_CASE("Rows that miss a flat direction leave the weights undetermined") {
  for (const Index size : {5, 40}) {
    // A row that is symmetric about its middle says nothing of a linear trend in the weights.
    const Penalty penalty = differences(size, 2, 0.3L);
    auto model = model_of(penalty.matrix(), Vec::Zero(size), blr::noise::variance(1));
    dense::Random random(1);
    for (int i = 0; i < 50; ++i) {
      VectorXd row = as<double>(random.normal(size));
      row += VectorXd(row.reverse());
      row(size - 1) = 1;
      model.update(VectorXd(row.tail(size - 1)), 1);
    }
    CHECK_REFUSED(undetermined, "rank-deficient", model.posterior());
    model.update(VectorXd::Unit(size - 1, 0), 1);
    CHECK(model.posterior().mean().allFinite());
  }
}

TEST_CASE("The rank of a precision depends on neither its units nor its scalar") {
  const auto nullity = [](const auto& matrix) {
    const Model<> model(blr::prior::precision(VectorXd::Zero(matrix.rows()), matrix),
                        blr::noise::variance(1), blr::Affine<>(matrix.rows() - 1));
    return blr::detail::state_of(model).flat_count();
  };
  for (const Penalty& penalty : {differences(8, 1, 0.3L), differences(20, 2, 0.3L)}) {
    const Vec units = Vec::LinSpaced(penalty.size(), -60, 60).array().exp();
    const Index expected = penalty.null_space.cols();
    CHECK(nullity(as<double>(dense::sandwich(units.asDiagonal(), penalty.matrix()))) == expected);
    CHECK(nullity(as<float>(penalty.matrix())) == expected);
    CHECK(nullity(as<double>(penalty.matrix() + 1e-10L * dense::identity(penalty.size()))) == 0);
  }
  CHECK(nullity(as<double>(differences(100, 3, 0.3L).matrix())) == 3);
  CHECK(nullity(MatrixXd(MatrixXd::Zero(3, 3))) == 3);
}

}  // namespace
}  // namespace singular_priors
