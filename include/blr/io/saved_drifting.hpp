#pragma once

// A drifting model: its drift in units of σ², its dense state, and what drift adds to that.

#include <string>
#include <utility>

#include "blr/io/formats.hpp"
#include "blr/models/drifting_regression.hpp"

namespace blr::inline BLR_ABI::detail {

template <Archive A, class State>
void transfer_drifting(A& archive, State& state) {
  using T = typename State::T;
  // The dynamics are saved first, since the model is made from them.
  [[maybe_unused]] auto& [dynamics, dense, loss, sums] = state;
  Layout::dense_state(archive, dense);
  auto& [logs, pending] = loss;
  auto& [origin, products, squares, feature_squares] = sums;
  archive.fields(logs, pending, origin, products, squares);
  archive.numbers(feature_squares.data(), feature_squares.size());
  archive.require(check_finite("the information lost to drift", logs));
  archive.require(check_positive("the information lost to drift", pending));
  archive.require(check_finite("a sum over the rows", origin + products + squares));
  archive.require(check_each("a sum of squares", feature_squares, check_not_negative<T>));
  bool is_possible = !dense.row_counts().has_forgotten();
  for (Index i = 0; i < state.size(); ++i) {
    is_possible = is_possible && !(dense.prior_factor().is_exact(i) && dynamics.moves(i));
  }
  archive.require(check_that(is_possible, "a drifting model",
                             " must not have forgotten, nor fix a weight that moves"));
  if constexpr (A::is_reading) state.follow_null_space();
}

template <Real S, FeatureMap M, NoiseModel Noise>
struct Format<DriftingRegression<S, M, Noise>> {
  using Scalar = S;
  using Map = M;
  using Model = DriftingRegression<Scalar, Map, Noise>;

  static std::string name() { return with_noise<Noise>("DriftingRegression"); }
  static const Map& map(const Model& model) { return model.feature_map(); }

  static void write(Writer& writer, const Model& model) {
    const auto& dynamics = state_of(model).dynamics;
    const bool is_diagonal = !dynamics.has_transition() && !dynamics.is_correlated();
    writer.field(is_diagonal);
    if (is_diagonal) {
      writer.numbers(dynamics.variances().data(), model.size());
    } else {
      const auto drift = side_by_side(dynamics);
      writer.numbers(drift.transition.data(), drift.transition.size());
      writer.numbers(drift.covariance.data(), drift.covariance.size());
    }
    transfer_drifting(writer, state_of(model));
    transfer_witnesses(writer, model.feature_map(), witnesses_of(model));
  }

  static Model read(Reader& reader, Map map) {
    const Index size = feature_count(map);
    expect_factor<Scalar>(reader, size);
    Model model =
        reader.read<bool>()
            ? Model(prior::flat(), any_noise<Noise>(), read_diagonal(reader, size), std::move(map))
            : Model(prior::flat(), any_noise<Noise>(), read_dense(reader, size), std::move(map));
    transfer_drifting(reader, state_of(model));
    transfer_witnesses(reader, model.feature_map(), witnesses_of(model));
    return model;
  }

 private:
  using T = Wide<Scalar>;

  static DiagonalDrift<Vector<T>> read_diagonal(Reader& reader, Index size) {
    Vector<T> variances(size);
    reader.numbers(variances.data(), size);
    Reader::require(check_each("a drift variance", variances, check_not_negative<T>));
    Reader::require(check_finite("the sum of the drift variances", variances.sum()));
    return {std::move(variances)};
  }

  static TransitionDrift<Matrix<T>> read_dense(Reader& reader, Index size) {
    // The covariance may have been given in float.
    constexpr T most_misfit = 0.01;
    reader.expect<T>(size, 2 * size);
    TransitionDrift<Matrix<T>> drift{Matrix<T>(size, size), Matrix<T>(size, size)};
    for (Matrix<T>* const matrix : {&drift.transition, &drift.covariance}) {
      reader.numbers(matrix->data(), matrix->size());
      Reader::require(check_all_finite("an entry of the drift", *matrix));
    }
    const NoiseRoot<Matrix<T>> root(drift.covariance);
    Reader::require(check_that(root.misfit <= most_misfit && std::isfinite(root.trace),
                               "the drift's covariance", " must be positive semi-definite"));
    return drift;
  }
};

}  // namespace blr::detail
