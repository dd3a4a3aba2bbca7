#pragma once

// The factor of rows in runs, by their Gram matrix. That squares the condition number, and columns
// that depend on others are the ordinary case: overlapping terms, levels beside an intercept, a
// target with little noise. So each column whose pivot lost digits is replaced by its residual on
// the columns before it, and a further pass sums the products of those residuals, row by row. This
// is reorthogonalisation, as in CholeskyQR2, for only the columns that need it. The change of
// columns is triangular, so undoing it keeps the factor triangular.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <vector>

#include "blr/batch/dense/stable_route.hpp"
#include "blr/batch/runs/guarded_cholesky.hpp"
#include "blr/batch/runs/pair_table.hpp"
#include "blr/factor/solve.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class RunGram {
 public:
  /// `source` has the inputs of the map, and then the targets.
  RunGram(const RunMap<T>& map, const RowSource<T>& source, Index targets)
      : map_(map),
        source_(source),
        targets_(targets),
        features_(std::ssize(map.layout().offsets)),
        runs_(runs_with_targets(map.layout(), targets)),
        gram_(Matrix<T>::Zero(size(), size())),
        noise_(Vector<T>::Zero(size())) {}

  /// Writes the factor of these rows alone. False if the map refuses a row, a sum is not finite or
  /// underflows, or the digits cannot be had at a fair price.
  [[nodiscard]] bool factor_into(TriangleView<T> factor) {
    constexpr int most_passes = 4;
    if (!find_shifts() || !sum_products()) return false;
    const Vector<T> norms = gram_.diagonal().cwiseSqrt();
    for (int pass = 1;; ++pass) {
      const std::vector<Index> faulty = guarded_cholesky(gram_, noise_, features_, factor);
      if (faulty.empty()) break;
      if (pass == most_passes || 4 * std::ssize(faulty) > size() + 128) return false;
      const auto is_replaced = [&](Index j) { return replace(j, factor, norms); };
      if (!std::all_of(faulty.rbegin(), faulty.rend(), is_replaced) || !sum_products()) {
        return false;
      }
    }
    undo_changes(factor);
    return recompute_trace(factor);
  }

 private:
  /// A column that is replaced, and the combination of the original ones that stands in its place.
  struct Residual {
    Index column;
    Vector<T> coefficients;
  };

  [[nodiscard]] Index size() const { return features_ + targets_; }

  /// Beside an intercept, the dense columns and the targets are measured from their means over the
  /// first rows.
  [[nodiscard]] bool find_shifts() {
    RunPanel<T> panel(map_, source_, runs_, targets_);
    for (Index first = 0; panel.rows() == 0; first += run_panel_rows) {
      if (first >= source_.rows() || !panel.read(first, source_.rows())) return false;
    }
    shifts_.setZero(panel.dense().cols());
    for (Index j = 1; map_.layout().has_intercept && j < shifts_.size(); ++j) {
      // From one of the values, so that a constant column becomes exactly 0.
      const T origin = panel.dense()(0, j);
      const T mean = (panel.dense().col(j).array() - origin).matrix().dot(panel.weights()) /
                     panel.weights().sum();
      shifts_(j) = origin + mean;
    }
    return true;
  }

  /// Call it for later columns first, since the factor refers to the columns as they were. False
  /// if the combination cancels so much that its rounding would change the column itself.
  [[nodiscard]] bool replace(Index column, ConstTriangleView<T> factor, const Vector<T>& norms) {
    Vector<T> slopes = Vector<T>::Zero(size());
    regress<T>(factor, column, slopes.data(), std::min(column, features_));
    slopes(column) = -1;
    Vector<T> coefficients = -slopes;
    for (const Residual& residual : residuals_) {
      coefficients(residual.column) += slopes(residual.column);
    }
    for (const Residual& residual : residuals_) {
      coefficients -= slopes(residual.column) * residual.coefficients;
    }
    // What the rounding of the features, and of this combination, leaves of a dependent column.
    const T terms = coefficients.cwiseAbs().dot(norms);
    const T rounding = 8 * epsilon_v<T> * terms;
    noise_(column) = rounding * rounding;
    auto place = std::ranges::lower_bound(residuals_, column, {}, &Residual::column);
    if (place == residuals_.end() || place->column != column) place = residuals_.emplace(place);
    *place = {column, std::move(coefficients)};
    return least_pivot_share * terms <= norms(column);
  }

  /// The first pass sums all pairs, and a later one those with a residual.
  [[nodiscard]] bool sum_products() {
    std::vector<RunShape> runs = runs_;
    std::vector<int> columns(residuals_.size());
    std::iota(columns.begin(), columns.end(), static_cast<int>(size()));
    append_dense_runs(runs, std::move(columns));
    PairTable<T> table(runs, residuals_.empty() ? 0 : std::ssize(runs_));
    if (!add_rows(runs, table)) return false;

    std::vector<Index> places(static_cast<std::size_t>(size()));
    std::iota(places.begin(), places.end(), 0);
    for (const Residual& residual : residuals_) {
      places.data()[residual.column] = no_column;
      places.push_back(residual.column);
      gram_.row(residual.column).setZero();
      gram_.col(residual.column).setZero();
    }
    table.for_each_entry([&](Index row, Index column, T sum, bool is_mirrored) {
      const auto [i, j] = std::minmax(places.data()[row], places.data()[column]);
      if (i != no_column && (!is_mirrored || row <= column)) gram_(i, j) += sum;
    });
    const auto squares = gram_.diagonal().array();
    const T least = static_cast<T>(source_.rows()) * min_reliable<T> / epsilon_v<T>;
    return (squares == 0 || (squares >= least && squares <= max_trace<T>)).all();
  }

  /// Each chunk has its own sums, which keeps their rounding small and lets threads share the work.
  [[nodiscard]] bool add_rows(const std::vector<RunShape>& runs, PairTable<T>& total) const {
    struct Worker {
      RunPanel<T> panel;
      std::optional<PairTable<T>> sums;
      bool is_read;
    };
    std::vector<std::vector<T>> slots;
    slots.reserve(residuals_.size());
    for (const Residual& residual : residuals_) {
      slots.push_back(in_slots<T>(runs_, residual.coefficients.data()));
    }
    const Index shortest = std::max<Index>(8192, total.size() / std::ssize(runs));
    const Chunks chunks(0, source_.rows(), shortest, run_panel_rows);
    bool is_read = true;
    run_in_order(
        chunks.count(),
        [&] {
          return Worker{{map_, source_, runs, targets_}, std::nullopt, true};
        },
        [&](Worker& worker, Index chunk) {
          if (chunk > 0 && !worker.sums) {
            worker.sums.emplace(runs, slots.empty() ? 0 : std::ssize(runs_));
          }
          for (Index first = chunks.first(chunk); first < chunks.end(chunk);
               first += run_panel_rows) {
            worker.is_read = worker.is_read && worker.panel.read(first, chunks.end(chunk));
            if (worker.is_read) add_panel(worker.panel, slots, chunk > 0 ? *worker.sums : total);
          }
        },
        [&](Worker& worker, Index chunk) {
          is_read = is_read && worker.is_read;
          if (chunk > 0) total.drain(*worker.sums);
        },
        source_.is_thread_safe());
    return is_read;
  }

  void add_panel(RunPanel<T>& panel, const std::vector<std::vector<T>>& residuals,
                 PairTable<T>& sums) const {
    const Index count = std::ssize(runs_);
    panel.pack(shifts_);
    panel.apply_weights(count);
    for (Index k = 0; k < std::ssize(residuals); ++k) {
      panel.multiply(residuals.data()[k], count, panel.values(count + k / wide_run) + k % wide_run,
                     wide_run);
    }
    sums.add(panel);
  }

  /// A column is its residual less the earlier columns in it. A constant changes only the first
  /// row.
  void undo_changes(TriangleView<T> factor) const {
    for (const auto& [column, coefficients] : residuals_) {
      const Index end = std::min(column, features_);
      for (Index i = 0; i < end; ++i) {
        if (factor.pivots()[i] == 0) continue;
        const auto row = factor.tail(i, end);
        factor.row(i)[column] -= coefficients(i) + row.dot(coefficients.segment(i + 1, row.size()));
      }
    }
    const RunLayout& layout = map_.layout();
    const Index dense = std::ssize(layout.dense);
    for (Index k = 1; k < shifts_.size(); ++k) {
      factor.row(0)[k < dense ? layout.dense.data()[k] : features_ + k - dense] += shifts_(k);
    }
    for (Index j = 1; j < features_; ++j) factor.row(0)[j] -= layout.offsets.data()[j];
  }

  const RunMap<T>& map_;
  const RowSource<T>& source_;
  Index targets_;
  Index features_;
  std::vector<RunShape> runs_;
  Vector<T> shifts_;
  Matrix<T> gram_;  // of the changed columns, in its upper triangle
  Vector<T> noise_;
  std::vector<Residual> residuals_;  // by column
};

/// As `absorb_batch`, for the inputs and targets of `source`. Returns false, having done nothing,
/// if another route must take over, or find what to blame. No value may pass `largest`.
template <Real T>
[[nodiscard]] bool absorb_runs(TriangleView<T> factor, const RunMap<T>& map,
                               const RowSource<T>& source, T largest) {
  if (factor.rowless() > 0 || !are_runs_quicker(map.layout(), source.rows())) return false;
  Triangle<T> alone(factor.size());
  const Index targets = factor.size() - std::ssize(map.layout().offsets);
  if (!RunGram<T>(map, source, targets).factor_into(alone.view())) return false;
  if (std::sqrt(alone.view().trace()) > largest) return false;
  if (!map.suits(alone.view().pivots(), factor.pivots())) return false;
  if (!std::all_of(factor.pivots(), factor.pivots() + factor.size(), [](T d) { return d == 0; })) {
    return merge_triangles(factor, alone.view());
  }
  copy_triangle(alone.view(), factor);
  return true;
}

}  // namespace blr::detail
