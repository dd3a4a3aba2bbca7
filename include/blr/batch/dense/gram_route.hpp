#pragma once

// The fast route for a batch: compute A + XᵀX and its Cholesky factor. That squares the condition
// number, so the result is checked, and discarded if it is too ill-conditioned.

#include <algorithm>
#include <concepts>

#include "blr/batch/dense/centring.hpp"
#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/last_products.hpp"
#include "blr/batch/dense/preconditioning.hpp"
#include "blr/batch/dense/row_range.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// Centring rounds a column by epsilon times what it subtracts. In float that must stay far below
/// the centred values, so the uncentred columns must be this independent too.
inline constexpr double min_float_independence = 0x1p-22;

/// For a single panel the stable route is little slower, so the bound is stricter.
inline constexpr double min_panel_independence = 1e-3;

/// Adds A to a Gram matrix, as the rows of its root. Products between targets may be left out.
template <Real T, KernelBackend Backend>
void add_factor(Gram<T, Backend>& gram, ConstTriangleView<T> factor, Index features) {
  const Index size = factor.size();
  const auto links_features = [&](Index i) {
    const T* const u = factor.row(i);
    return i < features && std::any_of(u + i + 1, u + features, [](T entry) { return entry != 0; });
  };
  for (Index first = 0; first < factor.height(); first += panel_rows<T>) {
    const Index end = std::min(first + panel_rows<T>, factor.height());
    Index linked = first;
    while (linked < end && !links_features(linked)) ++linked;
    if (linked < end) {
      Panel<T> panel(end - first, size);
      write_root_rows(factor, first, panel.start(end - first));
      gram.add(panel.columns(), {first, size});
      continue;
    }
    // Through the kernel, a diagonal prior would cost as much as size / 3 rows of data.
    for (Index i = first; i < end; ++i) {
      const T pivot = factor.pivots()[i];
      const T* const u = factor.row(i);
      gram.row(i)[i] += pivot;
      for (Index j = std::max(features, i + 1); j < size; ++j) {
        gram.row(i)[j] += pivot * u[j];
        gram.diagonal(j) += pivot * u[j] * u[j];
      }
    }
  }
  for (Index j = factor.height(); j < size; ++j) gram.diagonal(j) += factor.pivots()[j];
}

/// Turns a copy of the factor into that of A and the row range, in changed columns. False if a
/// value is not finite. Where the columns are ill-conditioned, it may be false too, or a pivot may
/// come out negative.
template <KernelBackend Backend, Real Work, Real Scalar, Real T, Class Change>
[[nodiscard]] bool factor_changed(TriangleView<T> outcome, const RowRange<Work, Scalar>& rows,
                                  Index features, const Change& change) {
  change.apply(outcome);
  Gram<T, Backend> gram(outcome.size(), outcome.height());
  add_factor<T>(gram, outcome, features);
  if (!rows.add_to_gram(gram, ChosenChange<Work, T, Backend>(change))) return false;
  for (Index i = 0; i < outcome.size(); ++i) {
    if (!rows.is_sound(gram.diagonal(i))) return false;
  }
  static_cast<void>(gram.factor_into(outcome, features));
  return true;
}

/// Undoes the change, and replaces the factor by the outcome, unless that would overflow or the
/// change cancelled too many digits for panels of Work.
template <Real Work, Real T, Class Change>
[[nodiscard]] bool accept(TriangleView<T> outcome, const Change& change, TriangleView<T> factor) {
  change.undo(outcome);
  if constexpr (std::same_as<Work, float>) {
    if (independence<T>(outcome, 0, factor.size()) < min_float_independence) return false;
  }
  if (!recompute_trace(outcome)) return false;
  copy_triangle(outcome, factor);
  return true;
}

/// One step of iterative refinement, for an outcome that is accurate except in its one target,
/// which the features explain almost exactly. A second pass of O(size) a row subtracts the fitted
/// part and recomputes the last column. Returns the unexplained share of the target's squares.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
T refine_target(TriangleView<T> outcome, ConstTriangleView<T> factor,
                const RowRange<Work, Scalar>& rows, Centring<Work, T, Backend>& centring) {
  const Index size = factor.size();
  const Index last = size - 1;
  Vector<T> slopes(last);
  regress<T>(outcome, last, slopes.data(), last);
  centring.explain(slopes, last);

  Triangle<T> before(factor);
  centring.apply(before.view());
  LastProducts<T, Backend> products(size);
  T* const sums = products.data();
  sums[last] = factor.pivots()[last];
  for (Index i = 0; i < last; ++i) {
    const T weighted = factor.pivots()[i] * before.view().row(i)[last];
    sums[i] += weighted;
    add_scaled(sums + i + 1, weighted, before.view().row(i) + i + 1, last - i);
  }
  rows.add_to(products, centring);
  if (!rows.is_sound(sums[last])) return 0;

  RowBuffer<T> z(size);
  const T explained = solve_forward<Backend, T>(outcome, products.data(), z.work(), last);
  for (Index i = 0; i < last; ++i) outcome.row(i)[last] = z.work()[i] / outcome.pivots()[i];
  outcome.pivots()[last] = sums[last] - explained;
  return outcome.pivots()[last] / sums[last];
}

/// Absorbs a row range in centred columns; `sample` has some of its rows, weighted. Returns false,
/// with A unchanged, if the columns turn out less independent than `least`, or a value is not
/// finite. No pivot may be infinite.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_centred(TriangleView<T> factor, const RowRange<Work, Scalar>& rows,
                               const Block<Work>& sample, Index targets, double least) {
  const Index features = factor.size() - targets;
  Centring<Work, T, Backend> centring(factor, features, sample);
  Triangle<T> copy(factor);
  const TriangleView<T> outcome = copy.view();
  if (!factor_changed<Backend>(outcome, rows, features, centring)) return false;
  if (independence<T>(outcome, 0, factor.size()) < least) {
    const T of_features = targets == 1 ? independence<T>(outcome, 0, features) : 0;
    if (of_features < least) return false;
    if (!(of_features * refine_target<Backend, Work, Scalar, T>(outcome, factor, rows, centring) >=
          least)) {
      return false;
    }
  }
  return accept<Work>(outcome, centring, factor);
}

/// `try_centred` for rows `first` to `end` - 1 of a reader's source.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, Index targets = 1) {
  reader.read(first, end);
  reader.apply_weights();
  return try_centred<Backend>(factor, RowRange<Work, Scalar>{reader.source(), first, end},
                              reader.panel().block(), targets, min_gram_independence<Work>);
}

/// The same for one panel, which it leaves as it is.
template <KernelBackend Backend, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, Panel<T>& panel, Index targets) {
  const MatrixSource<T> held(panel.columns(), factor.size());
  return try_centred<Backend>(factor, RowRange<T, T>{held, 0, held.rows()}, panel.block(), targets,
                              min_panel_independence);
}

/// The same with preconditioned columns, for one target. Its error is that of reflections over the
/// root of the independence, hence the strict bound.
template <KernelBackend Backend, Real Scalar, Real T>
[[nodiscard]] bool try_preconditioned_route(TriangleView<T> factor, PanelReader<T, Scalar>& reader,
                                            Index first, Index end) {
  const Preconditioning<T, Backend> change(factor);
  Triangle<T> outcome(factor);
  return factor_changed<Backend>(outcome.view(), RowRange<T, Scalar>{reader.source(), first, end},
                                 factor.size() - 1, change) &&
         32 * independence<T>(outcome.view(), 0, factor.size()) >= 1 &&
         accept<T>(outcome.view(), change, factor);
}

}  // namespace blr::detail
