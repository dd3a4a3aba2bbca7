#pragma once

// The penalties of a term, in coordinates in which all of them are diagonal. No rank is ever judged
// from rounded numbers: every null space is written down.

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "blr/features/terms/term_basis.hpp"

namespace blr::inline BLR_ABI {

/// A term's weights are θ = basis · u, and u = coordinates · θ; both are empty for the identity.
/// Penalty m is the sum of diagonals[m](j) u(j)², and has a variance of its own.
template <Real T = double>
struct TermPenalty {
  Index size = 0;
  Matrix<T> basis;
  Matrix<T> coordinates;
  std::vector<Vector<T>> diagonals;

  /// Whether no penalty touches u(j), so that its prior is flat.
  [[nodiscard]] bool is_flat(Index j) const {
    return std::ranges::all_of(diagonals, [j](const Vector<T>& one) { return one(j) == 0; });
  }
  [[nodiscard]] Index flat_count() const {
    Index count = 0;
    for (Index j = 0; j < size; ++j) count += is_flat(j) ? 1 : 0;
    return count;
  }
};

namespace detail {

/// ∫f″² = Σ u(j)² over j ≥ 2, for the coefficients θ of all a spline's B-splines, with its knots
/// scaled to [0, 1]. u(0) and u(1) are the line through its ends. f″ is piecewise linear, with
/// values at the knots that are second differences of θ; u is those times the Cholesky factor of a
/// tridiagonal mass matrix. Green's function undoes the differences, so neither matrix is inverted.
template <Real T>
TermPenalty<T> curvature_penalty(const Spline<double>& spline) {
  const Index size = spline.size();
  const Index last = std::ssize(spline.knots()) - 1;
  const auto gap = [&](Index from, Index to) {
    return T{spline.gap(from, to)} / spline.gap(0, last);
  };
  // The Greville abscissae, which are the coefficients of x, and what they lack of 1.
  const auto left = [&](Index j) { return (gap(0, j - 2) + gap(0, j - 1) + gap(0, j)) / 3; };
  const auto right = [&](Index j) {
    return (gap(j - 2, last) + gap(j - 1, last) + gap(j, last)) / 3;
  };
  TermPenalty<T> penalty{size, Matrix<T>::Ones(size, size), Matrix<T>::Zero(size, size), {}};
  for (Index j = 0; j < size; ++j) penalty.basis(j, 1) = size == 2 ? static_cast<T>(j) : left(j);
  penalty.coordinates(0, 0) = penalty.coordinates(1, size - 1) = 1;
  penalty.coordinates(1, 0) = -1;
  penalty.diagonals.push_back(Vector<T>::Ones(size));
  penalty.diagonals[0].head(2).setZero();

  T above = 0;
  for (Index m = 0; m + 2 < size; ++m) {
    const T span = gap(m - 1, m + 1);
    const T root = std::sqrt(span / 3 - above * above);
    for (Index j = 0; j < size; ++j) {
      const T green = -left(std::min(j, m + 1)) * right(std::max(j, m + 1));
      penalty.basis(j, m + 2) = (green * span / 2 - above * penalty.basis(j, m + 1)) / root;
    }
    const T before = 6 / gap(m - 2, m + 1) / span;
    const T after = 6 / gap(m - 1, m + 2) / span;
    const Eigen::Matrix<T, 1, 3> second_difference(before, -before - after, after);
    penalty.coordinates.row(m + 2).segment(m, 3) = root * second_difference;
    penalty.coordinates.row(m + 1).segment(m, 3) += above * second_difference;
    above = gap(m, m + 1) / 6 / root;
  }
  return penalty;
}

/// Rotates the columns until they are orthogonal: Hestenes' one-sided Jacobi method. It finds small
/// singular values to full accuracy where the columns differ greatly in size, as with skewed knots.
template <Real T>
void orthogonalise_columns(Block<T> columns) {
  constexpr int most_sweeps = 60;
  bool has_rotated = true;
  for (int sweep = 0; has_rotated && sweep < most_sweeps; ++sweep) {
    has_rotated = false;
    for (Index q = 1; q < columns.cols(); ++q) {
      for (Index p = 0; p < q; ++p) {
        const T a = columns.col(p).squaredNorm();
        const T b = columns.col(p).dot(columns.col(q));
        const T c = columns.col(q).squaredNorm();
        if (std::abs(b) <= 8 * epsilon_v<T> * std::sqrt(a) * std::sqrt(c)) continue;
        Eigen::JacobiRotation<T> rotation;
        rotation.makeJacobi(a, b, c);
        columns.applyOnTheRight(p, q, rotation);
        has_rotated = true;
      }
    }
  }
}

/// The same penalty in its orthonormal eigenvectors, of which the first is constant.
template <Real T>
TermPenalty<T> spectral_penalty(const Spline<double>& spline) {
  TermPenalty<T> penalty = curvature_penalty<T>(spline);
  const Index size = penalty.size;
  Matrix<T>& vectors = penalty.basis;
  vectors.col(1).array() -= vectors.col(1).mean();
  for (Index j = 2; j < size; ++j) vectors.col(j) = penalty.coordinates.row(j).transpose();
  orthogonalise_columns(block_at(vectors.data() + 2 * size, size, size - 2, size));
  for (Index j = 0; j < size; ++j) {
    penalty.diagonals[0](j) *= vectors.col(j).squaredNorm();
    vectors.col(j) /= vectors.col(j).norm();
  }
  return penalty;
}

/// Sa ⊗ I and I ⊗ Sb, whose eigenvectors are the products of those of the margins.
template <Real T>
TermPenalty<T> surface_penalty(const Spline<double>& outer, const Spline<double>& inner) {
  const TermPenalty<T> a = spectral_penalty<T>(outer);
  const TermPenalty<T> b = spectral_penalty<T>(inner);
  const Index size = a.size * b.size;
  TermPenalty<T> penalty{size, Matrix<T>(size, size), {}, {Vector<T>(size), Vector<T>(size)}};
  for (Index j = 0; j < size; ++j) {
    penalty.diagonals[0](j) = a.diagonals[0](j / b.size);
    penalty.diagonals[1](j) = b.diagonals[0](j % b.size);
    for (Index i = 0; i < size; ++i) {
      penalty.basis(i, j) = a.basis(i / b.size, j / b.size) * b.basis(i % b.size, j % b.size);
    }
  }
  penalty.coordinates = penalty.basis.transpose();
  return penalty;
}

/// ∫f″² over a period of 1 is a symmetric circulant, so Hartley's transform makes it diagonal.
template <Real T>
TermPenalty<T> periodic_penalty(Index size) {
  const auto count = static_cast<T>(size);
  const auto angle = [&](Index k) { return 2 * pi_v<T> * static_cast<T>(k % size) / count; };
  TermPenalty<T> penalty{size, Matrix<T>(size, size), {}, {Vector<T>(size)}};
  for (Index j = 0; j < size; ++j) {
    const T second_difference = 4 * std::sin(angle(j) / 2) * std::sin(angle(j) / 2);
    penalty.diagonals[0](j) = second_difference * second_difference * (2 + std::cos(angle(j))) / 3 *
                              count * count * count;
    for (Index i = 0; i < size; ++i) {
      penalty.basis(i, j) = (std::cos(angle(i * j)) + std::sin(angle(i * j))) / std::sqrt(count);
    }
  }
  penalty.coordinates = penalty.basis;
  return penalty;
}

/// Takes out the constant, which is coordinate 0, by holding one coefficient at 0.
template <Real T>
TermPenalty<T> without_constant(const TermPenalty<T>& whole, Index dropped) {
  const Index size = whole.size - 1;
  TermPenalty<T> penalty{size, Matrix<T>(size, size), Matrix<T>(size, size), {}};
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) {
      const Index kept = i < dropped ? i : i + 1;
      penalty.basis(i, j) = whole.basis(kept, j + 1) - whole.basis(dropped, j + 1);
      penalty.coordinates(j, i) = whole.coordinates(j + 1, kept);
    }
  }
  for (const Vector<T>& diagonal : whole.diagonals) {
    if (diagonal.maxCoeff() > 0) penalty.diagonals.push_back(diagonal.tail(size));
  }
  return penalty;
}

/// The triangular root has a row of zeros for each flat direction, which becomes a unit row.
template <Real T>
TermPenalty<T> custom_penalty(const TermBasis& term) {
  const Index size = term.size;
  TermPenalty<T> penalty{size, Matrix<T>::Identity(size, size), {}, {Vector<T>::Ones(size)}};
  Matrix<T>& root = penalty.coordinates;
  root = Eigen::Map<const Matrix<double>>(term.penalty_root.data(), size, size).template cast<T>();
  for (Index j = 0; j < size; ++j) {
    if (root(j, j) == 0) {
      root(j, j) = 1;
      penalty.diagonals[0](j) = 0;
    }
    for (Index k = 0; k < j; ++k) penalty.basis.col(j) -= root(k, j) * penalty.basis.col(k);
    penalty.basis.col(j) /= root(j, j);
  }
  if (penalty.flat_count() == size) penalty.diagonals.clear();
  return penalty;
}

template <Real T>
TermPenalty<T> penalty_of(const TermBasis& term) {
  if (term.is_spline()) {
    const Spline<double>& spline = term.margins[0];
    return without_constant(term.kind == TermKind::smooth ? curvature_penalty<T>(spline)
                            : term.kind == TermKind::cyclic
                                ? periodic_penalty<T>(spline.size())
                                : surface_penalty<T>(spline, term.margins[1]),
                            term.dropped);
  }
  if (!term.penalty_root.empty()) return custom_penalty<T>(term);
  TermPenalty<T> penalty{term.size, {}, {}, {}};
  const Index count = term.is_random() ? term.run_count() : term.custom ? 1 : 0;
  for (Index m = 0; m < count; ++m) {
    Vector<T>& diagonal = penalty.diagonals.emplace_back(Vector<T>::Zero(term.size));
    for (Index j = m; j < term.size; j += count) diagonal(j) = 1;
  }
  return penalty;
}

}  // namespace detail
}  // namespace blr
