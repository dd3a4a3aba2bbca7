#pragma once

// The library's own rows as a source: those in memory, and chosen rows of another source.

#include <algorithm>
#include <span>

#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows of a matrix, followed by as many zeros as a reader asks for. The matrix, and the
/// weights if there are any, must outlive it.
template <Real T>
class MatrixSource final : public RowSource<T> {
 public:
  explicit MatrixSource(const Matrix<T>& rows, const Wide<T>* weights = nullptr)
      : MatrixSource(block_at(rows.data(), rows.rows(), rows.cols(), rows.rows()), weights) {}
  MatrixSource(ConstBlock<T> rows, const Wide<T>* weights) : rows_(rows), weights_(weights) {}

  /// A panel is laid out for the kernels already, so they read it in place.
  MatrixSource(Columns<T> panel, Index columns)
      : rows_(read_only(block_at(panel.data, panel.rows, columns, panel.stride))),
        is_panel_(true) {}

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return weights_ != nullptr; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }
  [[nodiscard]] StoredColumn<T> stored_column(Index j) const override {
    return {is_panel_ ? column(j) : nullptr};
  }

  void read(Index first, Block<T> to, Wide<T>* weights) const override {
    for (Index j = 0; j < rows_.cols(); ++j) std::copy_n(column(j) + first, to.rows(), &to(0, j));
    to.rightCols(to.cols() - rows_.cols()).setZero();
    if (weights_) std::copy_n(weights_ + first, to.rows(), weights);
  }

 private:
  [[nodiscard]] const T* column(Index j) const { return rows_.data() + j * rows_.outerStride(); }

  ConstBlock<T> rows_;
  const Wide<T>* weights_ = nullptr;
  bool is_panel_ = false;
};

/// The listed rows of another source, in the order of the list. Both must outlive it.
template <Real T>
class IndexedSource final : public RowSource<T> {
 public:
  IndexedSource(const RowSource<T>& source, std::span<const Index> rows)
      : source_(source), rows_(rows) {}

  [[nodiscard]] Index rows() const override { return static_cast<Index>(rows_.size()); }
  [[nodiscard]] bool is_weighted() const override { return source_.is_weighted(); }
  [[nodiscard]] bool is_thread_safe() const override { return source_.is_thread_safe(); }

  /// Each run of consecutive rows takes one call.
  void read(Index first, Block<T> to, Wide<T>* weights) const override {
    const Index* const listed = rows_.data() + first;
    for (Index i = 0; i < to.rows();) {
      Index count = 1;
      while (i + count < to.rows() && listed[i + count] == listed[i] + count) ++count;
      source_.read(listed[i], block_at(&to(i, 0), count, to.cols(), to.outerStride()), weights + i);
      i += count;
    }
  }

 private:
  const RowSource<T>& source_;
  std::span<const Index> rows_;
};

/// The unweighted rows of one source, and then those of another. Both must outlive it.
template <Real T>
class StackedSource final : public RowSource<T> {
 public:
  StackedSource(const RowSource<T>& upper, const RowSource<T>& lower)
      : upper_(upper), lower_(lower) {}

  [[nodiscard]] Index rows() const override { return upper_.rows() + lower_.rows(); }
  [[nodiscard]] bool is_thread_safe() const override {
    return upper_.is_thread_safe() && lower_.is_thread_safe();
  }

  void read(Index first, Block<T> to, Wide<T>* weights) const override {
    const Index above = std::clamp<Index>(upper_.rows() - first, 0, to.rows());
    const auto part = [&](Index row, Index count) {
      return block_at(&to(row, 0), count, to.cols(), to.outerStride());
    };
    if (above > 0) upper_.read(first, part(0, above), weights);
    if (above < to.rows()) {
      lower_.read(first + above - upper_.rows(), part(above, to.rows() - above), weights);
    }
  }

 private:
  const RowSource<T>& upper_;
  const RowSource<T>& lower_;
};

}  // namespace blr::detail
