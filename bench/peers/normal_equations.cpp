// Solves (X'X + prior precision) mean = X'y by Cholesky. Working in chunks of rows lets X'y read
// from the cache what X'X has just brought in.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>

#include "batch.hpp"
#include "blr/bench/eigen_views.hpp"
#include "peers.hpp"

#ifdef BLR_HAS_OPENBLAS
#include "openblas.hpp"
#endif

namespace blr::bench::peers {
namespace {

/// How Eigen forms X'X: by its blocked product, or by a dot product for each entry.
enum class Product { blocked, dots };

template <class Scalar>
struct Equations {
  Eigen::MatrixX<Scalar> gram;
  Eigen::VectorX<Scalar> right_side;

  Equations(Index features, Scalar prior_precision)
      : gram(prior_precision * Eigen::MatrixX<Scalar>::Identity(features, features)),
        right_side(Eigen::VectorX<Scalar>::Zero(features)) {}

  /// Once the lower triangle of `gram` holds its Cholesky factor.
  [[nodiscard]] Eigen::VectorX<Scalar> solve_factored() const {
    const auto lower = gram.template triangularView<Eigen::Lower>();
    return lower.transpose().solve(lower.solve(right_side));
  }
};

template <class Scalar, Product Method>
Eigen::VectorX<Scalar> solve_with_eigen(const Regression<Scalar>& data, Index chunk) {
  Equations<Scalar> equations(data.size.features, data.prior_precision);
  for_each_chunk(data.size.rows, chunk, [&](Index first, Index count) {
    const auto rows = features_of<Order::column_major>(data).middleRows(first, count);
    if constexpr (Method == Product::dots) {
      equations.gram.template triangularView<Eigen::Lower>() += rows.transpose().lazyProduct(rows);
    } else {
      equations.gram.template selfadjointView<Eigen::Lower>().rankUpdate(rows.transpose());
    }
    equations.right_side.noalias() += rows.transpose() * targets_of(data).segment(first, count);
  });
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixX<Scalar>>> in_place(equations.gram);
  return equations.solve_factored();
}

#ifdef BLR_HAS_OPENBLAS
template <class Scalar>
Eigen::VectorX<Scalar> solve_with_openblas(const Regression<Scalar>& data, Index chunk) {
  Equations<Scalar> equations(data.size.features, data.prior_precision);
  Scalar* gram = equations.gram.data();
  const int n = static_cast<int>(data.size.features);
  const int step = 1;
  const Scalar one = 1;
  for_each_chunk(data.size.rows, chunk, [&](Index first, Index count) {
    // To Fortran, a row-major X is a column-major X'.
    const Scalar* x = data.row_major.data() + first * n;
    const int k = static_cast<int>(count);
    routine<Scalar>(ssyrk_, dsyrk_)("L", "N", &n, &k, &one, x, &n, &one, gram, &n);
    routine<Scalar>(sgemv_, dgemv_)("N", &n, &k, &one, x, &n, data.targets.data() + first, &step,
                                    &one, equations.right_side.data(), &step);
  });
  int info = 0;  // A failure shows as a different answer.
  routine<Scalar>(spotrf_, dpotrf_)("L", &n, gram, &n, &info);
  return equations.solve_factored();
}
#endif

}  // namespace

template <class Scalar>
Contenders<Regression<Scalar>> normal_equations(Size size) {
  // Each peer has the storage order and the chunk with which it was fastest.
  const Index chunk = std::max(Index{1024}, 4 * size.features);
  Contenders<Regression<Scalar>> all{
      chunked<Scalar>("eigen-syrk", chunk, solve_with_eigen<Scalar, Product::blocked>)};
  if (size.features < 32) {
    all.push_back(chunked<Scalar>("eigen-dots", 256, solve_with_eigen<Scalar, Product::dots>));
  }
#ifdef BLR_HAS_OPENBLAS
  all.push_back(chunked<Scalar>("openblas-syrk", chunk, solve_with_openblas<Scalar>));
#endif
  return all;
}

template Contenders<Regression<float>> normal_equations(Size);
template Contenders<Regression<double>> normal_equations(Size);

}  // namespace blr::bench::peers
