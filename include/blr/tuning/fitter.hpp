#pragma once

// The ways to call `fit`, `fit_ard` and `fit_wide`. Weights, a known noise level and options follow
// the data in that order, and each may be left out.

#include <initializer_list>
#include <utility>

#include "blr/state/noise.hpp"
#include "blr/tuning/summarize.hpp"

namespace blr::inline BLR_ABI::detail {

/// A method has `Options`, and `from_rows(map, inputs, targets, weights, noise, options)`.
template <class Method>
struct RowFitter {
  using Options = typename Method::Options;
  using Targets = std::initializer_list<double>;

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>, Table Y = Targets>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets,
                                Options options = {}) const {
    return (*this)(std::move(map), inputs, targets, precision_weight(1), options);
  }

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>, Table Y = Targets>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets, const KnownNoise& noise,
                                Options options = {}) const {
    return (*this)(std::move(map), inputs, targets, precision_weight(1), noise, options);
  }

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>, Table Y = Targets,
            RowWeights W>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): most methods keep the map.
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets, const W& weights,
                                Options options = {}) const {
    return Method::from_rows(std::move(map), inputs, targets, weights, noise::jeffreys(), options);
  }

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>, Table Y = Targets,
            RowWeights W>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets, const W& weights,
                                const KnownNoise& noise, Options options = {}) const {
    return Method::from_rows(std::move(map), inputs, targets, weights, noise, options);
  }
};

/// The method also has `from_summary(summary, noise, options)`, for the `Sums` that `Reader` makes.
template <class Method, template <class, class> class Sums = Summary, class Reader = Summarizer>
struct Fitter : RowFitter<Method> {
  using Options = typename Method::Options;
  using RowFitter<Method>::operator();

  /// Generalised least squares, by way of a summary.
  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>,
            Table Y = std::initializer_list<double>, Real Work, int Size>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets,
                                const RelativeCovariance<Work, Size>& covariance,
                                Options options = {}) const {
    return (*this)(Reader::read(Reader::default_name, std::move(map), inputs, targets, covariance),
                   options);
  }

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>,
            Table Y = std::initializer_list<double>, Real Work, int Size>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets,
                                const RelativeCovariance<Work, Size>& covariance,
                                const KnownNoise& noise, Options options = {}) const {
    return (*this)(Reader::read(Reader::default_name, std::move(map), inputs, targets, covariance),
                   noise, options);
  }

  template <Real Scalar, FeatureMap Map>
  [[nodiscard]] auto operator()(const Sums<Scalar, Map>& summary, Options options = {}) const {
    return Method::from_summary(summary, noise::jeffreys(), options);
  }

  template <Real Scalar, FeatureMap Map>
  [[nodiscard]] auto operator()(const Sums<Scalar, Map>& summary, const KnownNoise& noise,
                                Options options = {}) const {
    return Method::from_summary(summary, noise, options);
  }
};

}  // namespace blr::detail
