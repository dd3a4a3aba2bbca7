#pragma once

// The kernels of each instruction set that this machine has, as plain functions of dense matrices.

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/panel_solve.hpp"
#include "blr/simd/transpose.hpp"
#include "support/dense.hpp"

namespace kernels {

using namespace blr::detail;
using dense::as, dense::error, dense::Exact, dense::Index, dense::Mat, dense::Random, dense::Vec;
using Factor = Triangle<double>;
using View = TriangleView<double>;

/// Rows, with a weight for each or with none.
template <class Scalar>
class Rows final : public RowSource<Scalar> {
 public:
  explicit Rows(const Mat& values, const Vec& weights = {})
      : values_(as<Scalar>(values)), weights_(as<double>(weights)) {}

  [[nodiscard]] Index rows() const override { return values_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return weights_.size() > 0; }
  void read(Index first, blr::Block<Scalar> to, double* weights) const override {
    to = values_.middleRows(first, to.rows());
    if (is_weighted()) std::copy_n(weights_.data() + first, to.rows(), weights);
  }

 private:
  blr::Matrix<Scalar> values_;
  Eigen::VectorXd weights_;
};

/// Rows that may be read in place, with NaN around them. With `ones`, the first column is not
/// shown.
template <class Scalar>
class StoredRows final : public RowSource<Scalar> {
 public:
  StoredRows(const Mat& values, bool row_major, bool ones)
      : values_(as<Scalar>(values)), row_major_(row_major), ones_(ones) {
    const blr::Matrix<Scalar> laid = row_major ? blr::Matrix<Scalar>(values_.transpose()) : values_;
    frame_.setConstant(laid.rows() + 1, laid.cols(), std::numeric_limits<Scalar>::quiet_NaN());
    frame_.bottomRows(laid.rows()) = laid;
  }

  [[nodiscard]] Index rows() const override { return values_.rows(); }
  void read(Index first, blr::Block<Scalar> to, double* /*weights*/) const override {
    to = values_.middleRows(first, to.rows());
  }
  [[nodiscard]] StoredColumn<Scalar> stored_column(Index j) const override {
    if (ones_ && j == 0) return {};
    if (row_major_) return {&frame_(j + 1, 0), frame_.rows()};
    return {&frame_(1, j), 1};
  }

 private:
  blr::Matrix<Scalar> values_;
  blr::Matrix<Scalar> frame_;
  bool row_major_;
  bool ones_;
};

template <class Backend>
struct Entries {
  static bool row(View factor, const Vec& x, double weight) {
    RowBuffer<double> buffer(x.size());
    std::copy_n(as<double>(x).data(), x.size(), buffer.values());
    return absorb_row<Backend>(factor, buffer.values(), buffer.work(), weight);
  }
  template <class Scalar>
  static bool batch(View factor, const Mat& rows, const Vec& weights) {
    return absorb_batch<Backend>(factor, Rows<Scalar>(rows, weights));
  }
  static bool stable(View factor, const Mat& rows, const Vec& weights) {
    const Rows<double> source(rows, weights);
    return take_stable_route<Backend>(factor, source, 0, source.rows());
  }
  template <class Scalar>
  static bool gram(View factor, const Mat& rows, const Vec& weights) {
    const Rows<Scalar> source(rows, weights);
    PanelReader<Scalar, Scalar> reader(source, factor.size());
    return try_gram_route<Backend>(factor, reader, 0, source.rows());
  }
  template <class Scalar>
  static bool stored(View factor, const Mat& rows, bool row_major, bool ones) {
    const StoredRows<Scalar> source(rows, row_major, ones);
    PanelReader<Scalar, Scalar> reader(source, factor.size());
    return try_gram_route<Backend>(factor, reader, 0, source.rows());
  }
  static bool preconditioned(View factor, const Mat& rows, const Vec& weights) {
    const Rows<double> source(rows, weights);
    PanelReader<double, double> reader(source, factor.size());
    return try_preconditioned_route<Backend>(factor, reader, 0, source.rows());
  }
  static bool triangle(View factor, const Factor& other) {
    return merge_triangles<Backend>(factor, other.view());
  }

  // Both solves return each row's z, followed by its quadratic form.
  static Mat solve_rows(const Factor& factor, const Mat& rows) {
    const Index size = factor.size();
    Mat result(rows.rows(), size + 1);
    for (Index i = 0; i < rows.rows(); ++i) {
      RowBuffer<double> buffer(size);
      std::copy_n(as<double>(rows.row(i)).data(), size, buffer.values());
      result(i, size) =
          solve_forward<Backend>(factor.view(), buffer.values(), buffer.work(), size - 1);
      for (Index j = 0; j < size; ++j) result(i, j) = buffer.work()[j];
    }
    return result;
  }
  static Mat solve_all(const Factor& factor, const Mat& rows) {
    const Index size = factor.size();
    Panel<double> block(rows.rows(), size);
    block.start(rows.rows()) = as<double>(rows);
    Eigen::VectorXd forms(block.columns().rows);
    solve_panel<Backend>(factor.view(), block, size - 1, forms.data());
    Mat result(rows.rows(), size + 1);
    result << as<Exact>(block.block()), as<Exact>(forms.head(rows.rows()));
    return result;
  }

  /// Into the corner of a larger matrix of zeros, to show a write outside the block.
  template <class T>
  static Mat transposed(const Mat& from, Index rows, Index columns) {
    const blr::Matrix<T> source = as<T>(from);
    blr::Matrix<T> to = blr::Matrix<T>::Zero(from.cols(), from.rows());
    transpose<Backend>(source.data(), source.rows(), to.data(), to.rows(), rows, columns);
    return as<Exact>(to);
  }
};

using Absorb = bool (*)(View, const Mat&, const Vec&);
using Solve = Mat (*)(const Factor&, const Mat&);

struct Kernels {
  const char* name;
  Absorb by_rows, stable, gram, float_gram, preconditioned, batch, float_batch;
  bool (*triangle)(View, const Factor&);
  std::array<bool (*)(View, const Mat&, bool, bool), 2> stored;  // in double, and in float
  Solve solve_rows, solve_all;
  std::array<Mat (*)(const Mat&, Index, Index), 2> transposes;
};

template <auto Row>
bool by_rows(View factor, const Mat& rows, const Vec& weights) {
  for (Index i = 0; i < rows.rows(); ++i) {
    const double weight = weights.size() > 0 ? static_cast<double>(weights(i)) : 1;
    if (!Row(factor, rows.row(i).transpose(), weight)) return false;
  }
  return true;
}

template <class Backend>
void add_if_supported(std::vector<Kernels>& all, const char* name) {
  using E = Entries<Backend>;
  if (!Backend::is_supported()) return;
  all.push_back({name,
                 by_rows<E::row>,
                 E::stable,
                 E::template gram<double>,
                 E::template gram<float>,
                 E::preconditioned,
                 E::template batch<double>,
                 E::template batch<float>,
                 E::triangle,
                 {E::template stored<double>, E::template stored<float>},
                 E::solve_rows,
                 E::solve_all,
                 {E::template transposed<double>, E::template transposed<float>}});
}

/// The portable path comes first.
inline std::vector<Kernels> instruction_sets() {
  std::vector<Kernels> all;
  add_if_supported<Portable>(all, "portable");
  add_if_supported<Baseline>(all, "baseline");
#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32)
  add_if_supported<Avx2>(all, "AVX2");
  add_if_supported<Avx512>(all, "AVX-512");
  add_if_supported<Generic<64>>(all, "the shapes of AVX-512 in baseline instructions");
#endif
  return all;
}

}  // namespace kernels
