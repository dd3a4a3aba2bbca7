#pragma once

// The two-filter smoother. At each row, the forward filter holds what the prior and the earlier
// rows say of the weights, and the backward filter what this row and the later ones say. Both are
// information factors, so neither needs a proper prior, and the backward one never inverts F.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "blr/models/drifting_regression.hpp"

namespace blr::inline BLR_ABI::detail {

/// The features of a whole series, since it is read many times and backwards.
template <Real T>
struct TimedRows {
  Matrix<T> rows;  ///< column i holds the features of row i, and then its target
  Vector<T> weights;
  bool has_counts;  ///< whether the weights are frequencies
  Gaps<T> gaps;

  [[nodiscard]] Index features() const { return rows.rows() - 1; }
  [[nodiscard]] Index length() const { return rows.cols(); }
};

template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Numbers Y, class Times, RowWeights W>
TimedRows<Wide<Scalar>> read_timed_rows(const char* function, const Map& map, const X& inputs,
                                        const Y& targets, const Times& times, const W& weights) {
  using T = Wide<Scalar>;
  const Index size = feature_count(map);
  require(function, check_count("the number of features", size, 1, max_dimension));
  const auto source = training_source<Scalar>(function, map, inputs, targets, weights.value);
  static_cast<void>(count_rows(function, source, weights));
  TimedRows<T> series{Matrix<T>(size + 1, source.rows()), Vector<T>(source.rows()), is_frequency<W>,
                      gaps_of<T>(function, times, source.rows())};
  Vector<T> row(size + 1);
  visit_rows<T>(source, size + 1, row.data(), [&](Index i, T weight) {
    if (!(weight * row.squaredNorm() <= max_trace<T>)) source.blame();
    series.rows.col(i) = row;
    series.weights(i) = weight;
  });
  return series;
}

/// Row i, at the state's present time.
template <Class State, Real T>
MaybeFault learn_series_row(State& state, const TimedRows<T>& series, Index i,
                            typename State::Row& row) {
  if (series.weights(i) == 0) return std::nullopt;
  std::copy_n(&series.rows(0, i), series.rows.rows(), row.values());
  return state.learn(row, counted_weight(series.weights(i), series.has_counts));
}

template <Class State, Real T>
MaybeFault learn_series(State& state, const TimedRows<T>& series) {
  typename State::Row row(series.rows.rows());
  for (Index i = 0; i < series.length(); ++i) {
    if (const MaybeFault fault = state.advance(series.gaps.values(i))) return fault;
    if (const MaybeFault fault = learn_series_row(state, series, i, row)) return fault;
  }
  return std::nullopt;
}

/// Its noise variance is 1, so that everything is in units of σ².
template <Real T>
using UnitFilter = DriftingState<T, Dynamic, KnownNoise>;

/// The series must outlive it.
template <Real T>
class Smoother {
 public:
  /// The most lengths of step for which anything is kept.
  static constexpr std::size_t most_gaps = 256;

  Smoother(const TimedRows<T>& series, UnitFilter<T> start)
      : series_(series), start_(std::move(start)), row_(series.features() + 1) {}

  /// Sets `filter` to the state after the last row.
  [[nodiscard]] MaybeFault filter(UnitFilter<T>& filter) {
    filter = start_;
    return run(filter, 0, series_.length(), nullptr);
  }

  /// Calls `visit(i, before, after)` for each row from the last, with the two filters' factors.
  /// The forward ones are kept for a block of rows at a time, so memory is O(√N D²).
  template <std::invocable<Index, ConstTriangleView<T>, ConstTriangleView<T>> Visit>
  [[nodiscard]] MaybeFault smooth(const Visit& visit) {
    const Index length = series_.length();
    const Index size = series_.features() + 1;
    const Index storage = TriangleView<T>::storage(size);
    constexpr Index cached_numbers = Index{1} << 20;
    const Index block = std::max(cached_numbers / storage,
                                 static_cast<Index>(std::sqrt(static_cast<T>(length))) + 1);
    std::vector<UnitFilter<T>> checkpoints{start_};
    for (Index first = 0; first + block < length; first += block) {
      checkpoints.push_back(UnitFilter<T>(checkpoints.back()));
      if (const MaybeFault fault = run(checkpoints.back(), first, first + block, nullptr)) {
        return fault;
      }
    }
    Scratch<T, 1> factors(std::min(block, length) * storage);
    InformationFactor<T, Dynamic> later(size - 1);
    for (Index end = length; end > 0; checkpoints.pop_back()) {
      const Index first = (end - 1) / block * block;
      if (const MaybeFault fault = run(checkpoints.back(), first, end, factors.data())) {
        return fault;
      }
      while (end > first) {
        const Index i = --end;
        if (!learn_backwards(later, i)) return sums_overflow;
        visit(i, ConstTriangleView<T>(factors.data() + (i - first) * storage, size),
              std::as_const(later).triangle());
        if (const MaybeFault fault = step_back(later, series_.gaps.values(i))) return fault;
      }
    }
    return std::nullopt;
  }

 private:
  bool learn_backwards(InformationFactor<T, Dynamic>& later, Index i) {
    std::copy_n(&series_.rows(0, i), series_.rows.rows(), row_.values());
    return series_.weights(i) == 0 || later.absorb(row_, series_.weights(i));
  }

  /// Learns the rows from `first` to `end`, and may keep the factor as it was before each.
  MaybeFault run(UnitFilter<T>& filter, Index first, Index end, T* factors) {
    const Index storage = TriangleView<T>::storage(series_.features() + 1);
    for (Index i = first; i < end; ++i) {
      if (const MaybeFault fault = step_forward(filter, series_.gaps.values(i))) return fault;
      if (factors != nullptr) {
        std::copy_n(filter.dense.factor().triangle().data(), storage,
                    factors + (i - first) * storage);
      }
      if (const MaybeFault fault = learn_series_row(filter, series_, i, row_)) return fault;
    }
    return std::nullopt;
  }

  const PreparedStep<Matrix<T>>& prepared(T gap) {
    if (const auto found = steps_.find(gap); found != steps_.end()) return found->second;
    if (steps_.size() == most_gaps) steps_.clear();
    return steps_.emplace(gap, start_.dynamics.transition().over(gap)).first->second;
  }

  MaybeFault step_forward(UnitFilter<T>& filter, T gap) {
    if (gap == 0 || !start_.dynamics.has_transition()) return filter.advance(gap);
    if (const MaybeFault fault = start_.dynamics.check_step(gap)) return fault;
    return filter.evolve([&](Evolution<T>& state, Determination<T> determination) {
      return propagate<Dynamic>(state, prepared(gap), determination);
    });
  }

  // Noise spreads a likelihood just as it spreads a density.
  MaybeFault step_back(InformationFactor<T, Dynamic>& later, T gap) {
    if (gap == 0) return std::nullopt;
    Evolution<T> state = evolution_of(later);
    if (!start_.dynamics.has_transition()) return start_.dynamics.advance(state, gap, {true, 0});
    const PreparedStep<Matrix<T>>& step = prepared(gap);
    if (!is_drift_in_range(state, step.noise.trace)) return drift_overflow;
    diffuse_along(state, step.noise.columns.data(), step.noise.rank, T{1});
    Triangle<T> earlier(state.factor.size());
    if (!substitute_weights<Dynamic, T>(state.factor, step.transition.data(), earlier.view())) {
      return drift_overflow;
    }
    copy_triangle<T>(earlier.view(), state.factor);
    later.compensated_means().drop_remainders();
    return std::nullopt;
  }

  const TimedRows<T>& series_;
  UnitFilter<T> start_;
  RowBuffer<T> row_;
  std::map<T, PreparedStep<Matrix<T>>> steps_;
};

}  // namespace blr::detail
