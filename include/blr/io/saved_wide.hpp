#pragma once

// The state of a wide model: its prior whitening, its basis, and its coordinates' state.

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/io/archive.hpp"
#include "blr/io/layout.hpp"
#include "blr/state/wide/wide_state.hpp"

namespace blr::inline BLR_ABI::detail {

template <Archive A>
void transfer_whitening(A& archive, auto& whitening) {
  auto& [has_flat_intercept, ridge, mean, scales, origin] = whitening;
  archive.fields(has_flat_intercept, ridge);
  for (auto* values : {&mean, &scales, &origin}) {
    archive.numbers(values->data(), values->size());
    archive.require(check_all_finite("an entry of the prior's whitening", *values));
    archive.require(check_that(!has_flat_intercept || (*values)(0) == 0, "the prior's whitening",
                               " must be zero at a flat intercept"));
  }
  archive.require(check_that(ridge > 0 && (scales.array() >= 0).all(), "a prior variance",
                             " must be finite, and not negative"));
  archive.require(check_that(has_flat_intercept || origin.isZero(0), "the origin",
                             " must be zero without a flat intercept"));
}

/// QᵀQ would cost O(rank² D), so it is tried on one vector.
template <Real T>
MaybeFault check_basis(const RowSpace<T>& space) {
  constexpr T tolerance = 1e-6;
  const ConstBlock<T> basis = space.vectors();
  const Vector<T> trial = Vector<T>::LinSpaced(space.rank(), 1, 2).cwiseSqrt();
  const Vector<T> spanned = basis * trial;
  for (Index j = 0; j < space.rank(); ++j) {
    if (!(std::abs(basis.col(j).squaredNorm() - 1) < tolerance &&
          std::abs(basis.col(j).dot(spanned) - trial(j)) < tolerance)) {
      return check_that(false, "the basis", " must be orthonormal");
    }
  }
  return check_each("the largest magnitude of a feature", space.reach(), check_not_negative<T>);
}

template <Real Scalar, NoiseModel Noise>
MaybeFault check_wide(const WideState<Scalar, Noise>& state) {
  if (const MaybeFault fault = check_basis(state.space)) return fault;
  const auto& [whitening, space, inner] = state;
  const auto pivots = pivots_of(inner.prior_factor());
  return check_that(
      inner.flat_count() == whitening.intercepts() &&
          (pivots.segment(whitening.intercepts(), space.rank()) == whitening.ridge).all() &&
          inner.row_counts().count() >= space.rank() && !inner.row_counts().has_forgotten(),
      "the regression on the coordinates", " must agree with the prior and the basis");
}

template <Real Scalar, NoiseModel Noise>
void write_wide(Writer& writer, const WideState<Scalar, Noise>& state) {
  const auto& [whitening, space, inner] = state;
  writer.field(space.rank());
  writer.expect<Wide<Scalar>>(space.size() * (space.rank() + 4));
  transfer_whitening(writer, whitening);
  writer.numbers(space.reach().data(), space.size());
  for (Index j = 0; j < space.rank(); ++j) {
    writer.numbers(space.vectors().col(j).data(), space.size());
  }
  Layout::dense_state(writer, inner);
  Writer::require(check_wide(state));
}

/// `noise` stands in until the saved one is read.
template <Real Scalar, NoiseModel Noise>
WideState<Scalar, Noise> read_wide(Reader& reader, Index size, const Noise& noise) {
  using T = Wide<Scalar>;
  const auto rank = reader.read<Index>();
  Reader::require(check_count("the number of features", size, 1, max_wide_dimension));
  Reader::require(check_count("the rank", rank, 0, std::min(size, max_dimension)));
  reader.expect<T>(size, rank + 4);

  PriorWhitening<T> whitening = PriorWhitening<T>::standard(size);
  transfer_whitening(reader, whitening);
  Vector<T> reach(size);
  reader.numbers(reach.data(), size);
  Matrix<T> basis(size, rank);
  reader.numbers(basis.data(), basis.size());

  const Index coordinates = whitening.intercepts() + rank;
  reader.expect<T>(triangle_numbers(coordinates + 1));
  WideState<Scalar, Noise> state{
      std::move(whitening),
      {read_only(block_at(basis.data(), size, rank, size)), std::move(reach)},
      {coordinates, prior::flat(), noise, "load"}};
  Layout::dense_state(reader, state.inner);
  Reader::require(check_wide(state));
  return state;
}

}  // namespace blr::detail
