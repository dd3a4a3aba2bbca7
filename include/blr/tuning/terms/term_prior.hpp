#pragma once

// The prior of one term, as a function of its hyper-parameters ρ. It is diagonal in coordinates u,
// and v = √precision · u has the covariance σ² I. There each derivative of the covariance is a
// sparse symmetric matrix E: a `Direction`.
//
//   one variance   ρ is the log of variance / σ², and E = I
//   a surface      E₁ and E₂ are each penalty's share of the precision
//   a random line  the covariance of the standardised intercept and slope has the log eigenvalues
//                  ρ₁ and ρ₂, and axes at the angle ρ₃; so every singular covariance is a limit

#include <algorithm>
#include <cmath>

#include "blr/factor/rotations.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/tuning/terms/partition.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct Direction {
  struct Entry {
    Index row;
    Index column;
    T value;
  };

  bool is_eliminated = false;  ///< then the entries are those of every level's block
  List<Entry> entries{};
};

template <Real T>
struct TermPrior {
  Partition::Place place;
  Index first;    ///< among the weights
  Index width;    ///< of the block that all below describe
  Index repeats;  ///< of that block
  bool is_line;
  T centre;  ///< of a line's column
  T spread;
  Index parameter = 0;  ///< where its own start in ρ

  Matrix<T> basis;            ///< θ = basis · u; empty for the identity
  Matrix<T> coordinates;      ///< its inverse
  Matrix<T> penalties;        ///< a column of diagonal entries for each variance
  Vector<T> flat_precisions;  ///< of flat coordinates that the data leave open; else 0

  Vector<T> variances;  ///< over σ²
  Vector<T> precisions;

  TermPrior(const Terms& terms, Index k, Partition::Place at)
      : place(at),
        first(terms.info(k).first),
        width(width_of(terms.info(k))),
        repeats(terms.info(k).size / std::max<Index>(width, 1)),
        is_line(terms.info(k).kind == TermKind::random_line),
        centre(static_cast<T>(terms.info(k).centre)),
        spread(static_cast<T>(terms.info(k).spread)),
        flat_precisions(Vector<T>::Zero(width)) {
    TermPenalty<T> penalty = terms.penalty<T>(k);
    basis = std::move(penalty.basis);
    coordinates = std::move(penalty.coordinates);
    penalties.resize(width, std::ssize(penalty.diagonals));
    for (Index m = 0; m < penalties.cols(); ++m) {
      std::copy_n(penalty.diagonals.data()[m].data(), width, penalties.col(m).data());
    }
    if (is_line) turn(0);
  }

  /// A surface has a third, which is held at 0. Its direction E₁E₂ gives the second derivatives.
  [[nodiscard]] Index parameters() const { return penalties.cols() == 2 ? 3 : penalties.cols(); }
  [[nodiscard]] bool has_basis() const { return basis.size() > 0; }
  [[nodiscard]] bool is_flat(Index j) const { return (penalties.row(j).array() == 0).all(); }

  /// Blocks that lie in a level or in the dense part.
  [[nodiscard]] Index placed_repeats() const { return place.is_eliminated ? 1 : repeats; }

  /// Of an eliminated term. A factor's one block spans all levels.
  [[nodiscard]] Index level_width() const { return is_line ? 2 : 1; }

  /// v over u. A flat coordinate keeps its scale.
  [[nodiscard]] T scale(Index j) const { return precisions(j) > 0 ? std::sqrt(precisions(j)) : 1; }

  void move_to(const Vector<T>& point, T flat_variance) {
    variances.resize(penalties.cols());
    precisions = flat_precisions / flat_variance;
    for (Index m = 0; m < variances.size(); ++m) {
      variances(m) = std::exp(point(parameter + m));
      add_scaled(precisions.data(), 1 / variances(m), penalties.col(m).data(), width);
    }
    if (is_line) turn(point(parameter + 2));
  }

  /// The derivative in its i-th parameter is `rate(i)` times `direction(i)`.
  [[nodiscard]] T rate(Index i) const {
    if (i < 2) return 1;
    return is_line ? axis_ratio() - 1 / axis_ratio() : 0;
  }

  [[nodiscard]] Direction<T> direction(Index i) const {
    Direction<T> result{place.is_eliminated};
    for (Index r = 0, at = place.first; r < placed_repeats(); ++r, at += width) {
      for (Index j = 0; j < width; ++j) {
        if (is_line && i == 2) {
          result.entries.push_back({at + j, at + 1 - j, 1});
        } else if (const T value = i < 2 ? share(j, i) : share(j, 0) * share(j, 1); value > 0) {
          result.entries.push_back({at + j, at + j, value});
        }
      }
    }
    return result;
  }

  /// Given a linear function's values x at its directions, that function at each second derivative.
  [[nodiscard]] Matrix<T> at_second_derivatives(const T* x) const {
    Matrix<T> result = Matrix<T>::Zero(parameters(), parameters());
    for (Index m = 0; m < variances.size(); ++m) result(m, m) = x[m];
    if (is_line) {
      const T ratio = axis_ratio();
      result(0, 2) = result(2, 0) = ratio * x[2];
      result(1, 2) = result(2, 1) = -x[2] / ratio;
      result(2, 2) = 2 * rate(2) * (ratio * x[1] - x[0] / ratio);
    } else if (variances.size() == 2) {
      result(0, 1) = result(1, 0) = 2 * x[2];
      result(0, 0) -= 2 * x[2];
      result(1, 1) -= 2 * x[2];
    }
    return result;
  }

 private:
  [[nodiscard]] T axis_ratio() const { return std::sqrt(variances(0) / variances(1)); }

  [[nodiscard]] T share(Index j, Index m) const {
    return penalties(j, m) > 0 ? penalties(j, m) / variances(m) / precisions(j) : 0;
  }

  void turn(T angle) {
    const T c = std::cos(angle);
    const T s = std::sin(angle);
    basis.resize(2, 2);
    coordinates.resize(2, 2);
    for (Index j = 0; j < 2; ++j) {
      const T along = j == 0 ? c : -s;
      const T across = j == 0 ? s : c;
      coordinates(j, 0) = along;
      coordinates(j, 1) = along * centre + across * spread;
      basis(1, j) = across / spread;
      basis(0, j) = along - centre * basis(1, j);
    }
  }
};

/// The priors of all terms, and the vector ρ of their parameters.
template <Real T>
struct TermPriors {
  List<TermPrior<T>> terms;
  Index parameters = 0;
  /// With no fewer flat directions than rows, those share one more variance, which comes last.
  bool shrinks_flats = false;

  TermPriors(const Terms& map, const Partition& partition) {
    for (Index k = 0; k < map.term_count(); ++k) {
      terms.emplace_back(map, k, partition.places[k]).parameter = parameters;
      parameters += terms.back().parameters();
    }
  }

  void move_to(const Vector<T>& point) {
    const T flat_variance = shrinks_flats ? std::exp(point(parameters - 1)) : 1;
    for (TermPrior<T>& term : terms) term.move_to(point, flat_variance);
  }

  /// One for each parameter.
  [[nodiscard]] List<Direction<T>> directions() const {
    List<Direction<T>> result;
    Direction<T> flats;
    for (const TermPrior<T>& term : terms) {
      for (Index i = 0; i < term.parameters(); ++i) result.push_back(term.direction(i));
      for (Index j = 0; shrinks_flats && j < term.width; ++j) {
        const Index at = term.place.first + j;
        if (term.is_flat(j)) flats.entries.push_back({at, at, 1});
      }
    }
    if (shrinks_flats) result.push_back(std::move(flats));
    return result;
  }
};

}  // namespace blr::detail
