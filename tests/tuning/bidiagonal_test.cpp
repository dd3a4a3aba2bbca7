#include "blr/tuning/ridge/bidiagonal.hpp"

#include <Eigen/Dense>
#include <cmath>
#include <random>

#include "blr/simd/dispatch.hpp"
#include "blr/tuning/ridge/reveal_rank.hpp"
#include "support/catch.hpp"

namespace {

using blr::Index;
using blr::detail::Bidiagonal;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd gaussian(Index rows, Index columns) {
  std::mt19937 rng(static_cast<unsigned>(1000 * rows + columns));
  std::normal_distribution<double> normal;
  return MatrixXd::NullaryExpr(rows, columns, [&] { return normal(rng); });
}

// Cholesky's accuracy does not depend on how the rows of M are scaled.
void check_against_dense(const Bidiagonal<double>& reduced, const MatrixXd& M, const VectorXd& z,
                         double t) {
  CAPTURE(M.rows(), t);
  const MatrixXd identity = MatrixXd::Identity(M.rows(), M.rows());
  const Eigen::LLT<MatrixXd> dense(identity + t * M * M.transpose());
  const MatrixXd inverse = dense.solve(identity);
  const auto terms = reduced.at(t);
  CHECK_THAT(terms.log_determinant,
             WithinRel(2 * dense.matrixLLT().diagonal().array().log().sum(), 1e-9));
  CHECK_THAT(terms.freedom, WithinRel((identity - inverse).trace(), 1e-9));
  CHECK_THAT(terms.misfit, WithinRel(z.dot(inverse * z), 1e-9));
  CHECK_THAT(terms.penalty, WithinRel(t * (M.transpose() * (inverse * z)).squaredNorm(), 1e-9));
}

template <class Backend>
void check_tridiagonal_route() {
  if (!Backend::is_supported()) return;
  for (const Index rows : {1, 2, 3, 8, 9, 30, 131}) {
    const MatrixXd M = gaussian(rows, 2 * rows + 1).triangularView<Eigen::Upper>();
    const VectorXd z = gaussian(rows, 1);
    const auto reduced = blr::detail::try_tridiagonal_route<Backend>(M, MatrixXd(z)).front();
    REQUIRE(reduced);
    for (const double t : {1e-3, 0.7, 1e6}) check_against_dense(*reduced, M, z, t);
  }
}

}  // namespace

TEST_CASE("The tridiagonal route gives the dense ridge terms in every instruction set") {
  check_tridiagonal_route<blr::detail::Fastest>();
  check_tridiagonal_route<blr::detail::Portable>();
  check_tridiagonal_route<blr::detail::Generic<64>>();
}

TEST_CASE("Rows of very different lengths are reduced accurately, or refused") {
  for (const double step : {1e-3, 1e3}) {
    MatrixXd M = gaussian(7, 12);
    for (Index i = 0; i < M.rows(); ++i) M.row(i) *= std::pow(step, i - 3);
    const VectorXd z = gaussian(7, 1);
    const auto fast = blr::detail::try_tridiagonal_route(M, MatrixXd(z)).front();
    CHECK(fast.has_value() == (step < 1));
    for (const double t : {1e-18, 1e-6, 1.0, 1e18}) {
      check_against_dense(blr::detail::take_jacobi_route(M, MatrixXd(z)).front(), M, z, t);
      if (fast) check_against_dense(*fast, M, z, t);
    }
  }
}

TEST_CASE("The rank tells a tiny column from the rounding in large ones") {
  MatrixXd augmented = gaussian(9, 5);
  augmented.col(0) *= 1e9;
  augmented.col(1) = augmented.col(0) + augmented.col(2);
  augmented.col(3) *= 1e-20;
  VectorXd rounding = 1e-15 * augmented.colwise().norm();
  CHECK(blr::detail::reveal_rank(augmented, rounding, 9).rank == 3);
}
