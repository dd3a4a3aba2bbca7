#pragma once

// The fast route for a batch: form A + XᵀX, and factor it again. That squares the condition
// number, so the outcome is checked, and thrown away unless it has kept its digits.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/linalg/centring.hpp"
#include "blr/linalg/conditioning.hpp"
#include "blr/linalg/gram.hpp"
#include "blr/linalg/panel.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// The relative error of the route is about epsilon / independence: at most 2e-11 for double
/// panels, and 1.5e-5 for float ones.
template <Real Work>
inline constexpr double min_gram_independence = std::same_as<Work, float> ? 1.0 / 128 : 1e-5;

/// Adds A to a Gram matrix, as the rows of its root.
template <Real T, KernelBackend Backend>
void add_factor(Gram<T, Backend>& gram, ConstTriangleView<T> factor) {
  const Index last = factor.size() - 1;
  const Index capacity = std::min(last, panel_rows<T>);
  Panel<T> panel(capacity, factor.size());
  gram.row(last)[last] += factor.pivots()[last];
  for (Index first = 0; first < last; first += capacity) {
    Block<T> rows = panel.start(std::min(capacity, last - first));
    bool is_empty = true;
    for (Index i = first; i < first + rows.rows(); ++i) {
      const T pivot = factor.pivots()[i];
      // A diagonal prior would cost as much as size / 3 rows of data.
      if ((factor.tail(i, last).array() == 0).all()) {
        const T target = factor.row(i)[last];
        gram.row(i)[i] += pivot;
        gram.row(i)[last] += pivot * target;
        gram.row(last)[last] += pivot * target * target;
        continue;
      }
      if (std::exchange(is_empty, false)) rows.rightCols(last + 1 - first).setZero();
      rows(i - first, i) = std::sqrt(pivot);
      rows.row(i - first).tail(last - i) = std::sqrt(pivot) * factor.tail(i, last + 1);
    }
    if (!is_empty) gram.add(panel.columns(), first, Prefetcher());
  }
}

/// Absorbs rows `first` to `end` - 1 through panels of Work. Returns false, with A unchanged, if
/// that would lose digits, or a value is not finite. No pivot may be infinite.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, bool centre = true) {
  const Index size = factor.size();
  Index next = first + reader.read(first, end);
  reader.apply_weights();
  using Change = Centring<Work, T, Backend>;
  const Change centring = centre ? Change(factor, reader.panel().block()) : Change();
  Triangle<T> outcome(factor);
  centring.apply(outcome.view());
  Gram<T, Backend> gram(size);
  add_factor<T>(gram, outcome.view());

  // Weights come after the shift, which is exact on the values as they were given.
  if (reader.is_weighted()) reader.read(first, end);
  for (;; next += reader.read(next, end)) {
    centring.apply(reader.panel().columns());
    reader.apply_weights();
    gram.add(reader.panel().columns(), 0, reader.upcoming(next));
    if (next == end) break;
  }

  const T floor = static_cast<T>(end - first) * min_reliable<Work>;
  for (Index i = 0; i < size; ++i) {
    if (!(gram.row(i)[i] >= floor && gram.row(i)[i] <= max_trace<T>)) return false;
  }
  if (!gram.factor_into(outcome.view())) return false;
  if (independence<T>(outcome.view(), 0, size) < min_gram_independence<Work>) return false;
  centring.undo(outcome.view());
  if (!recompute_trace(outcome.view())) return false;
  copy_triangle(outcome.view(), factor);
  return true;
}

}  // namespace blr::detail
