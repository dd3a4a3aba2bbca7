#pragma once

// Random access to the coefficients of a dense Eigen expression, with no copy of it. Eigen's own
// `coeff` and `middleRows` will not do: each call computes any product or reduction in the
// expression afresh, and some go through wrong strides (see views.hpp). So the expression is taken
// apart here, and only an operand that has no formula for one coefficient is evaluated, once.

#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

#include "blr/core/views.hpp"

namespace blr::inline BLR_ABI::detail {

/// Coefficient (i, j) of an expression, which must outlive this.
template <bool IsThreadSafe, std::invocable<Index, Index> Formula>
struct Coefficients {
  static constexpr bool thread_safe = IsThreadSafe;
  Formula formula;

  BLR_INLINE auto operator()(Index i, Index j) const { return formula(i, j); }
};

template <class X>
auto coefficients_of(const Eigen::DenseBase<X>& x);

/// Coefficient (i, j) is `formula(i, j, the coefficients of each operand...)`.
template <bool IsThreadSafe = true, std::move_constructible Formula, class... Operands>
auto from_operands(Formula formula, const Eigen::DenseBase<Operands>&... operands) {
  auto bound = [formula = std::move(formula), ... parts = coefficients_of(operands)](
                   Index i, Index j) BLR_INLINE_LAMBDA { return formula(i, j, parts...); };
  constexpr bool is_safe =
      (IsThreadSafe && ... && decltype(coefficients_of(operands))::thread_safe);
  return Coefficients<is_safe, decltype(bound)>{std::move(bound)};
}

/// Products, reductions and all else that has no overload below.
template <class X>
auto take_apart(const Eigen::DenseBase<X>& x) {
  // Eigen 3.4 gives some vector views a storage order with which `eval` does not compile.
  constexpr int rows = X::RowsAtCompileTime;
  constexpr int columns = X::ColsAtCompileTime;
  constexpr bool by_rows = columns != 1 && (rows == 1 || X::IsRowMajor != 0);
  using Plain =
      Eigen::Matrix<typename X::Scalar, rows, columns, by_rows ? Eigen::RowMajor : Eigen::ColMajor>;
  return from_operands([copy = Plain(x.derived())](Index i, Index j) { return copy.coeff(i, j); });
}

template <class Functor, class Plain>
auto take_apart(const Eigen::CwiseNullaryOp<Functor, Plain>& x) {
  const auto formula = [&f = x.functor(), step = x.innerSize()]([[maybe_unused]] Index i,
                                                                [[maybe_unused]] Index j) ->
      typename Plain::Scalar {
        static_cast<void>(step);
        if constexpr (std::invocable<const Functor&, Index, Index>) {
          return f(i, j);
        } else if constexpr (std::invocable<const Functor&, Index>) {
          return f(Plain::IsRowMajor ? i * step + j : i + j * step);
        } else {
          return f();
        }
      };
  return from_operands<ThreadSafeFunctor<Functor>>(formula);
}

template <class X, class... Operands>
auto apply_functor(const X& x, const Eigen::DenseBase<Operands>&... operands) {
  const auto formula = [&f = x.functor()](Index i, Index j, const auto&... parts) ->
      typename X::Scalar { return f(parts(i, j)...); };
  return from_operands<ThreadSafeFunctor<std::remove_cvref_t<decltype(x.functor())>>>(formula,
                                                                                      operands...);
}

template <class Functor, class X>
auto take_apart(const Eigen::CwiseUnaryOp<Functor, X>& x) {
  return apply_functor(x, x.nestedExpression());
}

template <class... Parameters>
auto take_apart(const Eigen::CwiseUnaryView<Parameters...>& x) {
  return apply_functor(x, x.nestedExpression());
}

template <class Functor, class A, class B>
auto take_apart(const Eigen::CwiseBinaryOp<Functor, A, B>& x) {
  return apply_functor(x, x.lhs(), x.rhs());
}

template <class Functor, class A, class B, class C>
auto take_apart(const Eigen::CwiseTernaryOp<Functor, A, B, C>& x) {
  return apply_functor(x, x.arg1(), x.arg2(), x.arg3());
}

/// `select`, which in Eigen 5 is a CwiseTernaryOp.
template <class X>
requires requires(const X x) { x.conditionMatrix(); }
auto take_apart(const X& x) {
  const auto formula = [](Index i, Index j, const auto& holds, const auto& a, const auto& b) {
    return holds(i, j) != 0 ? a(i, j) : b(i, j);
  };
  return from_operands(formula, x.conditionMatrix(), x.thenMatrix(), x.elseMatrix());
}

/// A product with a diagonal matrix, which scales rows or columns.
template <class A, class B, int Option>
requires std::derived_from<A, Eigen::DiagonalBase<A>> && std::derived_from<B, Eigen::DenseBase<B>>
auto take_apart(const Eigen::Product<A, B, Option>& x) {
  const auto formula = [](Index i, Index j, const auto& d, const auto& b) {
    return (A::DiagonalVectorType::ColsAtCompileTime == 1 ? d(i, 0) : d(0, i)) * b(i, j);
  };
  return from_operands(formula, x.lhs().diagonal(), x.rhs());
}

template <class A, class B, int Option>
requires std::derived_from<A, Eigen::DenseBase<A>> && std::derived_from<B, Eigen::DiagonalBase<B>>
auto take_apart(const Eigen::Product<A, B, Option>& x) {
  const auto formula = [](Index i, Index j, const auto& a, const auto& d) {
    return a(i, j) * (B::DiagonalVectorType::ColsAtCompileTime == 1 ? d(j, 0) : d(0, j));
  };
  return from_operands(formula, x.lhs(), x.rhs().diagonal());
}

/// A view whose coefficient (i, j) is that of its operand at the pair `place(i, j)`.
template <bool IsThreadSafe = true, class X, std::invocable<Index, Index> Place>
auto rearrange(const Eigen::DenseBase<X>& x, Place place) {
  const auto formula = [place](Index i, Index j, const auto& operand) {
    const std::pair<Index, Index> at = place(i, j);
    return operand(at.first, at.second);
  };
  return from_operands<IsThreadSafe>(formula, x.derived().nestedExpression());
}

template <template <class> class Wrapper, class X>
requires is_same_template<Wrapper<X>, Eigen::ArrayWrapper<X>> ||
    is_same_template<Wrapper<X>, Eigen::MatrixWrapper<X>>
auto take_apart(const Wrapper<X>& x) { return coefficients_of(x.nestedExpression()); }

template <class X>
auto take_apart(const Eigen::Transpose<X>& x) {
  return rearrange(x, [](Index i, Index j) { return std::pair(j, i); });
}

template <class X, int Rows, int Columns, bool IsPanel>
auto take_apart(const Eigen::Block<X, Rows, Columns, IsPanel>& x) {
  return rearrange(x, [top = x.startRow(), left = x.startCol()](Index i, Index j) {
    return std::pair(top + i, left + j);
  });
}

template <class Indices>
BLR_INLINE Index index_at(const Indices& indices, Index k) {
  if constexpr (std::ranges::contiguous_range<const Indices>) {
    return static_cast<Index>(std::ranges::data(indices)[k]);
  } else {
    return static_cast<Index>(indices[k]);
  }
}

template <class X, class Rows, class Columns>
auto take_apart(const Eigen::IndexedView<X, Rows, Columns>& x) {
  return rearrange < ThreadSafeIndices<Rows> &&
         ThreadSafeIndices < Columns >> (x, [&x](Index i, Index j) {
           return std::pair(index_at(x.rowIndices(), i), index_at(x.colIndices(), j));
         });
}

template <class X, int Rows, int Columns, int Order>
auto take_apart(const Eigen::Reshaped<X, Rows, Columns, Order>& x) {
  constexpr bool by_rows = Order == Eigen::RowMajor;
  const Index step = by_rows ? x.cols() : x.rows();
  const Index line = by_rows ? x.nestedExpression().cols() : x.nestedExpression().rows();
  return rearrange(x, [=](Index i, Index j) {
    const Index k = by_rows ? i * step + j : i + j * step;
    return by_rows ? std::pair(k / line, k % line) : std::pair(k % line, k / line);
  });
}

template <class X, int Direction>
auto take_apart(const Eigen::Reverse<X, Direction>& x) {
  return rearrange(x, [rows = x.rows(), columns = x.cols()](Index i, Index j) {
    return std::pair(Direction == Eigen::Horizontal ? i : rows - 1 - i,
                     Direction == Eigen::Vertical ? j : columns - 1 - j);
  });
}

template <class X, int Down, int Across>
auto take_apart(const Eigen::Replicate<X, Down, Across>& x) {
  return rearrange(x, [&tile = x.nestedExpression()](Index i, Index j) {
    // A division would cost more than all the rest of `X.rowwise() - mean`.
    const Index row = X::RowsAtCompileTime == 1 ? 0 : Down == 1 ? i : i % tile.rows();
    return std::pair(row, X::ColsAtCompileTime == 1 ? 0 : Across == 1 ? j : j % tile.cols());
  });
}

template <class X>
auto coefficients_of(const Eigen::DenseBase<X>& x) {
  if constexpr (has_strides<X>) {
    const X& view = x.derived();
    return from_operands([data = view.data(), down = view.rowStride(), across = view.colStride()](
                             Index i, Index j) { return data[i * down + j * across]; });
  } else {
    return take_apart(x.derived());
  }
}

}  // namespace blr::detail
