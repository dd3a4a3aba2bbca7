#pragma once

// From the terms that the user names, and a table, to their knots, centres and levels. None of them
// depends on the order of the rows.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "blr/features/terms/check_terms.hpp"
#include "blr/features/terms/knots.hpp"
#include "blr/features/terms/table_columns.hpp"
#include "blr/features/terms/term_table.hpp"

namespace blr::inline BLR_ABI::detail {

/// A template, so that only programs that build a Terms compile it.
template <std::same_as<double> T>
class TermBuilder {
 public:
  TermBuilder(TableColumns& source, std::vector<std::string> names) : source_(source) {
    require("Terms", check_count("the number of rows of X", source.rows, 1,
                                 std::numeric_limits<Index>::max()));
    table_.input_size = source.columns;
    table_.names = std::move(names);
    check_names(table_);
  }

  std::shared_ptr<const TermTable> build(const std::vector<Term>& terms) && {
    require("Terms", check_count("the number of terms", std::ssize(terms), 0, max_dimension));
    for (const Term& term : terms) table_.terms.push_back(checked_term(table_, request_of(term)));
    for (auto given = terms.begin(); TermBasis & term : table_.terms) {
      fill(term, request_of(*given++));
    }
    check_no_repeats(table_);
    return lay_out(std::move(table_));
  }

  std::shared_ptr<const TermTable> build_additive() && {
    require("Terms", check_count("the number of columns of X", source_.columns, 0, max_dimension));
    for (Index column = 0; column < source_.columns; ++column) {
      std::vector<T> knots = knots_of(column, default_smooth_size);
      if (knots.size() == 1) continue;
      TermBasis& term = table_.terms.emplace_back();
      term.columns = {column};
      if (knots.size() == 2) {
        fill(term, {TermKind::linear, {}});
      } else {
        term.kind = TermKind::smooth;
        term.margins.emplace_back(SplineKind::cubic, std::move(knots));
        centre_spline(term);
      }
    }
    return lay_out(std::move(table_));
  }

 private:
  static constexpr Index height = 256;
  using Values = std::span<const T>;
  using Piece = std::array<T, height>;

  struct Range {
    T least = std::numeric_limits<T>::infinity();
    T greatest = -std::numeric_limits<T>::infinity();
  };

  void fill(TermBasis& term, const TermRequest& request) {
    if (term.kind == TermKind::linear) {
      // Subtracting the value nearest to 0 loses no digits, and saves those of a timestamp.
      const Range range = range_of(term.columns[0]);
      term.centres = {std::clamp(T{0}, range.least, range.greatest)};
    } else if (term.is_spline()) {
      for (std::size_t k = 0; k < term.columns.size(); ++k) {
        term.margins.push_back(spline_of(term, term.columns[k], request.sizes[k], request.period));
      }
      centre_spline(term);
    } else if (term.custom) {
      sample_witnesses(term);
    } else {
      find_levels(term);
      if (term.kind == TermKind::random_slope) range_of(term.columns[1]);
      if (term.kind == TermKind::random_line) measure_slope_column(term);
    }
  }

  Values read(Index column, Index first, Piece& piece, Index most = height) {
    const Index count = std::min(most, source_.rows - first);
    source_.read(column, first, block_at(piece.data(), count, 1, count));
    return {piece.data(), static_cast<std::size_t>(count)};
  }

  /// Calls `use(first, values)` on each piece of a column, which must be finite.
  template <std::invocable<Index, Values> Use>
  Range scan(Index column, const Use& use) {
    Range range;
    Piece piece;
    for (Index first = 0; first < source_.rows; first += height) {
      const Values values = read(column, first, piece);
      const Eigen::Map<const Vector<T>> mapped(values.data(), std::ssize(values));
      if (!std::isfinite(mapped.sum())) require_finite(column, first, values);
      range = {std::min(range.least, mapped.minCoeff()),
               std::max(range.greatest, mapped.maxCoeff())};
      use(first, values);
    }
    return range;
  }

  Range range_of(Index column) {
    return scan(column, [](Index /*first*/, Values /*values*/) {});
  }

  BLR_COLD void require_finite(Index column, Index first, Values values) const {
    const std::string rule = "a term reads column " + column_name(table_, column) +
                             ", so it must be finite: drop the row, or fill the value in";
    for (Index row = first; const T value : values) {
      if (!std::isfinite(value)) {
        raise("Terms", Fault{Status::not_finite, "X", value, rule.c_str()}.at(row, column));
      }
      ++row;
    }
  }

  /// A constant column gives one knot.
  std::vector<T> knots_of(Index column, Index size) {
    DistinctSample<T> sample;
    const Range range = scan(column, [&](Index /*first*/, Values values) { sample.add(values); });
    if (sample.values().size() == 1) return {range.least};
    const std::string subject = "the range of column " + column_name(table_, column);
    require("Terms", check_representable(subject.c_str(), range.greatest - range.least));
    std::vector<T> knots =
        place_knots(sample.values(), range.least, range.greatest, std::max<Index>(size - 2, 3));
    require("Terms", check_knots(knots));
    return knots;
  }

  Spline<T> spline_of(const TermBasis& term, Index column, Index size, T period) {
    if (term.kind == TermKind::cyclic) {
      range_of(column);
      return periodic_spline(period, size);
    }
    std::vector<T> knots = knots_of(column, size);
    if (knots.size() == 1) refuse_constant(term, column);
    // Two values say nothing of a curve.
    if (knots.size() == 2) return {SplineKind::line, std::move(knots)};
    if (size == wide_run) knots.erase(knots.begin() + 1);
    return {SplineKind::cubic, std::move(knots)};
  }

  [[noreturn]] BLR_COLD void refuse_constant(const TermBasis& term, Index column) const {
    refuse_terms(Status::out_of_range, "column " + column_name(table_, column) + " is constant",
                 term.name + " needs at least two distinct values, so leave it out");
  }

  /// Means of numbers up to 1 are summed in fixed point, where their order changes no bit.
  [[nodiscard]] T fixed_point_unit() const {
    const auto rows = static_cast<std::uint64_t>(source_.rows);
    return static_cast<T>(std::uint64_t{1} << 62) / static_cast<T>(std::bit_ceil(rows));
  }

  void measure_slope_column(TermBasis& term) {
    const Range range = range_of(term.columns[1]);
    const T width = range.greatest - range.least;
    term.centre = range.least;
    if (!std::isnormal(width)) return;
    const T unit = fixed_point_unit();
    const auto mean_of = [&](const auto& function) {
      std::int64_t sum = 0;
      scan(term.columns[1], [&](Index /*first*/, Values values) {
        for (const T x : values) {
          sum += static_cast<std::int64_t>(unit * function((x - term.centre) / width));
        }
      });
      return static_cast<T>(sum) / unit / static_cast<T>(source_.rows);
    };
    term.centre += width * mean_of([](T z) { return z; });
    term.spread = width * std::sqrt(mean_of([](T z) { return z * z; }));
  }

  void centre_spline(TermBasis& term) {
    const T unit = fixed_point_unit();
    const Index slots = std::ssize(functions_of_run(term, 0));
    std::vector<std::int64_t> sums(static_cast<std::size_t>(slots * term.run_count()));
    std::vector<T> values(std::size_t{height * wide_run * wide_run});
    std::array<int, height> starts;
    std::array<Piece, 2> pieces;
    for (Index first = 0; first < source_.rows; first += height) {
      const Values a = read(term.columns.front(), first, pieces[0]);
      const Values b = term.columns.size() > 1 ? read(term.columns[1], first, pieces[1]) : a;
      write_spline_runs<T>(term, a.data(), b.data(), std::ssize(a),
                           {starts.data(), values.data(), height * wide_run});
      for (Index run = 0; run < term.run_count(); ++run) {
        const T* from = values.data() + run * height * wide_run;
        for (const int start : std::span(starts.data(), a.size())) {
          std::int64_t* const to = sums.data() + run * slots + start;
          BLR_UNROLL
          for (int k = 0; k < wide_run; ++k) to[k] += static_cast<std::int64_t>(*from++ * unit);
        }
      }
    }
    term.centres.assign(static_cast<std::size_t>(function_count(term)), 0);
    const std::int64_t* sum = sums.data();
    for (Index run = 0; run < term.run_count(); ++run) {
      for (const int function : functions_of_run(term, run)) {
        const T mean = static_cast<T>(*sum++) / unit / static_cast<T>(source_.rows);
        if (function != no_column) term.centres.data()[function] += mean;
      }
    }
  }

  void find_levels(TermBasis& term) {
    const Index column = term.columns[0];
    const std::string subject = "the number of levels of " + term.name;
    ValueIndex<T> index;
    const Range range = scan(column, [&](Index /*first*/, Values values) {
      for (const T value : values) index.insert(value, hash_of(value));
      require("Terms",
              check_count(subject.c_str(), std::ssize(index.values()), 1, max_wide_dimension));
    });
    if (source_.is_wider_than_double && std::max(-range.least, range.greatest) >= 0x1p53) {
      refuse_terms(Status::too_large, term.name + " has a level whose size is 2^53 or more",
                   "a double cannot tell such levels apart, so number them anew");
    }
    term.levels = index.values();
    std::sort(term.levels.begin(), term.levels.end());
    if (term.kind == TermKind::factor && term.levels.size() == 1) refuse_constant(term, column);
  }

  /// Evenly spaced rows, and those with the extremes of each column.
  void sample_witnesses(TermBasis& term) {
    constexpr Index spaced = 64;
    std::vector<Index> rows;
    for (Index row = 0; row < source_.rows; row += 1 + source_.rows / spaced) rows.push_back(row);
    for (const Index column : term.columns) {
      const Range range = range_of(column);
      std::array<Index, 2> extremes{};
      scan(column, [&](Index row, Values values) {
        for (const T value : values) {
          if (value == range.least) extremes[0] = row;
          if (value == range.greatest) extremes[1] = row;
          ++row;
        }
      });
      rows.insert(rows.end(), extremes.begin(), extremes.end());
    }
    if (!term.custom->fingerprint.empty()) return;
    Piece piece;
    for (const Index row : rows) {
      for (const Index column : term.columns) {
        term.witnesses.push_back(read(column, row, piece, 1)[0]);
      }
    }
  }

  TableColumns& source_;
  TermTable table_;
};

template <std::same_as<double> T>
std::shared_ptr<const TermTable> build_terms(TableColumns& source, const std::vector<Term>* terms,
                                             const std::vector<std::string>& names) {
  TermBuilder<T> builder(source, names);
  return terms ? std::move(builder).build(*terms) : std::move(builder).build_additive();
}

}  // namespace blr::detail
