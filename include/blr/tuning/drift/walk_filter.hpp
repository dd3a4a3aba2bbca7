#pragma once

// The evidence of random walks and its score in O(D²) a row, by de Jong's augmented Kalman filter.
// The weights are their flat start plus a walk from 0. One covariance P of that walk filters the
// targets and each feature alike, and the start is the regression of the one's innovations on the
// others'. Everything is in units of σ².
//
// A covariance filter subtracts, so it declines wherever that could cost five digits.

#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "blr/tuning/drift/smoother.hpp"

namespace blr::inline BLR_ABI::detail {

/// The parts of the diffuse evidence that depend on the drift.
template <Real T>
struct EvidenceTerms {
  T log_determinant;
  T residual_squares;
};

template <Real T>
struct DriftScore {
  Vector<T> gradient;     ///< in q; NaN where the filter fails
  Vector<T> information;  ///< the diagonal of Σ dt N
};

/// A matrix of zeros whose rows are whole packs.
template <Real T>
class PackedRows {
 public:
  static constexpr Index padded(Index width) { return (width + 3) & -4; }

  PackedRows(Index rows, Index width)
      : rows_(rows), width_(width), values_(static_cast<std::size_t>(rows * width)) {}

  [[nodiscard]] BLR_INLINE T* operator[](Index i) { return values_.data() + i * width_; }

  /// Writes xᵀM.
  template <Packed P>
  BLR_INLINE void combine(const T* x, T* result) {
    const Index rows = rows_;
    const Index width = width_;
    const T* const values = values_.data();
    for (Index j = 0; j < width; j += P::lanes) {
      P sum = P::zero();
      for (Index i = 0; i < rows; ++i) {
        sum = add_product(sum, P::broadcast(x[i]), P::load(values + i * width + j));
      }
      sum.store(result + j);
    }
  }

  /// Adds scale · x yᵀ to the first `count` columns.
  template <Packed P>
  BLR_INLINE void add_outer(T scale, const T* x, const T* y, Index count) {
    const Index rows = rows_;
    const Index width = width_;
    T* const values = values_.data();
    for (Index j = 0; j < count; j += P::lanes) {
      const P scaled = P::broadcast(scale) * P::load(y + j);
      for (Index i = 0; i < rows; ++i) {
        T* const entries = values + i * width + j;
        add_product(P::load(entries), P::broadcast(x[i]), scaled).store(entries);
      }
    }
  }

 private:
  Index rows_;
  Index width_;
  std::vector<T, LineAllocator<T>> values_;
};

/// The series must outlive it. A packed row has a left part for the weights, and a right part for
/// the filtered columns.
template <Real T>
class WalkFilter {
 public:
  /// `constant` is the factor of the rows without drift. It makes the filtered columns orthogonal,
  /// which changes no term of the evidence, so that their products can be summed.
  WalkFilter(const TimedRows<T>& series, ConstTriangleView<T> constant)
      : series_(series),
        size_(series.features()),
        left_(PackedRows<T>::padded(size_)),
        right_(PackedRows<T>::padded(size_ + 1)),
        rows_(series.length(), left_ + right_),
        errors_(series.length(), left_ + right_),
        precisions_(series.length()) {
    RowBuffer<T> row(size_ + 1);
    for (Index i = 0; i < series.length(); ++i) {
      if (series.weights(i) == 0) continue;
      std::copy_n(&series.rows(0, i), size_, rows_[i]);
      std::copy_n(&series.rows(0, i), size_ + 1, row.values());
      solve_forward<Fastest, T>(constant, row.values(), row.work(), size_);
      std::copy_n(row.work(), size_ + 1, rows_[i] + left_);
    }
  }

  [[nodiscard]] std::optional<EvidenceTerms<T>> run(const Vector<T>& q) {
    if (q.size() == last_q_.size() && q == last_q_) return terms_;
    last_q_ = q;
    terms_.reset();
    PackedRows<T> products(size_ + 1, right_);
    LogProduct<T> variances;
    if (filter(q, products, variances)) terms_ = eliminate(products, variances.value());
    return terms_;
  }

  /// At this 1 / σ², by the disturbance smoother: its r has a column for each filtered one.
  [[nodiscard]] std::optional<DriftScore<T>> score(const Vector<T>& q, T noise_precision) {
    if (!run(q)) return std::nullopt;
    PackedRows<T> squares(size_, right_);
    Vector<T> given_start = Vector<T>::Zero(size_);
    smooth(squares, given_start.data());
    DriftScore<T> score{given_start, given_start};
    for (Index j = 0; j < size_; ++j) {
      for (Index k = 0; k < size_; ++k) score.information(j) -= squares[j][k] / pivots_(k);
      if (!(score.information(j) * most_cancelling >= given_start(j))) return std::nullopt;
      score.gradient(j) = (squares[j][size_] * noise_precision - score.information(j)) / 2;
    }
    return score;
  }

 private:
  static constexpr T most_cancelling = 1e5;

  /// Keeps each row's P φ, its innovations with their sign changed, and their precision.
  bool filter(const Vector<T>& q, PackedRows<T>& products, LogProduct<T>& variances) {
    PackedRows<T> state(size_, left_ + right_);  // P, and the walk's mean for each column
    PackedRows<T> drift(size_, left_);
    for (Index j = 0; j < size_; ++j) drift[j][j] = q(j);
    return Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index i = 0; i < series_.length(); ++i) {
        const T* const x = rows_[i];
        const T weight = series_.weights.data()[i];
        const P gap = P::broadcast(series_.gaps.values.data()[i]);
        T largest = 0;  // of the terms of φᵀPφ
        for (Index j = 0; j < size_; ++j) {
          const Index first = j & -P::lanes;
          add_product(P::load(state[j] + first), gap, P::load(drift[j] + first))
              .store(state[j] + first);
          largest = std::max(largest, x[j] * state[j][j] * x[j]);
        }
        if (!(weight * largest <= most_cancelling)) return false;
        T* const errors = errors_[i];
        state.template combine<P>(x, errors);
        for (Index j = left_; j < left_ + right_; j += P::lanes) {
          (P::load(errors + j) - P::load(x + j)).store(errors + j);
        }
        const T variance = 1 + weight * left_product<P>(x, errors);
        const T precision = precisions_.data()[i] = weight / variance;
        variances.multiply(variance);
        state.template add_outer<P>(-precision, errors, errors, left_ + right_);
        products.template add_outer<P>(precision, errors + left_, errors + left_, right_);
      }
      return true;
    });
  }

  /// Factors the innovations' products, and keeps the matrix that makes them orthogonal.
  std::optional<EvidenceTerms<T>> eliminate(PackedRows<T>& products, T log_determinant) {
    pivots_.resize(size_ + 1);
    orthogonaliser_ = PackedRows<T>(size_ + 1, right_);
    for (Index j = 0; j <= size_; ++j) {
      pivots_(j) = products[j][j];
      orthogonaliser_[j][j] = 1;
    }
    for (Index j = 0; j <= size_; ++j) {
      const T pivot = products[j][j];
      if (!(pivot > min_reliable<T> && pivot * most_cancelling > pivots_(j))) return std::nullopt;
      pivots_(j) = pivot;
      if (j < size_) log_determinant += std::log(pivot);
      for (Index k = j + 1; k <= size_; ++k) {
        const T share = products[j][k] / pivot;
        for (Index i = k; i <= size_; ++i) products[k][i] -= share * products[j][i];
        for (Index i = 0; i <= j; ++i) orthogonaliser_[i][k] -= share * orthogonaliser_[i][j];
      }
    }
    return EvidenceTerms<T>{log_determinant, pivots_(size_)};
  }

  /// Sums dt r², and the diagonal of dt N as it would be if the start were known.
  void smooth(PackedRows<T>& squares, T* information) {
    PackedRows<T> state(size_, left_ + right_);  // N and r
    PackedRows<T> work(2, left_ + right_);
    Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      T* const change = work[0];
      T* const innovations = work[1];
      for (Index i = series_.length() - 1; i > 0; --i) {
        const T* const x = rows_[i];
        const T* const errors = errors_[i];
        const T precision = precisions_.data()[i];
        const T gap = series_.gaps.values.data()[i];
        state.template combine<P>(errors, change);
        orthogonaliser_.template combine<P>(errors + left_, innovations + left_);
        const P half = P::broadcast((1 + precision * left_product<P>(errors, change)) / 2);
        for (Index j = 0; j < left_ + right_; j += P::lanes) {
          const P gained = j < left_ ? half * P::load(x + j) : P::load(innovations + j);
          (gained - P::load(change + j)).store(change + j);
        }
        state.template add_outer<P>(precision, x, change, left_ + right_);
        state.template add_outer<P>(precision, change, x, left_);
        for (Index j = 0; j < size_; ++j) {
          information[j] += gap * state[j][j];
          for (Index k = 0; k < right_; k += P::lanes) {
            const P r = P::load(state[j] + left_ + k);
            add_product(P::load(squares[j] + k), P::broadcast(gap) * r, r).store(squares[j] + k);
          }
        }
      }
    });
  }

  template <Packed P>
  [[nodiscard]] BLR_INLINE T left_product(const T* a, const T* b) const {
    P sum = P::zero();
    for (Index j = 0; j < left_; j += P::lanes) {
      sum = add_product(sum, P::load(a + j), P::load(b + j));
    }
    return sum.sum();
  }

  const TimedRows<T>& series_;
  Index size_;
  Index left_;
  Index right_;
  PackedRows<T> rows_;

  // From the last run.
  Vector<T> last_q_;
  std::optional<EvidenceTerms<T>> terms_;
  PackedRows<T> errors_;
  Vector<T> precisions_;
  Vector<T> pivots_;
  PackedRows<T> orthogonaliser_{0, 0};
};

}  // namespace blr::detail
