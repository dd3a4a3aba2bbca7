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

/// Absorbs rows `first` to `end` - 1 through panels of Work. Returns false, with A unchanged, if
/// that would lose digits, or a value is not finite. No pivot may be infinite.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, bool centre = true, Index targets = 1) {
  const Index size = factor.size();
  const Index features = size - targets;
  Index next = first + reader.read(first, end);
  reader.apply_weights();
  using Change = Centring<Work, T, Backend>;
  const Change centring = centre ? Change(factor, features, reader.panel().block()) : Change();
  Triangle<T> outcome(factor);
  centring.apply(outcome.view());
  Gram<T, Backend> gram(size);
  add_factor<T>(gram, outcome.view(), features);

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
  if (!gram.factor_into(outcome.view(), features)) return false;
  if (independence<T>(outcome.view(), 0, size) < min_gram_independence<Work>) return false;
  centring.undo(outcome.view());
  if (!recompute_trace(outcome.view())) return false;
  copy_triangle(outcome.view(), factor);
  return true;
}

}  // namespace blr::detail
