#pragma once

// Which rows of a query use the spare weight of a random term, wherever in the map its Terms is.

#include <concepts>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "blr/models/learning_map.hpp"

namespace blr::inline BLR_ABI::detail {

/// The one or two spare weights of a term, if several unseen levels share them.
template <Real T>
struct SpareWeights {
  Index first;         ///< among the map's weights
  Matrix<T> features;  ///< of each row, if its level is unseen
  std::map<T, std::vector<Index>> rows_of_levels;
};

/// Walks a map and its parts. `first` is the place of a part's weight 0 in the whole.
template <Real T>
class SpareFinder {
 public:
  std::vector<SpareWeights<T>> found;

  /// Any other map holds no Terms, or else mixes its features beyond recovery.
  template <FeatureMap Map>
  void visit(const Map& /*map*/, const Matrix<T>& /*inputs*/, Index /*first*/) {}

  void visit(const Terms& terms, const Matrix<T>& inputs, Index first) {
    for (const TermBasis& term : table_of(terms).terms) {
      if (!term.is_random()) continue;
      const Index width = term.run_count();
      SpareWeights<T> spare{
          first + term.first + term.size - width, Matrix<T>::Ones(inputs.rows(), width), {}};
      if (term.columns.size() > 1) spare.features.col(width - 1) = inputs.col(term.columns[1]);
      for (Index i = 0; i < inputs.rows(); ++i) {
        const T level = inputs(i, term.columns[0]);
        if (term.level_index->find(static_cast<double>(level)) >= 0) continue;
        spare.rows_of_levels[level].push_back(i);
      }
      if (spare.rows_of_levels.size() > 1) found.push_back(std::move(spare));
    }
  }

  template <bool Intercept, FeatureMap... Maps>
  void visit(const Concatenation<Intercept, Maps...>& map, const Matrix<T>& inputs, Index first) {
    first += Intercept ? 1 : 0;
    const auto visit_part = [&]<class Part>(const Part& part) {
      this->visit(part, inputs, first - intercepts<Part>);
      first += varying_count(part);
    };
    std::apply([&](const Maps&... parts) { (visit_part(parts), ...); }, map.parts());
  }

  template <NumericFeatureMap Map>
  void visit(const ColumnSelection<Map>& map, const Matrix<T>& inputs, Index first) {
    Matrix<T> selected(inputs.rows(), std::ssize(map.columns()));
    for (Index k = 0; const Index column : map.columns()) selected.col(k++) = inputs.col(column);
    visit(map.map(), selected, first);
  }

  /// The shift is common to all rows, so only the scale matters.
  template <FeatureMap Map>
  void visit(const Standardized<Map>& map, const Matrix<T>& inputs, Index first) {
    const Index before = std::ssize(found);
    visit(map.map(), inputs, first);
    const Vector<double> scales = map.scale();
    for (Index i = before; i < std::ssize(found); ++i) {
      SpareWeights<T>& spare = found.data()[i];
      for (Index k = 0; k < spare.features.cols(); ++k) {
        spare.features.col(k) /= static_cast<T>(scales(spare.first - first - intercepts<Map> + k));
      }
    }
  }

  template <NumericFeatureMap Outer, NumericFeatureMap Inner>
  void visit(const Composition<Outer, Inner>& map, const Matrix<T>& inputs, Index first) {
    const Index count = varying_count(map.inner());
    if constexpr (KeepsInputs<Outer>) {
      visit(map.inner(), inputs, first + map.size() - feature_count(map.inner()));
    } else if constexpr (holds_terms<Outer>) {
      const Matrix<T> inner = design_matrix<T>(map.inner(), inputs).rightCols(count);
      visit(map.outer(), inner, first + map.size() - feature_count(map.outer()));
    }
  }
};

}  // namespace blr::detail
