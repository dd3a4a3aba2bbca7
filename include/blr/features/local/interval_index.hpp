#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "blr/features/sparse_rows.hpp"

namespace blr::inline BLR_ABI::detail {

/// Finds the last of some sorted bounds that is not above x, or else the first. An even grid of
/// cells narrows the search to a few bounds, so about even ones take O(1).
template <Real T>
class IntervalIndex {
 public:
  explicit IntervalIndex(std::vector<T> bounds)
      : bounds_(std::move(bounds)), firsts_(2 * bounds_.size()) {
    const Index count = std::ssize(bounds_);
    const T scale = static_cast<T>(firsts_.size()) / (bounds_.back() - bounds_.front());
    if (scale <= std::numeric_limits<T>::max()) scale_ = scale;
    // The margins cover any difference between the rounding of a bound's place and that of x's.
    const auto advance = [&](Index& k, Index cell, T margin) {
      while (k + 1 < count && place(bounds_.data()[k + 1]) < static_cast<T>(cell) + margin) ++k;
    };
    for (Index cell = 0, first = 0, last = 0; cell < 2 * count; ++cell) {
      advance(first, cell, T{-0.125});
      advance(last, cell, T{1.125});
      firsts_.data()[cell] = static_cast<int>(first);
      span_ = std::max(span_, last - first + 1);
    }
    for (int& first : firsts_) first = std::min(first, static_cast<int>(count - span_));
  }

  void find(const T* inputs, Index count, int* intervals) const {
    const T* const bounds = bounds_.data();
    for (Index i = 0; i < count; ++i) {
      const T x = inputs[i];
      const T* const first = bounds + firsts_.data()[static_cast<int>(place(x))];
      const T* const found = last_not_above(first, span_, [x](T bound) { return bound <= x; });
      intervals[i] = static_cast<int>(found - bounds);
    }
  }

 private:
  /// Among the cells. Even NaN has one.
  [[nodiscard]] BLR_INLINE T place(T x) const {
    return std::min(std::max(T{0}, (x - bounds_.front()) * scale_), last_cell_);
  }

  std::vector<T> bounds_;
  std::vector<int> firsts_;  // the first bound that an x in each cell may have
  T last_cell_ = static_cast<T>(firsts_.size() - 1);
  T scale_ = 0;
  Index span_ = 1;
};

}  // namespace blr::detail
