#pragma once

// The fast route for a batch: form A + XᵀX, and factor it again. That squares the condition
// number, so the outcome is checked, and thrown away unless it has kept its digits.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "blr/linalg/centring.hpp"
#include "blr/linalg/conditioning.hpp"
#include "blr/linalg/gram.hpp"
#include "blr/linalg/panel.hpp"
#include "blr/linalg/preconditioning.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// The relative error of the route is about epsilon / independence: at most 2e-11 for double
/// panels, and 1.5e-5 for float ones.
template <Real Work>
inline constexpr double min_gram_independence = std::same_as<Work, float> ? 1.0 / 128 : 1e-5;

/// Adds A to a Gram matrix, as the rows of its root, but for the products between targets.
template <Real T, KernelBackend Backend>
void add_factor(Gram<T, Backend>& gram, ConstTriangleView<T> factor, Index features) {
  const Index size = factor.size();
  const Index capacity = std::min(size, panel_rows<T>);
  Panel<T> panel(capacity, size);
  for (Index first = 0; first < size; first += capacity) {
    Block<T> rows = panel.start(std::min(capacity, size - first));
    bool is_empty = true;
    for (Index i = first; i < first + rows.rows(); ++i) {
      const T pivot = factor.pivots()[i];
      // A diagonal prior would cost as much as size / 3 rows of data.
      if (const Index first_target = std::max(features, i + 1);
          (factor.tail(i, first_target).array() == 0).all()) {
        const T* const u = factor.row(i);
        gram.row(i)[i] += pivot;
        for (Index j = first_target; j < size; ++j) {
          gram.row(i)[j] += pivot * u[j];
          gram.row(j)[j] += pivot * u[j] * u[j];
        }
        continue;
      }
      if (std::exchange(is_empty, false)) rows.rightCols(size - first).setZero();
      rows(i - first, i) = std::sqrt(pivot);
      rows.row(i - first).tail(size - i - 1) = std::sqrt(pivot) * factor.tail(i, size);
    }
    if (!is_empty) gram.add(panel.columns(), first, Prefetcher());
  }
}

/// Absorbs rows `first` to `end` - 1 in changed columns. Returns false, with A unchanged, if those
/// turn out less independent than `least`, or a value is not finite. No pivot may be infinite.
template <KernelBackend Backend, Real Work, Real Scalar, Real T, std::copy_constructible Change>
[[nodiscard]] bool absorb_changed(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, Index features, const Change& change,
                                  double least) {
  const Index size = factor.size();
  Triangle<T> outcome(factor);
  change.apply(outcome.view());
  Gram<T, Backend> gram(size);
  add_factor<T>(gram, outcome.view(), features);
  for (Index next = first; next < end;) {
    next += reader.read(next, end);
    // Weights come second, since a shift is exact on the values as they were given.
    change.apply(reader.panel());
    reader.apply_weights();
    gram.add(reader.panel().columns(), 0, reader.upcoming(next));
  }

  const T floor = static_cast<T>(end - first) * min_reliable<Work>;
  for (Index i = 0; i < size; ++i) {
    if (!(gram.row(i)[i] >= floor && gram.row(i)[i] <= max_trace<T>)) return false;
  }
  if (!gram.factor_into(outcome.view(), features)) return false;
  if (independence<T>(outcome.view(), 0, size) < least) return false;
  change.undo(outcome.view());
  if (!recompute_trace(outcome.view())) return false;
  copy_triangle(outcome.view(), factor);
  return true;
}

/// `absorb_changed` through panels of Work, with centred columns or the columns as they are.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, bool centre = true, Index targets = 1) {
  const Index features = factor.size() - targets;
  Centring<Work, T, Backend> centring;
  if (centre) {
    reader.read(first, end);
    reader.apply_weights();
    centring = {factor, features, reader.panel().block()};
  }
  return absorb_changed<Backend>(factor, reader, first, end, features, centring,
                                 min_gram_independence<Work>);
}

/// `absorb_changed` with preconditioned columns, for one target. Its error is that of reflections
/// over the root of the independence, hence the strict bound.
template <KernelBackend Backend, Real Scalar, Real T>
[[nodiscard]] bool try_preconditioned_route(TriangleView<T> factor, PanelReader<T, Scalar>& reader,
                                            Index first, Index end) {
  return absorb_changed<Backend>(factor, reader, first, end, factor.size() - 1,
                                 Preconditioning<T, Backend>(factor), 1.0 / 32);
}

}  // namespace blr::detail
