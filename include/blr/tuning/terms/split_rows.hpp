#pragma once

// The rows of Terms, each as its level, its features there, and the non-zeros of its dense part.

#include <algorithm>
#include <array>
#include <concepts>

#include "blr/features/feature_reader.hpp"
#include "blr/tuning/terms/grouped_data.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct SplitRow {
  struct Entry {
    int column;
    T value;
  };

  T weight = 0;
  Index level = -1;  ///< none if the row's features on the grouping are all zero
  List<T> own;
  List<Entry> dense;  ///< ascending, with the target last
};

template <Real T>
class SplitRows {
  using Row = SplitRow<T>;

 public:
  SplitRows(const char* function, const Terms& terms, const Partition& partition,
            const RowSource<T>& inputs)
      : function_(function),
        terms_(terms.for_learning()),
        inputs_(&inputs),
        partition_(partition),
        order_(partition.elimination_order()),
        block_(rows_per_read, terms.input_size() + 1),
        rows_(rows_per_read),
        sums_(Vector<T>::Zero(partition.dense_size() + 1)),
        squares_(Vector<T>::Zero(terms.size() + 1)) {
    T total = 0;
    for (Index first = 0; first < rows() && total == 0; first += rows_per_read) {
      const Index count = std::min(rows_per_read, rows() - first);
      read_inputs(first, count);
      for (Index i = 0; i < count; ++i) {
        const T weight = weights_.data()[i];
        total += weight;
        if (weight > 0) centre_ += weight / total * (target(i) - centre_);
      }
    }
  }

  [[nodiscard]] Index rows() const { return inputs_->rows(); }

  /// Calls `visit(i, row)` for each row of positive weight from `first` to `end` - 1.
  template <std::invocable<Index, Row&> Visit>
  void for_each(Index first, Index end, const Visit& visit) {
    for (; first < end; first += rows_per_read) {
      const Index count = std::min(rows_per_read, end - first);
      read_inputs(first, count);
      for (Index i = 0; i < count; ++i) {
        const Index start = i;
        while (i < count && weights_.data()[i] > 0) ++i;
        if (i > start) split(first + start, start, i - start);
        for (Index j = 0; j < i - start; ++j) visit(first + start + j, rows_[j]);
      }
    }
  }

  /// Adds a row to the sums of the columns.
  void count(const Row& row) {
    for (const auto& [column, value] : row.dense) {
      sums_(column) += row.weight * value;
      squares_(partition_.dense_weights[column]) += row.weight * value * value;
    }
    for (Index a = 0; row.level >= 0 && a < row.own.size(); ++a) {
      squares_(partition_.weight_at(row.level, a)) += row.weight * row.own[a] * row.own[a];
    }
  }

  void report_columns(GroupedData<T>& data) const {
    data.squares = data.centred = squares_;
    data.summed.resize(sums_.size());
    const auto& offsets = terms_.offsets();
    for (Index i = 0; i < sums_.size(); ++i) {
      const Index j = partition_.dense_weights[i];
      const T mean = sums_(i) / sums_(0);
      data.shifts(i) = j < terms_.size() ? -static_cast<T>(offsets.data()[j]) : centre_;
      data.summed(i) = squares_(j);
      data.centred(j) = std::max(squares_(j) - mean * sums_(i), T{0});
      data.squares(j) =
          data.centred(j) + sums_(0) * (mean + data.shifts(i)) * (mean + data.shifts(i));
    }
  }

 private:
  [[nodiscard]] T target(Index i) const { return block_(i, block_.cols() - 1); }

  void read_inputs(Index first, Index count) {
    weights_.fill(1);
    inputs_->read(first, block_at(block_.data(), count, block_.cols(), block_.rows()),
                  weights_.data());
  }

  /// Fills `rows_` from the block's rows at `start`, which are the batch's at `first`.
  void split(Index first, Index start, Index count) {
    const Index width = partition_.width();
    const Index eliminated = partition_.levels * width;
    for (Index i = 0; i < count; ++i) {
      rows_[i].weight = weights_.data()[start + i];
      rows_[i].level = -1;
      rows_[i].own.assign(static_cast<std::size_t>(width), T{0});
      rows_[i].dense.clear();
    }
    const auto take = [&](Index i, Index j, T value) {
      Row& row = rows_[i];
      if (order_[j] < eliminated) {
        row.level = order_[j] / width;
        row.own[order_[j] % width] = value;
      } else if (value != 0) {
        insert(row.dense, {static_cast<int>(order_[j] - eliminated), value});
      }
    };
    const Block<T> inputs = block_at(&block_(start, 0), count, block_.cols() - 1, block_.rows());
    require(function_, in_batch(for_each_uncentred<T>(terms_, read_only(inputs), take), first));
    for (Index i = 0; i < count; ++i) {
      rows_[i].dense.push_back(
          {static_cast<int>(partition_.dense_size()), target(start + i) - centre_});
    }
  }

  // Only a cyclic term lists its columns out of order.
  static void insert(List<typename Row::Entry>& entries, typename Row::Entry entry) {
    entries.push_back(entry);
    for (Index i = entries.size() - 1; i > 0 && entries[i - 1].column > entry.column; --i) {
      std::swap(entries[i - 1], entries[i]);
    }
  }

  const char* function_;
  Terms terms_;
  const RowSource<T>* inputs_;
  Partition partition_;
  List<Index> order_;
  Matrix<T> block_;
  std::array<T, rows_per_read> weights_{};
  List<Row> rows_;
  T centre_ = 0;  // of the first targets, which a Gram matrix needs taken off
  Vector<T> sums_;
  Vector<T> squares_;
};

}  // namespace blr::detail
