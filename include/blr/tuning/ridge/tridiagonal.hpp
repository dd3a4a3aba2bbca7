#pragma once

// Householder reduction of a symmetric matrix to tridiagonal form, in 2/3 size³ multiply-adds.
// Each step makes one pass over the lower triangle: it applies the last reflection while it
// multiplies by the next.

#include <algorithm>

#include "blr/core/types.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

/// The columns of the work space: the pending change -(v wᵀ + w vᵀ), the next reflector u, and A u.
enum ReductionVector { pending_v, pending_w, reflector, product, reduction_vectors };

inline constexpr int pass_width = 4;

/// One pass over the columns from j on. Their block on the diagonal is stored whole.
template <Packed P, Real T>
BLR_INLINE void update_and_multiply(Columns<T> a, Columns<T> work, Index j) {
  constexpr Index block = std::max(P::lanes, pass_width);
  const T* const v = work[pending_v];
  const T* const w = work[pending_w];
  const T* const u = work[reflector];
  T* const p = work[product];
  Several<P, pass_width> v_j;
  Several<P, pass_width> w_j;
  Several<P, pass_width> u_j;
  Several<P, pass_width> dots{};
  BLR_UNROLL
  for (int c = 0; c < pass_width; ++c) {
    v_j[c] = P::broadcast(v[j + c]);
    w_j[c] = P::broadcast(w[j + c]);
    u_j[c] = P::broadcast(u[j + c]);
  }
  const auto update = [&](Index i) BLR_INLINE_LAMBDA {
    const P v_i = P::load(v + i);
    const P w_i = P::load(w + i);
    const P u_i = P::load(u + i);
    P sum = P::load(p + i);
    BLR_UNROLL
    for (int c = 0; c < pass_width; ++c) {
      const P x =
          subtract_product(subtract_product(P::load(a[j + c] + i), v_i, w_j[c]), w_i, v_j[c]);
      x.store(a[j + c] + i);
      dots[c] = add_product(dots[c], x, u_i);
      sum = add_product(sum, x, u_j[c]);
    }
    return sum;
  };
  const Index below = (j & -block) + block;
  for (Index i = below - block; i < below; i += P::lanes) update(i);
  for (Index i = below; i < a.rows; i += P::lanes) update(i).store(p + i);
  BLR_UNROLL
  for (int c = 0; c < pass_width; ++c) {
    p[j + c] += dots[c].sum();
  }
}

template <Real T>
struct Tridiagonal {
  Vector<T> diagonal;
  Vector<T> below;  ///< its last entry is zero
};

/// Returns QᵀAQ for an orthogonal Q, and replaces X by QᵀX. `entry(i, j)` is A(i, j), for i >= j.
template <KernelBackend Backend = Fastest, Real T, std::invocable<Index, Index> Entry>
Tridiagonal<T> tridiagonalize(const Entry& entry, Matrix<T>& X) {
  const Index size = X.rows();
  Panel<T> matrix(size, size);
  Block<T> a = matrix.start(size);
  for (Index first = 0; first < size; first += row_group) {
    for (Index i = first; i < size; ++i) {
      for (Index j = first; j < std::min(first + row_group, size); ++j) {
        a(i, j) = entry(std::max(i, j), std::min(i, j));
      }
    }
  }
  Panel<T> vectors(size, reduction_vectors);
  Block<T> work = vectors.start(size);
  for (Index which = 0; which < reduction_vectors; ++which) {
    std::fill_n(&work(0, which), size, T{0});
  }

  Tridiagonal<T> result{Vector<T>(size), Vector<T>::Zero(size)};
  for (Index i = 0;; ++i) {
    const Index rest = size - i - 1;
    const auto part = [&](ReductionVector which) { return &work(i + 1, which); };
    result.diagonal(i) = a(i, i) - 2 * work(i, pending_v) * work(i, pending_w);
    if (rest == 0) return result;

    T* const u = part(reflector);
    std::copy_n(&a(i + 1, i), rest, u);
    add_scaled(u, -work(i, pending_w), part(pending_v), rest);
    add_scaled(u, -work(i, pending_v), part(pending_w), rest);
    const Reflector<T> reflection(u, rest);
    result.below(i) = reflection.length;
    for (Index which = 0; which < reduction_vectors; ++which) work(i, which) = 0;
    std::fill_n(&work(0, product), size, T{0});
    Backend::template run<T>([first = (i + 1) & -pass_width, size, is_backward = i % 2 == 1,
                              columns = matrix.columns(),
                              space = vectors.columns()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      // Each pass starts with the columns that the last one has left in the cache.
      const Index last = (size - 1) & -pass_width;
      for (Index j = first; j < size; j += pass_width) {
        update_and_multiply<P>(columns, space, is_backward ? last + first - j : j);
      }
    });
    std::copy_n(u, rest, part(pending_v));
    set_scaled(part(pending_w), reflection.tau, part(product), rest);
    add_scaled(part(pending_w), -reflection.tau / 2 * dot(part(pending_w), u, rest), u, rest);
    for (Index k = 0; k < X.cols(); ++k) reflection.apply(u, &X(i + 1, k), rest);
  }
}

}  // namespace blr::detail
