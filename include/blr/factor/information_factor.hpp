#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/factor/compensated_means.hpp"
#include "blr/factor/downdate.hpp"
#include "blr/factor/paired_rows.hpp"
#include "blr/factor/removal.hpp"
#include "blr/factor/reshape.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/factor/unrolled_rotations.hpp"

namespace blr::inline BLR_ABI::detail {

/// Drops the products between the targets' residuals, so that each target's pivot is its own
/// residual sum of squares and no solve mixes one target with another.
template <Real T>
void separate_targets(TriangleView<T> factor, Index features) {
  for (Index i = std::min(factor.size() - 2, factor.height() - 1); i >= features; --i) {
    auto row = factor.tail(i, factor.size());
    Eigen::Map<Vector<T>>(factor.pivots() + i + 1, row.size()) +=
        (factor.pivots()[i] * row).cwiseProduct(row);
    row.setZero();
  }
}

/// Whether a forgetting factor is zero or subnormal, and so leaves nothing of the rows.
template <Real T>
bool erases_all(T kept) {
  return kept < std::numeric_limits<T>::min();
}

/// The factor of [Φ y]ᵀW[Φ y], on top of whatever it starts from, with the counts of its rows,
/// its compensated means and its pivots' peaks. A target's pivot is its residual sum of squares.
/// Several targets need a dynamic size. Each `absorb` returns false, and changes nothing, if a
/// value is not finite or the sums or the count would overflow.
template <Real Scalar, int Size>
class InformationFactor {
  static constexpr int columns = add_sizes(Size, 1);
  template <Real, int>
  friend class InformationFactor;

 public:
  using T = Wide<Scalar>;
  using Row = RowBuffer<T, columns>;

  /// Whether rows enter in pairs of floats, as in paired_rows.hpp.
  static constexpr bool is_paired =
      prefers_float_pairs && std::same_as<Scalar, float> && is_inline_size(Size);

  explicit InformationFactor(Index features, Index targets = 1)
      : triangle_(features + targets, height_for(features, targets)),
        targets_(targets),
        means_(features) {
    peaks_.setZero();
  }

  template <int OtherSize>
  InformationFactor(const InformationFactor<Scalar, OtherSize>& other, const Reshape<T>& reshape)
      : InformationFactor(reshape.features, reshape.targets) {
    reshape.copy(other.triangle(), triangle());
    row_counts_ = other.row_counts_;
    means_.is_active = other.means_.is_active;
    std::copy_n(other.means_.remainders.data(), other.size(), means_.remainders.data());
    if (other.peaks_.size() == 0) return;
    make_room_for_peaks();
    std::copy_n(other.peaks_.data(), other.size(), peaks_.data());
    std::copy_n(other.peaks_.data() + other.size() + reshape.target, targets(),
                peaks_.data() + size());
  }

  /// With more features, which were zero in every row so far.
  template <int OtherSize>
  InformationFactor(const InformationFactor<Scalar, OtherSize>& other, Index features)
      : InformationFactor(other, Reshape<T>::extend(other.size(), features, other.targets())) {}

  [[nodiscard]] Index targets() const { return Size == Dynamic ? targets_ : 1; }
  [[nodiscard]] Index size() const { return triangle_.size() - targets(); }
  [[nodiscard]] TriangleView<T> triangle() { return triangle_.view(); }
  [[nodiscard]] ConstTriangleView<T> triangle() const { return triangle_.view(); }

  [[nodiscard]] CompensatedMeans<T, Size>& compensated_means() { return means_; }
  [[nodiscard]] const CompensatedMeans<T, Size>& compensated_means() const { return means_; }
  [[nodiscard]] RowCounts<T>& row_counts() { return row_counts_; }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return row_counts_; }
  [[nodiscard]] std::int64_t count() const { return row_counts_.count(); }
  [[nodiscard]] T effective_count() const { return row_counts_.effective_count(); }
  [[nodiscard]] T log_weight_sum() const { return row_counts_.log_weight_sum(); }

  /// The largest that pivot i has been, as far as removal and forgetting have recorded it.
  [[nodiscard]] T peak(Index i) const {
    return std::max(triangle().pivots()[i], peaks_.size() > 0 ? peaks_(i) : T{0});
  }

  /// The upper-triangular R, of size D + 1, with RᵀR = [Φ y]ᵀW[Φ y].
  [[nodiscard]] Matrix<T> root() const { return dense_root(triangle(), size() + 1); }

  /// Whether the next row takes the plain rotations, which alone report an Innovation.
  [[nodiscard]] BLR_INLINE bool can_report_innovation() const {
    return !means_.is_active && !is_due_for_mean_test();
  }

  /// Beside large means, a query needs every digit of a double.
  [[nodiscard]] BLR_INLINE bool can_solve_in_pairs() const {
    return is_paired && !means_.is_active;
  }

  /// The row holds the features and then the targets. Its weight is positive.
  template <InnovationReport<T> Report = NoInnovation>
  [[nodiscard]] BLR_INLINE bool absorb(Row& row, CountedWeight<T> weight, Report innovation = {}) {
    if (!row_counts_.has_room(weight.count)) return false;
    if (!can_report_innovation()) [[unlikely]] {
      if (!absorb_compensated(row, weight.total())) return false;
    } else if (!rotate(row.values(), row.work(), weight.total(), innovation)) {
      return false;
    }
    keep_targets_apart();
    row_counts_.add(weight);
    return true;
  }

  /// `add(triangle)` adds the counted rows, or returns false with nothing changed.
  template <Class Add>
  [[nodiscard]] bool absorb(const RowCounts<T>& row_counts, const Add& add) {
    if (!row_counts_.has_room(row_counts.count()) || !with_padding(triangle_, add)) return false;
    means_.drop_remainders();
    keep_targets_apart();
    row_counts_.add(row_counts);
    return true;
  }

  /// The same for the rows of another factor, whose peaks come with them.
  template <Class Add>
  [[nodiscard]] bool absorb(const InformationFactor& other, const Add& add) {
    if (!row_counts_.has_room(other.count())) return false;
    if (other.peaks_.size() > 0) make_room_for_peaks();
    if (!with_padding(triangle_, add)) return false;
    means_.drop_remainders();
    keep_targets_apart();
    if (other.peaks_.size() > 0) peaks_ += other.peaks_;
    row_counts_.add(other.row_counts_);
    return true;
  }

  /// Multiplies everything by `kept`, in [0, 1).
  void forget(T kept) {
    record_peaks();
    if (erases_all(kept)) {
      kept = 0;
      peaks_.setZero();
      means_.drop_remainders();
    }
    rescale(triangle(), kept);
    flush_decayed(triangle());
    row_counts_.forget(kept);
  }

  /// The same, but `base`, which must be a term of this factor, keeps its full weight.
  void forget(T kept, ConstTriangleView<T> base) {
    forget(kept);
    if constexpr (is_paired) {
      for_each_row_of<Fastest, T>(base, [&](Index i, T* x) {
        const T weight = (1 - kept) * base.pivots()[i];
        static_cast<void>(absorb_paired_row<columns>(triangle(), nullptr, x, weight, i));
      });
    } else {
      absorb_counted_triangle(triangle(), base, 1 - kept);
    }
    triangle().trace() += (1 - kept) * base.trace();
    if (base.pivots()[0] > 0) means_.drop_remainders();
    keep_targets_apart();
  }

  /// Discounts only the residual sums of squares, and the rows beyond the first `spared`.
  void forget_residuals(T kept, T spared) {
    record_peaks();
    Eigen::Map<Vector<T>>(triangle().pivots() + size(), targets()) *= kept;
    row_counts_.forget(kept, spared);
  }

  /// Whether forgetting has left the first `count` columns so ill-conditioned that the rounding of
  /// new rows, times their residuals, would cause estimator wind-up. Columns that were always as
  /// collinear, such as timestamps and a constant, do not count.
  [[nodiscard]] bool has_decayed(Index count) const {
    if (!row_counts_.has_forgotten() || peaks_.size() == 0) return false;
    constexpr T margin = 1 << 20;
    constexpr T least_independence = margin * working_epsilon<T, is_paired>;
    const Eigen::Map<const Vector<T>> pivots(triangle().pivots(), count);
    return (pivots.array() < peaks_.head(count).array() / margin).any() &&
           independence(triangle(), 0, count) < least_independence;
  }

  /// The row is finite, its weight is positive, and there is one target. If given, `kept` is set
  /// to the least share that is left of any direction.
  [[nodiscard]] MaybeFault remove(Row& row, CountedWeight<T> weight, RemovalLimits<T> limits = {},
                                  T* kept = nullptr) {
    if (count() < weight.count) return never_added;
    if (row_counts_.has_forgotten()) {
      return Fault{Status::unsupported, "the row cannot be removed", std::nullopt,
                   "after forgetting its remaining weight is unknown, so refit the other rows"};
    }
    const T* const prior = limits.prior_pivots;
    limits.epsilon = working_epsilon<T, is_paired>;
    limits.max_loss = std::min(limits.max_loss, max_accurate_loss(count(), limits.epsilon));
    limits.leaves_one_row_per_weight =
        count() - weight.count == size() &&
        (prior == nullptr ||
         std::all_of(prior, prior + size(), [](T pivot) { return pivot == 0; }));
    make_room_for_peaks();
    Row work(size() + 1);
    Removal<T> outcome;
    const auto step = [&](const T* values) {
      outcome = remove_row(triangle(), values, weight.total(), limits, peaks_.data(), row.work(),
                           work.work());
    };
    const bool is_shifted = means_.is_active && row.values()[0] == 1;
    if (is_shifted) {
      means_.measure_from(triangle().row(0), triangle(), row.values(), step);
    } else {
      step(row.values());
    }
    if (outcome.fault) return outcome.fault;
    if (!is_shifted) means_.drop_remainders();
    if (kept) *kept = outcome.kept;
    row_counts_.remove(weight);
    return std::nullopt;
  }

  /// The first removal or forgetting does this, which at a dynamic size allocates.
  void make_room_for_peaks() {
    if (peaks_.size() == 0) peaks_.setZero(triangle_.size());
  }

  /// Resets the factor to `base`, with no rows.
  void restart(ConstTriangleView<T> base) {
    copy_triangle(base, triangle());
    row_counts_ = {};
    means_.drop_remainders();
    peaks_.setZero();
  }

 private:
  friend struct Layout;

  void record_peaks() {
    make_room_for_peaks();
    peaks_ = peaks_.cwiseMax(Eigen::Map<const Vector<T>>(triangle().pivots(), peaks_.size()));
  }

  // Large means are looked for whenever the count has doubled.
  [[nodiscard]] BLR_INLINE bool is_due_for_mean_test() const {
    return (count() & (count() - 1)) == 0;
  }

  template <InnovationReport<T> Report = NoInnovation>
  BLR_INLINE bool rotate(const T* values, T* work, T weight, Report innovation = {}) {
    if constexpr (is_paired) {
      return absorb_paired_row<columns>(triangle(), values, work, weight, 0, innovation);
    } else {
      return absorb_observation<columns>(triangle(), values, work, weight, size(), innovation);
    }
  }

  BLR_NOINLINE bool absorb_compensated(Row& row, T weight) {
    const TriangleView<T> factor = triangle();
    const T* const values = row.values();
    if (values[0] != 1 || (is_due_for_mean_test() && !means_.are_large(factor, values, weight))) {
      if (!rotate(values, row.work(), weight)) return false;
      means_.drop_remainders();
      means_.is_active = false;
      return true;
    }
    const T trace =
        factor.trace() + weight * Eigen::Map<const Vector<T>>(values, factor.size()).squaredNorm();
    if (!(trace <= max_trace<T> && weight <= max_trace<T>)) return false;
    factor.trace() = trace;
    means_.is_active = true;
    // The new means lie nearer to whichever has more weight.
    const T* const origin = weight > factor.pivots()[0] ? values : factor.row(0);
    means_.measure_from(origin, factor, values, [&](T* shifted) {
      if constexpr (is_paired) {
        static_cast<void>(rotate(nullptr, shifted, weight));
      } else {
        absorb_counted_row<Fastest>(factor, shifted, 0, weight);
      }
    });
    return true;
  }

  BLR_INLINE void keep_targets_apart() {
    if (targets() > 1) separate_targets(triangle(), size());
  }

  Triangle<T, columns> triangle_;
  Index targets_;
  RowCounts<T> row_counts_;
  CompensatedMeans<T, Size> means_;
  Vector<T, is_inline_size(Size) ? columns : Dynamic> peaks_;  // see removal.hpp
};

}  // namespace blr::detail
