#pragma once

// N rows say nothing of u outside their span. So the posterior is that of an ordinary regression on
// the rows' coordinates in an orthonormal basis of the span, and the prior in every other
// direction.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/inference/belief.hpp"
#include "blr/inference/dual_frame.hpp"
#include "blr/inference/prior.hpp"
#include "blr/linalg/row_space.hpp"

namespace blr::detail {

/// The most numbers in a basis: 16 GiB of doubles.
inline constexpr long double max_basis_values = 1ULL << 31;

/// Whether a basis of this rank may take in more rows.
inline MaybeFault check_room(Index size, Index rank, Index rows) {
  const Index most = std::min(size, rank + rows);
  if (most > max_dimension) {
    return Fault{Status::too_large, "the number of rows", reported(rank + rows),
                 "with so many features the limit is", max_dimension};
  }
  if (reported(most) * reported(size) <= max_basis_values) return std::nullopt;
  return Fault{Status::too_large, "rows × features", reported(most) * reported(size),
               "the limit is", max_basis_values};
}

/// Rows that end in their target, held with their weights.
template <Real T>
class WeightedRows final : public RowSource<T> {
 public:
  WeightedRows(Matrix<T> values, Vector<T> weights)
      : values_(std::move(values)), weights_(std::move(weights)) {}

  [[nodiscard]] Index rows() const override { return values_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return (weights_.array() != 1).any(); }
  void read(Index first, Block<T> to, T* weights) const override {
    to = values_.middleRows(first, to.rows());
    std::copy_n(weights_.data() + first, to.rows(), weights);
  }

  [[nodiscard]] const Matrix<T>& values() const { return values_; }
  [[nodiscard]] const Vector<T>& weights() const { return weights_; }

 private:
  Matrix<T> values_;
  Vector<T> weights_;
};

/// Each feature's value of least magnitude. To subtract it removes any offset, and rounds no value
/// by more than its own last digit. False if no row has weight.
template <Real T>
bool choose_origin(LongRowReader<T>& reader, Vector<T>& origin) {
  bool is_chosen = false;
  for (Index i = 0; i < reader.count(); ++i) {
    if (reader.weight(i) == 0) continue;
    const T* const row = reader.vectors()[i].data();
    for (Index j = 1; j < origin.size(); ++j) {
      origin(j) = is_chosen && std::abs(origin(j)) <= std::abs(row[j]) ? origin(j) : row[j];
    }
    is_chosen = true;
  }
  return is_chosen;
}

/// Extends the space by the rows, and returns each as its intercept's feature, its coordinates, and
/// its target less the prior's guess. Empty if a feature is not finite or overflows. O(N D rank).
template <Real T>
std::optional<WeightedRows<T>> take_coordinates(const RowSource<T>& source, DualFrame<T>& frame,
                                                RowSpace<T>& space, bool needs_origin) {
  const Index first = frame.intercepts();
  const Index most = std::min(space.size(), space.rank() + source.rows());
  space.reserve(most);
  Matrix<T> values = Matrix<T>::Zero(source.rows(), first + most + 1);
  Vector<T> weights(source.rows());
  Vector<T> targets(source.rows());
  for (LongRowReader<T> reader(source, space.size()); reader.next();) {
    if (needs_origin && first > 0) needs_origin = !choose_origin(reader, frame.origin);
    const Vector<T> expected = reader.enter(frame, &values(reader.first(), 0));
    for (Index i = 0; i < reader.count(); ++i) {
      targets(reader.first() + i) = reader.target(i) - expected(i);
      weights(reader.first() + i) = reader.weight(i);
    }
    const Block<T> coordinates =
        block_at(&values(reader.first(), first), reader.count(), most, values.rows());
    if (!space.extend(reader.vectors(), coordinates)) return std::nullopt;
  }
  values.conservativeResize(Eigen::NoChange, first + space.rank() + 1);
  values.col(values.cols() - 1) = targets;
  return WeightedRows<T>(std::move(values), std::move(weights));
}

/// A basis mixes the features, so the coordinates of small ones take on about ε² of the largest.
/// This refuses rows where that would show beside the prior.
template <Real T>
MaybeFault check_mixing(const WeightedRows<T>& rows, const DualFrame<T>& frame,
                        const RowSpace<T>& space) {
  const T most = std::pow(std::numeric_limits<T>::epsilon(), T{-1.375});
  T squares = 0;
  for (Index k = 0; k < space.rank(); ++k) {
    squares += rows.values().col(frame.intercepts() + k).cwiseAbs2().dot(rows.weights());
  }
  if (squares / frame.ridge <= most * most) return std::nullopt;
  const T spread = space.reach().maxCoeff() * inverses_or_zeros(space.reach()).maxCoeff();
  if (spread <= most) return std::nullopt;
  return Fault{Status::digits_lost, "the largest feature over the smallest, under this prior,",
               spread, "standardize the columns or narrow the prior, since the limit is", most};
}

/// A prior, a noise model and all the rows so far, in O(rank · D) memory. The weights of `inner`
/// are the value at the origin, if the intercept is flat, and then the coordinates of u.
template <Real Scalar, NoiseModel Noise>
struct DualBelief {
  using T = Wide<Scalar>;
  using Inner = Belief<Scalar, Dynamic, Noise>;

  DualFrame<T> frame;
  RowSpace<T> space;
  Inner inner;

  /// Before any row has entered `inner`.
  static DualBelief start(const char* function, DualFrame<T> frame, RowSpace<T> space,
                          const Noise& noise) {
    Inner inner = Inner(frame.intercepts(), prior::flat(), noise, function)
                      .widened(frame.intercepts() + space.rank(), frame.ridge);
    return {std::move(frame), std::move(space), std::move(inner)};
  }

  /// Returns `unusable` if a value is not finite or the sums would overflow. After any fault, and
  /// if the source throws, nothing has changed.
  [[nodiscard]] MaybeFault absorb(const RowSource<T>& source, const Tally<T>& tally,
                                  const Fault& unusable) {
    Undo undo(*this);
    const auto rows = take_coordinates(source, frame, space, inner.tally().count() == 0);
    if (!rows) return unusable;
    Inner next = inner.widened(frame.intercepts() + space.rank(), frame.ridge);
    if (!next.absorb(static_cast<const RowSource<T>&>(*rows), tally)) return unusable;
    if (const MaybeFault fault = check_mixing(*rows, frame, space)) return fault;
    inner = std::move(next);
    undo.cancel();
    return std::nullopt;
  }

  [[nodiscard]] T log_evidence() const { return inner.log_evidence(); }
  [[nodiscard]] T noise_variance(const char* function) const {
    return inner.noise_variance(function);
  }

 private:
  // The basis is too large to copy for each update, so it grows in place.
  class Undo {
   public:
    explicit Undo(DualBelief& belief)
        : belief_(&belief),
          rank_(belief.space.rank()),
          reach_(belief.space.reach()),
          origin_(belief.frame.origin) {}
    Undo(const Undo&) = delete;
    Undo& operator=(const Undo&) = delete;
    ~Undo() {
      if (belief_ == nullptr) return;
      belief_->space.restore(rank_, std::move(reach_));
      belief_->frame.origin = std::move(origin_);
    }

    void cancel() { belief_ = nullptr; }

   private:
    DualBelief* belief_;
    Index rank_;
    Vector<T> reach_;
    Vector<T> origin_;
  };
};

}  // namespace blr::detail
