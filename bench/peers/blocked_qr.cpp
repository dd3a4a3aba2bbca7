// Householder QR of [X y] below the prior's rows, a chunk at a time: the triangle so far is
// stacked on the next rows and factored again, so the work stays in the cache.

#include <Eigen/Core>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>

#include "batch.hpp"
#include "blr/bench/eigen_views.hpp"
#include "peers.hpp"

#ifdef BLR_HAS_OPENBLAS
#include "openblas.hpp"
#endif

namespace blr::bench::peers {
namespace {

using Stack = Eigen::Ref<Eigen::MatrixXd>;

template <void (*Factor)(Stack)>
Eigen::VectorXd solve(const Regression<double>& data, Index chunk) {
  const Index features = data.size.features;
  const Index width = features + 1;
  // Whole cache lines for each column.
  Eigen::MatrixXd stack = Eigen::MatrixXd::Zero((width + chunk + 7) / 8 * 8, width);
  stack.diagonal().head(features).setConstant(std::sqrt(data.prior_precision));
  for_each_chunk(data.size.rows, chunk, [&](Index first, Index count) {
    auto rows = stack.middleRows(width, count);
    rows.leftCols(features) = features_of<Order::column_major>(data).middleRows(first, count);
    rows.col(features) = targets_of(data).segment(first, count);
    // The reflectors are zero wherever the triangle is, so it needs no clearing.
    Factor(stack.topRows(width + count));
  });
  return stack.topLeftCorner(features, features)
      .triangularView<Eigen::Upper>()
      .solve(stack.col(features).head(features));
}

void factor_with_eigen(Stack stack) { const Eigen::HouseholderQR<Stack> in_place(stack); }

#ifdef BLR_HAS_OPENBLAS
/// tpqrt skips the zeros below the triangle.
void factor_with_lapack(Stack stack) {
  const int width = static_cast<int>(stack.cols());
  const int rows = static_cast<int>(stack.rows()) - width;
  const int stride = static_cast<int>(stack.outerStride());
  const int trapezoid_rows = 0;
  const int block = reflector_block(width);
  Eigen::MatrixXd reflectors(block, width);
  Eigen::MatrixXd work(block, width);
  int info = 0;  // Set only for illegal arguments, which LAPACK also prints.
  dtpqrt_(&rows, &width, &trapezoid_rows, &block, stack.data(), &stride, &stack(width, 0), &stride,
          reflectors.data(), &block, work.data(), &info);
}
#endif

}  // namespace

Contenders<Regression<double>> blocked_qr(Size size) {
  // Eigen factors the triangle again with every chunk, so its chunks must dwarf the triangle.
  Contenders<Regression<double>> all{chunked<double>(
      "eigen-qr", std::max(Index{2048}, 20 * size.features), solve<factor_with_eigen>)};
#ifdef BLR_HAS_OPENBLAS
  all.push_back(chunked<double>("openblas-qr", size.features <= 256 ? 2048 : 1024,
                                solve<factor_with_lapack>));
#endif
  return all;
}

}  // namespace blr::bench::peers
