#pragma once

// A local basis has many features, of which one number, its coordinate, picks a few neighbours that
// are not zero: a window. A compact row has that coordinate in place of each local basis, and every
// other feature as it is. So it is short, whatever the number of features.

#include <algorithm>
#include <concepts>
#include <memory>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/index_range.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Windows of one width start at every `step`-th of `size` features. The last ends with them.
struct Windows {
  Index size;
  Index width;
  Index step = 1;

  [[nodiscard]] Index zeros() const { return size - width; }
  [[nodiscard]] Index count() const { return (zeros() + step - 1) / step + 1; }
  [[nodiscard]] Index start(Index window) const { return std::min(window * step, zeros()); }

  /// The end of the last window that holds feature j.
  [[nodiscard]] Index reach(Index j) const { return j >= zeros() ? size : j / step * step + width; }
};

template <Real T>
class LocalBasis {
 public:
  LocalBasis(Index first, Windows windows) : first_(first), windows_(windows) {}
  LocalBasis(const LocalBasis&) = delete;
  LocalBasis& operator=(const LocalBasis&) = delete;
  virtual ~LocalBasis() = default;

  /// The place of its first feature in the whole map.
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] const Windows& windows() const { return windows_; }

  /// The window of each coordinate.
  virtual void locate(const T* coordinates, Index count, int* windows) const = 0;

  /// The features in one window, with a row for each of some coordinates that lie in it.
  virtual void write(Index window, const T* coordinates, Block<T> features) const = 0;

  /// Locates each coordinate, and writes the features in its own window and where that starts.
  virtual void write_each(const T* coordinates, int* starts, Block<T> features) const = 0;

 private:
  Index first_;
  Windows windows_;
};

template <Real T>
struct LocalLayout {
  Index features;
  bool has_intercept;
  std::vector<std::unique_ptr<const LocalBasis<T>>> bases;  ///< in the order of their features

  /// Whether a window may leave out what is below the rounding of the rest of its row, and the
  /// features of each basis that does so.
  bool may_truncate;
  std::vector<IndexRange> truncated;

  /// Whether that is negligible in each column too, given the pivots of new rows and of earlier
  /// ones. It is not where too few rows come near a feature, and no prior holds its weight.
  [[nodiscard]] bool outweighs_truncation(const T* added, const T* before) const {
    constexpr T least_share = 1e-12;
    for (const auto& [first, end] : truncated) {
      const T least = least_share * *std::max_element(added + first, added + end);
      for (Index j = first; j < end; ++j) {
        if (added[j] < least && before[j] < least) return false;
      }
    }
    return true;
  }

  /// Calls `dense(column, feature)` or `local(column, basis)` for each column of a compact row.
  template <std::invocable<Index, Index> Dense, std::invocable<Index, const LocalBasis<T>&> Local>
  void for_each_column(const Dense& dense, const Local& local) const {
    Index column = 0;
    Index feature = 0;
    for (const auto& basis : bases) {
      while (feature < basis->first()) dense(column++, feature++);
      local(column++, *basis);
      feature += basis->windows().size;
    }
    while (feature < features) dense(column++, feature++);
  }

  [[nodiscard]] Index compact_size() const {
    Index size = features;
    for (const auto& basis : bases) size -= basis->windows().size - 1;
    return size;
  }
};

}  // namespace blr::detail
