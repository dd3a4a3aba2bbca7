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
                              const RowSource<T>& source, const Take& take, T negligible = 1) {
  const Index first = frame.intercepts();
  for (LongRowReader<T> reader(source, frame.size()); reader.next();) {
    const Index count = reader.count();
    Matrix<T> rows = Matrix<T>::Zero(count, first + space.rank());
    const Vector<T> expected = reader.enter(frame, rows.data());
    const Block<T> coordinates = block_at(rows.data() + first * count, count, space.rank(), count);
    const auto squares = space.split(reader.vectors(), coordinates, negligible);
    if (!squares) return false;
    reader.dropped() = *squares;
    take(reader, rows, expected);
  }
  return true;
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
  const Matrix<T> rounding = RowRounding<T>(frame, space, factor).variances();
  const auto take = [&](LongRowReader<T>& reader, const Matrix<T>& rows,
                        const Vector<T>& expected) {
    const Projection<T> inside = project_jointly(factor, MatrixSource<T>(rows), T{1});
    for (Index i = 0; i < reader.count(); ++i) {
      const Vector<T> root = inside.root.row(i);
      const T outside = reader.vectors()[i].squaredNorm() / frame.ridge;
      require_resolved(reader.first() + i, root, outside, reader.dropped()(i) / frame.ridge,
                       rounding);
      result.means(reader.first() + i) = expected(i) + inside.mean(i);
      result.forms(reader.first() + i) = root.squaredNorm() + outside;
    }
  };
  const T negligible = frame.negligible_share(factor.trace());
  if (!split_rows(frame, space, source, take, negligible) || !result.forms.allFinite())
    return std::nullopt;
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
    const auto rows = take_in_order(source, same_frame, wider, false, inner.factor.trace());
    if (!rows) return std::nullopt;
    Triangle<T> factor(frame.intercepts() + wider.rank() + 1);
    copy_widened<T>(inner.factor, frame.ridge, factor.view());
    // The targets were zero, so the last column is minus the prior's guess, which the solve adds.
    Projection<T> result =
        project_jointly(std::as_const(factor).view(), MatrixSource<T>(rows->values()),
                        std::sqrt(inner.noise_variance));
    if (!result.root.allFinite()) return std::nullopt;
    const Index known = inner.factor.size() - 1;
    const Matrix<T> rounding = RowRounding<T>(frame, space, inner.factor).variances();
    for (Index i = 0; i < result.root.rows(); ++i) {
      const auto root = result.root.row(i);
      require_resolved<T>(i, root.head(known), root.tail(root.size() - known).squaredNorm(),
                          rows->dropped()(i) / frame.ridge * inner.noise_variance, rounding);
    }
    return result;
  }

  /// O(rank · D).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<T> draw(Rng& rng) const {
    const T scale = stretch(std::sqrt(inner.noise_variance), inner.shape.draw_scale(rng));
    const Vector<T> inside = draw_weights_at_scale<Dynamic>(inner.factor, scale, rng);
    Vector<T> outside(frame.size());
    for (T& value : outside) value = standard_normal(rng);
    static_cast<void>(split_vector(space, outside));
    return outer_weights<T>(frame, space, inside, outside * (scale / std::sqrt(frame.ridge)));
  }
};

}  // namespace blr::detail
