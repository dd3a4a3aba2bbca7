#pragma once

// The terms of an additive or mixed model, as the user names them. Terms takes their knots and
// levels from a table, and checks their arguments.

#include <concepts>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/error.hpp"
#include "blr/features/terms/term_info.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class T>
concept ColumnLike = std::integral<T> || std::convertible_to<const T&, std::string_view>;

/// A column of the table: its index, or its name.
struct ColumnKey {
  Index index = 0;
  std::string name;
  bool is_named = false;

  template <ColumnLike Column>
  ColumnKey(const Column& column) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::integral<Column>) {
      index = static_cast<Index>(column);
    } else {
      name = std::string_view(column);
      is_named = true;
    }
  }
};

/// The map of a custom term, without its type, and without its intercept if it has one.
struct CustomMap {
  Index size = 0;
  Index inputs = Dynamic;
  bool thread_safe = false;
  std::string fingerprint;
  MaybeFault (*evaluate)(const CustomMap& self, ConstBlock<double> inputs,
                         Block<double> features) = nullptr;

  /// Both have a column for each input. The features are NaN where the map refuses its input.
  Matrix<double> (*try_at)(const CustomMap& self, const Matrix<double>& inputs) = nullptr;

  /// Whether it gives these features at these inputs, but for rounding.
  bool (*gives)(const CustomMap& self, const Matrix<double>& inputs,
                const Matrix<double>& features) = nullptr;
};

struct TermRequest {
  TermKind kind;
  std::vector<ColumnKey> columns;
  std::vector<Index> sizes = {};  ///< of a spline, for each column
  double period = 0;
  std::shared_ptr<const CustomMap> custom = {};
  std::vector<double> penalty_root = {};  ///< square and upper triangular; none for the identity
};

inline constexpr Index default_smooth_size = 20;
inline constexpr Index default_surface_size = 10;

}  // namespace detail

/// What the functions of `blr::term` return, and Terms is built from.
class Term {
 public:
  template <std::same_as<detail::TermRequest> Request>
  explicit Term(Request request) : request_(std::move(request)) {}

  [[nodiscard]] TermKind kind() const { return request_.kind; }

 private:
  friend const detail::TermRequest& request_of(const Term& term) { return term.request_; }

  detail::TermRequest request_;
};

/// A column is its index, from 0, or one of the names that are given to Terms.
namespace term {

/// A slope, with a flat prior.
template <detail::ColumnLike Column>
[[nodiscard]] Term linear(const Column& column) {
  return Term(detail::TermRequest{TermKind::linear, {column}});
}

/// For each level but the lowest, its difference from that one, with a flat prior.
template <detail::ColumnLike Column>
[[nodiscard]] Term factor(const Column& column) {
  return Term(detail::TermRequest{TermKind::factor, {column}});
}

/// A cubic spline of `size` B-splines, or fewer if the column has few values. Its knots are at
/// quantiles of the distinct values, and beyond them it is a line. Its penalty is ∫f″², so its
/// linear part is flat. It is centred over the table, which leaves size - 1 weights.
template <detail::ColumnLike Column, std::integral Size = Index>
[[nodiscard]] Term smooth(const Column& column, Size size = detail::default_smooth_size) {
  return Term(detail::TermRequest{TermKind::smooth, {column}, {static_cast<Index>(size)}});
}

/// A smooth that repeats, with `size` evenly spaced knots in each period.
template <detail::ColumnLike Column, std::integral Size = Index>
[[nodiscard]] Term cyclic(const Column& column, double period,
                          Size size = detail::default_smooth_size) {
  return Term(detail::TermRequest{TermKind::cyclic, {column}, {static_cast<Index>(size)}, period});
}

/// A smooth function of two columns, their main effects included: the tensor product of two
/// smooths of `size` B-splines, with a variance for each direction.
template <detail::ColumnLike A, detail::ColumnLike B, std::integral Size = Index>
[[nodiscard]] Term surface(const A& a, const B& b, Size size = detail::default_surface_size) {
  const auto each = static_cast<Index>(size);
  return Term(detail::TermRequest{TermKind::surface, {a, b}, {each, each}});
}

/// An intercept for each level of `group`, all with one variance.
template <detail::ColumnLike Group>
[[nodiscard]] Term random(const Group& group) {
  return Term(detail::TermRequest{TermKind::random, {group}});
}

/// A slope in `column` for each level of `group`, all with one variance.
template <detail::ColumnLike Group, detail::ColumnLike Column>
[[nodiscard]] Term random_slope(const Group& group, const Column& column) {
  return Term(detail::TermRequest{TermKind::random_slope, {group, column}});
}

/// An intercept and a slope for each level of `group`, with one 2×2 covariance.
template <detail::ColumnLike Group, detail::ColumnLike Column>
[[nodiscard]] Term random_line(const Group& group, const Column& column) {
  return Term(detail::TermRequest{TermKind::random_line, {group, column}});
}

}  // namespace term
}  // namespace blr
