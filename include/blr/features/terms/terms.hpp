#pragma once

// The features of an additive or mixed model: f(x) = intercept + the sum of its terms.
//
//   blr::Terms terms(X, {blr::term::linear(0), blr::term::smooth(1), blr::term::random(2)});
//   auto fitted = blr::fit(terms, X, y);

#include <algorithm>
#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "blr/features/feature_map.hpp"
#include "blr/features/terms/penalty.hpp"
#include "blr/features/terms/term_builder.hpp"

namespace blr::inline BLR_ABI {

/// A map of the rows of a table: the intercept, and then the weights of each term in order. It
/// never changes, and copies share its knots and levels. Its functions are templates where they do
/// real work, so that a program that does not call them does not compile them.
class Terms {
 public:
  using Input = AnyVector;
  static constexpr bool has_intercept = true;

  /// Takes knots, centres and levels from the table, in O(N) for each term. `names` has one for
  /// every column, or none. Errors: a column that the table lacks; a term given twice; a size or a
  /// period out of range; in a column that is read, a value that is not finite; a constant column
  /// under a smooth, a surface or a factor.
  template <detail::AnyTable X>
  Terms(const X& table, const std::vector<Term>& terms, const std::vector<std::string>& names = {})
      : Terms(build(table, &terms, names)) {}

  /// A smooth for each column with three values or more, and a linear term for each with two.
  template <detail::AnyTable X>
  [[nodiscard]] static Terms additive(const X& table, const std::vector<std::string>& names = {}) {
    return Terms(build(table, nullptr, names));
  }

  template <std::same_as<detail::TermTable> Table>
  explicit Terms(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  [[nodiscard]] Index size() const { return std::ssize(offsets()); }
  [[nodiscard]] Index input_size() const { return table_->input_size; }
  [[nodiscard]] Index term_count() const { return std::ssize(table_->terms); }
  [[nodiscard]] const std::vector<std::string>& column_names() const { return table_->names; }
  [[nodiscard]] const TermInfo& info(Index term) const { return basis("Terms::info", term); }

  /// O(size²) for a spline or a custom term with a penalty matrix, and else O(size).
  template <Real T = double>
  [[nodiscard]] TermPenalty<T> penalty(Index term) const {
    return detail::penalty_of<T>(basis("Terms::penalty", term));
  }

  /// Of a weight, such as "intercept", "age", "factor(cyl)[6]" or "smooth(age)[0]".
  template <std::integral Weight>
  [[nodiscard]] std::string label(Weight weight) const {
    const auto j = static_cast<Index>(weight);
    detail::require("Terms::label", detail::check_index(j, size()));
    if (j == 0) return "intercept";
    const auto& term = *std::ranges::partition_point(
        table_->terms, [j](const TermInfo& one) { return one.first + one.size <= j; });
    if (term.kind != TermKind::linear) {
      return term.name + "[" + detail::weight_name(term, j - term.first) + "]";
    }
    return table_->names.empty() ? term.name : table_->names.data()[term.columns[0]];
  }

  /// The constant c for which φ(x) + c is sparse, and small where x is a timestamp.
  [[nodiscard]] const std::vector<double>& offsets() const { return table_->layout.offsets; }

  /// The same map, but an unseen level of a random term is an error. Models learn through it.
  [[nodiscard]] Terms for_learning() const {
    Terms strict = *this;
    strict.is_learnt_ = true;
    return strict;
  }

  /// False if a custom term's map is not `thread_safe`.
  [[nodiscard]] bool is_thread_safe() const { return table_->thread_safe; }

  template <std::integral Column>
  [[nodiscard]] bool reads_input(Column j) const {
    return std::binary_search(table_->read_columns.begin(), table_->read_columns.end(),
                              static_cast<Index>(j));
  }

  template <Real T>
  [[nodiscard]] MaybeFault evaluate(ConstBlock<T> inputs, Block<T> features) const {
    if constexpr (!std::same_as<T, Wide<T>>) {
      Matrix<double> wide_inputs = inputs.template cast<double>();
      Matrix<double> wide(features.rows(), features.cols());
      const Index rows = wide.rows();
      const MaybeFault fault = evaluate<double>(
          detail::read_only(detail::block_at(wide_inputs.data(), rows, inputs.cols(), rows)),
          detail::block_at(wide.data(), rows, wide.cols(), rows));
      if (!fault) features = wide.template cast<T>();
      return fault;
    } else {
      MaybeFault fault = check_width(inputs.cols());
      std::fill_n(features.data(), features.rows(), T{1});
      for (const detail::TermBasis& term : table_->terms) {
        if (fault) break;
        fault = detail::write_features<T>(term, table_->layout, inputs, is_learnt_,
                                          detail::columns_of(features, term.first, term.size));
      }
      return fault;
    }
  }

  /// A centred spline has no zeros, but a term with levels has only one or two entries in a row.
  template <Real T>
  [[nodiscard]] MaybeFault list_non_zeros(ConstBlock<T> inputs, NonZeros<T>& features) const {
    using Work = Wide<T>;
    if (const MaybeFault fault = check_width(inputs.cols())) return fault;
    const Index rows = inputs.rows();
    Matrix<Work> copy = inputs.template cast<Work>();
    const auto wide = detail::read_only(detail::block_at(copy.data(), rows, copy.cols(), rows));
    for (Index i = 0; i < rows; ++i) features.add(i, 0, 1);
    for (const detail::TermBasis& term : table_->terms) {
      const auto add = [&](Index i, Index j, Work x) { features.add(i, j, static_cast<T>(x)); };
      Matrix<Work> dense(rows, term.levels.empty() ? term.size : 0);
      const Block<Work> block = detail::block_at(dense.data(), rows, dense.cols(), rows);
      const MaybeFault fault =
          term.levels.empty()
              ? detail::write_features<Work>(term, table_->layout, wide, is_learnt_, block)
              : detail::for_each_entry<Work>(term, table_->layout, wide, is_learnt_, add);
      if (fault) return fault;
      detail::scan_block(block, [&](Index i, Index j, Work x) { add(i, term.first + j, x); });
    }
    return std::nullopt;
  }

  /// The same features and penalties. Custom maps are compared at rows of both tables.
  template <std::same_as<Terms> Same>
  friend bool operator==(const Same& a, const Same& b) {
    return &table_of(a) == &table_of(b) || are_equal(table_of(a), table_of(b));
  }

 private:
  friend const detail::TermTable& table_of(const Terms& terms) { return *terms.table_; }
  friend bool is_learnt(const Terms& terms) { return terms.is_learnt_; }

  template <detail::AnyTable X>
  static std::shared_ptr<const detail::TermTable> build(const X& table,
                                                        const std::vector<Term>* terms,
                                                        const std::vector<std::string>& names) {
    detail::ColumnsOf columns(table);
    return detail::build_terms<double>(columns, terms, names);
  }

  [[nodiscard]] const detail::TermBasis& basis(const char* function, Index term) const {
    detail::require(function, detail::check_index(term, term_count()));
    return table_->terms.data()[term];
  }

  [[nodiscard]] MaybeFault check_width(Index columns) const {
    return detail::check_size("the size of an input", columns,
                              "it must equal the number of columns of the table,", input_size());
  }

  std::shared_ptr<const detail::TermTable> table_;
  bool is_learnt_ = false;
};

namespace detail {

/// The features of one term alone. Other columns of the inputs are not read.
template <Real T>
MaybeFault evaluate_term(const Terms& terms, Index term, ConstBlock<T> inputs, Block<T> features) {
  const TermTable& table = table_of(terms);
  return write_features<T>(table.terms.data()[term], table.layout, inputs, is_learnt(terms),
                           features);
}

/// Calls `take(row, feature, value)` for φ + offsets() of one term, in O(non-zeros).
template <Real T, std::invocable<Index, Index, T> Take>
MaybeFault for_each_uncentred(const Terms& terms, ConstBlock<T> inputs, const Take& take,
                              Index term) {
  const TermTable& table = table_of(terms);
  return for_each_entry<T>(table.terms.data()[term], table.layout, inputs, is_learnt(terms), take);
}

/// The same for the intercept and every term.
template <Real T, std::invocable<Index, Index, T> Take>
MaybeFault for_each_uncentred(const Terms& terms, ConstBlock<T> inputs, const Take& take) {
  for (Index i = 0; i < inputs.rows(); ++i) take(i, 0, T{1});
  for (Index term = 0; term < terms.term_count(); ++term) {
    if (const MaybeFault fault = for_each_uncentred<T>(terms, inputs, take, term)) return fault;
  }
  return std::nullopt;
}

/// Terms as the batch kernels read it.
template <Real T>
class TermRuns final : public RunMap<T> {
 public:
  explicit TermRuns(const Terms& terms) : table_(table_of(terms)), is_learnt_(is_learnt(terms)) {}

  [[nodiscard]] const RunLayout& layout() const override { return table_.layout; }
  [[nodiscard]] Index input_size() const override { return table_.input_size; }

  [[nodiscard]] MaybeFault write(ConstBlock<T> inputs, RunValues<T> runs,
                                 Block<T> dense) const override {
    dense.col(0).setOnes();
    for (const TermBasis& term : table_.terms) {
      const Index skipped = term.first_run * runs.stride;
      const MaybeFault fault =
          term.is_dense() ? write_dense<T>(term, inputs, -table_.layout.offsets.data()[term.first],
                                           columns_of(dense, term.first_dense, term.size))
                          : write_runs<T>(term, inputs, is_learnt_,
                                          {runs.starts + skipped / wide_run, runs.values + skipped,
                                           runs.stride});
      if (fault) return fault;
    }
    return std::nullopt;
  }

 private:
  const TermTable& table_;
  bool is_learnt_;
};

}  // namespace detail
}  // namespace blr
