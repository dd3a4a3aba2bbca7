#pragma once

// A factor without its padding: the trace, the pivots, and each row to the right of the diagonal.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "blr/core/containers.hpp"
#include "blr/factor/reshape.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/io/archive.hpp"

namespace blr::inline BLR_ABI::detail {

/// The numbers that are saved of a factor of this size, whose last columns are targets.
constexpr Index triangle_numbers(Index size, Index targets = 1) {
  const Index features = size - targets;
  return 1 + features * (features + 1) / 2 + (features + 1) * targets;
}

template <Real Value>
auto pivots_of(TriangleView<Value> factor) {
  using Pivots = Eigen::Array<std::remove_const_t<Value>, Dynamic, 1>;
  return Eigen::Map<const Pivots>(factor.pivots(), factor.size());
}

template <Real T>
MaybeFault check_pivot(const char* subject, T value) {
  return value >= 0 ? std::nullopt : check_not_negative(subject, value);
}

/// A pivot is infinite just where the prior fixes a weight.
template <Real Value, EigenDense Pivots>
MaybeFault check_exact_pivots(TriangleView<Value> factor, const Pivots& prior) {
  for (Index i = 0; i < factor.size(); ++i) {
    if (factor.is_exact(i) != (i < prior.size() && std::isinf(prior(i)))) {
      return Fault{Status::corrupt, "pivot", factor.pivots()[i],
                   "it must be infinite just where the prior fixes a weight"}
          .at(i);
    }
  }
  return std::nullopt;
}

/// Before version 3, a file also held the targets' rows, which are zero.
template <Real T>
void skip_target_rows(Reader& reader, Index targets) {
  Vector<T> row = Vector<T>::Zero(targets);
  for (Index count = targets - 1; count > 0 && reader.version() < 3; --count) {
    reader.numbers(row.data(), count);
    Reader::require(
        check_that((row.array() == 0).all(), "a product of two targets", " must be zero"));
  }
}

/// Leaves out the zeros: the columns before `first_column`, and the rows of the targets.
template <Archive A, Real Value>
void transfer_triangle(A& archive, TriangleView<Value> factor, Index first_column = 0,
                       Index targets = 1) {
  using T = std::remove_const_t<Value>;
  const Index size = factor.size();
  if (first_column == 0) archive.template expect<T>(triangle_numbers(size, targets));
  archive.field(factor.trace());
  archive.numbers(factor.pivots(), size);
  archive.require(check_not_negative("the trace", factor.trace()));
  archive.require(check_each("pivot", pivots_of(factor), check_pivot<T>));

  T trace = factor.trace();
  for (Index i = size - targets; i < size; ++i) {
    if (!factor.is_exact(i)) trace = std::max(trace, factor.pivots()[i]);
  }
  for (Index i = 0; i < size - targets; ++i) {
    const Index first = std::max(i + 1, first_column);
    archive.numbers(factor.row(i) + first, size - first);
    const auto row = factor.tail(i, size).tail(size - first);
    const T pivot = factor.is_exact(i) ? 0 : factor.pivots()[i];
    const T share = pivot + (std::sqrt(pivot) * row).squaredNorm();
    if (!std::isfinite(share)) archive.require(check_all_finite("an entry of a factor", row));
    trace = std::max(trace, share);
  }
  if constexpr (A::is_reading) skip_target_rows<T>(archive, targets);
  // The margin is for the rounding of a factor that stands at the limit.
  if (!(trace <= 2 * max_trace<T>)) {
    archive.require(Fault{Status::corrupt, "the trace", trace, "the limit is", max_trace<T>});
  }
}

/// Most priors are diagonal, and then only their pivots and means are saved. Several targets share
/// their prior, so it is saved for one.
template <Archive A, Real Value>
void transfer_prior(A& archive, TriangleView<Value> prior, Index features) {
  using T = std::remove_const_t<Value>;
  const Index targets = prior.size() - features;
  if (targets > 1 && archive.version() >= 3) {
    const auto reshape = Reshape<T>::marginalise(features, 0);
    Triangle<T> single(features + 1);
    if constexpr (!A::is_reading) reshape.copy(prior, single.view());
    transfer_prior<A, Value>(archive, single.view(), features);
    if constexpr (A::is_reading) reshape.copy(single.view(), prior);
    return;
  }
  bool is_diagonal = true;
  for (Index i = 0; i < features && is_diagonal && !A::is_reading; ++i) {
    is_diagonal = (prior.tail(i, features).array() == 0).all();
  }
  archive.field(is_diagonal);
  transfer_triangle(archive, prior, is_diagonal ? features : 0, targets);
}

}  // namespace blr::detail
