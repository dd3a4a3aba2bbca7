#pragma once

// The slopes' marginals under two sparse tunings, for the test of ridge/scaling_choice.hpp.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "blr/tuning/ridge/scaling_choice.hpp"
#include "blr/tuning/sparse/sparse_tuner.hpp"

namespace blr::inline BLR_ABI::detail {

/// Over σ², if the other slopes were known. `lengths` are those of the slopes' columns.
template <Real T>
T conditional_variance(const SparseSystem<T>& system, const Vector<T>& lengths, int slot) {
  const T length = lengths(slot - system.flat_count());
  return 1 / (system.slots()[slot].precision + length * length);
}

/// Past the fill limit a variance is dear, so only the slots that are shrunk most are tested.
template <Real T>
List<int> most_shrunk(const SparsePosterior<T>& unscaled, const SparsePosterior<T>& scaled,
                      const Vector<T>& lengths) {
  const List<Doubled<T>> shrunk = unscaled.first_solver().mean();
  const List<Doubled<T>> shown = scaled.first_solver().mean();
  const auto excess = [&](int j) {
    return (std::abs(leading(shown[j])) - std::abs(leading(shrunk[j]))) /
           std::sqrt(conditional_variance(scaled.system(), lengths, j));
  };
  List<int> slots(lengths.size());
  std::iota(slots.begin(), slots.end(), static_cast<int>(scaled.system().flat_count()));
  const Index count = std::min<Index>(slots.size(), 4);
  std::partial_sort(slots.begin(), slots.begin() + count, slots.end(),
                    [&](int a, int b) { return excess(a) > excess(b); });
  slots.resize(count);
  return slots;
}

/// Past the fill limit, a slope that is not `tested` has the mean 0 and its conditional variance.
template <Real T, Shape S>
std::optional<SlopeMarginals<T, S>> slope_marginals(const SparseTuning<T>& tuning,
                                                    const Vector<T>& lengths,
                                                    const List<int>& tested, const S& shape) {
  const SparseSystem<T>& system = tuning.posterior->system();
  const auto first = static_cast<int>(system.flat_count());
  // Features never seen count as they do in `fit`, up to as many as that can have.
  const Index slopes = std::min(system.prior().size(), system.size() + max_dimension) - first;
  SlopeMarginals<T, S> result{Vector<T>::Zero(slopes), Vector<T>::Constant(slopes, tuning.ratio),
                              shape};
  const auto from_factor = [&](const SparseSolver<T>& solver) {
    List<T> forms;
    if (!solver.variances(forms)) return false;
    const List<Doubled<T>> means = solver.mean();
    for (int j = first; j < system.size(); ++j) {
      result.means(j - first) = leading(means[j]);
      result.squared_scales(j - first) = forms[j];
    }
    return true;
  };
  const auto one_by_one = [&](const SparseSolver<T>& solver) {
    for (int j = first; j < system.size(); ++j) {
      result.squared_scales(j - first) = conditional_variance(system, lengths, j);
    }
    return std::ranges::all_of(tested, [&](int j) {
      return solver.project(unit_query<T>(j), &result.means(j - first),
                            &result.squared_scales(j - first));
    });
  };
  const MaybeFault fault = tuning.posterior->ask([&](const SparseSolver<T>& solver) {
    return tested.empty() ? from_factor(solver) : one_by_one(solver);
  });
  if (fault) return std::nullopt;
  result.squared_scales *= tuning.noise_variance;
  return result;
}

template <Real T, Shape S>
bool hides_a_slope(const SparseTuning<T>& unscaled, const SparseTuning<T>& scaled,
                   const Vector<T>& lengths, const S& shape) {
  const List<int> tested = scaled.posterior->is_factored()
                               ? List<int>()
                               : most_shrunk(*unscaled.posterior, *scaled.posterior, lengths);
  return hides_by_marginals([&](const SparseTuning<T>& tuning) {
    return slope_marginals(tuning, lengths, tested, shape);
  })(unscaled, scaled);
}

}  // namespace blr::detail
