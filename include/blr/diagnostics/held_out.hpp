#pragma once

// What the model would have predicted for each row without having seen it. With the residual e and
// the leverage h = w φᵀA⁻¹φ, the prediction is y - e / (1 - h), its variance is σ² / (w (1 - h)),
// and the residual sum of squares loses w e² / (1 - h). Where these differences would cancel, the
// row is really left out and the rest refitted.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/core/error.hpp"
#include "blr/factor/null_space.hpp"
#include "blr/models/sources.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr const char* leave_one_out_name = "leave_one_out";

/// For each row: its weight, and its prediction from the factor of the other rows.
template <Real T>
struct HeldOut {
  Vector<T> weights;
  Vector<T> means;
  Vector<T> residuals;
  Vector<T> quadratic_forms;  ///< φᵀA⁻¹φ
  Vector<T> squares;          ///< the residual sum of squares

  explicit HeldOut(Index rows)
      : weights(Vector<T>::Ones(rows)),
        means(rows),
        residuals(rows),
        quadratic_forms(rows),
        squares(rows) {}
};

/// The fitted value, residual and quadratic form of each row of the source, under `factor`.
template <Real T, Real Scalar>
HeldOut<T> read_rows(ConstTriangleView<T> factor, const RowSource<Scalar>& source) {
  const Index last = factor.size() - 1;
  HeldOut<T> rows(source.rows());
  Vector<T> targets(source.rows());
  PanelReader<T, Scalar> reader(source, factor.size());
  alignas(cache_line) std::array<T, panel_rows<T>> quadratic_forms;
  for (Index first = 0; first < source.rows();) {
    const Index count = reader.read(first, source.rows());
    targets.segment(first, count) = reader.panel().block().col(last);
    if (reader.is_weighted()) rows.weights.segment(first, count) = reader.weights();
    reader.panel().block().col(last).setZero();
    solve_panel(factor, reader.panel(), last, quadratic_forms.data());
    rows.means.segment(first, count) = T{0} - reader.panel().block().col(last).array();
    rows.quadratic_forms.segment(first, count) = ConstValues<T>(quadratic_forms.data(), count);
    first += count;
  }
  rows.residuals = targets - rows.means;
  rows.squares.setConstant(factor.pivots()[last]);
  return rows;
}

template <Real T>
HeldOut<T> read_batch(ConstTriangleView<T> factor, const MatrixSource<T>& source) {
  return read_rows<T, T>(factor, source);
}

/// `read_rows` for a user's whole batch, by the sparse route if it has one.
template <Real T, std::derived_from<RowSource<T>> Source>
HeldOut<T> read_batch(ConstTriangleView<T> factor, const Source& source) {
  HeldOut<T> rows(source.rows());
  const auto take = [&](Index first, const Matrix<T>& fitted, const Vector<T>& quadratic_forms) {
    const Index count = quadratic_forms.size();
    source.read_targets(first, block_at(&rows.residuals(first), count, 1, count),
                        &rows.weights(first));
    rows.means.segment(first, count) = fitted;
    rows.residuals.segment(first, count) -= fitted;
    rows.quadratic_forms.segment(first, count) = quadratic_forms;
  };
  if (!source.try_project(factor, take)) return read_rows<T, T>(factor, source);
  rows.squares.setConstant(factor.pivots()[factor.size() - 1]);
  return rows;
}

/// Leaves each row out by the closed form, and returns those for which that would cancel a digit:
/// rows of high leverage, or that hold most of the residual. There are hardly more than D of them,
/// because leverages sum to at most D.
template <Real T>
std::vector<Index> hold_out(HeldOut<T>& rows) {
  constexpr T least_share = T{1} / 16;
  std::vector<Index> ill_conditioned;
  for (Index i = 0; i < rows.means.size(); ++i) {
    const T weight = rows.weights(i);
    const T rest = 1 - weight * rows.quadratic_forms(i);
    const T squares = rows.squares(i) - weight * rows.residuals(i) * rows.residuals(i) / rest;
    if (rest < least_share || squares < least_share * rows.squares(i)) ill_conditioned.push_back(i);
    rows.residuals(i) /= rest;
    rows.means(i) -= weight * rows.quadratic_forms(i) * rows.residuals(i);
    rows.quadratic_forms(i) /= rest;
    rows.squares(i) = squares;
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

  const RowSource<T>& source;
  NullSpace<T, Size> null_space;
  ConstTriangleView<T> prior;
  std::int64_t count;

  [[nodiscard]] Triangle<T> with(ConstTriangleView<T> start, const RowSource<T>& rows) const {
    Triangle<T> factor(start);
    if (!absorb_batch(factor.view(), rows)) raise(leave_one_out_name, sums_overflow);
    return factor;
  }

  /// With all the source's rows but those in an ascending list.
  template <std::derived_from<RowSource<T>> Source>
  [[nodiscard]] Triangle<T> without(ConstTriangleView<T> start, const Source& all,
                                    const std::vector<Index>& omitted) const {
    if constexpr (!std::same_as<Source, MatrixSource<T>>) {
      Triangle<T> factor(start);
      if (all.try_absorb_without(omitted, factor.view())) return factor;
    }
    return with(start, IndexedSource<T>(all, rows_without(omitted, all.rows())));
  }

  /// `others` has every row but the listed ones. Bisection absorbs each listed row O(log) times.
  void refit(const Triangle<T>& others, std::span<const Index> list, HeldOut<T>& rows) const {
    if (list.size() > 1) {
      const auto left = list.first(list.size() / 2);
      const auto right = list.subspan(left.size());
      refit(with(others.view(), IndexedSource<T>(source, right)), left, rows);
      refit(with(others.view(), IndexedSource<T>(source, left)), right, rows);
      return;
    }
    const Index i = list.front();
    if (!null_space.template is_determined_by<Scalar>(prior, others.view(), count - 1)) {
      raise(leave_one_out_name, Fault{Status::undetermined, "the prediction of y", std::nullopt,
                                      " is undetermined, because that row alone fixes a weight "
                                      "with a flat prior, so use a proper prior"}
                                    .at(i));
    }
    const HeldOut<T> row = read_rows<T>(others.view(), IndexedSource<T>(source, list));
    rows.means(i) = row.means(0);
    rows.residuals(i) = row.residuals(0);
    rows.quadratic_forms(i) = row.quadratic_forms(0);
    rows.squares(i) = row.squares(0);
  }
};

}  // namespace blr::detail
