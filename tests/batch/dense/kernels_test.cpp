// Every kernel, on every instruction set that this machine has, against its defining equation and
// against the portable path.

#include <array>
#include <limits>

#include "blr/batch/dense/inverse.hpp"
#include "instruction_sets.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace kernels {
namespace {

constexpr Exact rounding = 100 * dense::epsilon<double>;

// Each side of the edges of a pack, a tile, a group, a line, a cached run and a panel.
constexpr Index run = cached_columns;
constexpr Index panel = panel_rows<double>;
constexpr std::array<Index, 21> sizes{2,  3,       4,   5,       6,       7,       8,
                                      9,  11,      12,  13,      15,      16,      17,
                                      31, run - 1, run, run + 1, run + 6, run + 9, 2 * run + 5};
constexpr std::array<Index, 16> heights{1,
                                        3,
                                        4,
                                        7,
                                        8,
                                        9,
                                        15,
                                        17,
                                        23,
                                        25,
                                        49,
                                        panel - 1,
                                        panel,
                                        panel + 1,
                                        2 * panel - 1,
                                        2 * panel + 1};

/// A dense, well-conditioned factor, written entry by entry.
Factor random_factor(Random& random, Index size) {
  Factor factor(size);
  const Mat entries = random.normal(size, size) / (2 * std::sqrt(static_cast<Exact>(size)));
  std::copy_n(as<double>(random.weights(size)).data(), size, factor.view().pivots());
  for (Index i = 0; i < size; ++i) {
    for (Index j = i + 1; j < size; ++j) {
      factor.view().row(i)[j] = static_cast<double>(entries(i, j));
    }
  }
  REQUIRE(recompute_trace(factor.view()));
  return factor;
}

Mat unit_triangle(const Factor& factor) {
  Mat upper = dense::identity(factor.size());
  for (Index i = 0; i < factor.size(); ++i) {
    for (Index j = i + 1; j < factor.size(); ++j) upper(i, j) = factor.view().row(i)[j];
  }
  return upper;
}

Vec pivots_of(const Factor& factor) {
  return as<Exact>(Eigen::Map<const Eigen::VectorXd>(factor.view().pivots(), factor.size()));
}

Mat outer_products(const Mat& rows, const Vec& weights) {
  const Mat weighted = weights.size() > 0 ? Mat(weights.asDiagonal() * rows) : rows;
  Mat sum(rows.cols(), rows.cols());
  for (Index j = 0; j < sum.cols(); ++j) {
    for (Index i = 0; i <= j; ++i) sum(i, j) = sum(j, i) = rows.col(i).dot(weighted.col(j));
  }
  return sum;
}

Mat matrix_of(const Factor& factor) {
  return outer_products(unit_triangle(factor), pivots_of(factor));
}

/// Kernels read whole packs, so they rely on the zeros and ones around the triangle.
bool has_clean_padding(const Factor& factor) {
  const auto view = factor.view();
  for (Index i = 0; i < padded_size(view.size()); ++i) {
    if (i >= view.size() && view.pivots()[i] != 1) return false;
    for (Index j = i / row_group * row_group; j < padded_size(view.size()); ++j) {
      if ((j <= i || j >= view.size()) && view.row(i)[j] != 0) return false;
    }
  }
  return true;
}

/// `change(kernels, factor)` must turn `start` into the factor of `expected`.
template <class Change>
void check_change(const Factor& start, const Mat& expected, Exact tolerance, Change change) {
  Mat portable;
  for (const Kernels& set : instruction_sets()) {
    CAPTURE(set.name);
    Factor factor = start;
    REQUIRE(change(set, factor.view()));
    const Mat matrix = matrix_of(factor);
    if (portable.size() == 0) portable = matrix;
    CHECK(error(matrix, expected) <= tolerance);
    CHECK(error(matrix, portable) <= tolerance);
    CHECK(error(factor.view().trace(), expected.trace()) <= tolerance);
    CHECK(pivots_of(factor).minCoeff() >= 0);
    CHECK(has_clean_padding(factor));
  }
}

/// With and without weights, on top of a factor and of nothing.
void check_absorbs(Absorb Kernels::*route, Index size, Index height, Exact tolerance = rounding) {
  Random random(static_cast<std::uint64_t>(1000 * size + height));
  // Offsets in some columns make the Gram route shift them.
  Mat rows = random.normal(height, size);
  for (Index j = 0; j < size; j += 3) rows.col(j).array() += j == 0 ? 2 : 0.5L;
  rows = as<Exact>(as<float>(rows));
  const bool is_large = size >= run - 1;
  for (int variant = 0; variant < 4; ++variant) {
    if (is_large && variant != (size + height) % 4) continue;
    CAPTURE(size, height, variant);
    const Vec weights = variant % 2 == 0 ? Vec() : random.weights(height);
    const Factor start = variant < 2 ? random_factor(random, size) : Factor(size);
    check_change(
        start, matrix_of(start) + outer_products(rows, weights), tolerance,
        [&](const Kernels& set, View factor) { return (set.*route)(factor, rows, weights); });
  }
}

TEST_CASE("Rotations add one row to a factor") {
  for (const Index size : sizes) {
    for (const Index height : {Index{1}, size + 3}) {
      check_absorbs(&Kernels::by_rows, size, height);
    }
  }
}

TEST_CASE("Reflections add a batch to a factor") {
  for (const Index size : sizes) {
    for (const Index height : heights) {
      if (size < run - 1 || height == 9 || height == panel + 1) {
        check_absorbs(&Kernels::stable, size, height);
      }
    }
  }
}

TEST_CASE("The Gram route adds a well-conditioned batch to a factor") {
  for (const Index size : sizes) {
    for (const Index height :
         {panel, panel + 1, 2 * panel - 1, 2 * panel, 2 * panel + 9, 4 * panel + 1}) {
      if (size >= run - 1 && height != 4 * panel + 1) continue;
      check_absorbs(&Kernels::gram, size, height);
      check_absorbs(&Kernels::float_gram, size, height, 10 * dense::epsilon<float>);
    }
  }
}

TEST_CASE("The Gram route reads a table in place, in either storage order") {
  int variant = 0;
  for (const Index size : {2, 3, 4, 4, 24, 25, 26, 32, 33, 34, 47, 64, 65, 66}) {
    Random random(static_cast<std::uint64_t>(size));
    const bool ones = ++variant % 2 == 0;
    Mat rows = random.normal(2 * panel + 21, size);
    for (Index j = 0; j < size; j += 3) rows.col(j).array() += j == 0 ? 2 : 0.5L;
    if (ones) rows.col(0).setOnes();
    rows = as<Exact>(as<float>(rows));
    const Factor start = random_factor(random, size);
    const Mat expected = matrix_of(start) + outer_products(rows, {});
    for (const std::size_t is_float : {0U, 1U}) {
      for (const bool row_major : {false, true}) {
        if (size > 34 && row_major != ((variant + static_cast<int>(is_float)) % 4 < 2)) continue;
        CAPTURE(size, is_float, row_major);
        check_change(start, expected, is_float == 1 ? 10 * dense::epsilon<float> : rounding,
                     [&](const Kernels& set, View factor) {
                       return set.stored[is_float](factor, rows, row_major, ones);
                     });
      }
    }
  }
}

TEST_CASE("The Gram route declines nearly dependent columns and changes nothing") {
  Random random(1);
  Mat rows = random.normal(2 * panel, 7);
  rows.col(4) = rows.col(2) - rows.col(1) + 1e-4L * rows.col(4);
  const Factor start(7);
  for (const Kernels& set : instruction_sets()) {
    CAPTURE(set.name);
    Factor factor = start;
    CHECK_FALSE(set.gram(factor.view(), rows, {}));
    CHECK_FALSE(set.float_gram(factor.view(), rows, {}));
    CHECK(refusal::contents(factor.view()) == refusal::contents(start.view()));
  }
}

TEST_CASE("The Gram route keeps the digits of a target that is explained almost exactly") {
  for (const Index size : {Index{2}, Index{9}, run + 6}) {
    Random random(1);
    Mat rows = random.normal(2 * panel + 3, size);
    rows.col(size - 1) = 1e-8L * rows.col(size - 1) + rows.leftCols(size - 1).rowwise().sum();
    rows = as<Exact>(as<double>(rows));
    const Exact residual = rows.householderQr().matrixQR()(size - 1, size - 1);
    for (const Kernels& set : instruction_sets()) {
      CAPTURE(size, set.name);
      Factor factor(size);
      REQUIRE(set.gram(factor.view(), rows, {}));
      CHECK(error(pivots_of(factor)(size - 1), residual * residual) < 1e-7L);
      CHECK(error(matrix_of(factor), outer_products(rows, {})) < rounding);
    }
  }
}

TEST_CASE("The preconditioned route keeps a tiny pivot, and declines rows of another kind") {
  for (const Index size : {Index{5}, Index{18}, run + 6}) {
    Random random(1);
    Mat rows = random.normal(4 * panel + 3, size);
    const Mat unlike = rows.bottomRows(3 * panel);
    rows.col(3) = rows.col(2) - rows.col(1) + 1e-7L * rows.col(3);
    rows = as<Exact>(as<double>(rows));
    const Vec pivots = rows.householderQr().matrixQR().diagonal().cwiseAbs2();
    for (const Kernels& set : instruction_sets()) {
      CAPTURE(size, set.name);
      Factor factor(size);
      REQUIRE(set.stable(factor.view(), rows.topRows(panel + 3), {}));
      Factor declined = factor;
      CHECK_FALSE(set.preconditioned(declined.view(), unlike, {}));
      CHECK(refusal::contents(declined.view()) == refusal::contents(factor.view()));
      REQUIRE(set.preconditioned(factor.view(), rows.bottomRows(3 * panel), {}));
      CHECK((pivots_of(factor).array() / pivots.array() - 1).abs().maxCoeff() < 1e-8L);
      CHECK(error(matrix_of(factor), outer_products(rows, {})) < rounding);
      CHECK(has_clean_padding(factor));
    }
  }
}

TEST_CASE("Large factors merge, whichever is the heavier") {
  Random random(1);
  const Factor light = random_factor(random, 2 * panel + 11);
  Factor heavy = random_factor(random, light.size());
  for (Index i = 0; i < heavy.size(); ++i) heavy.view().pivots()[i] *= i == 300 ? 1e-9 : 10;
  REQUIRE(recompute_trace(heavy.view()));
  const Mat sum = matrix_of(light) + matrix_of(heavy);
  for (const bool into_heavy : {true, false}) {
    Factor factor = into_heavy ? heavy : light;
    REQUIRE(merge_triangles(factor.view(), (into_heavy ? light : heavy).view()));
    CHECK(error(matrix_of(factor), sum) < rounding);
    CHECK(has_clean_padding(factor));
  }
}

TEST_CASE("Reflections in blocks stop at a pivot that grows, in any instruction set") {
  Random random(1);
  const Index size = fewest_blocked_columns + 11;
  Factor start = random_factor(random, size);
  for (Index i = 0; i < size; ++i) start.view().pivots()[i] *= i == 43 ? 1e-3 : 10;
  REQUIRE(recompute_trace(start.view()));
  const Mat rows = random.normal(41, size);
  check_change(start, matrix_of(start) + outer_products(rows, {}), rounding,
               [&](const Kernels& set, View factor) { return set.stable(factor, rows, {}); });
}

TEST_CASE("The inverse of a factor's leading block solves its equation") {
  Random random(1);
  for (const Index size : {Index{1}, Index{8}, Index{70}, run, run + 9}) {
    CAPTURE(size);
    const Factor factor = random_factor(random, size + 1);
    const Mat inverse = as<Exact>(inverse_matrix(factor.view(), 2.0));
    CHECK(error(dense::product(matrix_of(factor).topLeftCorner(size, size), inverse),
                4 * dense::identity(size)) <= rounding);
    CHECK(error(inverse, inverse.transpose()) == 0);
    CHECK(error(as<Exact>(inverse_diagonal(factor.view(), 2.0)), inverse.diagonal()) <= rounding);
  }
}

TEST_CASE("Rows of two or three numbers become columns") {
  for (const Index columns : {2, 3}) {
    const Eigen::MatrixXf from = as<float>(Random(1).normal(columns, 37));
    const Eigen::MatrixXd wide = from.cast<double>();
    Eigen::MatrixXf to(37, columns);
    Eigen::MatrixXd wide_to(37, columns);
    deinterleave(from.data(), to.data(), 37, 37, columns);
    deinterleave<Baseline>(wide.data(), wide_to.data(), 37, 37, columns);
    CHECK((to == from.transpose()));
    CHECK((wide_to == wide.transpose()));
  }
}

TEST_CASE("A batch is added whole, however it is cut into stretches") {
  for (const Index size : {1, 2, 9, 14}) {
    for (const Index height :
         {Index{5}, panel, panel + 1, 4 * panel - 1, 4 * panel, 33 * panel + 1}) {
      check_absorbs(&Kernels::batch, size, height);
      check_absorbs(&Kernels::float_batch, size, height, 10 * dense::epsilon<float>);
    }
  }
}

TEST_CASE("One factor absorbs another, also one of low rank") {
  Random random(1);
  for (const Index size : sizes) {
    CAPTURE(size);
    const Factor start = size % 3 == 0 ? Factor(size) : random_factor(random, size);
    Factor other = random_factor(random, size);
    other.view().pivots()[size / 2] = 0;
    other.view().tail(size / 2, size).setZero();
    REQUIRE(recompute_trace(other.view()));
    check_change(start, matrix_of(start) + matrix_of(other), rounding,
                 [&](const Kernels& set, View factor) { return set.triangle(factor, other); });
  }
}

TEST_CASE("Kernels refuse a value that is not finite or too large in any column") {
  Random random(1);
  const Index size = 11;
  const Factor start = random_factor(random, size);
  for (const Kernels& set : instruction_sets()) {
    for (const Index height : {Index{1}, Index{9}, panel + 1, 5 * panel}) {
      for (const Exact bad : {std::numeric_limits<Exact>::quiet_NaN(), -HUGE_VALL, 1e155L}) {
        const Mat good = random.normal(height, size);
        for (Index column = 0; column < size; ++column) {
          CAPTURE(set.name, height, bad, column);
          Mat rows = good;
          rows(height - 1, column) = bad;
          Factor factor = start;
          CHECK_FALSE(set.batch(factor.view(), rows, {}));
          CHECK_FALSE(set.by_rows(factor.view(), rows.bottomRows(1), {}));
          CHECK(refusal::contents(factor.view()) == refusal::contents(start.view()));
        }
      }
    }
  }
}

TEST_CASE("Forward substitution solves for one row and for a panel") {
  Random random(1);
  for (const Index size : sizes) {
    const Factor factor = random_factor(random, size);
    const Mat upper = unit_triangle(factor);
    for (const Index height : heights) {
      if (height > panel || (size >= run - 1 && height != 3 && height != 49)) continue;
      const Mat rows = random.normal(height, size);
      Mat z = rows;
      for (Index j = 1; j < size; ++j) {
        z.col(j) -= dense::product(z.leftCols(j), upper.col(j).head(j));
      }
      const Mat forms = dense::product(z.leftCols(size - 1).cwiseAbs2(),
                                       pivots_of(factor).head(size - 1).cwiseInverse());
      const Mat portable = Entries<Portable>::solve_rows(factor, rows);
      for (const Kernels& set : instruction_sets()) {
        for (const Solve solve : {set.solve_rows, set.solve_all}) {
          CAPTURE(set.name, size, height, solve == set.solve_all);
          const Mat result = solve(factor, rows);
          CHECK(error(result.leftCols(size), z) <= rounding);
          CHECK(error(result.col(size), forms) <= rounding);
          CHECK(error(result, portable) <= rounding);
        }
      }
    }
  }
}

TEST_CASE("Transposition copies a block of any shape and nothing else") {
  const Mat from = Random(1).normal(20, 21);
  for (const Kernels& set : instruction_sets()) {
    for (Index rows = 0; rows <= 19; ++rows) {
      for (Index columns = 0; columns <= 19; ++columns) {
        CAPTURE(set.name, rows, columns);
        Mat expected = Mat::Zero(from.cols(), from.rows());
        expected.topLeftCorner(rows, columns) = from.topLeftCorner(columns, rows).transpose();
        for (const auto transposed : set.transposes) {
          CHECK(error(transposed(from, rows, columns), expected) == 0);
        }
      }
    }
  }
}

}  // namespace
}  // namespace kernels
