#pragma once

// The state of a wide model: its frame, its basis, and the belief about the coordinates.

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/inference/dual_belief.hpp"
#include "blr/io/archive.hpp"
#include "blr/io/layout.hpp"

namespace blr::detail {

template <Archive A>
void transfer_frame(A& archive, auto& frame) {
  auto& [has_flat_intercept, ridge, mean, scales, origin] = frame;
  archive.fields(has_flat_intercept, ridge);
  for (auto* values : {&mean, &scales, &origin}) {
    archive.numbers(values->data(), values->size());
    archive.require(check_all_finite("an entry of the frame", *values));
    archive.require(check_that(!has_flat_intercept || (*values)(0) == 0, "the frame",
                               "it must say nothing of a flat intercept"));
  }
  archive.require(check_that(ridge > 0 && (scales.array() >= 0).all(), "a prior variance",
                             "it must be finite, and not negative"));
  archive.require(check_that(has_flat_intercept || origin.isZero(0), "the origin",
                             "it must be zero without a flat intercept"));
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
      return check_that(false, "the basis", "it must be orthonormal");
    }
  }
  return check_each("an entry's reach", space.reach(), check_not_negative<T>);
}

template <Real Scalar, NoiseModel Noise>
MaybeFault check_dual(const DualBelief<Scalar, Noise>& belief) {
  if (const MaybeFault fault = check_basis(belief.space)) return fault;
  const auto& [frame, space, inner] = belief;
  const auto pivots = pivots_of(inner.prior_factor());
  return check_that(inner.flat_count() == frame.intercepts() &&
                        (pivots.segment(frame.intercepts(), space.rank()) == frame.ridge).all() &&
                        inner.tally().count() >= space.rank() && !inner.tally().has_forgotten(),
                    "the belief about the coordinates",
                    "it must agree with the frame and the basis");
}

template <Real Scalar, NoiseModel Noise>
void write_dual(Writer& writer, const DualBelief<Scalar, Noise>& belief) {
  const auto& [frame, space, inner] = belief;
  writer.field(space.rank());
  writer.expect<Wide<Scalar>>(space.size() * (space.rank() + 4));
  transfer_frame(writer, frame);
  writer.numbers(space.reach().data(), space.size());
  for (Index j = 0; j < space.rank(); ++j) {
    writer.numbers(space.vectors().col(j).data(), space.size());
  }
  Layout::belief(writer, inner);
  Writer::require(check_dual(belief));
}

/// `noise` stands in until the saved one is read.
template <Real Scalar, NoiseModel Noise>
DualBelief<Scalar, Noise> read_dual(Reader& reader, Index size, const Noise& noise) {
  using T = Wide<Scalar>;
  const auto rank = reader.read<Index>();
  Reader::require(check_count("the number of features", size, 1, max_wide_dimension));
  Reader::require(check_count("the rank", rank, 0, std::min(size, max_dimension)));
  reader.expect<T>(size, rank + 4);

  DualFrame<T> frame = DualFrame<T>::standard(size);
  transfer_frame(reader, frame);
  Vector<T> reach(size);
  reader.numbers(reach.data(), size);
  Matrix<T> basis(size, rank);
  reader.numbers(basis.data(), basis.size());

  const Index coordinates = frame.intercepts() + rank;
  reader.expect<T>(triangle_numbers(coordinates + 1));
  DualBelief<Scalar, Noise> belief{
      std::move(frame),
      {read_only(block_at(basis.data(), size, rank, size)), std::move(reach)},
      {coordinates, prior::flat(), noise, "load"}};
  Layout::belief(reader, belief.inner);
  Reader::require(check_dual(belief));
  return belief;
}

}  // namespace blr::detail
