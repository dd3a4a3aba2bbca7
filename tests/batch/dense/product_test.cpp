// The general matrix product, on small integers, whose sums are exact in any order.

#include <array>
#include <blr/batch/dense/product.hpp>

#include "support/catch.hpp"

namespace product_test {
namespace {

using blr::Index;
using Matrix = blr::Matrix<double>;

Matrix small_integers(Index rows, Index columns) {
  Matrix values(rows, columns);
  for (Index k = 0; k < values.size(); ++k) values(k) = static_cast<double>(k * k % 23 - 11);
  return values;
}

TEST_CASE("The matrix product is right at every edge of its blocks, for any storage") {
  using Shape = std::array<Index, 3>;
  for (const auto& [rows, depth, columns] :
       {Shape{0, 2, 3}, {2, 0, 3}, {2, 3, 0}, {1, 1, 1}, {9, 197, 7}, {243, 5, 195}, {17, 96, 4}}) {
    CAPTURE(rows, depth, columns);
    const Matrix left = small_integers(rows, depth);
    const Matrix right = small_integers(depth, columns);
    const Matrix expected = left.lazyProduct(right);
    CHECK((blr::detail::multiply(left, right) == expected));

    Matrix frame = Matrix::Ones(columns + 2, rows + 2);
    blr::detail::multiply_add(frame.block(1, 1, columns, rows), right.transpose(), left.transpose(),
                              -2);
    frame.block(1, 1, columns, rows) += 2 * expected.transpose();
    CHECK(frame.isOnes(0));
  }
}

}  // namespace
}  // namespace product_test
