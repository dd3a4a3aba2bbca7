#pragma once

// A factor without its padding: the trace, the pivots, and each row to the right of the diagonal.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "blr/core/containers.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/io/archive.hpp"

namespace blr::inline BLR_ABI::detail {

/// The numbers that are saved of a factor of this size.
constexpr Index triangle_numbers(Index size) { return 1 + size * (size + 1) / 2; }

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

/// Leaves out the columns before `first_column`, which hold zeros.
template <Archive A, Real Value>
void transfer_triangle(A& archive, TriangleView<Value> factor, Index first_column = 0) {
  using T = std::remove_const_t<Value>;
  const Index size = factor.size();
  if (first_column == 0) archive.template expect<T>(triangle_numbers(size));
  archive.field(factor.trace());
  archive.numbers(factor.pivots(), size);
  archive.require(check_not_negative("the trace", factor.trace()));
  archive.require(check_each("pivot", pivots_of(factor), check_pivot<T>));

  T trace = factor.trace();
  for (Index i = 0; i < size; ++i) {
    const Index first = std::max(i + 1, first_column);
    archive.numbers(factor.row(i) + first, size - first);
    const auto row = factor.tail(i, size).tail(size - first);
    const T pivot = factor.is_exact(i) ? 0 : factor.pivots()[i];
    const T share = pivot + (std::sqrt(pivot) * row).squaredNorm();
    if (!std::isfinite(share)) archive.require(check_all_finite("an entry of a factor", row));
    trace = std::max(trace, share);
  }
  // The margin is for the rounding of a factor that stands at the limit.
  if (!(trace <= 2 * max_trace<T>)) {
    archive.require(Fault{Status::corrupt, "the trace", trace, "the limit is", max_trace<T>});
  }
}

/// Most priors are diagonal, and then only their pivots and means are saved.
template <Archive A, Real Value>
void transfer_prior(A& archive, TriangleView<Value> prior, Index features) {
  bool is_diagonal = true;
  for (Index i = 0; i < features && is_diagonal && !A::is_reading; ++i) {
    is_diagonal = (prior.tail(i, features).array() == 0).all();
  }
  archive.field(is_diagonal);
  transfer_triangle(archive, prior, is_diagonal ? features : 0);
}

}  // namespace blr::detail
