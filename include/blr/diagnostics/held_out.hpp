#pragma once

// What the model would have predicted for each row without having seen it. With the residual e and
// the leverage h = w φᵀA⁻¹φ, the prediction is y - e / (1 - h), its variance is σ² / (w (1 - h)),
// and the residual sum of squares loses w e² / (1 - h). Where these differences would cancel, the
// row is really left out and the rest refitted.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/core/error.hpp"
#include "blr/diagnostics/dual_refit.hpp"
#include "blr/factor/information_factor.hpp"
#include "blr/factor/null_space.hpp"
#include "blr/models/sources.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// For each row: its weight, and its prediction from the factor of the other rows. Each matrix has
/// a column for each target.
template <Real T>
struct HeldOut {
  Vector<T> weights;
  Matrix<T> means;
  Matrix<T> residuals;
  Vector<T> quadratic_forms;        ///< φᵀA⁻¹φ
  Matrix<T> squares;                ///< the residual sum of squares
  std::vector<Index> undetermined;  ///< the rows that alone fix a weight with a flat prior

  HeldOut(Index rows, Index targets)
      : weights(Vector<T>::Ones(rows)),
        means(rows, targets),
        residuals(rows, targets),
        quadratic_forms(rows),
        squares(rows, targets) {}

  /// Before any row is read. The targets are the factor's columns from `features` on.
  HeldOut(Index rows, ConstTriangleView<T> factor, Index features)
      : HeldOut(rows, factor.size() - features) {
    for (Index k = 0; k < squares.cols(); ++k) {
      squares.col(k).setConstant(factor.pivots()[features + k]);
    }
  }

  /// The precision of what is left out. If the weights are counts, that is one copy of the row.
  [[nodiscard]] T precision(Index row, bool are_counts) const {
    return are_counts ? std::min(weights(row), T{1}) : weights(row);
  }
};

/// The fitted values, residuals and quadratic form of each row of the source, under `factor`.
template <Real T>
HeldOut<T> read_rows(ConstTriangleView<T> factor, Index features, const RowSource<T>& source) {
  HeldOut<T> rows(source.rows(), factor, features);
  PanelReader<T, T> reader(source, factor.size());
  alignas(cache_line) std::array<T, panel_rows<T>> quadratic_forms;
  for (Index first = 0; first < source.rows();) {
    const Index count = reader.read(first, source.rows());
    Block<T> targets = columns_of(reader.panel().block(), features, rows.means.cols());
    rows.residuals.middleRows(first, count) = targets;
    if (reader.is_weighted()) rows.weights.segment(first, count) = reader.weights();
    targets.setZero();
    solve_panel(factor, reader.panel(), features, quadratic_forms.data());
    rows.means.middleRows(first, count) = T{0} - targets.array();
    rows.quadratic_forms.segment(first, count) = ConstValues<T>(quadratic_forms.data(), count);
    first += count;
  }
  rows.residuals -= rows.means;
  return rows;
}

template <Real T>
HeldOut<T> read_batch(ConstTriangleView<T> factor, Index features, const MatrixSource<T>& source) {
  return read_rows<T>(factor, features, source);
}

/// `read_rows` for a user's whole batch, by the sparse route if it has one.
template <Real T, std::derived_from<RowSource<T>> Source>
HeldOut<T> read_batch(ConstTriangleView<T> factor, Index features, const Source& source) {
  HeldOut<T> rows(source.rows(), factor, features);
  const auto take = [&](Index first, const Matrix<T>& fitted, const Vector<T>& quadratic_forms) {
    const Index count = quadratic_forms.size();
    source.read_targets(first,
                        block_at(&rows.residuals(first, 0), count, fitted.cols(), source.rows()),
                        &rows.weights(first));
    rows.means.middleRows(first, count) = fitted;
    rows.residuals.middleRows(first, count) -= fitted;
    rows.quadratic_forms.segment(first, count) = quadratic_forms;
  };
  if (!source.try_project(factor, take)) return read_rows<T>(factor, features, source);
  return rows;
}

/// Leaves each row out by the closed form, and returns those for which that would cancel a digit:
/// rows of high leverage, or that hold most of a residual. There are hardly more than D of them,
/// because leverages sum to at most D. A row with a second copy is never among them.
template <Real T>
std::vector<Index> hold_out(HeldOut<T>& rows, bool are_counts) {
  constexpr T least_share = T{1} / 16;
  std::vector<Index> ill_conditioned;
  for (Index i = 0; i < rows.weights.size(); ++i) {
    const T weight = rows.precision(i, are_counts);
    const T rest = 1 - weight * rows.quadratic_forms(i);
    bool cancels = rest < least_share;
    for (Index k = 0; k < rows.means.cols(); ++k) {
      T& residual = rows.residuals(i, k);
      const T squares = rows.squares(i, k) - weight * residual * residual / rest;
      cancels = cancels || squares < least_share * rows.squares(i, k);
      residual /= rest;
      rows.means(i, k) -= weight * rows.quadratic_forms(i) * residual;
      rows.squares(i, k) = std::max(squares, T{0});
    }
    rows.quadratic_forms(i) /= rest;
    if (cancels && weight == rows.weights(i)) ill_conditioned.push_back(i);
  }
  return ill_conditioned;
}

/// The rows from 0 to `count` - 1 that are not in an ascending list.
inline std::vector<Index> rows_without(const std::vector<Index>& omitted, Index count) {
  std::vector<Index> rows;
  auto next = omitted.begin();
  for (Index i = 0; i < count; ++i) {
    if (next != omitted.end() && *next == i) {
      ++next;
    } else {
      rows.push_back(i);
    }
  }
  return rows;
}

template <Real Scalar, int Size>
struct Refitter {
  using T = Wide<Scalar>;

  const char* function;
  Index features;
  const RowSource<T>& source;
  NullSpace<T, Size> null_space;
  ConstTriangleView<T> prior;
  std::int64_t count;

  [[nodiscard]] Triangle<T> separated(Triangle<T> factor) const {
    separate_targets(factor.view(), features);
    return factor;
  }

  [[nodiscard]] Triangle<T> with(ConstTriangleView<T> start, const RowSource<T>& rows) const {
    Triangle<T> factor(start);
    if (!absorb_batch(factor.view(), rows, start.size() - features)) raise(function, sums_overflow);
    return separated(std::move(factor));
  }

  /// With all the source's rows but those in an ascending list.
  template <std::derived_from<RowSource<T>> Source>
  [[nodiscard]] Triangle<T> without(ConstTriangleView<T> start, const Source& all,
                                    const std::vector<Index>& omitted) const {
    if constexpr (!std::same_as<Source, MatrixSource<T>>) {
      Triangle<T> factor(start);
      if (all.try_absorb_without(omitted, factor.view())) return separated(std::move(factor));
    }
    return with(start, IndexedSource<T>(all, rows_without(omitted, all.rows())));
  }

  /// `others` has every row but the listed ones. Where they cannot all be left out at once,
  /// bisection absorbs each O(log) times.
  void refit(const Triangle<T>& others, std::span<const Index> list, HeldOut<T>& rows) const {
    constexpr Index fewest_dual_rows = 8;
    const Index listed = std::ssize(list);
    if ((listed == 1 || listed >= fewest_dual_rows) &&
        null_space.template is_determined_by<Scalar>(prior, others.view(), count - listed)) {
      const IndexedSource<T> chosen(source, list);
      HeldOut<T> held = read_rows<T>(others.view(), features, chosen);
      if (listed == 1 || try_dual_refit<T>(others.view(), features, chosen, held)) {
        for (Index k = 0; const Index i : list) {
          rows.means.row(i) = held.means.row(k);
          rows.residuals.row(i) = held.residuals.row(k);
          rows.quadratic_forms(i) = held.quadratic_forms(k);
          rows.squares.row(i) = held.squares.row(k++);
        }
        return;
      }
    }
    if (listed == 1) return rows.undetermined.push_back(list.front());
    const auto left = list.first(list.size() / 2);
    const auto right = list.subspan(left.size());
    refit(with(others.view(), IndexedSource<T>(source, right)), left, rows);
    refit(with(others.view(), IndexedSource<T>(source, left)), right, rows);
  }
};

}  // namespace blr::detail
