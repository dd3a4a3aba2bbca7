#pragma once

// Arithmetic on plain arrays, for the O(size²) steps around the kernels. Each Eigen expression on
// another type of block costs compile time; through these, all callers share a few.

#include <cmath>
#include <limits>
#include <utility>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
using ConstValues = Eigen::Map<const Vector<T>>;

template <Real T>
T dot(const T* a, const T* b, Index count) {
  return ConstValues<T>(a, count).dot(ConstValues<T>(b, count));
}

/// to += factor · from
template <Real T>
void add_scaled(T* to, T factor, const T* from, Index count) {
  Eigen::Map<Vector<T>>(to, count) += factor * ConstValues<T>(from, count);
}

/// to = factor · from, which may be the same array.
template <Real T>
void set_scaled(T* to, T factor, const T* from, Index count) {
  Eigen::Map<Vector<T>>(to, count) = factor * ConstValues<T>(from, count);
}

/// The Householder reflector I - tau u uᵀ, with u(0) = 1, which maps a vector to (length, 0, …).
template <Real T>
struct Reflector {
  T tau = 0;
  T length;

  /// Replaces that vector by u.
  Reflector(T* u, Index count) : length(u[0]) {
    const T first = std::exchange(u[0], 1);
    const T rest = dot(u + 1, u + 1, count - 1);
    if (rest <= std::numeric_limits<T>::min()) return;
    length = -std::copysign(std::sqrt(first * first + rest), first);
    tau = (length - first) / length;
    set_scaled(u + 1, 1 / (first - length), u + 1, count - 1);
  }

  void apply(const T* u, T* x, Index count) const {
    add_scaled(x, -tau * dot(u, x, count), u, count);
  }
};

}  // namespace blr::detail
