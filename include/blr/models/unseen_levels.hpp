#pragma once

// All the unseen levels of a random term share one spare weight, which is right for one input at a
// time. In a joint query, different levels must be independent. The spare weight is independent of
// all others, so each further level moves its share of it to new columns of the covariance's root.

#include <algorithm>
#include <vector>

#include "blr/batch/dense/projection.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/models/spare_weights.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

/// `spares` has the root's rows for those weights.
template <Real T>
void separate_levels(const SpareWeights<T>& shared, const Matrix<T>& spares, Matrix<T>& root) {
  const auto& levels = shared.rows_of_levels;
  const Index width = spares.rows();
  Matrix<T> own = Matrix<T>::Zero(width, width);  // a square root of their covariance
  own(0, 0) = spares.row(0).norm();
  if (width == 2) {
    const T share = own(0, 0) > 0 ? spares.row(1).dot(spares.row(0)) / own(0, 0) / own(0, 0) : 0;
    own(1, 0) = share * own(0, 0);
    own(1, 1) = (spares.row(1) - share * spares.row(0)).norm();
  }
  Index next = root.cols();
  root.conservativeResizeLike(Matrix<T>::Zero(root.rows(), next + width * std::ssize(levels)));
  for (const auto& level : levels) {
    for (const Index i : level.second) {
      for (Index k = 0; k < width; ++k) {
        const T feature = shared.features(i, k);
        root.row(i).head(spares.cols()) -= feature * spares.row(k);
        root.row(i).segment(next, width) += feature * own.row(k);
      }
    }
    next += width;
  }
}

/// `project_jointly`, for the rows and then a unit row for each of these features.
template <GaussianView G, Real T>
MaybeFault project_with_units(const G& gaussian, const RowSource<T>& rows,
                              const std::vector<Index>& features, T scale, Projection<T>& result) {
  Matrix<T> units = Matrix<T>::Zero(std::ssize(features), gaussian.size());
  for (Index i = 0; const Index feature : features) units(i++, feature) = 1;
  return gaussian.project_jointly(StackedSource<T>(rows, MatrixSource<T>(units)), scale, result);
}

template <GaussianView G, Real T>
MaybeFault project_with_units(const G& gaussian, SparseBatch<T> rows,
                              const std::vector<Index>& features, T scale, Projection<T>& result) {
  for (const Index feature : features) {
    rows.add(feature, 1);
    rows.end_row();
  }
  return gaussian.project_jointly(rows, scale, result);
}

template <GaussianView G, Real T, Class Rows>
MaybeFault project_apart(const G& gaussian, const Rows& rows,
                         const std::vector<SpareWeights<T>>& shared, T scale,
                         Projection<T>& result) {
  const Index count = rows.rows();
  std::vector<Index> features;
  for (const SpareWeights<T>& spare : shared) {
    for (Index k = 0; k < spare.features.cols(); ++k) features.push_back(spare.first + k);
  }
  // Together, so that their roots refer to one basis.
  const MaybeFault fault = project_with_units<G, T>(gaussian, rows, features, scale, result);
  if (fault || shared.empty()) return fault;
  const Matrix<T> spares = result.root.bottomRows(std::ssize(features));
  result.mean.conservativeResize(count);
  result.root.conservativeResize(count, Eigen::NoChange);
  for (Index first = 0; const SpareWeights<T>& spare : shared) {
    separate_levels<T>(spare, spares.middleRows(first, spare.features.cols()), result.root);
    first += spare.features.cols();
  }
  return std::nullopt;
}

/// One source, or two in turn, which must outlive the result.
template <bool IsSparse, Real T, Class First, Class... Second>
decltype(auto) stacked(const First& first, const Second&... second) {
  if constexpr (IsSparse) {
    SparseBatch<T> rows;
    first.list_rows(rows);
    (second.list_rows(rows), ...);
    return rows;
  } else if constexpr (sizeof...(Second) == 0) {
    return (first);
  } else {
    return StackedSource<T>(first, second...);
  }
}

/// `gaussian.project_jointly`, for the rows of one source, or of two in turn.
template <GaussianView G, FeatureMap Map, Real T, Class... Sources>
MaybeFault project_together(const G& gaussian, [[maybe_unused]] const Map& map, T scale,
                            Projection<T>& result, const Sources&... sources) {
  const auto& rows = stacked<IsSparseRow<typename G::Row>, T>(sources...);
  if constexpr (holds_terms<Map> && NumericFeatureMap<Map>) {
    const Index count = rows.rows();
    Matrix<T> inputs = Matrix<T>::Zero(count, std::max({sources.input_columns()...}));
    SpareFinder<T> spares;
    if (count > 0) {
      stacked<false, T>(sources.inputs()...)
          .read(0, block_at(inputs.data(), count, inputs.cols(), count), nullptr);
      spares.visit(map, inputs, 0);
    }
    return project_apart<G, T>(gaussian, rows, spares.found, scale, result);
  } else {
    return gaussian.project_jointly(rows, scale, result);
  }
}

}  // namespace blr::detail
