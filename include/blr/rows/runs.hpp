#pragma once

// Rows whose non-zeros come in runs: a cubic spline sets four neighbouring features, and a category
// one. All rows have the same runs, and differ only in where each starts and in its values. Some
// dense columns may stand beside them. The features are φ = s - c, where s is what the runs and the
// dense columns hold, and c is constant. Without an intercept, c is 0.

#include <concepts>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr int wide_run = 4;
inline constexpr int no_column = -1;

/// A run that starts at slot k covers the slots from k to k + width - 1.
struct RunShape {
  Index width;               ///< 1 or `wide_run`
  Index leader;              ///< the first of the runs that always start where this one does
  std::vector<int> columns;  ///< of each slot, or `no_column` if its values are to be ignored
};

struct RunLayout {
  std::vector<RunShape> runs;
  std::vector<int> dense;       ///< the feature in each dense column; an intercept is the first
  std::vector<double> offsets;  ///< c, for each feature
  bool has_intercept = true;
};

/// Where runs with one leader are written: row i of run r is at values + r · stride + i · width.
template <Real T>
struct RunValues {
  int* starts;
  T* values;
  Index stride;
};

/// Calls `take(row, column, value)` for each entry of one run.
template <Real T, std::invocable<Index, Index, T> Take>
void for_each_in_run(const RunShape& run, const int* starts, const T* values, Index rows,
                     const Take& take) {
  for (Index i = 0; i < rows; ++i) {
    const int* const columns = run.columns.data() + starts[i];
    for (Index k = 0; k < run.width; ++k) {
      if (columns[k] != no_column) take(i, columns[k], values[i * run.width + k]);
    }
  }
}

/// Writes the runs and the dense columns of a block of inputs.
template <Real T>
class RunMap {
 public:
  [[nodiscard]] virtual const RunLayout& layout() const = 0;
  [[nodiscard]] virtual Index input_size() const = 0;

  /// The starts of run r are at runs.starts + r · runs.stride / wide_run.
  [[nodiscard]] virtual MaybeFault write(ConstBlock<T> inputs, RunValues<T> runs,
                                         Block<T> dense) const = 0;

  /// Whether the runs are accurate enough for these pivots, of new rows and of earlier ones.
  [[nodiscard]] virtual bool suits(const T* /*added*/, const T* /*before*/) const { return true; }

 protected:
  ~RunMap() = default;
};

}  // namespace blr::detail
