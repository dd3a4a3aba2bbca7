#include <algorithm>
#include <limits>
#include <vector>

#include "blr/factor/unrolled_rotations.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"

namespace {

using namespace blr::detail;
using blr::Dynamic;
using dense::as, dense::error, dense::Exact, dense::Index, dense::Mat, dense::Random, dense::Vec;
using Absorb = bool (*)(TriangleView<double>, const double*, double*, double, Index,
                        Innovation<double>);

/// Solves by Gauss-Jordan elimination, for a positive definite matrix.
Vec solved(Mat matrix, Vec right) {
  for (Index k = 0; k < right.size(); ++k) {
    for (Index i = 0; i < right.size(); ++i) {
      const Exact factor = i == k ? 0 : matrix(i, k) / matrix(k, k);
      for (Index j = k; j < right.size(); ++j) {
        matrix.data()[j * right.size() + i] -= factor * matrix.data()[j * right.size() + k];
      }
      right(i) -= factor * right(k);
    }
  }
  return right.cwiseQuotient(matrix.diagonal());
}

/// Light rows take the short form throughout. The others force the long form at each pivot in turn.
void check_rows(Absorb absorb, Index features, Index targets = 1) {
  CAPTURE(features, targets);
  const Index size = features + targets;
  Random random(static_cast<std::uint64_t>(size));
  Triangle<double> factor(size, height_for(features, targets));
  std::fill_n(factor.view().pivots(), features, 64);
  Mat sums = Mat::Zero(size, size);
  sums.diagonal().head(features).setConstant(64);
  RowBuffer<double> row(size);
  Eigen::VectorXd residuals(targets);
  double variance = 0;
  const auto add = [&](const Vec& x, double weight) {
    std::copy_n(as<double>(x).data(), size, row.values());
    std::fill_n(row.work(), padded_size(size), std::numeric_limits<double>::quiet_NaN());
    return absorb(factor.view(), row.values(), row.work(), weight, features,
                  {features, residuals.data(), &variance});
  };
  for (Index turn = 0; turn < 2 * features + 1; ++turn) {
    Vec x = random.normal(size);
    if (turn % 2 == 1) x(turn / 2) = 128;
    const double weight = turn % 3 == 0 ? 1 : 0.5;
    REQUIRE(add(x, weight));
    if (features < 12 || turn % 7 == 0) {
      const Vec gain = solved(sums.topLeftCorner(features, features), x.head(features));
      const Vec fitted = sums.bottomLeftCorner(targets, features).lazyProduct(gain);
      CHECK((as<Exact>(residuals) - x.tail(targets) + fitted).norm() < 1e-13 * x.norm());
      CHECK(std::abs(variance / (1 / weight + gain.dot(x.head(features))) - 1) < 1e-13);
    }
    sums += (Exact{weight} * x).lazyProduct(x.transpose());
  }

  Mat root = Mat::Zero(size, size);
  for (Index i = 0; i < size; ++i) {
    root(i, i) = std::sqrt(Exact{factor.view().pivots()[i]});
    for (Index j = i + 1; j < size && i < factor.view().height(); ++j) {
      root(i, j) = root(i, i) * factor.view().row(i)[j];
    }
  }
  const Mat products = root.transpose().lazyProduct(root);
  CHECK(error(products.topRows(features), sums.topRows(features)) < 1e-14);
  CHECK(error(products.diagonal().tail(targets), sums.diagonal().tail(targets)) < 1e-14);

  const Triangle<double> before = factor;
  for (Index j = 0; j < size; ++j) {
    Vec x = Vec::Ones(size);
    x(j) = j % 2 == 0 ? std::numeric_limits<Exact>::quiet_NaN() : 1e200L;
    CHECK_FALSE(add(x, 1));
  }
  const Index count = TriangleView<double>::storage(size, before.view().rowless());
  CHECK(std::equal(before.view().data(), before.view().data() + count, factor.view().data()));
}

template <class Backend, int... Features>
void check_backend() {
  if (!Backend::is_supported()) return;
  (check_rows(absorb_observation<Features + 1, Backend, double, Innovation<double>>, Features),
   ...);
  const Absorb general = absorb_observation<Dynamic, Backend, double, Innovation<double>>;
  for (const Index features : {1, 2, 3, 4, 7, 20, 21, 23, 24}) {
    check_rows(general, features);
    check_rows(general, features, 11);
  }
}

TEST_CASE("one row gives the sums and the innovations of dense formulas, unrolled or not") {
  check_backend<Portable>();
  check_backend<Baseline, 1, 2, 3, 4, 5, 19>();
#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32)
  check_backend<Avx2, 4, 5, 6, 7>();
  check_backend<Avx512, 13, 16>();
#endif
}

}  // namespace
