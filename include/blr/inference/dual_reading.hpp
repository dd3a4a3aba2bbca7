#pragma once

// What a dual belief says of φᵀθ. With z = Q c + e, the variance is that of the inner regression at
// c, plus σ² |e|² / ridge. Both parts are sums of squares, so neither comes from a subtraction.
// A result here is empty if a row is not finite or overflows.

#include <cmath>
#include <concepts>
#include <optional>
#include <random>
#include <utility>

#include "blr/distributions/normal.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/inference/dual_belief.hpp"
#include "blr/linalg/projection.hpp"

namespace blr::detail {

/// Calls `take(reader, inner_rows, expected)` for a few rows at a time. The reader's vectors are
/// then the remainders.
template <Real T, std::invocable<LongRowReader<T>&, const Matrix<T>&, const Vector<T>&> Take>
[[nodiscard]] bool split_rows(const DualFrame<T>& frame, const RowSpace<T>& space,
                              const RowSource<T>& source, const Take& take) {
  const Index first = frame.intercepts();
  for (LongRowReader<T> reader(source, frame.size()); reader.next();) {
    const Index count = reader.count();
    Matrix<T> rows = Matrix<T>::Zero(count, first + space.rank());
    const Vector<T> expected = reader.enter(frame, rows.data());
    const Block<T> coordinates = block_at(rows.data() + first * count, count, space.rank(), count);
    if (!space.split(reader.vectors(), coordinates)) return false;
    take(reader, rows, expected);
  }
  return true;
}

/// Replaces u by its remainder, and returns its coordinates.
template <Real T>
std::optional<Vector<T>> split_vector(const RowSpace<T>& space, Vector<T>& u) {
  LongVectors<T> vectors(u.size());
  vectors.resize(1);
  vectors[0] = u;
  Vector<T> coordinates = Vector<T>::Zero(space.rank());
  if (!space.split(vectors, block_at(coordinates.data(), 1, space.rank(), 1))) return std::nullopt;
  u = vectors[0];
  return coordinates;
}

/// Means, and squared scales in units of σ².
template <Real T>
struct DualMoments {
  Vector<T> means;
  Vector<T> forms;
};

/// O(rank · D) for each row.
template <Real T>
std::optional<DualMoments<T>> dual_moments(const DualFrame<T>& frame, const RowSpace<T>& space,
                                           ConstTriangleView<T> factor,
                                           const RowSource<T>& source) {
  DualMoments<T> result{Vector<T>(source.rows()), Vector<T>(source.rows())};
  const auto take = [&](LongRowReader<T>& reader, const Matrix<T>& rows,
                        const Vector<T>& expected) {
    const Projection<T> inside = project_jointly(factor, MatrixSource<T>(rows), T{1});
    for (Index i = 0; i < reader.count(); ++i) {
      result.means(reader.first() + i) = expected(i) + inside.mean(i);
      result.forms(reader.first() + i) =
          inside.root.row(i).squaredNorm() + reader.vectors()[i].squaredNorm() / frame.ridge;
    }
  };
  if (!split_rows(frame, space, source, take) || !result.forms.allFinite()) return std::nullopt;
  return result;
}

/// θ, from the inner weights and the part of u outside the span.
template <Real T>
Vector<T> outer_weights(const DualFrame<T>& frame, const RowSpace<T>& space,
                        const Vector<T>& inside, Vector<T> u) {
  u.noalias() += space.vectors() * inside.tail(space.rank());
  const T at_origin = frame.has_flat_intercept ? inside(0) - frame.origin.dot(frame.mean) : 0;
  return frame.mean + frame.leave(std::move(u), at_origin);
}

template <Real T>
Vector<T> dual_mean(const DualFrame<T>& frame, const RowSpace<T>& space,
                    ConstTriangleView<T> factor) {
  Vector<T> inside = Vector<T>::Zero(factor.size() - 1);
  regress(factor, inside.size(), inside.data(), inside.size());
  return outer_weights<T>(frame, space, inside, Vector<T>::Zero(frame.size()));
}

/// Whether a joint distribution may have this many points.
template <Real T>
MaybeFault check_points(const RowSpace<T>& space, Index count) {
  const MaybeFault fault = check_count("the number of points", count, 0, max_dimension);
  return fault ? fault : check_room(space.size(), space.rank(), count);
}

/// It refers to the parts of a belief.
template <Shape S>
struct DualReading {
  using T = typename S::Scalar;

  const DualFrame<T>& frame;
  const RowSpace<T>& space;
  Reading<S> inner;

  /// A copy of the basis takes in the M rows, so that the root has at most rank + M columns, not D.
  [[nodiscard]] std::optional<Projection<T>> jointly(const RowSource<T>& source) const {
    DualFrame<T> same_frame = frame;
    RowSpace<T> wider = space;
    const auto rows = take_in_order(source, same_frame, wider, false);
    if (!rows) return std::nullopt;
    Triangle<T> factor(frame.intercepts() + wider.rank() + 1);
    copy_widened<T>(inner.factor, frame.ridge, factor.view());
    // The targets were zero, so the last column is minus the prior's guess, which the solve adds.
    Projection<T> result =
        project_jointly(std::as_const(factor).view(), MatrixSource<T>(rows->values()),
                        std::sqrt(inner.noise_variance));
    if (!result.root.allFinite()) return std::nullopt;
    return result;
  }

  /// O(rank · D).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<T> draw(Rng& rng) const {
    const T scale = stretch(std::sqrt(inner.noise_variance), inner.shape.draw_scale(rng));
    const Vector<T> inside =
        draw_weights<Dynamic>(inner.factor, scale * scale, NormalShape<T>(), rng);
    Vector<T> outside(frame.size());
    for (T& value : outside) value = standard_normal(rng);
    static_cast<void>(split_vector(space, outside));
    return outer_weights<T>(frame, space, inside, outside * (scale / std::sqrt(frame.ridge)));
  }
};

}  // namespace blr::detail
