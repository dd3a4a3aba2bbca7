#include "blr/models/sliding_window.hpp"

#include "support/streams.hpp"

namespace windows {
namespace {

using namespace streams;

Rows last_rows(const Rows& rows, Index end, Index length) {
  return {rows.begin() + std::max<Index>(end - length, 0), rows.begin() + end};
}

/// Compares with the dense fit after each step, except while `unsteady` is in the window.
template <class M>
void check_window(PriorKind kind, const Rows& rows, Index length, Index unsteady = -1) {
  blr::SlidingWindow window(empty<M>(kind), length);
  Index end = 0;
  for (const Observation& row : rows) {
    row.add_to(window);
    ++end;
    CAPTURE(kind, length, end);
    REQUIRE(window.model().count() == std::min(end, length));
    if (end < blr::detail::state_of(window.model()).flat_count()) continue;
    if (unsteady >= 0 && unsteady < end && end <= unsteady + length) continue;
    REQUIRE(Fit(kind, last_rows(rows, end, length)).error_of(window.model()) <= 1e-8);
  }
}

/// The share of steps that end in a refit, which leaves the very bits of a fresh fit.
template <class M>
double share_of_refits(const M& empty_model, Index length) {
  constexpr Index steps = 120;
  dense::Random random(2);
  Rows rows;
  blr::SlidingWindow window(empty_model, length);
  int refits = 0;
  for (Index end = 1; end <= length + steps; ++end) {
    const VectorXd x = as<double>(random.normal(empty_model.size() - 1));
    rows.push_back({x, x.sum() + static_cast<double>(random.normal(1)(0)), 1});
    rows.back().add_to(window);
    if (end <= length) continue;
    M fresh = empty_model;
    for (const Observation& row : last_rows(rows, end, length)) row.add_to(fresh);
    refits += state_of(fresh) == state_of(window.model()) ? 1 : 0;
  }
  return static_cast<double>(refits) / steps;
}

TEMPLATE_TEST_CASE("A window of any length equals a fresh fit at every step", "", Model<>,
                   StudentModel) {
  const Rows rows = observations(70);
  for (const Index length : {1, 2, features, features + 1, 25}) {
    for (const PriorKind kind : proper_enough) check_window<TestType>(kind, rows, length);
    if (length >= features) check_window<TestType>(PriorKind::flat, rows, length);
  }
}

TEMPLATE_TEST_CASE("An outlier leaves no trace in a window", "", Model<>, StudentModel) {
  for (const double size : {30.0, 1e3, 1e6, 1e12}) {
    for (const Index length : {1, features, 13}) {
      for (const PriorKind kind : proper_enough) {
        CAPTURE(size);
        Rows rows = observations(66);
        rows[2].y *= size;
        rows[18].x(0) *= size;
        rows[34].x(1) *= size;
        // Beside a whole row this large, no fit in double keeps the digits of the others.
        rows[50].x *= size;
        rows[50].y *= size;
        check_window<TestType>(kind, rows, length, size > 1e3 ? 50 : -1);
      }
    }
  }
}

TEMPLATE_TEST_CASE("A window follows hourly timestamps, and data that keep shrinking", "", Model<>,
                   StudentModel) {
  Rows stamped = observations(150);
  Rows fading = stamped;
  for (std::size_t i = 0; i < stamped.size(); ++i) {
    const auto step = static_cast<double>(i);
    stamped[i].x(0) = 1.7e9 + 3600 * step;
    stamped[i].y += step;
    fading[i].x(1) *= 1e12 * std::pow(0.8, step);
    fading[i].y *= 1e6 * std::pow(0.8, step);
  }
  for (const PriorKind kind : proper_enough) {
    check_window<TestType>(kind, stamped, 40);
    check_window<TestType>(kind, fading, 40);
  }
}

TEST_CASE("A window, and a fit made row by row, keep the digits of Unix seconds") {
  constexpr Index length = 40;
  for (const double spacing : {60.0, 1.0, 0.3}) {
    Rows rows = observations(150);
    const auto model = empty<Model<>>(PriorKind::flat_intercept);
    blr::SlidingWindow window(model, length);
    Exact window_error = 0;
    Exact fresh_error = 0;
    Index end = 0;
    for (Observation& row : rows) {
      row.x(0) = 1.7e9 + spacing * static_cast<double>(end);
      row.y += static_cast<double>(end++);
      row.add_to(window);
      const Rows held = last_rows(rows, end, length);
      auto fresh = model;
      for (const Observation& old : held) old.add_to(fresh);
      const Fit expected(PriorKind::flat_intercept, held);
      window_error = std::max(expected.error_of(window.model()), window_error);
      fresh_error = std::max(expected.error_of(fresh), fresh_error);
    }
    CAPTURE(spacing);
    CHECK(window_error <= 1e-8);
    CHECK(fresh_error <= 1e-8);
  }
}

TEST_CASE("A window of a summary holds the last rows, also outliers and collinear ones") {
  Rows rows = observations(90);
  rows[21].y *= 1e12;
  rows[38].x(1) *= 1e12;
  for (std::size_t i = 50; i < rows.size(); ++i) rows[i].x(2) = 1 - rows[i].x(0);
  for (const Index length : {1, features, 11}) {
    blr::SlidingWindow window(Summary(Problem<>::map()), length);
    Index end = 0;
    for (const Observation& row : rows) {
      row.add_to(window);
      auto model = empty<StudentModel>(PriorKind::correlated);
      model.update(window.model());
      CHECK(Fit(PriorKind::correlated, last_rows(rows, ++end, length)).error_of(model) <= 1e-8);
    }
  }
}

TEST_CASE("A window of D rows or more is seldom fitted afresh") {
  constexpr Index size = 24;
  const blr::Affine<> map(size - 1);
  for (const Index length : {size, size + 1, 2 * size}) {
    CAPTURE(length);
    const auto proper = blr::prior::isotropic_variance(10);
    const auto noise = blr::noise::stddev(1);
    CHECK(share_of_refits(Model<>(proper, noise, map), length) < 0.2);
    CHECK(share_of_refits(Model<>(blr::prior::flat(), noise, map), length) < 0.2);
    CHECK(share_of_refits(StudentModel(proper, blr::noise::jeffreys(), map), length) < 0.2);
    CHECK(share_of_refits(Summary(map), length) < 0.2);
  }
}

TEST_CASE("A window refuses bad lengths and rows, and gives no place to a weight of 0") {
  const auto model = empty<Model<>>(PriorKind::correlated);
  CHECK_REFUSED(out_of_range, "the length is 0", blr::SlidingWindow(model, 0));
  CHECK_REFUSED(too_large, "the length", blr::SlidingWindow(model, Index{1} << 40));
  CHECK_REFUSED(out_of_range, "it must be empty", blr::SlidingWindow(Problem<>(2).model(), 5));

  const Rows rows = observations(12);
  blr::SlidingWindow window(model, 5);
  for (const Observation& row : rows) {
    const auto before = state_of(window.model());
    CHECK(window.try_update({1, not_a_number, 3}, 1) == Status::not_finite);
    CHECK(window.try_update({1, 2}, 1) == Status::size_mismatch);
    CHECK(window.try_update({1, 2, 3}, 1, precision_weight(0)) == Status::ok);
    CHECK_REFUSED(overflow, "update", window.update({1, 2, 3}, 1e200));
    CHECK(state_of(window.model()) == before);
    row.add_to(window);
  }
  CHECK(Fit(PriorKind::correlated, last_rows(rows, 12, 5)).error_of(window.model()) <= 1e-8);
}

}  // namespace
}  // namespace windows
