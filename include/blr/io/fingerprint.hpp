#pragma once

// Code cannot be saved, so a user's map is identified by its sizes and its features at test inputs.

#include <cmath>
#include <concepts>
#include <numbers>
#include <string>

#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/io/archive.hpp"
#include "blr/models/witnesses/own_maps.hpp"
#include "blr/models/witnesses/same_features.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Index probe_count = 4;

/// The features at a few inputs in (0, 1), where most functions are defined: one column for each.
/// Where the map refuses the input, they are NaN.
template <NumericFeatureMap Map>
Matrix<double> probe(const Map& map) {
  const Index inputs = input_size(map);
  if (inputs == Dynamic) return {};
  Matrix<double> features(feature_count(map), probe_count);
  Vector<double> x(inputs);
  double step = 0;
  for (auto column : features.colwise()) {
    for (double& value : x) value = step = std::fmod(step + std::numbers::phi, 1.0);
    features_or_nan(column.data(), column.size(), [&] {
      return evaluate_block(map, read_only(block_at(x.data(), 1, inputs, 1)),
                            block_at(column.data(), 1, column.size(), 1));
    });
  }
  return features;
}

/// Of the finite values in each row.
inline Vector<double> largest_magnitudes(const Matrix<double>& values) {
  if (values.cols() == 0) return {};
  return values.array().isFinite().select(values.cwiseAbs(), 0).rowwise().maxCoeff();
}

/// Another compiler or processor may round a feature differently, by a share of its largest value.
inline bool probes_agree(const Matrix<double>& a, const Matrix<double>& b) {
  if ((a.array().isFinite() != b.array().isFinite()).any()) return false;
  const Matrix<double> gaps = a.array().isFinite().select(a - b, 0);
  return (largest_magnitudes(gaps).array() <= 1e-5 * largest_magnitudes(b).array()).all();
}

[[noreturn]] inline void refuse_other_map(const std::string& difference) {
  refuse("load", Status::type_mismatch, "the map differs from the saved one in " + difference,
         "give the map that the object was saved with");
}

/// Writes the value, or checks that it is the saved one.
template <Archive A, std::equality_comparable Value>
void match(A& archive, const std::string& subject, const Value& value) {
  if constexpr (A::is_reading) {
    const auto saved = archive.template read<Value>();
    if constexpr (EigenDense<Value>) {
      if (saved.rows() != value.rows() || saved.cols() != value.cols()) refuse_other_map(subject);
    }
    if (saved != value) refuse_other_map(subject);
  } else {
    archive.field(value);
  }
}

template <Archive A, FeatureMap Map>
void match_fingerprint(A& archive, const Map& map) {
  archive.label("map", "a user's map");
  match(archive, "its number of features", feature_count(map));
  match(archive, "its number of inputs", input_size(map));
  match(archive, "having an intercept", has_intercept<Map>);
  std::string text;
  Matrix<double> features;
  if constexpr (HasFingerprint<Map>) {
    text = map.fingerprint();
  } else if constexpr (NumericFeatureMap<Map>) {
    features = probe(map);
  }
  match(archive, "its fingerprint()", text);
  if constexpr (A::is_reading) {
    const auto saved = archive.template read<Matrix<double>>();
    if (saved.rows() != features.rows() || saved.cols() != features.cols() ||
        !probes_agree(saved, features)) {
      refuse_other_map("its features at some trial inputs");
    }
  } else {
    archive.field(features);
  }
}

}  // namespace blr::detail
