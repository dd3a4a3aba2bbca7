#pragma once

#include <cstdint>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/core/checks.hpp"
#include "blr/factor/information_factor.hpp"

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

  /// `other` is another object of the same size.
  template <Real Scalar, int Size>
  [[nodiscard]] MaybeFault learn(const InformationFactor<Scalar, Size>& other) {
    const auto add = [&](TriangleView<T> to) { return merge_triangles(to, other.triangle()); };
    if (this->absorb(other, add)) return std::nullopt;
    return refusal(other.count());
  }

 private:
  [[nodiscard]] BLR_COLD Fault refusal(std::int64_t rows) const {
    return this->row_counts().check_room(rows).value_or(sums_overflow);
  }
};

/// The rows alone, with no prior.
template <Real Scalar, int Size>
using SummaryState = FactorState<InformationFactor<Scalar, Size>>;

}  // namespace blr::detail
