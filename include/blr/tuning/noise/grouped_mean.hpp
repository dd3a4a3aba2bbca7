#pragma once

// What reweighting reads from, and writes to, the eliminated form of Terms.

#include <cmath>
#include <utility>

#include "blr/factor/solve.hpp"
#include "blr/tuning/terms/elimination.hpp"

namespace blr::inline BLR_ABI::detail {

/// The posterior mean, with the intercept of the uncentred features.
template <Real T>
Vector<T> uncentred_mean(const TermPriors<T>& priors, const Elimination<T>& solved) {
  const Partition& partition = solved.data.partition;
  const Index size = partition.dense_size();
  const Index width = partition.width();
  Vector<T> dense = Vector<T>::Constant(size + 1, -1);
  regress<T>(solved.factor.view(), size, dense.data(), size);
  Vector<T> mean = Vector<T>::Zero(partition.dense_weights.back());
  for (Index j = 0; j < size; ++j) mean(partition.dense_weights[j]) = dense(j);
  mean(0) += solved.data.shifts(size);

  Vector<T> whitened(width);
  for (Index level = 0; level < partition.levels; ++level) {
    for (Index a = width - 1; a >= 0; --a) {
      T sum = 0;
      solved.data.crossed[level].combine(&solved.gains(level, a, 0), 1, width,
                                         [&](Index j, T value) { sum -= value * dense(j); });
      for (Index b = a + 1; b < width; ++b) sum -= solved.roots(level, a, b) * whitened(b);
      whitened(a) = sum / solved.roots(level, a, a);
    }
    for (const TermPrior<T>& term : priors.terms) {
      for (Index j = 0; term.place.is_eliminated && j < term.width; ++j) {
        const T coordinate = whitened(term.place.first + j) / term.scale(j);
        for (Index i = 0; i < term.width; ++i) {
          mean(partition.weight_at(level, term.place.first + i)) +=
              (term.has_basis() ? term.basis(i, j) : 1) * coordinate;
        }
      }
    }
  }
  return mean;
}

/// θᵀA0θ.
template <Real T>
T prior_squares(const TermPriors<T>& priors, const Vector<T>& weights) {
  T sum = 0;
  for (const TermPrior<T>& term : priors.terms) {
    for (Index r = 0; r < term.repeats; ++r) {
      const auto own = weights.segment(term.first + r * term.width, term.width);
      for (Index j = 0; j < term.width; ++j) {
        const T coordinate = term.has_basis() ? term.coordinates.row(j).dot(own) : own(j);
        sum += term.precisions(j) * coordinate * coordinate;
      }
    }
  }
  return sum;
}

/// The least sum of squares, with no prior.
template <Real T>
T misfit_within(const GroupedData<T>& data) {
  const Index last = data.partition.dense_size();
  if (data.within_gram && !data.within) {
    // Columns that are constant within levels leave it singular, but for this ridge.
    constexpr T ridge = 65536 * epsilon_v<T>;
    auto gram = *data.within_gram;
    for (Index j = 0; j < last; ++j) gram.row(j)[j] += ridge * data.summed(j) + min_reliable<T>;
    Triangle<T> factor(last + 1);
    if (gram.factor_into(factor.view(), last) &&
        factor.view().pivots()[last] > std::sqrt(epsilon_v<T>) * data.summed(last)) {
      return factor.view().pivots()[last];
    }
  }
  return data.within_factor().view().pivots()[last];
}

template <Real T>
void set_misfit_within(GroupedData<T>& data, T misfit) {
  const Index last = data.partition.dense_size();
  const T change = misfit - misfit_within(data);
  const auto amended = [=](Triangle<T> factor) {
    factor.view().pivots()[last] = misfit;
    factor.view().trace() += change;
    return factor;
  };
  if (data.within_gram) data.within_gram->row(last)[last] += change;
  if (data.within) data.within = amended(*std::move(data.within));
  data.factor_within = [amended, make = std::move(data.factor_within)] { return amended(make()); };
}

}  // namespace blr::detail
