#pragma once

// The factor of A = A0 + ΦᵀWΦ with the prior's factor A0 and every guard on them. It is one value:
// each operation keeps the guards in step, and each copy or conversion carries them all.

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/factor/condition_monitor.hpp"
#include "blr/factor/dependent_columns.hpp"
#include "blr/factor/directional_forgetting.hpp"
#include "blr/factor/information_factor.hpp"
#include "blr/factor/null_space.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real Scalar, int Size>
class PosteriorFactor {
  using Factor = InformationFactor<Scalar, Size>;
  using Storage = Triangle<Wide<Scalar>, add_sizes(Size, 1)>;
#if defined(BLR_HISTORY_ON_HEAP)
  using History = Triangle<Wide<Scalar>>;
#else
  using History = Storage;
#endif
  template <Real, int>
  friend class PosteriorFactor;

 public:
  using T = Wide<Scalar>;
  using Row = typename Factor::Row;

  [[nodiscard]] Index size() const { return factor_.size(); }
  [[nodiscard]] Index targets() const { return factor_.targets(); }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return factor_.row_counts(); }
  [[nodiscard]] const Factor& factor() const { return factor_; }
  [[nodiscard]] ConstTriangleView<T> prior_factor() const { return prior_.view(); }
  [[nodiscard]] const NullSpace<T, Size>& null_space() const { return null_space_; }
  [[nodiscard]] Index flat_count() const { return null_space_.dimension(); }

  /// As in InformationFactor.
  [[nodiscard]] BLR_INLINE bool can_report_innovation() const {
    return factor_.can_report_innovation();
  }

  template <InnovationReport<T> Report = NoInnovation>
  [[nodiscard]] BLR_INLINE bool absorb(Row& row, CountedWeight<T> weight, Report innovation = {}) {
    if (!factor_.absorb(row, weight, innovation)) return false;
    if (!monitor_.survives_row(trace(), row.values(), weight.total())) review();
    return true;
  }

  template <Class Counted, std::invocable<TriangleView<T>> Add>
  [[nodiscard]] bool absorb(const Counted& rows, const Add& add) {
    if (!factor_.absorb(rows, add)) return false;
    if (!monitor_.survives_rows(trace())) review();
    return true;
  }

  /// Lets time pass. `step(factor)` changes the InformationFactor, never lowers its rank, and
  /// returns the least share that is left of any direction, or 0 if it cannot tell.
  template <Class Step>
  BLR_INLINE void evolve(const Step& step) {
    const T kept = step(factor_);
    if (status_ != Status::ok || !monitor_.survives_loss(trace(), kept)) review();
  }

  /// For weights that a transition mixes: the flat directions may then involve any of them.
  void spread_null_space() { null_space_.spread(size()); }

  void make_room_for_peaks() { factor_.make_room_for_peaks(); }

  /// Passes if A has full rank, and rounding error dominates it in no direction.
  [[nodiscard]] BLR_INLINE MaybeFault check_determined() const {
    if (status_ == Status::ok) return std::nullopt;
    return explain_status();
  }

  [[nodiscard]] ConstTriangleView<T> determined_factor(const char* function) const {
    require(function, check_determined());
    return factor_.triangle();
  }

 protected:
  /// The prior alone. `write(factor)` writes it for every target.
  template <std::invocable<TriangleView<T>> Write>
  PosteriorFactor(Index features, Index targets, const Write& write)
      : monitor_(features),
        factor_(features, targets),
        prior_(features + targets, height_for(features, targets)) {
    write(prior_.view());
    null_space_ = {prior_.view(), features};
    factor_.restart(prior_.view());
    review();
  }

  template <int OtherSize>
  PosteriorFactor(const PosteriorFactor<Scalar, OtherSize>& other, const Reshape<T>& reshape)
      : status_(other.status_),
        holds_features_(other.holds_features_ && reshape.new_pivot == 0),
        monitor_(reshape.features),
        factor_(other.factor_, reshape),
        prior_(reshape.features + reshape.targets, height_for(reshape.features, reshape.targets)) {
    reshape.copy(other.prior_.view(), prior_.view());
    null_space_ = {prior_.view(), size()};
    if (other.metric_) reshape.copy(other.metric_->view(), metric_.emplace(size() + 1).view());
    if (!reshape.new_prior) return;
    if (flat_count() > other.flat_count()) status_ = Status::undetermined;
    review();
  }

  /// A becomes kept · A + (1 - kept) · A0, in O(D³).
  void scale(T kept) {
    factor_.forget(kept, prior_factor());
    if (erases_all(kept)) metric_.reset();
    review_loss(kept);
  }

  /// See directional_forgetting.hpp. The residuals are discounted too, so their mean square stays.
  void scale_along(T kept, Row& row) {
    if (!has_definite_metric()) start_metric(metric_.emplace(factor().triangle()).view(), size());
    factor_.forget_residuals(kept, static_cast<T>(flat_count()));
    forget_direction(factor_.triangle(), prior_factor(), metric_->view(), size(), kept, row);
    flush_decayed(factor_.triangle());
    review_loss(kept);
  }

  [[nodiscard]] MaybeFault downdate(Row& row, CountedWeight<T> weight, RemovalLimits<T> limits) {
    limits.prior_pivots = prior_.view().pivots();
    T kept = 1;
    if (const MaybeFault fault = factor_.remove(row, weight, limits, &kept)) return fault;
    if (row_counts().count() == 0) factor_.restart(prior_factor());
    review_loss(kept);
    return std::nullopt;
  }

  [[nodiscard]] bool has_forgotten_directionally() const { return metric_.has_value(); }

 private:
  friend struct Layout;

  [[nodiscard]] BLR_INLINE T trace() const { return factor_.triangle().trace(); }

  // Weights that were added with a flat prior have no part in the metric.
  [[nodiscard]] bool has_definite_metric() const {
    return metric_ && (flat_count() == 0 ||
                       (ConstValues<T>(metric_->view().pivots(), size()).array() > 0).all());
  }

  // Rounding error grows with the effective count of the rows.
  [[nodiscard]] Index rounded_rows() const {
    return static_cast<Index>(std::min<T>(factor_.effective_count(), most_rounded_rows));
  }

  [[nodiscard]] bool has_full_rank() const {
    return flat_count() == 0 ||
           (row_counts().count() >= flat_count() &&
            null_space_.template is_determined_by<Scalar>(prior_factor(), factor_.triangle(),
                                                          std::max(rounded_rows(), flat_count())) &&
            !factor_.has_decayed(null_space_.columns()));
  }

  // Adding rows never lowers the rank, so only removal or forgetting can make A rank-deficient.
  BLR_NOINLINE void review() {
    if (status_ == Status::undetermined && !has_full_rank()) return monitor_.expire();
    const bool is_clear = monitor_.test(factor_.triangle(), prior_factor(), rounded_rows());
    status_ = is_clear ? Status::ok : Status::digits_lost;
  }

  void review_loss(T kept) {
    if (!has_full_rank()) status_ = Status::undetermined;
    if (status_ != Status::ok || !monitor_.survives_loss(trace(), kept)) review();
  }

  // Without exceptions there is no message, and strings must stay out of the program.
  [[nodiscard]] Fault naming_features(Fault fault) const {
#if defined(__cpp_exceptions)
    if (!holds_features_) return fault;
    fault.about = this;
    fault.remark = [](const void* about) {
      const auto& self = *static_cast<const PosteriorFactor*>(about);
      const Index count =
          self.status_ == Status::digits_lost ? self.size() : self.null_space_.columns();
      return name_dependent_features<Scalar, T>(self.factor_.triangle(), count,
                                                self.rounded_rows());
    };
#endif
    return fault;
  }

  [[nodiscard]] BLR_COLD Fault explain_status() const {
    if (status_ == Status::digits_lost) {
      return naming_features(
          {Status::digits_lost, "rounding error dominates the prior in some direction",
           std::nullopt,
           "the features are too ill-conditioned, so use a narrower prior, less extreme weights "
           "or centred inputs, or drop a feature that is collinear with the others"});
    }
    if (row_counts().count() < flat_count()) {
      return {Status::undetermined, "the weights are undetermined: the number of rows",
              reported(row_counts().count()),
              "use a proper prior, or at least as many rows as it has flat directions,",
              reported(flat_count())};
    }
    if (row_counts().has_forgotten()) {
      return {Status::undetermined, "the weights are undetermined", std::nullopt,
              "forgetting has left too little information in a direction in which the prior is "
              "flat, so add varied rows or use a proper prior"};
    }
    return naming_features(
        {Status::undetermined, "the weights are undetermined", std::nullopt,
         "the design is rank-deficient where the prior is flat: within rounding, a feature is a "
         "combination of the others, so add varied rows, centre the inputs or use a proper "
         "prior"});
  }

  NullSpace<T, Size> null_space_;
  Status status_ = Status::undetermined;
  bool holds_features_ = true;  // only a wide model appends, and its columns are coordinates
  ConditionMonitor<T, Size, Factor::is_paired> monitor_;
  Factor factor_;
  Storage prior_;
  std::optional<History> metric_;  // from the first directional forgetting on
};

}  // namespace blr::detail
