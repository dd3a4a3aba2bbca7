#pragma once

// `fit` for far more features than rows. The evidence depends on the rows only through their
// coordinates in a basis of their span, so the same search runs on those.
//
//   auto fitted = blr::fit_wide(blr::Affine<>(X.cols()), X, y);

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/models/wide_regression.hpp"
#include "blr/tuning/ridge/fit.hpp"

namespace blr::inline BLR_ABI {

/// What `fit_wide` returns.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct WideFit : FitResult<WideRegression<Scalar, Map, Noise>, Scalar> {
  EvidenceCurve<Wide<Scalar>> curve;
  bool standardized;  ///< as in Fit
};

namespace detail {

/// The weighted lengths of the features' columns, as `centre` reads them from a summary.
template <Real T>
struct ColumnStatistics {
  T total_weight = 0;
  T target_squares = 0;
  Vector<T> means;    ///< zero with no intercept
  Vector<T> squares;  ///< about the means
  Vector<T> largest;  ///< in magnitude, which shows columns whose squares underflow

  ColumnStatistics(const RowSource<T>& source, Index size, bool centre)
      : means(Vector<T>::Zero(size)), squares(means), largest(means) {
    for (LongRowReader<T> reader(source, size); reader.next();) {
      for (Index i = 0; i < reader.count(); ++i) {
        add(reader.vectors()[i], reader.weight(i), centre);
        target_squares += reader.weight(i) * reader.target(i) * reader.target(i);
      }
    }
  }

  /// About zero.
  [[nodiscard]] Vector<T> whole_squares() const {
    return squares + total_weight * means.cwiseAbs2();
  }

 private:
  void add(const Eigen::Map<Vector<T>>& row, T weight, bool centre) {
    if (weight == 0) return;
    const T before = std::exchange(total_weight, total_weight + weight);
    squares += (centre ? before / total_weight * weight : weight) * (row - means).cwiseAbs2();
    if (centre) means += weight / total_weight * (row - means);
    largest = largest.cwiseMax(std::sqrt(weight) * row.cwiseAbs());
  }
};

/// The rounding level of each basis direction: below it, every feature's part is rounding error.
template <Real T>
Vector<T> rounding_along(const RowSpace<T>& space, const Vector<T>& of_features) {
  const Vector<T> inverses = inverses_or_zeros(of_features);
  Vector<T> rounding(space.rank());
  for (Index k = 0; k < space.rank(); ++k) {
    const T most = space.vectors().col(k).cwiseAbs().cwiseProduct(inverses).maxCoeff();
    rounding(k) = most > 0 ? 1 / most : 0;
  }
  return rounding;
}

/// One scaling of the features, with the rows' coordinates under it.
template <Real Scalar, Real T = Wide<Scalar>>
struct WideTuning : Tuning<T> {
  PriorWhitening<T> whitening;
  RowSpace<T> space;
  SummaryState<Scalar, Dynamic> factor;
  MaybeFault mixing;
};

/// Tunes checked rows, whose features have these sizes.
template <Real Scalar, Real T>
struct WideTuner {
  const RowSource<T>& source;
  const RowCounts<T>& row_counts;
  const ColumnSizes<T>& columns;
  Index first;
  std::optional<T> known_noise;
  bool evidence_maximum;
  std::optional<Index> distinct_rows;

  WideTuning<Scalar> operator()(bool standardized, bool /*is_last*/) const {
    const Vector<T> multipliers = columns.multipliers(standardized);
    const Index slopes = multipliers.size();
    auto whitening = PriorWhitening<T>::standard(first + slopes);
    if (first == 1) whitening.flatten_intercept();
    // A constant column stays out of the basis, and so does its rounding.
    whitening.scales.tail(slopes) = (columns.lengths.array() > 0).select(multipliers, 0);
    RowSpace<T> space(whitening.size());
    const auto rows = take_coordinates<T>(source, whitening, space, true);
    SummaryState<Scalar, Dynamic> factor(first + space.rank());
    require("fit_wide", rows ? factor.learn(rows->source(), row_counts) : sums_overflow);
    CentredData<T> data = centre_coordinates(factor, whitening, space);
    data.distinct_rank = distinct_rows ? *distinct_rows - first : data.max_rank;
    Tuning<T> tuning = tune<Scalar>(data, 0, reduce(data), known_noise, evidence_maximum);

    const T ratio = tuning.ratio;
    const Vector<T> ratios = columns.slope_ratios(ratio, multipliers);
    for (Index j = 0; ratio > 0 && j < slopes; ++j) {
      if (columns.lengths(j) == 0) whitening.scales(first + j) = std::sqrt(ratios(j) / ratio);
    }
    whitening.ridge = ratio > 0 ? 1 / ratio : std::numeric_limits<T>::infinity();
    const MaybeFault mixing = check_mixing(*rows, whitening, space);
    tuning.is_in_range = tuning.is_in_range && !mixing;
    return {std::move(tuning), std::move(whitening), std::move(space), std::move(factor), mixing};
  }

 private:
  [[nodiscard]] CentredData<T> centre_coordinates(const SummaryState<Scalar, Dynamic>& factor,
                                                  const PriorWhitening<T>& whitening,
                                                  const RowSpace<T>& space) const {
    const Index rank = space.rank();
    const Index slopes = columns.wholes.size();
    const auto [lengths, wholes] = FactorLengths<T>(factor.triangle(), first);
    Vector<T> of_features = whitening.scales;
    of_features.tail(slopes).array() *= columns.rounding * columns.wholes.array();
    Vector<T> rounding = columns.rounding * wholes;
    rounding.head(rank) = rounding.head(rank).cwiseMax(rounding_along(space, of_features));
    const RoundingLevel<T> level(row_counts, slopes, columns.total_weight);
    rounding(rank) = level.of_target(detail::epsilon_v<Scalar>) * wholes(rank);
    return centre_factor(factor.triangle(), row_counts, lengths, std::move(rounding), columns);
  }
};

/// The rows have been checked, and have these statistics.
template <Real Scalar, NoiseModel Noise, Real T = Wide<Scalar>>
StateFit<Scalar, WideState<Scalar, Noise>> fit_wide_state(const RowSource<T>& source,
                                                          const RowCounts<T>& row_counts,
                                                          const ColumnStatistics<T>& statistics,
                                                          const FeatureTraits& features,
                                                          const Noise& noise, FitOptions options) {
  constexpr const char* function = "fit_wide";
  constexpr T epsilon = epsilon_v<Scalar>;
  const std::optional<T> known_noise = known_variance<T>(function, noise);
  const Index first = features.intercepts;
  const Index slopes = statistics.squares.size() - first;
  const T total_weight = features.total_weight(row_counts, statistics.total_weight);
  const RoundingLevel<T> level(row_counts, slopes, total_weight);
  ColumnSizes<T> columns{
      statistics.squares.tail(slopes).cwiseSqrt(),
      statistics.whole_squares().cwiseSqrt().cwiseMax(statistics.largest).tail(slopes),
      total_weight, level.of_features(epsilon), features.has_units};
  columns.find_constants(function, level.of_features(std::max<T>(epsilon, features.input_epsilon)),
                         features.keeps_inputs);

  RowHashes<Dynamic> hashes(std::min(first + slopes, source.rows()));
  hashes.accept(hashes.stage(source, first + slopes, 1, row_counts.count()));

  // It takes the basis, and leaves the Tuning.
  const auto take_state = [&](WideTuning<Scalar>& from) {
    WideState<Scalar, Noise> state(std::move(from.whitening), std::move(from.space), noise,
                                   function);
    require(function, state.inner.learn(with_squares(std::move(from.factor), from.added_squares)));
    return state;
  };
  WideTuning<Scalar> tuning = choose_scaling(
      columns, rank_allowed_by(row_counts, first), options.standardize,
      WideTuner<Scalar, T>{source, row_counts, columns, first, known_noise,
                           options.evidence_maximum, hashes.distinct(row_counts.count())},
      [](T /*needed*/) { return true; }, hides_by_marginals([&](WideTuning<Scalar> copy) {
        return slope_marginals(function, take_state(copy), slopes);
      }));
  require(function, check_ratio(tuning.ratio, known_noise.value_or(1)));
  require(function, tuning.mixing);
  auto state = take_state(tuning);
  return report_fit<Scalar>(function, std::move(state), std::move(static_cast<Tuning<T>&>(tuning)));
}

struct FitWide {
  using Options = FitOptions;
  static constexpr const char* function = "fit_wide";

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, Options options) {
    using Scalar = DataScalar<X, Y>;
    using T = Wide<Scalar>;
    constexpr Index first = intercepts<Map>;
    const Index size = feature_count(map);
    require(function, check_feature_count(size, 1, max_wide_dimension));
    const auto source = training_source<Scalar>(function, map, inputs, targets, weights.value);
    require(function, check_room(size, 0, source.rows()));
    const RowCounts<T> row_counts = count_rows(function, source, weights);
    require_rows_to_fit(function, row_counts, first);

    const ColumnStatistics<T> statistics(source, size, first == 1);
    if (!(statistics.whole_squares().sum() + statistics.target_squares <= max_trace<T>)) {
      source.blame();
    }
    auto fitted = fit_wide_state<Scalar, Noise>(source, row_counts, statistics,
                                                traits_of(map, input_epsilon<X>()), noise, options);
    auto model =
        Access::make<WideRegression<Scalar, Map, Noise>>(std::move(map), std::move(fitted.model));
    witnesses_of(model).add_batch(model.feature_map(), inputs, weights.value);
    return WideFit<Scalar, Map, Noise>{with_model(std::move(model), fitted),
                                       std::move(fitted.curve), fitted.standardized};
  }
};

}  // namespace detail

/// `fit_wide(map, X, y)`, with the optional arguments, results and errors of `fit`. It takes
/// O(N² D) time and O(N D) memory, and returns a WideFit, whose model is a WideRegression.
inline constexpr detail::RowFitter<detail::FitWide> fit_wide;

}  // namespace blr
