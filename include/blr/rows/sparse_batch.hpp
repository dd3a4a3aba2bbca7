#pragma once

// Rows as lists of their non-zeros, for a state whose cost must not depend on the number of
// features. Its `Row` is a SparseRow, and it asks a source for a SparseBatch.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "blr/core/index_range.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// A std::vector with signed indices, as Eigen's are.
template <class Value>
struct List : std::vector<Value> {
  using Base = std::vector<Value>;

  List() = default;
  explicit List(Index count, const Value& value = {})
      : Base(static_cast<std::size_t>(count), value) {}

  [[nodiscard]] BLR_INLINE Index size() const { return static_cast<Index>(Base::size()); }
  BLR_INLINE Value& operator[](Index i) { return this->data()[i]; }
  BLR_INLINE const Value& operator[](Index i) const { return this->data()[i]; }
  void resize(Index count, const Value& value = {}) {
    Base::resize(static_cast<std::size_t>(count), value);
  }
  /// Room for so many more, in amortised constant time for each.
  void make_room(Index more) {
    const auto needed = static_cast<std::size_t>(size() + more);
    if (needed > this->capacity()) this->reserve(std::max(needed, 2 * Base::size()));
  }
};

/// Compressed sparse rows. No column occurs twice in a row.
template <Real T>
struct SparseBatch {
  List<Index> starts = List<Index>(1);
  List<int> columns;
  List<T> values;
  List<T> targets;  ///< empty for queries
  List<T> weights;  ///< likewise

  [[nodiscard]] Index rows() const { return starts.size() - 1; }
  [[nodiscard]] BLR_INLINE IndexRange row(Index i) const { return {starts[i], starts[i + 1]}; }

  /// Adds to the row that `end_row` will complete.
  BLR_INLINE void add(Index column, T value) {
    if (value == 0) return;
    columns.push_back(static_cast<int>(column));
    values.push_back(value);
  }
  void end_row() { starts.push_back(columns.size()); }

  /// The rows of another. If memory runs out, nothing changes.
  void append(SparseBatch other) {
    if (rows() == 0) return std::swap(*this, other);
    const auto each_list = [&](const auto& visit) {
      visit(starts, other.starts);
      visit(columns, other.columns);
      visit(values, other.values);
      visit(targets, other.targets);
      visit(weights, other.weights);
    };
    other.starts.erase(other.starts.begin());
    for (Index& start : other.starts) start += columns.size();
    each_list([](auto& to, const auto& from) { to.make_room(from.size()); });
    each_list([](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); });
  }

  /// Appends `count` rows. `list(take)` calls `take(row, column, value)`, with the rows in any
  /// order, and does the same when it is called again.
  template <Class Lister>
  void append(Index count, const Lister& list) {
    const Index first = rows();
    List<Index> next(count + 1);
    next[0] = columns.size();
    list([&](Index i, Index /*column*/, T value) { next[i + 1] += value != 0 ? 1 : 0; });
    std::partial_sum(next.begin(), next.end(), next.begin());
    starts.resize(first);
    starts.insert(starts.end(), next.begin(), next.end());
    columns.resize(next.back());
    values.resize(next.back());
    list([&](Index i, Index column, T value) {
      if (value == 0 || next[i] == starts[first + i + 1]) return;
      columns[next[i]] = static_cast<int>(column);
      values[next[i]++] = value;
    });
  }
};

/// One row: the front end adds its features, and then completes it.
template <Real T>
struct SparseRow : SparseBatch<T> {
  explicit SparseRow(Index /*size*/) {}

  T target = 0;  ///< the one to learn, or after a projection the fitted value
};

template <class Row>
concept IsSparseRow = requires(Row row) {
  row.end_row();
};

/// Makes a new row, dense or sparse, that of the identity matrix at `index`.
template <class Row>
void set_unit(Row& row, [[maybe_unused]] Index size, Index index) {
  if constexpr (IsSparseRow<Row>) {
    row.add(index, 1);
    row.end_row();
  } else {
    std::fill_n(row.values(), size, 0);
    row.values()[index] = 1;
  }
}

/// So many dense rows take a few megabytes, or else are one row.
constexpr Index dense_rows_at_once(Index size) {
  return std::clamp<Index>((Index{1} << 19) / size, 1, 256);
}

/// Appends the rows of a source, which have `size` features. A source with no `list_rows` of its
/// own takes O(size) a row.
template <Real T, std::derived_from<RowSource<T>> Source>
void append_rows(const Source& source, Index size, SparseBatch<T>& to) {
  if constexpr (requires { source.list_rows(to); }) {
    source.list_rows(to);
  } else {
    const Index height = dense_rows_at_once(size);
    Matrix<T> block(std::min(height, source.rows()), size + 1);
    Vector<T> weights = Vector<T>::Ones(height);
    for (Index first = 0; first < source.rows(); first += height) {
      const Index count = std::min(height, source.rows() - first);
      source.read(first, block_at(block.data(), count, size + 1, block.rows()), weights.data());
      for (Index i = 0; i < count; ++i) {
        for (Index j = 0; j < size; ++j) to.add(j, block(i, j));
        to.end_row();
        to.targets.push_back(block(i, size));
        to.weights.push_back(weights(i));
      }
    }
  }
}

}  // namespace blr::detail
