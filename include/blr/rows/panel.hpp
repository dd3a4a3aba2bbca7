#pragma once

// A batch passes through the kernels in panels: a few hundred rows, column-major, in the cache.

#include <algorithm>
#include <array>
#include <concepts>

#include "blr/core/block.hpp"
#include "blr/core/scratch.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Scalars in a cache line, which is also the widest pack.
template <Real T>
inline constexpr Index line_count = std::max<Index>(cache_line / sizeof(T), 8);

/// A multiple of every tile's height, with twelve columns to the smallest first-level cache.
template <Real T>
inline constexpr Index panel_rows = 30 * line_count<T>;

/// What a kernel sees of a panel. `rows` is a multiple of the line count.
template <Real T>
struct Columns {
  T* data;
  Index rows;
  Index stride;

  [[nodiscard]] BLR_INLINE T* operator[](Index column) const { return data + column * stride; }
  [[nodiscard]] BLR_INLINE Columns from(Index column) const {
    return {(*this)[column], rows, stride};
  }
};

/// The same for columns that may lie anywhere, to be read.
template <Real T>
struct ColumnList {
  const T* const* starts;
  Index rows;

  [[nodiscard]] BLR_INLINE const T* operator[](Index column) const { return starts[column]; }
  [[nodiscard]] BLR_INLINE ColumnList from(Index column) const { return {starts + column, rows}; }
};

template <class C>
concept ColumnSet = requires(const C columns) {
  *columns.from(columns.rows)[0];
};

/// Pieces of a batch that are worth a thread each, and have about `shortest` rows or more.
template <Real T>
Chunks chunks_of_panels(Index first, Index end, Index columns, Index shortest = 0) {
  // Reading a row costs about as much as sixteen more columns do.
  const Index width = std::min(columns, max_dimension) + 16;  // so that its square fits an Index
  const Index work_per_row = width * width / 2;
  if (end - first <= panel_rows<T>) return {first, end};
  return {first, end, std::max(shortest, least_shared_work / work_per_row), panel_rows<T>};
}

/// A column in its owner's memory, whose rows are `step` apart.
template <Real T>
struct StoredColumn {
  const T* data = nullptr;
  Index step = 1;
};

/// Supplies the rows of a batch, any number of times and in any order.
template <Real Scalar>
class RowSource {
 public:
  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual bool is_weighted() const { return false; }

  /// Whether several threads may read at once.
  [[nodiscard]] virtual bool is_thread_safe() const { return false; }

  /// Writes the rows from `first` on, and their weights if there are any. It may throw.
  virtual void read(Index first, Block<Scalar> to, Wide<Scalar>* weights) const = 0;
  [[nodiscard]] virtual Prefetcher upcoming(Index /*first*/, Index /*count*/) const { return {}; }

  /// Column j, if the columns lie in memory and have no weights. A first column of ones may be null
  /// while the others are not.
  [[nodiscard]] virtual StoredColumn<Scalar> stored_column(Index /*j*/) const { return {}; }

  /// Adds all the rows to a factor by a quicker way of the source's own, or returns false with
  /// nothing changed. It may throw.
  [[nodiscard]] virtual bool try_absorb(TriangleView<Wide<Scalar>> /*factor*/,
                                        Index /*targets*/) const {
    return false;
  }

 protected:
  ~RowSource() = default;
};

/// Room for some rows, padded with zeros to whole lines and to whole groups of columns.
template <Real T>
class Panel {
 public:
  /// An odd number of lines for each column keeps the columns in different sets of the cache.
  Panel(Index capacity, Index columns)
      : columns_(columns),
        stride_(round_up(capacity, line_count<T>) | line_count<T>),
        memory_(stride_ * padded_size(columns)) {
    std::fill_n(memory_.data() + stride_ * columns, stride_ * (padded_size(columns) - columns),
                T{0});
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Columns<T> columns() {
    return {memory_.data(), round_up(rows_, line_count<T>), stride_};
  }
  [[nodiscard]] Block<T> block() { return block_at(memory_.data(), rows_, columns_, stride_); }

  /// Makes the panel this tall, for the caller to fill.
  Block<T> start(Index rows) {
    rows_ = rows;
    if (const Columns<T> all = columns(); all.rows != rows) {
      for (Index j = 0; j < columns_; ++j) {
        std::fill_n(all[j] + all.rows - line_count<T>, line_count<T>, T{0});
      }
    }
    return block();
  }

 private:
  Index rows_ = 0;
  Index columns_;
  Index stride_;
  Scratch<T, 1024> memory_;
};

/// Fills a panel of T from a source of Scalar, which may be narrower.
template <Real T, Real Scalar>
class PanelReader {
  static constexpr bool converts = !std::same_as<T, Scalar>;

 public:
  PanelReader(const RowSource<Scalar>& source, Index columns)
      : source_(source),
        capacity_(std::min(source.rows(), panel_rows<T>)),
        panel_(capacity_, columns),
        narrow_(converts ? capacity_ * columns : 0) {}

  [[nodiscard]] const RowSource<Scalar>& source() const { return source_; }
  [[nodiscard]] Panel<T>& panel() { return panel_; }
  [[nodiscard]] bool is_weighted() const { return source_.is_weighted(); }

  /// Reads the rows from `first` to `end`, or as many as fit, and returns their number.
  Index read(Index first, Index end) {
    const Index count = std::min(end - first, capacity_);
    Block<T> block = panel_.start(count);
    if constexpr (converts) {
      const Block<Scalar> narrow = block_at(narrow_.data(), count, block.cols(), count);
      source_.read(first, narrow, weights_.data());
      block = narrow.template cast<T>();
    } else {
      source_.read(first, block, weights_.data());
    }
    return count;
  }

  /// The memory of the panel that starts at `first`.
  [[nodiscard]] Prefetcher upcoming(Index first) const {
    const Index count = std::min(source_.rows() - first, capacity_);
    return count > 0 ? source_.upcoming(first, count) : Prefetcher();
  }

  /// Of the rows last read.
  [[nodiscard]] auto weights() const {
    return Eigen::Map<const Vector<Wide<Scalar>>>(weights_.data(), panel_.rows());
  }

  /// Multiplies each row by the root of its weight.
  void apply_weights() {
    if (!is_weighted()) return;
    using Column = Eigen::Map<Vector<T>>;
    std::array<T, panel_rows<T>> memory;
    Column roots(memory.data(), panel_.rows());
    roots = weights().cwiseSqrt().template cast<T>();
    for (Index j = 0; j < panel_.block().cols(); ++j) {
      Column column(panel_.columns()[j], panel_.rows());
      column = column.cwiseProduct(roots);
    }
  }

 private:
  const RowSource<Scalar>& source_;
  Index capacity_;
  Panel<T> panel_;
  Scratch<Scalar, converts ? 1024 : 1> narrow_;
  std::array<Wide<Scalar>, panel_rows<T>> weights_;
};

}  // namespace blr::detail
