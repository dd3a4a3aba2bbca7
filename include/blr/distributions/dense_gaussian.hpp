#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <random>
#include <utility>

#include "blr/batch/dense/inverse.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/distributions/normal.hpp"
#include "blr/distributions/variates/ziggurat.hpp"
#include "blr/factor/paired_rows.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The moments of each row, by dense panels.
template <Real Scalar>
void write_dense_moments(ConstTriangleView<Wide<Scalar>> factor, Index features,
                         const RowSource<Wide<Scalar>>& rows, BatchMoments<Scalar>& moments) {
  using T = Wide<Scalar>;
  project(factor, features, rows,
          [&](Index first, const Block<T>& z, const ConstValues<T>& quadratic_forms) {
            for (Index k = 0; features + k < z.cols(); ++k) {
              moments.write(k, first, -1, &z(0, features + k), quadratic_forms);
            }
          });
}

/// A GaussianView of the Cholesky factor of [A, A·mean], with a column for each target. At a fixed
/// size up to 128, what concerns one row or one draw does not allocate.
template <Real T, int Size = Dynamic>
class DenseGaussian {
 public:
  using Scalar = T;
  using Row = RowBuffer<T, add_sizes(Size, 1)>;
  static constexpr int fixed_size = Size;

  class Copy {
   public:
    explicit Copy(const DenseGaussian& view) : factor_(view.factor_) {}
    [[nodiscard]] DenseGaussian view() const { return DenseGaussian(factor_.view()); }

   private:
    Triangle<T, add_sizes(Size, 1)> factor_;
  };

  /// `in_pairs` lets single rows be projected as in paired_rows.hpp.
  BLR_INLINE explicit DenseGaussian(ConstTriangleView<T> factor, Index targets = 1,
                                    bool in_pairs = false)
      : factor_(factor), size_(factor.size() - targets), in_pairs_(in_pairs) {}

  [[nodiscard]] BLR_INLINE Index size() const { return Size == Dynamic ? size_ : Size; }
  [[nodiscard]] ConstTriangleView<T> factor() const { return factor_; }

  [[nodiscard]] Vector<T, Size> mean(Index target = 0) const {
    Vector<T, Size> mean = Vector<T, Size>::Zero(size());
    regress(factor_, size() + target, mean.data(), size());
    return mean;
  }

  /// One solve.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<T, Size> draw(T scale, Rng& rng) const {
    // Among many small models the factor is not in the cache, so prefetch it during the draws.
    constexpr Index lines_per_variate = 4;
    constexpr Index line = cache_line / sizeof(T);
    Index lines = TriangleView<T>::storage(size() + 1) / line;
    PrefetchStream stream{reinterpret_cast<std::uintptr_t>(factor_.data()), cache_line};
    Vector<T, Size> draw = Vector<T, Size>::Zero(size());
    for (Index i = 0; i < size(); ++i, lines -= lines_per_variate) {
      if (lines > 0) unrolled<lines_per_variate>([&](auto) { stream.advance<3>(); });
      draw(i) = scale * standard_normal(rng);
    }
    draw.array() /= ConstValues<T>(factor_.pivots(), size()).array().sqrt();
    for (Index i = 0; i < size(); ++i) draw(i) += factor_.row(i)[size()];
    solve_backward(factor_, draw.data(), size());
    return draw;
  }

  /// Leaves z = U⁻ᵀ(φ, 0) in `row.work()`.
  [[nodiscard]] BLR_INLINE MaybeFault project(Row& row, T& quadratic_form) const {
    row.values()[size()] = 0;
    if (factor_.size() > size() + 1) {
      std::fill(row.values() + size(), row.values() + factor_.size(), T{0});
    }
    if constexpr (prefers_float_pairs && std::same_as<T, double> && is_inline_size(Size)) {
      if (in_pairs_ &&
          solve_in_pairs<Size + 1>(factor_, row.values(), row.work(), quadratic_form)) {
        return std::nullopt;
      }
    }
    quadratic_form = solve_forward(factor_, row.values(), row.work(), size());
    if (std::isfinite(quadratic_form)) return std::nullopt;
    return result_overflow;
  }

  [[nodiscard]] BLR_INLINE T fitted(Row& row, Index target) const {
    return 0 - row.work()[size() + target];
  }

  [[nodiscard]] MaybeFault bilinear_form(Row& left, Row& right, T& sum) const {
    sum = 0;
    for (Index i = 0; i < size(); ++i) {
      const T root = std::sqrt(factor_.pivots()[i]);
      sum += (left.work()[i] / root) * (right.work()[i] / root);
    }
    return std::nullopt;
  }

  /// Sparse rows take a route of their own.
  template <std::derived_from<RowSource<T>> Source, Real Result>
  [[nodiscard]] MaybeFault project(const Source& rows, BatchMoments<Result>& moments) const {
    const auto take = [&](Index first, const Matrix<T>& fitted, const Vector<T>& quadratic_forms) {
      for (Index k = 0; k < fitted.cols(); ++k) {
        moments.write(k, first, 1, &fitted(0, k),
                      ConstValues<T>(quadratic_forms.data(), quadratic_forms.size()));
      }
    };
    if (!rows.try_project(factor_, take)) write_dense_moments(factor_, size(), rows, moments);
    return moments.check();
  }

  [[nodiscard]] MaybeFault project_jointly(const RowSource<T>& rows, T scale,
                                           Projection<T>& result) const {
    result = detail::project_jointly(factor_, rows, scale);
    return result.root.allFinite() ? std::nullopt : MaybeFault(result_overflow);
  }

  [[nodiscard]] Vector<T> variances(const char* /*function*/, T squared_scale) const {
    return inverse_diagonal(factor_, std::sqrt(squared_scale));
  }
  [[nodiscard]] Matrix<T> covariance(const char* /*function*/, T squared_scale) const {
    return inverse_matrix(factor_, std::sqrt(squared_scale));
  }
  [[nodiscard]] Matrix<T> precision(T squared_scale) const {
    const Matrix<T> root = dense_root(factor_, size()) / std::sqrt(squared_scale);
    return gram_matrix(root);
  }

  [[nodiscard]] bool is_singular() const { return has_exact_pivot(factor_); }

  [[nodiscard]] DensityTerms<T> density_terms(const Vector<T, Size>& point, T squared_scale) const {
    DensityTerms<T> terms;
    for (Index i = 0; i < size(); ++i) {
      const T rest = factor_.tail(i, size()).dot(point.tail(size() - i - 1));
      const T root = std::sqrt(factor_.pivots()[i]) / std::sqrt(squared_scale);
      const T standard = root * (point(i) + rest - factor_.row(i)[size()]);
      terms.squared_distance += standard * standard;
      terms.log_root += std::log(root);
    }
    return terms;
  }

 private:
  ConstTriangleView<T> factor_;
  Index size_;
  bool in_pairs_;
};

}  // namespace blr::detail
