#pragma once

// The objects that can be saved. A body holds an object's labels, its map, its shape and its state.
// To load one, `blank` makes an object of that shape, once the input is known to be long enough
// to fill it.

#include <concepts>
#include <string>
#include <utility>

#include "blr/io/archive.hpp"
#include "blr/io/layout.hpp"
#include "blr/io/saved_map.hpp"
#include "blr/io/saved_wide.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/multi_output_regression.hpp"
#include "blr/models/multi_output_summary.hpp"
#include "blr/models/sliding_window.hpp"
#include "blr/models/summary.hpp"
#include "blr/models/wide_regression.hpp"

namespace blr::inline BLR_ABI::detail {

template <std::destructible Object>
struct Format {};

/// Stands in until the saved noise is read.
template <NoiseModel Noise>
Noise any_noise() {
  if constexpr (std::same_as<Noise, KnownNoise>) {
    return noise::variance(1);
  } else {
    return noise::jeffreys();
  }
}

template <NoiseModel Noise>
std::string with_noise(const std::string& name) {
  return name + (std::same_as<Noise, KnownNoise> ? " with KnownNoise" : " with UnknownNoise");
}

template <Real Scalar>
void expect_factor(const Reader& reader, Index features, Index targets = 1) {
  Reader::require(check_count("the number of features", features, 1, max_dimension));
  Reader::require(check_target_count(features, targets));
  reader.expect<Wide<Scalar>>(triangle_numbers(features + targets, targets));
}

/// What most formats share. Each adds `name` and `blank`.
template <class Object, Real S, FeatureMap M>
struct MappedFormat {
  using Scalar = S;
  using Map = M;

  static const Map& map(const Object& object) { return object.feature_map(); }

  static void write(Writer& writer, const Object& object) {
    if constexpr (requires { object.targets(); }) writer.field(object.targets());
    Layout::model(writer, object);
  }

  static Object read(Reader& reader, Map map) {
    Object object = Format<Object>::blank(reader, std::move(map));
    Layout::model(reader, object);
    return object;
  }
};

template <Real Scalar, FeatureMap Map>
struct Format<Summary<Scalar, Map>> : MappedFormat<Summary<Scalar, Map>, Scalar, Map> {
  static std::string name() { return "Summary"; }
  static Summary<Scalar, Map> blank(Reader& reader, Map map) {
    expect_factor<Scalar>(reader, feature_count(map));
    return Summary<Scalar, Map>(std::move(map));
  }
};

template <Real Scalar, FeatureMap Map, NoiseModel Noise>
struct Format<BayesianLinearRegression<Scalar, Map, Noise>>
    : MappedFormat<BayesianLinearRegression<Scalar, Map, Noise>, Scalar, Map> {
  static std::string name() { return with_noise<Noise>("BayesianLinearRegression"); }
  static BayesianLinearRegression<Scalar, Map, Noise> blank(Reader& reader, Map map) {
    expect_factor<Scalar>(reader, feature_count(map));
    return {prior::flat(), any_noise<Noise>(), std::move(map)};
  }
};

template <Real Scalar, FeatureMap Map, NoiseModel Noise>
struct Format<MultiOutputRegression<Scalar, Map, Noise>>
    : MappedFormat<MultiOutputRegression<Scalar, Map, Noise>, Scalar, Map> {
  static std::string name() { return with_noise<Noise>("MultiOutputRegression"); }
  static MultiOutputRegression<Scalar, Map, Noise> blank(Reader& reader, Map map) {
    const auto targets = reader.read<Index>();
    expect_factor<Scalar>(reader, feature_count(map), targets);
    return {targets, prior::flat(), any_noise<Noise>(), std::move(map)};
  }
};

template <Real Scalar, FeatureMap Map>
struct Format<MultiOutputSummary<Scalar, Map>>
    : MappedFormat<MultiOutputSummary<Scalar, Map>, Scalar, Map> {
  static std::string name() { return "MultiOutputSummary"; }
  static MultiOutputSummary<Scalar, Map> blank(Reader& reader, Map map) {
    const auto targets = reader.read<Index>();
    expect_factor<Scalar>(reader, feature_count(map), targets);
    return MultiOutputSummary<Scalar, Map>(targets, std::move(map));
  }
};

template <Real S, FeatureMap M, NoiseModel Noise>
struct Format<WideRegression<S, M, Noise>> {
  using Scalar = S;
  using Map = M;
  using Model = WideRegression<Scalar, Map, Noise>;

  static std::string name() { return with_noise<Noise>("WideRegression"); }
  static const Map& map(const Model& model) { return model.feature_map(); }
  static void write(Writer& writer, const Model& model) {
    write_wide(writer, state_of(model));
    transfer_witnesses(writer, model.feature_map(), witnesses_of(model));
  }
  static Model read(Reader& reader, Map map) {
    auto state = read_wide<Scalar>(reader, feature_count(map), any_noise<Noise>());
    Reader::require(check_that(has_intercept<Map> || !state.whitening.has_flat_intercept,
                               "a flat intercept", " needs a map that has an intercept"));
    auto model = Access::make<Model>(std::move(map), std::move(state));
    transfer_witnesses(reader, model.feature_map(), witnesses_of(model));
    return model;
  }
};

template <std::copy_constructible Model>
struct Format<SlidingWindow<Model>> {
  using Scalar = typename Format<Model>::Scalar;
  using Map = typename Format<Model>::Map;
  using Window = SlidingWindow<Model>;

  static std::string name() { return "SlidingWindow of " + Format<Model>::name(); }
  static const Map& map(const Window& window) { return window.model().feature_map(); }

  static void write(Writer& writer, const Window& window) {
    writer.field(window.length());
    Layout::window(writer, window);
  }

  static Window read(Reader& reader, Map map) {
    const auto length = reader.read<Index>();
    Model model = Format<Model>::blank(reader, std::move(map));
    reader.expect<Wide<Scalar>>(length, model.size() + 2);
    Reader::require(check_positive("the window's length", reported(length)));
    Window window(std::move(model), length);
    Layout::window(reader, window);
    return window;
  }
};

template <class Object>
concept Savable = requires {
  Format<Object>::name();
};

template <Savable Object>
void transfer_labels(Archive auto& archive) {
  using Scalar = typename Format<Object>::Scalar;
  const char* wider = std::same_as<Scalar, double> ? "double" : "long double";
  archive.label("object", Format<Object>::name());
  archive.label("scalar", std::same_as<Scalar, float> ? "float" : wider);
}

template <Savable Object>
Bytes write_object(const Object& object) {
  Writer writer;
  transfer_labels<Object>(writer);
  match_map(writer, Format<Object>::map(object));
  Format<Object>::write(writer, object);
  return std::move(writer).finish();
}

template <Savable Object, FeatureMap... Given>
Object read_object(ByteSpan record, const Given&... maps) {
  Reader reader(record);
  transfer_labels<Object>(reader);
  using Map = typename Format<Object>::Map;
  Object object =
      Format<Object>::read(reader, MapReader<Given...>(reader, maps...).template read_whole<Map>());
  reader.finish();
  return object;
}

}  // namespace blr::detail
