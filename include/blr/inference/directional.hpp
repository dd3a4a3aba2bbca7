#pragma once

// Directional forgetting, after Kulhavý (1987) and Cao and Schwartz (2000). Let B = A - A0 be what
// the data know, and v = A⁻¹φ the direction in which an observation at φ would move the weights.
// B loses a share of B v vᵀB / vᵀB v, which is all that it knows along v, and nothing else. So B
// stays positive semi-definite: the prior is never discounted. No step depends on units.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/linalg/downdate.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// z is U⁻ᵀφ, `form` is φᵀA⁻¹φ, and `row` is working room. `kept` is below 1. The mean stays.
template <Real T, int Size>
void forget_direction(TriangleView<T> factor, ConstTriangleView<T> prior, T kept, T form,
                      const T* z, RowBuffer<T, Size>& row) {
  using Values = Eigen::Map<Vector<T>>;
  const Index size = factor.size() - 1;
  if (form < min_reliable<T>) return;

  // Scaled so that vᵀA v = 1. Then `known` is B v = A v - A0 v, and `share` is vᵀB v.
  Values v(row.wide(), size);
  Values known(row.values(), size);
  const T root = std::sqrt(form);
  known.setZero();
  for (Index i = 0; i < size; ++i) {
    const T scaled = z[i] / root;
    v(i) = scaled / factor.pivots()[i];
    if (factor.is_exact(i)) continue;
    known(i) += scaled;
    known.tail(size - i - 1) += scaled * factor.tail(i, size);
  }
  solve_backward<T>(factor, v.data(), size);
  T share = 1;
  for (Index i = 0; i < size; ++i) {
    if (prior.is_exact(i)) continue;
    const T along = v(i) + prior.tail(i, size).dot(v.tail(size - i - 1));
    const T pulled = prior.pivots()[i] * along;
    share -= pulled * along;
    known(i) -= pulled;
    known.tail(size - i - 1) -= pulled * prior.tail(i, size);
  }
  // Below this, what the data know along v is the rounding of the prior.
  const T margin = std::sqrt(std::numeric_limits<T>::epsilon()) * (1 - share);
  if (!(share > margin)) return;

  row.values()[size] = 0;
  const T known_form = solve_forward(ConstTriangleView<T>(factor), row.values(), row.wide(), size);
  row.wide()[size] = 0;
  // The slack is share / (1 - kept) - known_form, where known_form <= share. With less than the
  // margin left, each step would magnify the rounding of the last, and eat into the prior.
  const T slack = std::max(share * kept / (1 - kept), margin) + std::max(share - known_form, T{0});
  downdate(factor, row.wide(), size, slack, row.values());
}

}  // namespace blr::detail
