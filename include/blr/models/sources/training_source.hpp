#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "blr/batch/runs/run_gram.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/models/learning_map.hpp"
#include "blr/models/sources/query_source.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI::detail {

/// The reader of a weight that all rows share.
template <Real T>
struct SharedWeight {
  static constexpr bool thread_safe = true;
  T value;
};

template <Real T, class Weights>
requires Number<Weights> || Numbers<Weights>
auto read_weights(const Weights& weights) {
  if constexpr (Number<Weights>) {
    return SharedWeight<T>{static_cast<T>(weights)};
  } else {
    return make_reader(weights, true);
  }
}

/// Features, targets and weights. A value past `largest` is refused as an overflow. A row of weight
/// 0 reads as zeros, whatever it holds.
template <Real Scalar, FeatureMap Map, std::destructible Features, std::destructible Targets,
          std::destructible Weights>
class TrainingSource final : LearningMap<Map>, public QuerySource<Scalar, Map, Features> {
  using T = Wide<Scalar>;
  using Base = QuerySource<Scalar, Map, Features>;
  using Base::features;
  using Base::function;
  using Base::size;
  static constexpr const char* one_for_each_row = "it must equal the number of inputs in X,";
  static constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();
  static constexpr bool shares_weight = std::same_as<Weights, SharedWeight<T>>;

 public:
  template <BatchFor<Map> X, Table Y, class W>
  requires Number<W> || Numbers<W> TrainingSource(const char* caller, const Map& map,
                                                  const X& inputs, const Y& targets,
                                                  const W& weights, Index outputs = 1,
                                                  Scalar largest = infinity)
      : Base(caller, *this->keep(&map), inputs),
        targets_(make_reader(targets, outputs == 1)),
        weights_(read_weights<T>(weights)),
        largest_(largest) {
    if constexpr (Numbers<Y>) {
      if (outputs == 1) require_one_for_each_row("y", "the size of y", targets);
    }
    require(function(),
            check_size("the number of rows of y", targets_.rows(), one_for_each_row, this->rows()));
    if (this->rows() > 0) {
      require(function(), check_size("the number of columns of y", targets_.cols(),
                                     "it must equal the number of targets,", outputs));
    }
    if constexpr (!shares_weight) {
      require_one_for_each_row("the weight", "the number of weights", weights);
    }
  }

  [[nodiscard]] bool is_weighted() const override {
    if constexpr (shares_weight) return weights_.value != 1;
    return true;
  }

  [[nodiscard]] bool is_thread_safe() const override {
    return Base::is_thread_safe() && Targets::thread_safe && Weights::thread_safe;
  }

  void read(Index first, Block<Scalar> to, T* weights) const override {
    read_through(features(), first, to, weights);
    if (largest_ < infinity && to.cwiseAbs().maxCoeff() > largest_) blame();
  }

  /// The rows before their map, checked, and then the targets. A row of weight 0 may hold anything.
  [[nodiscard]] auto inputs() const {
    return this->rewritten([this](Index first, Block<Scalar> to, T* weights) {
      const Block<Scalar> targets = target_columns(to);
      Base::read_inputs(first, to, read_targets(first, targets, weights));
      if (largest_ < infinity && targets.cwiseAbs().maxCoeff() > largest_) blame();
    });
  }

  /// And the weights, if there are any. Returns them if one may be 0, and else null.
  template <Real Value>
  const T* read_targets(Index first, Block<Value> to, T* weights) const {
    require(function(), targets_.read(first, to));
    if (!is_weighted()) return nullptr;
    copy_weights(first, to.rows(), weights);
    if (!may_skip_rows_) return nullptr;
    clear_unweighted(to, weights);
    return weights;
  }

  /// With the one target and the weights.
  void list_rows(SparseBatch<T>& to) const {
    const Index first = to.rows();
    const Index count = this->rows();
    Base::list_rows(to, std::min(largest_, std::numeric_limits<Scalar>::max()));
    to.targets.resize(first + count);
    to.weights.resize(first + count, 1);
    const Block<T> targets = block_at(to.targets.data() + first, count, 1, count);
    read_targets(0, targets, to.weights.data() + first);
    if ((targets.array().abs() > largest_).any()) blame();
  }

  [[nodiscard]] bool try_absorb(TriangleView<T> factor, Index /*targets*/) const override {
    if constexpr (Base::has_runs) {
      if (absorb_runs<T>(factor, TermRuns<T>(features().map()), inputs(), largest_)) return true;
    }
    if constexpr (Base::has_compact_rows) {
      const auto absorb = [&](const LocalLayout<T>& layout, const auto& compact) {
        const auto read = [&](Index first, Block<T> to, T* weights) {
          read_through(compact, first, to, weights);
        };
        return absorb_local<T>(factor, layout, this->rewritten(read), largest_);
      };
      if (this->try_compact_rows(absorb)) return true;
    }
    return try_absorb_without({}, factor);
  }

  /// As `absorb_sparse`, if the features are sparse enough for it. `omitted` rows are ascending.
  [[nodiscard]] bool try_absorb_without([[maybe_unused]] std::span<const Index> omitted,
                                        [[maybe_unused]] TriangleView<T> factor) const {
    if constexpr (MayBeSparse<Features, Map>) {
      const auto read = [&](Index first, Index count, SparsePanel<T>& panel) {
        read_sparse(first, count, panel);
        auto row = std::lower_bound(omitted.begin(), omitted.end(), first);
        for (; row != omitted.end() && *row < first + count; ++row) {
          panel.weights()(*row - first) = 0;
        }
      };
      return this->is_sparse() && absorb_sparse(
                                      factor, targets_.cols(), this->rows(), read,
                                      [this] { blame(); }, is_thread_safe());
    } else {
      return false;
    }
  }

  [[nodiscard]] StoredColumn<Scalar> stored_column([[maybe_unused]] Index j) const override {
    if constexpr (KeepsInputs<Map> && std::same_as<Targets, StridedReader<Scalar>> &&
                  std::same_as<Features, FeatureReader<Map, Targets>>) {
      const Targets& inputs = features().inputs();
      const Index input = j - (size() - inputs.cols());
      if (input < 0 || is_weighted() || largest_ < infinity) return {};
      if (j < size()) return {inputs.column(input), inputs.row_step()};
      return {targets_.column(j - size()), targets_.row_step()};
    } else {
      return {};
    }
  }

  [[nodiscard]] Prefetcher upcoming(Index first, Index count) const override {
    return {features().region(first, count), targets_.region(first, count)};
  }

  /// Checks the weights too.
  [[nodiscard]] RowCounts<T> row_counts() const {
    if constexpr (shares_weight) {
      require(function(), check_not_negative("the weight", weights_.value));
      may_skip_rows_ = weights_.value == 0;
      return RowCounts<T>(this->rows(), weights_.value);
    } else {
      RowCounts<T> row_counts;
      for_each_block<T>(weights_, [&](Index first, const Block<T>& weights) {
        const Index added = row_counts.add_valid(weights.data(), weights.rows());
        if (added < weights.rows()) {
          raise(function(), check_not_negative("weight", weights(added, 0))->at(first + added));
        }
      });
      may_skip_rows_ = row_counts.count() < this->rows();
      return row_counts;
    }
  }

  /// Throws the reason why the kernels refused this batch.
  [[noreturn]] BLR_COLD void blame() const {
    this->blame_features();
    for_each_block<long double>(targets_, [&](Index first, const Block<long double>& targets) {
      clear_unweighted(targets, weights_of(first, targets.rows()).data());
      for (Index i = 0; i < targets.rows(); ++i) {
        for (Index k = 0; k < targets.cols(); ++k) {
          const MaybeFault fault = check_finite("y", targets(i, k));
          if (fault) raise(function(), fault->at(first + i, targets.cols() > 1 ? k : -1));
        }
      }
    });
    raise(function(), sums_overflow);
  }

 protected:
  [[nodiscard]] Vector<T> weights_of(Index first, Index count) const override {
    if (!is_weighted()) return {};
    Vector<T> weights(count);
    copy_weights(first, count, weights.data());
    return weights;
  }

 private:
  [[nodiscard]] Block<Scalar> target_columns(Block<Scalar> rows) const {
    return columns_of(rows, rows.cols() - targets_.cols(), targets_.cols());
  }

  template <std::destructible Reader>
  void read_through(const Reader& reader, Index first, Block<Scalar> to, T* weights) const {
    const T* const mask = read_targets(first, target_columns(to), weights);
    require(function(), reader.read(first, columns_of(to, 0, to.cols() - targets_.cols()), mask));
  }

  void copy_weights([[maybe_unused]] Index first, Index count, T* to) const {
    if constexpr (shares_weight) {
      std::fill_n(to, count, weights_.value);
    } else {
      require(function(), weights_.read(first, block_at(to, count, 1, count)));
    }
  }

  void read_sparse(Index first, Index count,
                   SparsePanel<T>& panel) const requires MayBeSparse<Features, Map> {
    Matrix<T> targets(count, targets_.cols());
    Vector<T> weights = Vector<T>::Ones(count);
    read_targets(first, block_at(targets.data(), count, targets.cols(), count), weights.data());
    panel.assign(count, size() + targets.cols(), [&](const auto& add) {
      this->list_features(first, count, add);
      for (Index k = 0; k < targets.cols(); ++k) {
        for (Index i = 0; i < count; ++i) add(i, size() + k, targets(i, k));
      }
    });
    panel.weights() = weights;
    const auto is_too_large = [this](const auto& entry) {
      return std::abs(entry.value) > largest_;
    };
    if (largest_ < infinity && std::ranges::any_of(panel.entries(), is_too_large)) blame();
  }

  template <Numbers Values>
  void require_one_for_each_row(const char* name, const char* size_name,
                                const Values& values) const {
    require(function(), check_is_vector(name, values));
    require(function(),
            check_size(size_name, as_eigen(values).size(), one_for_each_row, this->rows()));
  }

  template <Real Value, std::destructible Reader, std::invocable<Index, Block<Value>> Visit>
  void for_each_block(const Reader& reader, const Visit& visit) const {
    Scratch<Value, rows_per_read> memory(rows_per_read * reader.cols());
    for (Index first = 0; first < this->rows(); first += rows_per_read) {
      const Index count = std::min(rows_per_read, this->rows() - first);
      const Block<Value> values = block_at(memory.data(), count, reader.cols(), count);
      require(function(), reader.read(first, values));
      visit(first, values);
    }
  }

  Targets targets_;
  Weights weights_;
  Scalar largest_;
  mutable bool may_skip_rows_ = true;  // until `row_counts` has seen that no weight is 0
};

}  // namespace blr::detail
