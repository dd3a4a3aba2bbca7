#pragma once

// Directional forgetting, after Cao and Schwartz (2000). Let B = A - A0 be what the data know. For
// a direction v, B loses a share of B v vᵀB / vᵀB v, which is all that it knows along v, and
// nothing else. So B stays positive semi-definite: the prior is never discounted.
//
// Here v = H⁻¹φ, where H is the precision had nothing been forgotten. Their v = φ would depend on
// units. Kulhavý's v = A⁻¹φ turns away from whatever is best known, which is then never forgotten.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/linalg/downdate.hpp"
#include "blr/linalg/rotations.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// Adds sign · A v to `product`, and returns vᵀA v. Entries of v at infinite pivots are zero.
template <Real T>
T add_product_with(ConstTriangleView<T> factor, const Eigen::Map<Vector<T>>& v, T sign,
                   Eigen::Map<Vector<T>>& product) {
  const Index size = v.size();
  T form = 0;
  for (Index i = 0; i < size; ++i) {
    if (factor.is_exact(i)) continue;
    const T along = v(i) + factor.tail(i, size).dot(v.tail(size - i - 1));
    const T pulled = factor.pivots()[i] * along;
    form += pulled * along;
    product(i) += sign * pulled;
    product.tail(size - i - 1) += (sign * pulled) * factor.tail(i, size);
  }
  return form;
}

/// `history` is the factor of H, which gains φ. `row` holds (φ, 0), and is destroyed. `kept` is
/// below 1. The mean stays.
template <Real T, int Size>
void forget_direction(TriangleView<T> factor, ConstTriangleView<T> prior, TriangleView<T> history,
                      T kept, RowBuffer<T, Size>& row) {
  using Values = Eigen::Map<Vector<T>>;
  const Index size = factor.size() - 1;
  const T reach = solve_forward(ConstTriangleView<T>(history), row.values(), row.wide(), size);
  Values v(row.wide(), size);
  v.array() /= Values(history.pivots(), size).array();
  solve_backward<T>(history, v.data(), size);
  // With φ in H the direction would be the same, but a large φ would round it away. A history that
  // is about to overflow can stay as it is.
  RowBuffer<T, Size> work(size + 1);
  static_cast<void>(absorb_row(history, row.values(), work.wide(), T{1}));
  if (!(reach >= min_reliable<T> && reach <= max_trace<T>)) return;
  v /= std::sqrt(reach);

  // `known` is B v and `share` is vᵀB v, scaled so that vᵀA v = 1.
  Values known(row.values(), size);
  known.setZero();
  const T whole = add_product_with<T>(factor, v, 1, known);
  if (!(whole >= min_reliable<T>)) return;
  const T share = 1 - add_product_with<T>(prior, v, -1, known) / whole;
  known /= std::sqrt(whole);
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
