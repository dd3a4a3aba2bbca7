#pragma once

// The fields of each part of a model's state, once for saving and loading, with the rules that they
// obey. A structured binding must name every member, so none can be added and then go unsaved.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "blr/io/archive.hpp"
#include "blr/io/saved_triangle.hpp"
#include "blr/io/saved_witnesses.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/sliding_window.hpp"

namespace blr::inline BLR_ABI::detail {

/// The friend of every class that has state. Objects are const for a Writer.
struct Layout {
  static void row_counts(Archive auto& archive, auto& counts) {
    auto& [count, effective, log_weights, pending, has_forgotten] = counts;
    archive.fields(count, effective, log_weights, pending, has_forgotten);

    using T = std::remove_cvref_t<decltype(effective)>;
    // Past 2^53 a double no longer counts exactly.
    constexpr std::int64_t most_exact = std::int64_t{1} << 53;
    const auto all = static_cast<T>(count);
    archive.require(check_that(count >= 0 && count <= max_count, "the count", " is out of range"));
    archive.require(check_not_negative("the effective count", effective));
    archive.require(check_that(
        count > most_exact || (has_forgotten ? effective <= all && count > 0 : effective == all),
        "the effective count", " must equal the count, or be less after forgetting"));
    archive.require(check_finite("the sum of log weights", log_weights));
    archive.require(check_positive("the product of weights", pending));
  }

  template <class Posterior>
  static void noise(Archive auto& archive, Posterior& parameters) {
    const auto require_scale = [&](const char* subject, auto value) {
      archive.require(check_positive(subject, value));
      archive.require(check_representable(subject, value));
    };
    if constexpr (HasDegreesOfFreedom<typename Posterior::Shape>) {
      auto& [shape, scale, discount, tails] = parameters;
      auto& [inverse_degrees, log_evidence_shift] = tails;
      archive.fields(shape, scale, discount);
      if (archive.version() >= 3) archive.fields(inverse_degrees, log_evidence_shift);
      archive.require(check_not_negative("the inverse of the tail degrees", inverse_degrees));
      archive.require(check_finite("the shift of the log evidence", log_evidence_shift));
      if (shape != 0 || scale != 0) {
        require_scale("the shape of the noise prior", shape);
        require_scale("the scale of the noise prior", scale);
      }
      archive.require(check_not_negative("the discount", discount));
    } else {
      auto& [variance] = parameters;
      archive.field(variance);
      require_scale("the noise variance", variance);
    }
  }

  template <Archive A>
  static void factor(A& archive, auto& factor) {
    // The number of targets is part of the object's shape.
    [[maybe_unused]] auto& [triangle, targets, rows, means, peaks] = factor;
    row_counts(archive, rows);
    transfer_triangle(archive, triangle.view(), 0, factor.targets());

    auto& [is_compensated, remainders] = means;
    archive.field(is_compensated);
    if (is_compensated) archive.numbers(remainders.data(), remainders.size());
    archive.require(check_all_finite("the remainder of a mean", remainders));

    // Peaks that are absent act as zeros.
    using T = typename std::remove_cvref_t<decltype(peaks)>::Scalar;
    Vector<T> all = peaks;
    if (all.size() == 0) all.setZero(triangle.size());
    archive.numbers(all.data(), all.size());
    archive.require(check_each("a pivot's peak", all, check_pivot<T>));
    if constexpr (A::is_reading) peaks = all;
  }

  template <Archive A>
  static void dense_state(A& archive, auto& state) {
    noise(archive, state.noise_);
    // Whether the columns are features follows from the class.
    [[maybe_unused]] auto& [null_space, status, holds_features, monitor, posterior, prior,
                            history] = factor_of(state);
    factor(archive, posterior);
    transfer_prior(archive, prior.view(), state.size());
    bool has_history = history.has_value();
    bool is_determined = status != Status::undetermined;
    bool is_resolved = status == Status::ok;
    archive.fields(is_determined, is_resolved, has_history);
    archive.require(
        check_that(!has_history || state.row_counts().has_forgotten(), "the history",
                   " of directional forgetting must be absent if nothing was forgotten"));

    const auto before = pivots_of(prior.view()).head(state.size());
    const auto after = pivots_of(posterior.triangle()).head(state.size());
    if constexpr (A::is_reading) {
      null_space = {prior.view(), state.size()};
      status = is_determined ? Status::digits_lost : Status::undetermined;
      if (is_resolved) status = Status::ok;
      monitor.expire();
      if (has_history) history.emplace(prior.size(), prior.view().height());
    }
    if (has_history) {
      transfer_triangle(archive, history->view(), 0, state.targets());
      archive.require(check_exact_pivots(history->view(), before));
    }
    archive.require(check_exact_pivots(prior.view(), before));
    archive.require(check_exact_pivots(posterior.triangle(), before));
    const Index flat_count = state.flat_count();
    archive.require(check_that(
        (is_determined ? state.row_counts().count() >= flat_count : flat_count > 0) &&
            (!is_resolved || (is_determined && (after > 0).all())),
        "the mark that the weights are determined", " must agree with the rows and the pivots"));
  }

  template <Archive A>
  static void row_hashes(A& archive, auto& row_hashes) {
    auto& [hashes, extent] = row_hashes;
    if (archive.version() < 3) {
      if constexpr (A::is_reading) extent = {};
      return;
    }
    archive.fields(extent.rows, extent.stored);
    archive.require(check_count("the number of hashed rows", extent.rows, -1, hashes.size()));
    archive.require(check_count("the number of hashes", extent.stored, 0,
                                std::max<std::int64_t>(extent.rows, 0)));
    archive.numbers(hashes.data(), extent.stored);
  }

  static void any_state(Archive auto& archive, auto& state) {
    if constexpr (requires { state.prior_factor(); }) {
      dense_state(archive, state);
    } else {
      factor(archive, factor_of(state));
      row_hashes(archive, state.hashes_);
      const auto pivots = pivots_of(state.triangle());
      archive.require(check_all_finite("a summary's pivot", pivots));
    }
  }

  static void model(Archive auto& archive, auto& model) {
    any_state(archive, state_of(model));
    transfer_witnesses(archive, model.feature_map(), witnesses_of(model));
  }

  static void window(Archive auto& archive, auto& window) {
    auto& [inner, empty, length, next, recent, rows] = window;
    model(archive, inner);
    any_state(archive, empty);
    archive.field(next);
    archive.numbers(rows.data(), rows.size());
    transfer_witnesses(archive, inner.feature_map(), recent);

    const std::int64_t count = inner.count();
    archive.require(check_index(next, length));
    archive.require(check_that(count == length || count == next, "the window's count",
                               " must equal the number of filled slots"));
    archive.require(
        check_that(empty.row_counts().count() == 0 && !state_of(inner).row_counts().has_forgotten(),
                   "the window", " must start empty, and never forget"));
    archive.require(check_all_finite("the window's rows", rows));
    archive.require(check_that((rows.row(rows.rows() - 1).head(count).array() > 0).all(),
                               "a weight in the window", " must be positive"));
  }

 private:
  template <Real Scalar, int Size>
  static InformationFactor<Scalar, Size>& factor_of(InformationFactor<Scalar, Size>& state) {
    return state;
  }
  template <Real Scalar, int Size>
  static const InformationFactor<Scalar, Size>& factor_of(
      const InformationFactor<Scalar, Size>& state) {
    return state;  // NOLINT(bugprone-return-const-ref-from-parameter): it is only an upcast.
  }
  template <Real Scalar, int Size>
  static PosteriorFactor<Scalar, Size>& factor_of(PosteriorFactor<Scalar, Size>& state) {
    return state;
  }
  template <Real Scalar, int Size>
  static const PosteriorFactor<Scalar, Size>& factor_of(
      const PosteriorFactor<Scalar, Size>& state) {
    return state;  // NOLINT(bugprone-return-const-ref-from-parameter): it is only an upcast.
  }
};

}  // namespace blr::detail
