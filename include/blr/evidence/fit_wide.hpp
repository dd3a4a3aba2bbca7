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

#include "blr/evidence/fit.hpp"
#include "blr/models/wide_regression.hpp"

namespace blr {

/// What `fit_wide` returns.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct WideFit : FitResult<WideRegression<Scalar, Map, Noise>, Scalar> {
  EvidenceCurve<Wide<Scalar>> curve;
};

namespace detail {

/// The weighted lengths of the features' columns, as `centre` reads them from a summary.
template <Real T>
struct ColumnSpreads {
  T total_weight = 0;
  Vector<T> means;    ///< zero with no intercept
  Vector<T> squares;  ///< about the means
  Vector<T> largest;  ///< in magnitude

  ColumnSpreads(const RowSource<T>& source, Index size, bool centre)
      : means(Vector<T>::Zero(size)), squares(means), largest(means) {
    for (LongRowReader<T> reader(source, size); reader.next();) {
      for (Index i = 0; i < reader.count(); ++i) {
        add(reader.vectors()[i], reader.weight(i), centre);
      }
    }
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

/// A direction is mere rounding if it is so in every feature.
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

struct FitWide {
  using Options = FitOptions;
  static constexpr const char* function = "fit_wide";

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, class W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets,
                        const PrecisionWeight<W>& weights, const Noise& noise, Options options) {
    using Scalar = DataScalar<X, Y>;
    using T = Wide<Scalar>;
    constexpr Index first = intercepts<Map>;
    const std::optional<T> known_noise = known_variance<T>(function, noise);
    const Index size = wide_size(function, map);
    const auto source = wide_source<Scalar>(function, map, inputs, targets, weights);
    require(function, check_room(size, 0, source.rows()));
    const Tally<T> tally = source.tally();
    require_rows_to_fit(function, tally, first);

    const ColumnSpreads<T> columns(source, size, first == 1);
    const Vector<T> whole = columns.squares + columns.total_weight * columns.means.cwiseAbs2();
    if (!(whole.sum() <= max_trace<T>)) source.blame();
    const Vector<T> rounding =
        rounding_level<Scalar>(tally.count() + size + 1 - first) * whole.cwiseSqrt();
    const Vector<T> lengths = lengths_that_count<T>(
        function, columns.squares.tail(size - first).cwiseSqrt(), rounding.tail(size - first),
        [&](Index j) { return columns.largest(first + j); }, KeepsInputs<Map>);

    auto frame = DualFrame<T>::standard(size);
    if (first == 1) frame.flatten_intercept();
    if (options.standardize) {
      const T total = first == 1 ? columns.total_weight : tally.effective_count();
      frame.scales.tail(size - first) = standardizers(lengths, std::sqrt(total));
    }
    RowSpace<T> space(size);
    const auto rows = take_coordinates<T>(source, frame, space, true);
    InformationFactor<Scalar, Dynamic> factor(first + space.rank());
    if (!rows || !factor.absorb(static_cast<const RowSource<T>&>(*rows), tally)) source.blame();

    CentredData<T> data =
        centre_factor<Scalar>(std::as_const(factor).triangle(), tally, first, size);
    const bool are_independent = space.rank() == tally.count();
    data.set_repeats(are_independent ? 0 : count_repeats<T>(source, size, tally.count()));
    for (Index k = 0;
         const T least : rounding_along<T>(space, rounding.cwiseProduct(frame.scales))) {
      data.rounding(k) = std::max(data.rounding(k), least);
      ++k;
    }
    data.keep_columns(lengths_that_count<T>(
        function, data.lengths(), data.rounding, [](Index) { return T{0}; }, false));
    auto [tuning, cleaned] = tune_factor(function, std::move(data), factor, known_noise);

    const T ratio = tuning.curve.best().variance_ratio;
    require_usable_ratio(function, ratio, known_noise.value_or(1));
    frame.ridge = ratio > 0 ? 1 / ratio : std::numeric_limits<T>::infinity();
    require(function, check_mixing(*rows, frame, space));
    auto belief =
        DualBelief<Scalar, Noise>::start(function, std::move(frame), std::move(space), noise);
    if (!belief.inner.absorb(cleaned ? *cleaned : factor)) raise(function, sums_overflow);
    require(function, belief.inner.check_posterior());
    return report_fit<WideFit<Scalar, Map, Noise>>(
        function, WideRegression<Scalar, Map, Noise>(std::move(map), std::move(belief)),
        std::move(tuning));
  }
};

}  // namespace detail

/// `fit_wide(map, X, y)`, with the optional arguments, results and errors of `fit`. It takes
/// O(N² D) time and O(N D) memory, and returns a WideFit, whose model is a WideRegression.
inline constexpr detail::RowFitter<detail::FitWide> fit_wide;

}  // namespace blr
