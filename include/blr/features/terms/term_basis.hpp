#pragma once

// The features of one term. A spline's are its B-splines, each less its mean over the table. They
// then sum to 0, so one is dropped. What is left of each row is a few runs, less a constant.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/terms/distinct_values.hpp"
#include "blr/features/terms/spline.hpp"
#include "blr/features/terms/term.hpp"
#include "blr/rows/runs.hpp"

namespace blr::inline BLR_ABI::detail {

struct TermBasis : TermInfo {
  std::vector<Spline<double>> margins;  ///< of a spline, for each column
  std::vector<double> centres;  ///< the mean of each B-spline; for a linear term, a value near x
  std::shared_ptr<const CustomMap> custom;
  std::vector<double> witnesses;  ///< inputs of the custom map, from the table
  std::vector<double> penalty_root;

  // These follow from the fields above.
  std::shared_ptr<const ValueIndex<double>> level_index;
  Index dropped = 0;
  Index first_run = 0;
  Index first_dense = 0;
  std::string unseen_rule;

  [[nodiscard]] bool is_dense() const {
    return kind == TermKind::linear || kind == TermKind::custom;
  }
  [[nodiscard]] Index run_count() const {
    if (kind == TermKind::surface) return wide_run;
    return kind == TermKind::random_line ? 2 : is_dense() ? 0 : 1;
  }
};

/// The number of a spline term's B-splines.
template <std::same_as<TermBasis> Basis>
Index function_count(const Basis& term) {
  return term.margins[0].size() * (term.margins.size() > 1 ? term.margins[1].size() : 1);
}

/// For each slot of one run of a spline term, its B-spline or `no_column`. The runs of a surface
/// belong to four neighbouring B-splines of its first column.
template <std::same_as<TermBasis> Basis>
std::vector<int> functions_of_run(const Basis& term, Index run) {
  const auto& inner = term.margins.back();
  const bool is_surface = term.margins.size() > 1;
  std::vector<int> functions;
  for (Index start = 0; start < (is_surface ? term.margins[0].slots() - 3 : 1); ++start) {
    const Index a = is_surface ? term.margins[0].function_at(start + run) : 0;
    for (Index slot = 0; slot < inner.slots(); ++slot) {
      const Index b = inner.function_at(slot);
      functions.push_back(a < 0 || b < 0 ? no_column : static_cast<int>(a * inner.size() + b));
    }
  }
  return functions;
}

/// The runs of a spline term at `count` rows, whose first and last columns are a and b.
template <Real T>
void write_spline_runs(const TermBasis& term, const T* a, const T* b, Index count,
                       RunValues<T> runs) {
  term.margins.back().write(b, count, runs.starts, runs.values);
  if (term.margins.size() == 1) return;
  constexpr Index height = 64;
  std::array<int, height> starts;
  std::array<T, height * wide_run> outer;
  const auto slots = static_cast<int>(term.margins[1].slots());
  for (Index first = 0; first < count; first += height) {
    const Index rows = std::min(height, count - first);
    term.margins[0].write(a + first, rows, starts.data(), outer.data());
    for (Index i = 0; i < rows; ++i) {
      runs.starts[first + i] += slots * starts.data()[i];
      T* const inner = runs.values + wide_run * (first + i);
      for (Index r = wide_run - 1; r >= 0; --r) {
        const T factor = outer.data()[wide_run * i + r];
        for (Index k = 0; k < wide_run; ++k) inner[r * runs.stride + k] = factor * inner[k];
      }
    }
  }
}

/// The runs of a term that is not dense. An unseen level of a random term takes the spare weight,
/// unless the rows are to be learnt.
template <Real T>
MaybeFault write_runs(const TermBasis& term, const ConstBlock<T>& inputs, bool is_learnt,
                      RunValues<T> runs) {
  const Index count = inputs.rows();
  const T* const a = inputs.data() + term.columns.front() * inputs.outerStride();
  const T* const b = inputs.data() + term.columns.back() * inputs.outerStride();
  if (term.is_spline()) {
    write_spline_runs(term, a, b, count, runs);
    return std::nullopt;
  }
  const ValueIndex<double>& index = *term.level_index;
  for (Index i = 0; i < count; ++i) {
    runs.starts[i] = index.find(static_cast<double>(a[i]));
    if (runs.starts[i] != ValueIndex<double>::absent) continue;
    if (is_learnt || !term.is_random()) {
      return Fault{Status::out_of_range, "level", a[i], term.unseen_rule.c_str()}.at(i);
    }
    runs.starts[i] = static_cast<int>(term.levels.size());
  }
  if (term.kind != TermKind::random_slope) std::fill_n(runs.values, count, T{1});
  if (term.columns.size() > 1) {
    std::copy_n(b, count, runs.values + (term.run_count() - 1) * runs.stride);
  }
  return std::nullopt;
}

/// The features of a dense term. A linear one is measured from `origin`.
template <Real T>
MaybeFault write_dense(const TermBasis& term, const ConstBlock<T>& inputs, T origin,
                       Block<T> features) {
  const Index count = inputs.rows();
  if (term.kind == TermKind::linear) {
    features.col(0) = inputs.col(term.columns[0]).array() - origin;
    return std::nullopt;
  }
  const Index width = std::ssize(term.columns);
  Scratch<double> memory(count * (width + (std::same_as<T, double> ? 0 : term.size)));
  Block<double> selected = block_at(memory.data(), count, width, count);
  for (Index k = 0; const Index column : term.columns) {
    selected.col(k++) = inputs.col(column).template cast<double>();
  }
  if constexpr (std::same_as<T, double>) {
    return term.custom->evaluate(*term.custom, read_only(selected), features);
  } else {
    const Block<double> narrow = block_at(memory.data() + count * width, count, term.size, count);
    const MaybeFault fault = term.custom->evaluate(*term.custom, read_only(selected), narrow);
    if (!fault) features = narrow.template cast<T>();
    return fault;
  }
}

/// Calls `take(row, feature, value)` for the uncentred features of one term, but for most zeros.
template <Real T, std::invocable<Index, Index, T> Take>
MaybeFault for_each_entry(const TermBasis& term, const RunLayout& layout,
                          const ConstBlock<T>& inputs, bool is_learnt, const Take& take) {
  constexpr Index height = 64;
  std::array<int, height> starts;
  Scratch<T, height * wide_run * wide_run> values(
      term.is_dense() ? std::min(height, inputs.rows()) * term.size : 0);
  for (Index first = 0; first < inputs.rows(); first += height) {
    const Index rows = std::min(height, inputs.rows() - first);
    const ConstBlock<T> part =
        block_at(inputs.data() + first, rows, inputs.cols(), inputs.outerStride());
    const MaybeFault fault =
        term.is_dense()
            ? write_dense<T>(term, part, static_cast<T>(-layout.offsets.data()[term.first]),
                             block_at(values.data(), rows, term.size, rows))
            : write_runs<T>(term, part, is_learnt,
                            {starts.data(), values.data(), height * wide_run});
    if (fault) return in_batch(fault, first);
    const auto shifted = [&](Index i, Index j, T value) { take(first + i, j, value); };
    for (Index j = 0; term.is_dense() && j < term.size; ++j) {
      for (Index i = 0; i < rows; ++i) shifted(i, term.first + j, values.data()[j * rows + i]);
    }
    for (Index r = 0; r < term.run_count(); ++r) {
      for_each_in_run(layout.runs.data()[term.first_run + r], starts.data(),
                      values.data() + r * height * wide_run, rows, shifted);
    }
  }
  return std::nullopt;
}

/// Fills `features`, which has a column for each of the term's weights.
template <Real T>
MaybeFault write_features(const TermBasis& term, const RunLayout& layout,
                          const ConstBlock<T>& inputs, bool is_learnt, Block<T> features) {
  if (term.is_dense()) return write_dense<T>(term, inputs, 0, features);
  for (Index j = 0; j < term.size; ++j) {
    std::fill_n(&features(0, j), features.rows(), T{0} - layout.offsets.data()[term.first + j]);
  }
  return for_each_entry<T>(term, layout, inputs, is_learnt, [&](Index i, Index j, T value) {
    features(i, j - term.first) += value;
  });
}

}  // namespace blr::detail
