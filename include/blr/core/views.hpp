#pragma once

// What may be assumed of an Eigen view from its type. Each rule is a list of what is known to be
// right, so a type that no list names is read in the slow and safe way.

#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

#include "blr/core/thread_safe.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Whether `data()` and the strides of X describe its coefficients. DirectAccessBit does not prove
/// it: Eigen 3.4 has wrong strides for a Reshaped strided vector, and Eigen 5.0 for an IndexedView
/// of one row or column. Their blocks, transposes and wrappers inherit the fault.
template <class X>
inline constexpr bool has_strides = std::derived_from<X, Eigen::PlainObjectBase<X>>;
template <class X>
inline constexpr bool has_strides<const X> = has_strides<X>;
template <class X, int Options, class Stride>
inline constexpr bool has_strides<Eigen::Map<X, Options, Stride>> = true;
template <class X, int Options, class Stride>
inline constexpr bool has_strides<Eigen::Ref<X, Options, Stride>> = true;
template <class X, int Rows, int Columns, bool IsPanel>
inline constexpr bool has_strides<Eigen::Block<X, Rows, Columns, IsPanel>> = has_strides<X>;
template <class X>
inline constexpr bool has_strides<Eigen::Transpose<X>> = has_strides<X>;
template <class X>
inline constexpr bool has_strides<Eigen::ArrayWrapper<X>> = has_strides<X>;
template <class X>
inline constexpr bool has_strides<Eigen::MatrixWrapper<X>> = has_strides<X>;
template <class X, int Rows, int Columns, int Order>
inline constexpr bool has_strides<Eigen::Reshaped<X, Rows, Columns, Order>> =
    has_strides<X>&& int{X::InnerStrideAtCompileTime} == 1 &&
    (int{Eigen::Reshaped<X, Rows, Columns, Order>::Flags} & Eigen::DirectAccessBit) != 0;

/// Whether Eigen may read X, or an operand of X, through strides that the list above lacks.
template <class Operand>
constexpr bool has_doubtful_strides() {
  using X = std::remove_cvref_t<Operand>;
  if constexpr (std::derived_from<X, Eigen::DenseBase<X>>) {
    if constexpr ((int{X::Flags} & Eigen::DirectAccessBit) != 0) {
      return !has_strides<X>;
    } else if constexpr (requires(const X x) { x.nestedExpression(); }) {
      return has_doubtful_strides<decltype(std::declval<X>().nestedExpression())>();
    } else if constexpr (requires(const X x) {
                           x.functor();
                           x.lhs();
                         }) {
      return has_doubtful_strides<decltype(std::declval<X>().lhs())>() ||
             has_doubtful_strides<decltype(std::declval<X>().rhs())>();
    }
  }
  return false;
}

/// Whether two types come from one template.
template <class A, class B>
inline constexpr bool is_same_template = std::same_as<A, B>;
template <template <class...> class Template, class... A, class... B>
inline constexpr bool is_same_template<Template<A...>, Template<B...>> = true;

/// Whether Functor is the operation of a coefficient-wise expression, on any scalars.
template <class Functor, class Expression>
inline constexpr bool is_functor_of = false;
template <class Functor, template <class...> class Expression, class Operation, class... Operands>
inline constexpr bool is_functor_of<Functor, Expression<Operation, Operands...>> =
    is_same_template<Functor, Operation>;

template <class Functor, class... Expressions>
concept FunctorOfAny = (is_functor_of<Functor, std::remove_cv_t<Expressions>> || ...);

/// Eigen's own arithmetic runs no code of the user's and, unlike `Random`, keeps no state. Its
/// functors have no public names, so they are known by the expressions that hold them.
template <class Functor, class Array = Eigen::ArrayXd>
concept ThreadSafeFunctor = is_thread_safe<Functor> || requires(const Array a) {
  requires FunctorOfAny<Functor, decltype(a + a), decltype(a - a), decltype(a * a), decltype(a / a),
                        decltype(-a), decltype(a.template cast<float>()), decltype(a.abs()),
                        decltype(a.abs2()), decltype(a.square()), decltype(a.cube()),
                        decltype(a.inverse()), decltype(a.sqrt()), decltype(a.exp()),
                        decltype(a.log()), decltype(a.sin()), decltype(a.cos()), decltype(a.tanh()),
                        decltype(Array::Constant(1, 1.0)), decltype(Array::LinSpaced(1, 0.0, 1.0))>;
};

/// The iterators of any other range may run code of the user's.
template <class T>
concept ThreadSafeRange = std::ranges::contiguous_range<const T> || is_thread_safe<T>;

/// The indices of an IndexedView: an array, or Eigen's own `all`, `seq` or single index.
template <class Indices>
concept ThreadSafeIndices = ThreadSafeRange<Indices> || has_strides<Indices> ||
    (!std::derived_from<Indices, Eigen::EigenBase<Indices>> &&
     requires { Indices::SizeAtCompileTime; });

}  // namespace blr::detail
