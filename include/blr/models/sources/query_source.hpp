#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <type_traits>

#include "blr/batch/local_route.hpp"
#include "blr/batch/runs/run_projection.hpp"
#include "blr/batch/sparse/sparse_route.hpp"
#include "blr/core/checks.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/list_features.hpp"
#include "blr/features/local/local_maps.hpp"
#include "blr/features/sparse_features.hpp"
#include "blr/features/terms/terms.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows of a source in another form, which `read(first, to, weights)` writes.
template <Real Scalar, std::invocable<Index, Block<Scalar>, Wide<Scalar>*> Read>
class RewrittenSource final : public RowSource<Scalar> {
 public:
  RewrittenSource(const RowSource<Scalar>& source, Read read) : source_(source), read_(read) {}

  [[nodiscard]] Index rows() const override { return source_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return source_.is_weighted(); }
  [[nodiscard]] bool is_thread_safe() const override { return source_.is_thread_safe(); }
  void read(Index first, Block<Scalar> to, Wide<Scalar>* weights) const override {
    read_(first, to, weights);
  }

 private:
  const RowSource<Scalar>& source_;
  Read read_;
};

/// Features, and then a zero for each target.
template <Real Scalar, FeatureMap Map, std::destructible Features>
class QuerySource : public RowSource<Scalar> {
 public:
  template <BatchFor<Map> X>
  QuerySource(const char* function, const Map& map, const X& inputs)
      : function_(function), size_(feature_count(map)), features_(read_features(map, inputs)) {
    require(function, features_.check_shape());
  }

  [[nodiscard]] Index rows() const final { return features_.rows(); }
  [[nodiscard]] bool is_thread_safe() const override {
    if constexpr (std::same_as<Map, Terms>) {
      return features_.map().is_thread_safe() && Features::inputs_are_thread_safe;
    } else {
      return Features::thread_safe;
    }
  }

  void read(Index first, Block<Scalar> to, Wide<Scalar>* /*weights*/) const override {
    require(function_, features_.read(first, columns_of(to, 0, size_)));
    to.rightCols(to.cols() - size_).setZero();
  }

  [[nodiscard]] Prefetcher upcoming(Index first, Index count) const override {
    return {features_.region(first, count), Region()};
  }

  /// The rows before their map, checked.
  [[nodiscard]] auto inputs() const {
    return rewritten([this](Index first, Block<Scalar> to, const Wide<Scalar>* mask) {
      read_inputs(first, to, mask);
    });
  }

  [[nodiscard]] Index input_columns() const requires NumericFeatureMap<Map> {
    return features_.inputs().cols();
  }

  /// Fills the first columns with the inputs. `mask` has the weights, if one may be 0.
  void read_inputs(Index first, Block<Scalar> to,
                   const Wide<Scalar>* mask) const requires NumericFeatureMap<Map> {
    require(function_, features_.read_inputs(first, columns_of(to, 0, features_.inputs().cols()),
                                             mask, [](const auto&) { return MaybeFault(); }));
  }

  /// As `project_sparse`, if the features are sparse enough for it.
  template <std::invocable<Index, Matrix<Scalar>, Vector<Scalar>> Take>
  [[nodiscard]] bool try_project([[maybe_unused]] ConstTriangleView<Scalar> factor,
                                 [[maybe_unused]] const Take& take) const {
    if (factor.is_packed()) return false;
    if constexpr (has_runs) {
      const TermRuns<Scalar> runs(features_.map());
      if (!this->is_weighted() && project_runs<Scalar>(factor, runs, inputs(), take)) return true;
    }
    if constexpr (has_compact_rows) {
      const auto project = [&](const LocalLayout<Scalar>& layout, const auto& compact) {
        const auto read = [&](Index first, Block<Scalar> to, Wide<Scalar>* /*weights*/) {
          require(function_, compact.read(first, to));
        };
        return project_local<Scalar>(factor, layout, rewritten(read), take);
      };
      if (!this->is_weighted() && try_compact_rows(project)) return true;
    }
    if constexpr (MayBeSparse<Features, Map>) {
      const auto read = [this](Index first, Index count, SparsePanel<Scalar>& panel) {
        panel.assign(count, size_, [&](const auto& add) { list_features(first, count, add); });
      };
      return is_sparse() && project_sparse(factor, size_, rows(), read, take, is_thread_safe());
    } else {
      return false;
    }
  }

  /// Appends the features, for a state that takes sparse rows. It throws for a bad one.
  void list_rows(SparseBatch<Wide<Scalar>>& to,
                 Wide<Scalar> largest = std::numeric_limits<Scalar>::max()) const {
    require(function_,
            list_batch<Map>(features_, size_, weights_of(0, rows()).data(), largest, to));
    is_checked_ = true;
  }

  /// Throws for the first feature that is not finite, if there is one.
  BLR_COLD void blame_features() const {
    if (is_checked_) return;
    const auto check = [](Index first, const Block<Scalar>& block) {
      return find_bad_features<Map>(read_only(block), first);
    };
    require(function_, for_each_feature_block<Scalar>(features_, size_, {0, rows()}, check,
                                                      weights_of(0, rows()).data()));
  }

 protected:
  static constexpr bool has_runs = std::same_as<Map, Terms> && HoldsInputs<Scalar, Features>;
  static constexpr bool has_compact_rows = HasLocalBasis<Map> && HoldsInputs<Scalar, Features>;

  template <std::invocable<Index, Block<Scalar>, Wide<Scalar>*> Read>
  [[nodiscard]] RewrittenSource<Scalar, Read> rewritten(Read read) const {
    return {*this, read};
  }

  /// Returns `use(layout, reader of the compact rows)`, or false for a short batch. If that fails
  /// with truncated windows, whole ones are tried.
  template <Class Use>
  [[nodiscard]] bool try_compact_rows(const Use& use) const {
    if (!repays_band(rows(), size_)) return false;
    const auto compact = LocalForm<Map>::compact(features_.map());
    const auto reader = features_.through(compact);
    const auto layout = local_layout<Scalar>(features_.map());
    return use(layout, reader) ||
           (!layout.truncated.empty() && use(local_layout<Scalar>(features_.map(), false), reader));
  }

  [[nodiscard]] const char* function() const { return function_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] const Features& features() const { return features_; }

  /// Empty, with null data, if the rows have no weights.
  [[nodiscard]] virtual Vector<Wide<Scalar>> weights_of(Index /*first*/, Index /*count*/) const {
    return {};
  }

  [[nodiscard]] bool is_sparse() const requires MayBeSparse<Features, Map> {
    return is_quicker_sparse(rows(), size_, [this] {
      return mean_non_zeros<Wide<Scalar>, Map>(
          features_, size_, weights_of(0, std::min(rows(), rows_per_read)).data());
    });
  }

  template <std::invocable<Index, Index, Wide<Scalar>> Add>
  void list_features(Index first, Index count, const Add& add) const {
    require(function_,
            for_each_non_zero<Wide<Scalar>, Map>(features_, size_, {first, first + count}, add,
                                                 weights_of(first, count).data()));
  }

 private:
  const char* function_;
  Index size_;
  Features features_;
  mutable bool is_checked_ = false;  // by `list_rows`, whose rows may be too long for a dense block
};

}  // namespace blr::detail
