#pragma once

// Terms is saved as its knots, centres and levels. The map of a custom term is code, so it must be
// given to `load`, and is checked as a user's map is: by its fingerprint, or at its witnesses.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "blr/features/terms/terms.hpp"
#include "blr/io/archive.hpp"
#include "blr/io/fingerprint.hpp"

namespace blr::inline BLR_ABI::detail {

template <std::same_as<Writer> Archive>
void write_terms(Archive& writer, const Terms& terms) {
  const TermTable& table = table_of(terms);
  writer.fields(table.input_size, table.names, table.terms.size());
  for (const TermBasis& term : table.terms) {
    writer.fields(term.kind, term.columns, term.levels, term.centres, term.centre, term.spread);
    for (const auto& margin : term.margins) writer.fields(margin.kind(), margin.knots());
    if (!term.custom) continue;
    writer.fields(term.custom->fingerprint, term.penalty_root, term.witnesses,
                  term.custom->try_at(*term.custom, witnesses_in(term)));
  }
}

template <std::same_as<Reader> Archive>
class TermsReader {
 public:
  /// `custom(k)` gives the map of term k.
  using CustomSource = std::function<std::shared_ptr<const CustomMap>(Index)>;

  TermsReader(Archive& reader, CustomSource custom) : reader_(reader), custom_(std::move(custom)) {}

  [[nodiscard]] Terms read() && {
    reader_.fields(table_.input_size, table_.names);
    const auto count = reader_.template read<Index>();
    Reader::require(check_count("the number of terms", count, 0, max_dimension));
    expect(table_.input_size >= 0 &&
               (table_.names.empty() || std::ssize(table_.names) == table_.input_size),
           "the number of columns");
    for (Index k = 0; k < count; ++k) table_.terms.push_back(read_term());
    return Terms(lay_out(std::move(table_)));
  }

 private:
  static void expect(bool holds, const char* subject) {
    Reader::require(check_that(holds, subject, " of the Terms is not valid"));
  }

  static bool are_finite(const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  }

  TermBasis read_term() {
    TermBasis term;
    reader_.fields(term.kind, term.columns, term.levels, term.centres, term.centre, term.spread);
    expect(term.kind >= TermKind::linear && term.kind <= TermKind::custom, "a kind of term");
    const bool reads_two = term.kind == TermKind::surface || term.kind == TermKind::random_slope ||
                           term.kind == TermKind::random_line;
    const auto is_column = [&](Index j) { return j >= 0 && j < table_.input_size; };
    expect(!term.columns.empty() && std::ranges::all_of(term.columns, is_column) &&
               (term.kind == TermKind::custom || std::ssize(term.columns) == (reads_two ? 2 : 1)),
           "a list of columns");
    const Index fewest = term.kind == TermKind::factor ? 2 : term.is_random() ? 1 : 0;
    expect(std::ssize(term.levels) >= fewest && (fewest > 0 || term.levels.empty()) &&
               are_finite(term.levels) &&
               std::ranges::adjacent_find(term.levels, std::greater_equal()) == term.levels.end(),
           "a list of levels");
    while (term.is_spline() && term.margins.size() < term.columns.size()) read_margin(term);
    const Index centres = term.is_spline()                ? function_count(term)
                          : term.kind == TermKind::linear ? 1
                                                          : 0;
    const auto is_share = [](double mean) { return mean >= -1e-9 && mean <= 2; };
    expect(std::ssize(term.centres) == centres && are_finite(term.centres) &&
               are_finite({term.centre, term.spread}) && term.spread > 0 &&
               (!term.is_spline() || (std::ranges::all_of(term.centres, is_share) &&
                                      std::ranges::max(term.centres) > 0)),
           "a list of centres");
    if (term.kind == TermKind::custom) read_custom(term);
    return term;
  }

  void read_margin(TermBasis& term) {
    const auto kind = reader_.template read<SplineKind>();
    auto knots = reader_.template read<std::vector<double>>();
    Reader::require(check_knots(knots));
    const bool is_open =
        kind == SplineKind::cubic || (kind == SplineKind::line && knots.size() == 2);
    expect(term.kind == TermKind::cyclic
               ? kind == SplineKind::periodic && knots.size() > wide_run && knots[0] == 0
               : is_open && (term.kind == TermKind::smooth || std::ssize(knots) < max_surface_size),
           "a spline");
    term.margins.emplace_back(kind, std::move(knots));
  }

  void read_custom(TermBasis& term) {
    std::string fingerprint;
    Matrix<double> features;
    reader_.fields(fingerprint, term.penalty_root, term.witnesses, features);
    const Index width = std::ssize(term.columns);
    const Index entries = std::ssize(term.penalty_root);
    expect(std::ssize(term.witnesses) / width == features.cols() && are_finite(term.witnesses),
           "a list of witnesses");
    term.custom = custom_(std::ssize(table_.terms));
    const std::string where = " in " + term_name(table_, term);
    if (term.custom->size != features.rows()) refuse_other_map("its number of features" + where);
    if (term.custom->inputs != Dynamic && term.custom->inputs != width) {
      refuse_other_map("its number of inputs" + where);
    }
    expect((entries == 0 || entries == features.rows() * features.rows()) &&
               are_finite(term.penalty_root),
           "a penalty");
    if (term.custom->fingerprint != fingerprint) refuse_other_map("its fingerprint()" + where);
    if (!term.custom->gives(*term.custom, witnesses_in(term), features)) {
      refuse_other_map("its features at rows of the table," + where);
    }
  }

  Archive& reader_;
  CustomSource custom_;
  TermTable table_;
};

/// Writes the map, or checks that it is the saved one.
template <Archive A>
void match_terms(A& archive, const Terms& terms) {
  archive.label("map", "Terms");
  if constexpr (A::is_reading) {
    const auto custom = [&](Index k) {
      const auto& given = table_of(terms).terms;
      if (k >= std::ssize(given) || !given.data()[k].custom) refuse_other_map("its custom terms");
      return given.data()[k].custom;
    };
    if (TermsReader<A>(archive, custom).read() != terms) {
      refuse_other_map("its terms, or their knots, centres or levels");
    }
  } else {
    write_terms(archive, terms);
  }
}

}  // namespace blr::detail
