#pragma once

// Evaluates a factor at rows in runs. Given A⁻¹ for the uncentred features, φᵀA⁻¹φ takes one step
// for each pair of runs. That sum can cancel, so a row whose terms are too large for their sum is
// done again by forward substitution.

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "blr/batch/dense/inverse.hpp"
#include "blr/batch/runs/pair_table.hpp"
#include "blr/factor/solve.hpp"

namespace blr::inline BLR_ABI::detail {

/// Receives a column of fitted values for each target, and φᵀA⁻¹φ, of the rows from `first` on.
template <Real T>
using TakeProjection = std::function<void(Index first, const Matrix<T>&, const Vector<T>&)>;

template <Real T>
class RunProjection {
 public:
  /// O(features³). `source` has the inputs of the map, with no weights.
  RunProjection(ConstTriangleView<T> factor, const RunMap<T>& map, const RowSource<T>& source)
      : map_(map),
        source_(source),
        features_(std::ssize(map.layout().offsets)),
        factor_(factor),
        runs_(runs_with_targets(map.layout(), 0)),
        inverse_(runs_) {
    const TriangleView<T> uncentred = factor_.view();
    for (Index j = 1; j < features_; ++j) uncentred.row(0)[j] += map.layout().offsets.data()[j];
    Vector<T> weights(features_);
    for (Index k = features_; k < factor.size(); ++k) {
      regress<T>(uncentred, k, weights.data(), features_);
      weights_.push_back(in_slots<T>(runs_, weights.data()));
    }
    const Matrix<T> inverse = invert();
    inverse_.for_each_entry([&](Index i, Index j, T& entry, bool is_mirrored) {
      entry = (is_mirrored ? 1 : 2) * inverse(i, j);
    });
    const Vector<T> roots = inverse.diagonal().cwiseSqrt();
    roots_ = in_slots<T>(runs_, roots.data());
  }

  /// False if the map refuses a row.
  [[nodiscard]] bool project(const TakeProjection<T>& take) const {
    struct Worker {
      RunPanel<T> panel;
      bool is_read;
    };
    const Chunks chunks(0, source_.rows(), 8 * run_panel_rows, run_panel_rows);
    bool is_read = true;
    run_in_order(
        chunks.count(),
        [&] {
          return Worker{{map_, source_, runs_, 0}, true};
        },
        [&](Worker& worker, Index chunk) {
          for (Index first = chunks.first(chunk); first < chunks.end(chunk);
               first += run_panel_rows) {
            worker.is_read = worker.is_read && worker.panel.read(first, chunks.end(chunk));
            if (worker.is_read) project_panel(worker.panel, first, take);
          }
        },
        [&](const Worker& worker, Index /*chunk*/) { is_read = is_read && worker.is_read; },
        source_.is_thread_safe());
    return is_read;
  }

 private:
  /// The terms of a sum may exceed it by this factor, for a relative error near 1e-11.
  static constexpr T most_cancelled = 65536;

  [[nodiscard]] Matrix<T> invert() const {
    // The features' block, with the one target that the kernel expects.
    const ConstTriangleView<T> all = factor_.view();
    Triangle<T> leading(features_ + 1);
    std::copy_n(all.pivots(), features_, leading.view().pivots());
    for (Index i = 0; i < features_; ++i) {
      leading.view().tail(i, features_) = all.tail(i, features_);
    }
    return inverse_matrix<T>(leading.view(), 1);
  }

  void project_panel(RunPanel<T>& panel, Index first, const TakeProjection<T>& take) const {
    const Index count = std::ssize(runs_);
    const Vector<T> no_shifts = Vector<T>::Zero(panel.dense().cols());
    panel.pack(no_shifts);
    Matrix<T> fitted(panel.rows(), std::ssize(weights_));
    for (Index k = 0; k < fitted.cols(); ++k) {
      panel.multiply(weights_.data()[k], count, &fitted(0, k), 1);
    }
    Vector<T> forms(panel.rows());
    inverse_.quadratic_forms(panel, forms.data());
    Vector<T> bounds(panel.rows());
    panel.template multiply<true>(roots_, count, bounds.data(), 1);
    for (Index i = 0; i < panel.rows(); ++i) {
      const T least = std::max(bounds(i) * bounds(i) / most_cancelled, min_reliable<T>);
      if (!(forms(i) >= least) || !std::isfinite(forms(i))) forms(i) = substituted(panel, i);
    }
    take(first, fitted, forms);
  }

  [[nodiscard]] T substituted(RunPanel<T>& panel, Index i) const {
    RowBuffer<T> row(factor_.size());
    std::fill_n(row.values(), factor_.size(), T{0});
    for (Index r = 0; const RunShape& run : runs_) {
      for_each_in_run(run, panel.starts(r) + i, panel.values(r) + i * run.width, 1,
                      [&](Index /*row*/, Index j, T value) { row.values()[j] += value; });
      ++r;
    }
    return solve_forward(factor_.view(), row.values(), row.work(), features_);
  }

  const RunMap<T>& map_;
  const RowSource<T>& source_;
  Index features_;
  Triangle<T> factor_;  // of the uncentred features
  std::vector<RunShape> runs_;
  PairTable<T> inverse_;
  std::vector<T> roots_;  // of its diagonal, in slots
  std::vector<std::vector<T>> weights_;
};

/// Calls `take` for each panel, on any thread. Returns false if another route must take over, or
/// find what to blame.
template <Real T>
[[nodiscard]] bool project_runs(ConstTriangleView<T> factor, const RunMap<T>& map,
                                const RowSource<T>& source, const TakeProjection<T>& take) {
  // The inverse costs as much as three dense rows for each feature.
  return are_runs_quicker(map.layout(), source.rows() / 4) &&
         RunProjection<T>(factor, map, source).project(take);
}

}  // namespace blr::detail
