#pragma once

// Whitening, the change of variables under which an independent prior is isotropic:
//
//   θ = mean + scales ⊙ u,    u ~ N(0, σ² I / ridge)
//
// A row φ then acts on u as z = scales ⊙ (φ - origin). The origin is zero unless a flat intercept
// can absorb it.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include "blr/core/checks.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/transpose.hpp"
#include "blr/state/prior_forms.hpp"
#include "blr/state/wide/row_space.hpp"

namespace blr::inline BLR_ABI::detail {

/// The entries of a flat intercept are zero in all three vectors.
template <Real T>
struct PriorWhitening {
  bool has_flat_intercept = false;
  T ridge = 1;
  Vector<T> mean;
  Vector<T> scales;
  Vector<T> origin;

  static PriorWhitening standard(Index size) {
    return {false, 1, Vector<T>::Zero(size), Vector<T>::Ones(size), Vector<T>::Zero(size)};
  }

  void flatten_intercept() {
    has_flat_intercept = true;
    mean(0) = scales(0) = 0;
  }

  /// With the weights of another prior after these.
  [[nodiscard]] PriorWhitening followed_by(const PriorWhitening& more) const {
    if (std::isinf(ridge)) {
      raise("extended",
            {Status::unsupported, "the prior variance of every slope is 0", std::nullopt,
             "a wide model cannot add others to them, so fit without evidence_maximum"});
    }
    PriorWhitening all = standard(size() + more.size());
    all.has_flat_intercept = has_flat_intercept;
    all.ridge = ridge;
    all.mean << mean, more.mean;
    all.scales << scales, more.scales * (std::sqrt(ridge) / std::sqrt(more.ridge));
    all.origin.head(size()) = origin;
    return all;
  }

  [[nodiscard]] Index size() const { return scales.size(); }
  [[nodiscard]] Index intercepts() const { return has_flat_intercept ? 1 : 0; }

  /// The share of a row's square that changes no digit beside the prior, if the weighted squares of
  /// the rows sum to `trace`.
  [[nodiscard]] T negligible_share(T trace) const { return epsilon_v<T> * ridge / trace; }

  /// Turns φ into z, and returns what the prior mean predicts.
  [[nodiscard]] T whiten(Eigen::Map<Vector<T>> row) const {
    if (has_flat_intercept) row -= T{row(0)} * origin;
    const T expected = mean.dot(row);
    row.array() *= scales.array();
    return expected;
  }

  /// θ - mean, from u and what that difference predicts at the origin.
  [[nodiscard]] Vector<T> unwhiten(Vector<T> u, T at_origin) const {
    u.array() *= scales.array();
    if (has_flat_intercept) u(0) = at_origin - origin.dot(u);
    return u;
  }
};

/// σ² × precision, under the rules of the other models.
template <Real T>
T checked_pivot(const char* function, long double precision, T noise_scale) {
  Triangle<T, 1> room(1);
  require(function, write_pivot(room.view(), 0, precision, noise_scale));
  return room.view().pivots()[0];
}

template <Real T>
PriorWhitening<T> whitening_of(const char* function, const IsotropicPrior& prior, Index size,
                               T noise_scale) {
  if (prior.precision == 0) {
    raise(function, {Status::unsupported, "the prior is flat", std::nullopt,
                     "few rows cannot determine many weights, so give them a variance"});
  }
  PriorWhitening<T> whitening = PriorWhitening<T>::standard(size);
  whitening.ridge = checked_pivot(function, prior.precision, noise_scale);
  return whitening;
}

template <Real T, Real Given, int Size>
PriorWhitening<T> whitening_of(const char* function, const DiagonalPrior<Given, Size>& prior,
                               Index size, T noise_scale) {
  require(function, check_size("the size of the prior", prior.mean.size(),
                               "it must equal the number of features,", size));
  PriorWhitening<T> whitening = PriorWhitening<T>::standard(size);
  for (Index j = 0; j < size; ++j) {
    whitening.mean(j) = static_cast<T>(prior.mean(j));
    whitening.scales(j) = 1 / std::sqrt(checked_pivot(function, prior.precisions(j), noise_scale));
  }
  return whitening;
}

template <Real T, PriorForm Form>
requires requires(const Form& form) { whitening_of("", form, Index{1}, 1.0); }
PriorWhitening<T> whitening_of(const char* function, const WithFlatIntercept<Form>& prior,
                               Index size, T noise_scale) {
  PriorWhitening<T> whitening = whitening_of(function, prior.form, size, noise_scale);
  whitening.flatten_intercept();
  return whitening;
}

/// Reads a source's rows as long vectors, a few at a time.
template <Real T>
class LongRowReader {
 public:
  LongRowReader(const RowSource<T>& source, Index size)
      : source_(source),
        memory_(std::min(source.rows(), rows_at_once(size)), size + 1),
        weights_(Vector<T>::Ones(memory_.rows())),
        vectors_(size) {}

  /// Moves on to the next rows, if there are any.
  [[nodiscard]] bool next() {
    first_ += count_;
    count_ = std::min(memory_.rows(), source_.rows() - first_);
    if (count_ == 0) return false;
    const Index size = vectors_.length();
    source_.read(first_, block_at(memory_.data(), count_, size + 1, memory_.rows()),
                 weights_.data());
    vectors_.resize(count_);
    vectors_.resize(count_ == 1 ? 1 : round_up(count_, tile_width));
    Block<T> to = vectors_.block();
    transpose(memory_.data(), memory_.rows(), to.data(), to.outerStride(), size, count_);
    return true;
  }

  /// Turns the rows into z, and returns what the prior mean predicts for them. If the intercept is
  /// flat, its features go to `constants`.
  Vector<T> whiten(const PriorWhitening<T>& whitening, T* constants) {
    Vector<T> expected(count_);
    for (Index i = 0; i < count_; ++i) {
      if (whitening.has_flat_intercept) constants[i] = vectors_[i](0);
      expected(i) = whitening.whiten(vectors_[i]);
    }
    return expected;
  }

  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] LongVectors<T>& vectors() { return vectors_; }
  /// For each row, the square that `RowSpace::split` dropped from its remainder.
  [[nodiscard]] Vector<T>& dropped() { return dropped_; }
  [[nodiscard]] T target(Index i) const { return memory_(i, vectors_.length()); }
  [[nodiscard]] T weight(Index i) const { return weights_(i); }

 private:
  static Index rows_at_once(Index size) {
    constexpr Index most_values = Index{1} << 24;
    return std::clamp<Index>(most_values / size & -tile_width, tile_width, 64);
  }

  const RowSource<T>& source_;
  Matrix<T> memory_;
  Vector<T> weights_;
  Vector<T> dropped_;
  LongVectors<T> vectors_;
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace blr::detail
