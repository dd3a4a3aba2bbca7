#pragma once

// The witnesses of a user's map: the count of extremes, the inputs, and their features.

#include "blr/io/archive.hpp"
#include "blr/io/fingerprint.hpp"
#include "blr/models/witnesses/witnesses.hpp"

namespace blr::inline BLR_ABI::detail {

struct SavedWitnesses {
  Index extremes = 0;
  Matrix<double> inputs;    ///< a column for each, the extremes first
  Matrix<double> features;  ///< a column for each distinct input

  [[nodiscard]] MaybeFault check_shape() const {
    const Index width = inputs.rows();
    const Index sampled = extremes >= 0 ? inputs.cols() - extremes : 0;
    const bool is_empty = extremes == 0 && width == 0 && sampled == 0;
    const bool has_extremes = extremes == 2 || (width <= max_flat_width && extremes == 2 * width);
    return check_that(
        is_empty || (width > 0 && has_extremes && sampled > 0 && sampled <= max_sampled_rows),
        "the sample of learnt inputs", " must have the counts that the file format allows");
  }
};

/// The level below which each feature is only rounding error, as sin(πx) is at whole numbers. The
/// witnesses cannot show that, so it is taken from the trial inputs.
template <FeatureMap Map>
Vector<double> rounding_levels([[maybe_unused]] const Map& map) {
  if constexpr (NumericFeatureMap<Map> && !holds_own_map<Map, true>) {
    return 1e-9 * largest_magnitudes(probe(map));
  } else {
    return {};
  }
}

template <NeedsWitnesses Map>
void restore_witnesses(const SavedWitnesses& saved, const Map& map, Witnesses<Map>& witnesses) {
  const Index width = saved.inputs.rows();
  // A struct may have gained a field since, and then the saved inputs cannot be rebuilt.
  if (width == 0 || (TakesFlatObject<Map> && width != Witnesses<Map>::fixed_width)) return;
  Reader::require(check_that(TakesObject<Map> || !check_input_size(map, "", width),
                             "the size of a learnt input", " must equal the map's input size"));
  const Matrix<double> inputs = distinct_columns(saved.inputs);
  Reader::require(check_that(
      saved.features.rows() == feature_count(map) && saved.features.cols() == inputs.cols(),
      "the table of features", " must have a column for each distinct learnt input"));
  const Matrix<double> features = Witnesses<Map>::features(map, inputs);
  // Only a difference is worth the calls at the trial inputs.
  if (const auto difference = features == saved.features ? std::nullopt
                                                         : find_difference(saved.features, features,
                                                                           rounding_levels(map))) {
    raise("load",
          difference->fault(Status::type_mismatch,
                            "the map differs from the saved one: at a learnt input, its feature",
                            "give the map that the object was saved with, which gave"));
  }
  witnesses.sample().merge(width, saved.extremes, saved.inputs.cols(),
                           [&](Index i) { return saved.inputs.col(i).data(); });
}

/// Version 1 has none, and nor does a built-in map.
template <Archive A, FeatureMap Map>
void transfer_witnesses([[maybe_unused]] A& archive, [[maybe_unused]] const Map& map,
                        [[maybe_unused]] auto& witnesses) {
  if constexpr (holds_own_map<Map, false> || holds_own_map<Map, true>) {
    if (archive.version() < 2) return;
    SavedWitnesses saved;
    if constexpr (NeedsWitnesses<Map> && !A::is_reading) {
      saved.extremes = witnesses.sample().extremes();
      saved.inputs = witnesses.sample().columns();
      if (saved.extremes > 0) {
        saved.features = witnesses.features(map, distinct_columns(saved.inputs));
      }
    }
    archive.fields(saved.extremes, saved.inputs, saved.features);
    archive.require(saved.check_shape());
    if constexpr (NeedsWitnesses<Map> && A::is_reading) restore_witnesses(saved, map, witnesses);
  }
}

}  // namespace blr::detail
