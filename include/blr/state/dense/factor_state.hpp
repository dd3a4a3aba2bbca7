#pragma once

#include <cstdint>
#include <optional>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/core/checks.hpp"
#include "blr/factor/information_factor.hpp"
#include "blr/state/dense/row_hashes.hpp"

namespace blr::inline BLR_ABI::detail {

/// Makes a LearningState of a dense factor: rows go to its one-row kernel, and batches and other
/// factors to the batch kernels.
template <Class Factor>
class FactorState : public Factor {
 public:
  using T = typename Factor::T;
  static constexpr Index max_features = max_dimension;

  using Factor::Factor;

  template <InnovationReport<T> Report = NoInnovation>
  [[nodiscard]] BLR_INLINE MaybeFault learn(typename Factor::Row& row, CountedWeight<T> weight,
                                            Report innovation = {}) {
    if (this->absorb(row, weight, innovation)) [[likely]] {
      return std::nullopt;
    }
    return refusal(weight.count);
  }

  template <Real Given>
  [[nodiscard]] MaybeFault learn(const RowSource<Given>& rows, const RowCounts<T>& counts) {
    const auto add = [&](TriangleView<T> to) { return absorb_batch(to, rows, this->targets()); };
    if (this->absorb(counts, add)) return std::nullopt;
    return refusal(counts.count());
  }

  /// Rows of weight 1. Returns false, with nothing changed, unless all is well.
  [[nodiscard]] BLR_INLINE bool try_learn(FewRows<T>& rows) {
    return this->absorb(RowCounts<T>(rows.count()),
                        [&](TriangleView<T> to) BLR_INLINE_LAMBDA { return rows.absorb_into(to); });
  }

  /// Whether these many rows, with this sum of squares, are sure to be learnt.
  [[nodiscard]] BLR_INLINE bool has_room(Index rows, T squares) const {
    return this->row_counts().has_room(rows) && trace() + squares <= max_trace<T> / 2;
  }

  /// `other` is another object of the same size.
  template <Real Scalar, int Size>
  [[nodiscard]] MaybeFault learn(const InformationFactor<Scalar, Size>& other) {
    const auto add = [&](TriangleView<T> to) { return merge_triangles(to, other.triangle()); };
    if (this->absorb(other, add)) return std::nullopt;
    return refusal(other.count());
  }

 private:
  [[nodiscard]] BLR_INLINE T trace() const {
    if constexpr (requires { this->factor(); }) {
      return this->factor().triangle().trace();
    } else {
      return this->triangle().trace();
    }
  }

  [[nodiscard]] BLR_COLD Fault refusal(std::int64_t rows) const {
    return this->row_counts().check_room(rows).value_or(sums_overflow);
  }
};

/// The rows alone, with no prior.
template <Real Scalar, int Size>
class SummaryState : public FactorState<InformationFactor<Scalar, Size>> {
  using Base = FactorState<InformationFactor<Scalar, Size>>;
  template <Real, int>
  friend class SummaryState;

 public:
  using T = Wide<Scalar>;
  using Row = typename Base::Row;

  explicit SummaryState(Index features, Index targets = 1)
      : Base(features, targets), hashes_(features) {}

  /// With other columns, as in InformationFactor.
  template <int OtherSize, std::copyable Change>
  SummaryState(const SummaryState<Scalar, OtherSize>& other, const Change& change)
      : Base(other, change), hashes_(this->size(), other.hashes_) {}

  /// Empty unless some of a few rows are known to be copies of others.
  [[nodiscard]] std::optional<Index> distinct_rows() const {
    return hashes_.distinct(this->count());
  }

  [[nodiscard]] BLR_INLINE MaybeFault learn(Row& row, CountedWeight<T> weight) {
    if (const MaybeFault fault = Base::learn(row, weight)) return fault;
    if (hashes_.is_complete()) [[unlikely]] {
      hashes_.add(row.values(), this->size(), weight.count);
    }
    return std::nullopt;
  }

  template <Real Given>
  [[nodiscard]] MaybeFault learn(const RowSource<Given>& rows, const RowCounts<T>& counts) {
    const auto staged = hashes_.stage(rows, this->size(), this->targets(), counts.count());
    const MaybeFault fault = Base::learn(rows, counts);
    if (!fault) hashes_.accept(staged);
    return fault;
  }

  [[nodiscard]] BLR_INLINE bool try_learn(FewRows<T>& rows) {
    return !hashes_.is_complete() && Base::try_learn(rows);
  }

  [[nodiscard]] MaybeFault learn(const SummaryState& other) {
    const MaybeFault fault = Base::learn(other);
    if (!fault) hashes_.add(other.hashes_);
    return fault;
  }

  [[nodiscard]] MaybeFault remove(Row& row, CountedWeight<T> weight, RemovalLimits<T> limits = {}) {
    const MaybeFault fault = Base::remove(row, weight, limits);
    if (!fault) hashes_.remove(row.values(), this->size(), weight.count);
    return fault;
  }

 private:
  friend struct Layout;

  RowHashes<Size> hashes_;
};

}  // namespace blr::detail
