// Every kind of Eigen view reads as its own copy, wherever an argument is taken.

#include <array>
#include <blr/blr.hpp>
#include <complex>
#include <deque>
#include <vector>

#include "support/catch.hpp"

namespace views_test {
namespace {

using blr::Index;
using Eigen::Dynamic, Eigen::VectorXd, Eigen::seq, Eigen::seqN;
using Eigen::indexing::all;
using ByColumns = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::ColMajor>;
using ByRows = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;

/// Entry (i, j) is 10 i + j.
template <class Table>
Table numbered(Index rows = 12, Index columns = 6) {
  return ByColumns::NullaryExpr(rows, columns,
                                [](Index i, Index j) { return static_cast<double>(10 * i + j); });
}

void check_equal(const ByColumns& read, const ByColumns& expected) {
  REQUIRE(read.rows() == expected.rows());
  REQUIRE(read.cols() == expected.cols());
  CAPTURE(read, expected);
  CHECK((read == expected));
}

/// Batches, targets and weights go through a reader; all other arguments, through `as_eigen`.
template <class View>
void check_reads_as(const View& view, const ByColumns& expected) {
  const auto reader = blr::detail::make_reader(view, false);
  ByColumns read(reader.rows(), reader.cols());
  const Index half = read.rows() / 2;
  for (const auto& [first, count] : {std::array<Index, 2>{half, read.rows() - half}, {0, half}}) {
    CHECK_FALSE(reader.read(
        first, blr::detail::block_at(&read(first, 0), count, read.cols(), read.rows())));
  }
  check_equal(read, expected);
  const auto& matrix = blr::detail::as_eigen(view);
  for (Index k = 0; k < read.size(); ++k) read(k) = static_cast<double>(matrix.reshaped()(k, 0));
  check_equal(read, expected);
}

template <class View>
void check_reads_as_copy(int line, const View& view) {
  CAPTURE(line);
  check_reads_as(
      view, Eigen::Matrix < typename View::Scalar, Dynamic, Dynamic,
      View::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor > (view).template cast<double>());
}

#define CHECK_VIEW(...) check_reads_as_copy(__LINE__, (__VA_ARGS__))

TEMPLATE_TEST_CASE("A view of a matrix reads as its copy", "", ByColumns, ByRows) {
  const auto R = numbered<TestType>();
  CHECK_VIEW(R.block(1, 2, 9, 3).transpose().array());
  CHECK_VIEW(R.row(3).tail(4));
  CHECK_VIEW(
      Eigen::Map<const TestType, 0, Eigen::Stride<Dynamic, 2>>(R.data(), 4, 3, {9, 2}).col(1));
  CHECK_VIEW(R(seq(0, 5, 2), 2));
  CHECK_VIEW(R(3, seq(1, 5, 2)).transpose().array());
  CHECK_VIEW(R(seq(11, 0, -3), seqN(0, 3, 2)));
  CHECK_VIEW(R(std::vector<int>{7, 0, 7, 2}, all).bottomRows(3));
  CHECK_VIEW(R.col(0).reshaped(4, 3));
  CHECK_VIEW(R.row(1).template reshaped<Eigen::RowMajor>(2, 3).transpose());
  CHECK_VIEW(R.reshaped(9, 8));
  CHECK_VIEW(R.template reshaped<Eigen::RowMajor>(8, 9));
  CHECK_VIEW(R.diagonal(-2));
}

TEST_CASE("An expression reads as its copy") {
  const auto R = numbered<ByRows>();
  const auto C = numbered<ByColumns>();
  const VectorXd v = C.col(1);
  Eigen::MatrixXcd complex = C * std::complex<double>(2, 3);
  CHECK_VIEW(Eigen::Ref<const ByColumns>(2 * R));
  CHECK_VIEW(2 * R.col(0).reshaped(4, 3));
  CHECK_VIEW((R.cast<float>() - C.reverse().cast<float>()).rightCols(2));
  CHECK_VIEW(R.rowwise().reverse().colwise().reverse().cast<int>());
  CHECK_VIEW(C.rowwise() - C.colwise().maxCoeff());
  CHECK_VIEW(v.replicate(2, 3));
  CHECK_VIEW((R.array() > 30).select(C, -C));
  CHECK_VIEW(v.asDiagonal() * R * R.row(0).asDiagonal());
  CHECK_VIEW(R * C.topRows(6) + C);
  CHECK_VIEW(complex.imag());
  CHECK_VIEW(C(Eigen::ArrayXi::LinSpaced(3, 1, 5), all));
  CHECK_VIEW(Eigen::RowVectorXd::NullaryExpr(4, [](Index k) { return static_cast<double>(k); }));
  CHECK_VIEW(ByColumns::Identity(5, 3));
}

TEST_CASE("A block of a view with wrong strides is right, even where Eigen's copy of it is not") {
  auto R = numbered<ByRows>();
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)  // Before that, Eigen cannot compile this block.
  check_reads_as(R(seq(0, 7, 2), 2).bottomRows(3), Eigen::Vector3d(22, 42, 62));
#endif
  check_reads_as(R.col(0).reshaped(4, 3).bottomRightCorner(2, 2), ByColumns{{60, 100}, {70, 110}});
}

TEST_CASE("A product or a reduction in a batch is computed once, and the rest as it is read") {
  Index calls = 0;
  const auto counted = [&calls](double x) { return ++calls, x; };
  const auto C = numbered<ByColumns>(2000, 2);
  const auto centred = C.rowwise() - C.unaryExpr(counted).colwise().maxCoeff();
  CHECK(blr::design_matrix(blr::Identity<>(2), centred)(0, 1) == -19990);
  CHECK(calls == C.size());
  const auto lazy = C.unaryExpr(counted);
  CHECK(blr::detail::make_reader(lazy, false).rows() == 2000);
  CHECK(calls == C.size());
}

TEST_CASE("Only Eigen's own arithmetic, and code that says so, is thread-safe") {
  const auto C = numbered<ByColumns>();
  const auto twice = [](double x) { return 2 * x; };
  const auto is_safe = []<class X>(const X& /*table*/) {
    return blr::detail::ReaderOf<X>::thread_safe;
  };
  CHECK(is_safe((2 * C.array() - C.array().exp()).cast<float>().reverse()));
  CHECK(is_safe(C(std::vector<int>{1}, all)));
  CHECK(is_safe(C(seq(0, 4, 2), 1)));
  CHECK(is_safe(C.unaryExpr(blr::thread_safe(twice))));
  CHECK(is_safe(std::vector<std::array<double, 2>>()));
  CHECK_FALSE(is_safe(C + C.unaryExpr(twice)));
  CHECK_FALSE(is_safe(ByColumns::Random(2, 2)));
  CHECK_FALSE(is_safe(std::deque<double>()));
  CHECK_FALSE(is_safe(std::vector<std::deque<double>>()));
}

TEST_CASE("Views with wrong strides serve as inputs, targets, weights, priors and points") {
  using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;
  const auto R = numbered<ByRows>();
  Model line(blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(1));
  line.update_batch(VectorXd{{0, 1, 2}}, R(seq(0, 5, 2), 2));
  CHECK(line.posterior().mean()(1) == Catch::Approx(20).epsilon(1e-13));

  const auto answers = [](const auto& X, const auto& three, const auto& two) {
    Model model(blr::prior::covariance(three, Eigen::Matrix3d::Identity()), blr::noise::variance(1),
                blr::Affine<>(2));
    model.update_batch(X, three, blr::precision_weight(three));
    model.update(two, 1);
    return std::vector{model.predict(two).mean(), model.predict_batch(X).mean()(2),
                       model.posterior().log_pdf(three),
                       model.posterior().transformed(X.transpose()).mean()(1)};
  };
  const ByColumns batch{{0, 30}, {10, 40}, {20, 50}};
  CHECK(answers(R.col(0).head(6).reshaped(3, 2), R(seq(0, 5, 2), 2),
                R.col(1).head(2).reshaped(1, 2)) ==
        answers(batch, VectorXd{{2, 22, 42}}, VectorXd{{1, 11}}));
}

#undef CHECK_VIEW

}  // namespace
}  // namespace views_test
