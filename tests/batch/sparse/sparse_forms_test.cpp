// Every way to hold a sparse matrix reads as the dense matrix that Eigen makes of it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "batch/sparse/sparse_data.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace sparse_data {
namespace {

template <class X>
void check_reads_as(const X& sparse, const MatrixXd& expected) {
  const auto reader = blr::detail::make_reader(sparse, false);
  REQUIRE(reader.rows() == expected.rows());
  REQUIRE(reader.cols() == expected.cols());
  CHECK_FALSE(reader.check_indices("X"));
  MatrixXd part(7, expected.cols());
  for (const Index first : {0, 7, 20, 3, 27, 0}) {
    CHECK_FALSE(reader.read(first, blr::detail::block_at(part.data(), 7, part.cols(), 7)));
    CHECK(part == expected.middleRows(first, 7));
  }
}

template <class Sparse>
void check_views_of(const MatrixXd& X) {
  const Sparse matrix = X.sparseView();
  check_reads_as(matrix, X);
  check_reads_as(matrix.transpose(), X.transpose());
  check_reads_as(matrix.middleRows(5, 40), X.middleRows(5, 40));
  check_reads_as(matrix.middleCols(5, 40), X.middleCols(5, 40));
  check_reads_as(matrix.block(3, 9, 60, 50).transpose().bottomRows(45),
                 X.block(3, 9, 60, 50).transpose().bottomRows(45));
  check_reads_as(
      Eigen::Map<const Sparse>(X.rows(), X.cols(), matrix.nonZeros(), matrix.outerIndexPtr(),
                               matrix.innerIndexPtr(), matrix.valuePtr()),
      X);
  check_reads_as(Eigen::Ref<const Sparse>(matrix.innerVectors(5, 40)),
                 Sparse::IsRowMajor ? MatrixXd(X.middleRows(5, 40)) : X.middleCols(5, 40));
  check_reads_as((2 * matrix + matrix).topRows(50), 3 * X.topRows(50));

  Sparse uncompressed = matrix;
  uncompressed.reserve(Eigen::VectorXi::Constant(matrix.outerSize(), 3));
  REQUIRE_FALSE(uncompressed.isCompressed());
  check_reads_as(uncompressed, X);
}

TEST_CASE("Sparse matrices, maps, blocks and expressions read alike, in any order of rows") {
  const MatrixXd X = scattered(0, 100);
  check_views_of<ByColumns>(X);
  check_views_of<Eigen::SparseMatrix<double, Eigen::RowMajor, std::int64_t>>(X);
  const Eigen::SparseMatrix<float, Eigen::ColMajor, std::int16_t> narrow =
      X.cast<float>().sparseView();
  check_reads_as(narrow, X);
  check_reads_as(X.sparseView(), X);
  const ByColumns matrix = X.sparseView();
  const VectorXd scales = some_slopes();
  check_reads_as(matrix * scales.asDiagonal(), X * scales.asDiagonal());
  const ByColumns identity = MatrixXd::Identity(inputs, inputs).sparseView();
  check_reads_as(matrix * identity, X);
}

TEST_CASE("A sparse vector, or a row of a sparse matrix, is one input") {
  const MatrixXd X = scattered(0, 8);
  const ByColumns by_columns = X.sparseView();
  const ByRows by_rows = by_columns;
  const Eigen::SparseVector<double> vector = by_rows.row(7).transpose();
  Model expected = empty_model();
  Model model = expected;
  for (const Index i : {2, 3, 7}) expected.update(X.row(i), 1.5);
  model.update(by_columns.row(2), 1.5);
  model.update(by_rows.row(3), 1.5);
  model.update(vector, 1.5);
  CHECK(model.posterior().mean() == expected.posterior().mean());
  CHECK(model.predict(vector).variance() == expected.predict(X.row(7)).variance());
  CHECK(model.mean_function()(vector) == expected.mean_function()(X.row(7)));
  CHECK_REFUSED(size_mismatch, "the size of x is 3", model.predict(Eigen::SparseVector<double>(3)));
}

TEST_CASE("Unsorted indices are refused through any block or expression") {
  const std::array starts{0, 3};
  const std::array indices{2, 0, 1};
  const std::array values{7.0, 5.0, 6.0};
  const Eigen::Map<const ByColumns> column(3, 1, 3, starts.data(), indices.data(), values.data());
  const auto features = [](const auto& X) {
    return blr::design_matrix(blr::Identity<>(X.cols()), X);
  };
  CHECK_REFUSED(out_of_range, "indices must ascend", features(column.bottomRows(1)));
  CHECK_REFUSED(out_of_range, "indices must ascend", features(column.transpose().leftCols(1)));
  CHECK_REFUSED(out_of_range, "indices must ascend", features((2 * column + column).bottomRows(1)));
  ByColumns owned = MatrixXd::Ones(3, 1).sparseView();
  std::ranges::copy(indices, owned.innerIndexPtr());
  CHECK_REFUSED(out_of_range, "indices must ascend", features(owned.bottomRows(1)));
}

TEST_CASE("Bad sparse data get the errors of dense data, and change nothing") {
  const MatrixXd X = scattered();
  const ByRows good = X.sparseView();
  VectorXd y = targets_for(X);
  Model model = empty_model();
  model.update_batch(good, y);
  const auto before = refusal::contents(blr::detail::state_of(model).factor().triangle());
  const auto with = [&](double value) {
    ByRows bad = good;
    bad.coeffRef(2400, 11) = value;
    return bad;
  };

  const ByRows not_a_number = with(std::numeric_limits<double>::quiet_NaN());
  CHECK_REFUSED(not_finite, "X(2400, 11) is nan", model.update_batch(not_a_number, y));
  CHECK_REFUSED(not_finite, "X(2400, 11) is nan", model.predict_batch(not_a_number));
  CHECK_REFUSED(not_finite, "X(2400, 11) is nan", model.mean_function()(not_a_number));
  const ByRows infinite = with(std::numeric_limits<double>::infinity());
  CHECK_REFUSED(not_finite, "X(2400, 11) is inf", model.update_batch(infinite, y));
  CHECK_REFUSED(not_finite, "X(2400, 11) is inf", model.latent_batch(infinite));
  CHECK_REFUSED(overflow, "squares", model.update_batch(with(1e200), y));
  CHECK_REFUSED(overflow, "squares", model.update_batch(with(1e153), y));
  CHECK_REFUSED(overflow, "predict_batch", model.predict_batch(with(1e200)));
  CHECK_REFUSED(size_mismatch, "columns of X is 5", model.update_batch(ByRows(rows, 5), y));
  CHECK_REFUSED(size_mismatch, "size of y", model.update_batch(ByRows(4, inputs), y));
  CHECK_REFUSED(out_of_range, "weight", model.update_batch(good, y, blr::precision_weight(-1)));

  ByRows unsorted = good;
  int* const indices = unsorted.innerIndexPtr() + unsorted.outerIndexPtr()[3];
  std::swap(indices[0], indices[1]);
  CHECK_REFUSED(out_of_range, "indices must ascend", model.update_batch(unsorted, y));
  indices[0] = inputs;
  CHECK_REFUSED(out_of_range, "X(3, 85)", model.predict_batch(unsorted));

  y(2000) = std::numeric_limits<double>::infinity();
  CHECK_REFUSED(not_finite, "y(2000) is inf", model.update_batch(good, y));
  model.update_batch(ByRows(), VectorXd());
  CHECK(model.count() == rows);
  CHECK(refusal::contents(blr::detail::state_of(model).factor().triangle()) == before);
}

}  // namespace
}  // namespace sparse_data
