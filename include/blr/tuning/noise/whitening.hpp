#pragma once

// Noise with the correlation ρ^|Δt| is a Markov chain. If c is the correlation of a row z = [φ y]
// with the row before it, z', then (z - c z') / √(1 - c²) has independent noise of the same
// variance (Prais and Winsten). It is formed as (z - z') + (1 - c) z', which keeps its digits as c
// nears 1.

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/factor/row_counts.hpp"
#include "blr/tuning/noise/time_gaps.hpp"
#include "blr/tuning/noise/used_rows.hpp"

namespace blr::inline BLR_ABI::detail {

/// The correlation as a function of the lag, in steps.
template <Real T>
struct Autocorrelation {
  T decay = std::numeric_limits<T>::infinity();  ///< -log |ρ| for one step
  bool alternates = false;                       ///< ρ is negative

  /// ρ = tanh z.
  static Autocorrelation from_fisher(T z) {
    if (z == 0) return {};
    return {std::log1p(2 / std::expm1(2 * std::abs(z))), z < 0};
  }

  /// Between whole steps, a cosine gives a negative ρ a valid covariance.
  [[nodiscard]] T at(T steps) const {
    if (steps == 0) return 1;
    return std::exp(-decay * steps) * (alternates ? std::cos(pi_v<T> * steps) : 1);
  }

  /// 1 - `at`.
  [[nodiscard]] T complement(T steps) const {
    return alternates || steps == 0 ? 1 - at(steps) : -std::expm1(-decay * steps);
  }

  /// 1 - `at`², the share of the variance that the earlier row leaves open.
  [[nodiscard]] T unexplained(T steps) const {
    const T rest = complement(steps);
    return rest * (2 - rest);
  }
};

/// The rows from `first` on, after the one before them. Zeros precede the first of all.
template <Real T>
Matrix<T> with_previous_row(const UsedRows<T>& rows, Index first, Index count) {
  Matrix<T> values(count + 1, rows.size());
  if (first == 0) {
    values.row(0).setZero();
  } else {
    rows.read(first - 1, block_at(values.data(), 1, rows.size(), count + 1));
  }
  rows.read(first, block_at(values.data() + 1, count, rows.size(), count + 1));
  return values;
}

template <Real T>
class WhitenedSource final : public RowSource<T> {
 public:
  /// Both vectors have an entry for each row: 1 - c, and 1 / √(1 - c²).
  WhitenedSource(const UsedRows<T>& rows, Vector<T> complements, Vector<T> scales)
      : rows_(rows), complements_(std::move(complements)), scales_(std::move(scales)) {}

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_thread_safe() const override { return rows_.is_thread_safe(); }

  void read(Index first, Block<T> to, T* /*weights*/) const override {
    const Index count = to.rows();
    const Matrix<T> values = with_previous_row(rows_, first, count);
    for (Index j = 0; j < to.cols(); ++j) {
      const T* const previous = &values(0, j);
      for (Index i = 0; i < count; ++i) {
        to(i, j) = scales_(first + i) *
                   ((previous[i + 1] - previous[i]) + complements_(first + i) * previous[i]);
      }
    }
  }

 private:
  const UsedRows<T>& rows_;
  Vector<T> complements_;
  Vector<T> scales_;
};

/// [z', z - z'] for each row but the first.
template <Real T>
class LaggedSource final : public RowSource<T> {
 public:
  explicit LaggedSource(const UsedRows<T>& rows) : rows_(rows) {}

  [[nodiscard]] Index rows() const override { return rows_.rows() - 1; }
  [[nodiscard]] bool is_thread_safe() const override { return rows_.is_thread_safe(); }

  void read(Index first, Block<T> to, T* /*weights*/) const override {
    const Matrix<T> values = with_previous_row(rows_, first + 1, to.rows());
    to.leftCols(rows_.size()) = values.topRows(to.rows());
    to.rightCols(rows_.size()) = values.bottomRows(to.rows()) - values.topRows(to.rows());
  }

 private:
  const UsedRows<T>& rows_;
};

template <Real T>
struct Whitened {
  Triangle<T> factor;
  T log_weights;  ///< -Σ log(1 - c²), which is twice the log of the Jacobian
};

/// A trial costs O(N D²). For even times, one pass makes it O(D³).
template <Real T>
class Whitener {
 public:
  Whitener(const UsedRows<T>& rows, const TimeGaps& times) : rows_(rows), times_(times) {
    const Index size = rows.size();
    if (!times.multiples.empty() || rows.rows() <= 4 * size) return;
    const Triangle<T> lagged = factor_of_rows<T>(LaggedSource<T>(rows), 2 * size);
    lagged_root_ = dense_root(lagged.view(), 2 * size);
  }

  [[nodiscard]] Whitened<T> at(const Autocorrelation<T>& correlation) const {
    Whitened<T> whitened =
        lagged_root_.size() > 0 ? from_lagged_root(correlation) : from_rows(correlation);
    rows_.restore_origin(whitened.factor.view());
    return whitened;
  }

 private:
  [[nodiscard]] Whitened<T> from_lagged_root(const Autocorrelation<T>& correlation) const {
    const Index size = rows_.size();
    const T unexplained = correlation.unexplained(1);
    Matrix<T> combined(2 * size + 1, size);
    combined.topRows(2 * size) =
        (lagged_root_.rightCols(size) + correlation.complement(1) * lagged_root_.leftCols(size)) *
        (1 / std::sqrt(unexplained));
    rows_.read(0, block_at(&combined(2 * size, 0), 1, size, combined.rows()));
    return {factor_of_rows<T>(MatrixSource<T>(combined), size),
            -static_cast<T>(rows_.rows() - 1) * std::log(unexplained)};
  }

  [[nodiscard]] Whitened<T> from_rows(const Autocorrelation<T>& correlation) const {
    Vector<T> complements = Vector<T>::Ones(rows_.rows());
    for (Index i = 1; i < rows_.rows(); ++i) {
      complements(i) = correlation.complement(times_.steps_before(i));
    }
    const Vector<T> weights = (complements.array() * (2 - complements.array())).inverse();
    RowCounts<T> counts;
    if (counts.add_valid(weights.data(), weights.size()) < weights.size()) {
      raise("fit", sums_overflow);
    }
    const WhitenedSource<T> source(rows_, std::move(complements), weights.cwiseSqrt());
    return {factor_of_rows<T>(source, rows_.size()), counts.log_weight_sum()};
  }

  const UsedRows<T>& rows_;
  const TimeGaps& times_;
  Matrix<T> lagged_root_;
};

}  // namespace blr::detail
