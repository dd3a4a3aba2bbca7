#pragma once

// The flat directions of different terms may coincide: a smooth has a linear part, and a column may
// be given twice. Each one that earlier ones explain gets a proper prior. That changes neither the
// fitted values nor the evidence, but only how the terms share their common effect.

#include <algorithm>
#include <cmath>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/tuning/clean_factor.hpp"
#include "blr/tuning/column_sizes.hpp"
#include "blr/tuning/terms/elimination.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class FlatDirections {
 public:
  /// The variances in `priors` have no effect on these directions. The data were rounded by
  /// `epsilon`.
  FlatDirections(Elimination<T>& solved, const TermPriors<T>& priors, T epsilon)
      : flats_(list_flats(priors)), factor_(flats_.size() + 2) {
    const GroupedData<T>& data = solved.data;
    const Vector<T> shifts = project(solved, priors, /*has_levels=*/false);
    const TriangleView<T> own = factor_.view();
    total_weight_ = own.pivots()[0];
    lengths_ = column_lengths<T>(own, 1, own.size());
    const RoundingLevel<T> level(data.row_counts, solved.factor.size(), total_weight_);
    wholes_ = rounding_ = Vector<T>::Zero(own.size());
    for (Index j = 1; j < own.size(); ++j) {
      wholes_(j) = std::hypot(lengths_(j), std::sqrt(total_weight_) * (own.row(0)[j] + shifts(j)));
      rounding_(j) =
          wholes_(j) * (j < target() ? level.of_features(epsilon) : level.of_target(epsilon));
    }
    if (data.partition.has_flat_levels) {
      project(solved, priors, /*has_levels=*/true);
      for (Index l = 0; l < data.partition.levels; ++l) {
        if (data.own(l, 0, 0) == 0) empty_levels_.push_back(l);
      }
      rank += data.partition.levels - empty_levels_.size();
    }
    for (Index j = 1; j < target(); ++j) {
      Flat& flat = flats_[j - 1];
      // A basis carries more rounding than an input does, and loses nothing by being pinned.
      const T least = flat.is_part ? static_cast<T>(1e-6L) : static_cast<T>(1e-11L);
      flat.is_open = is_explained(j, least * lengths_(j));
      if (flat.is_open) clear_pivot(factor_.view(), j);
      rank += flat.is_open ? 0 : 1;
    }
    fit_target = is_explained(target(), 0);
  }

  Index rank = 1;  ///< with the intercept
  bool fit_target = false;

  [[nodiscard]] bool has_constant_target() const {
    return lengths_(target()) <= rounding_(target());
  }
  [[nodiscard]] T target_rounding() const { return rounding_(target()); }
  [[nodiscard]] T target_variance() const { return mean_square(target()); }
  [[nodiscard]] T typical_weight(T rows) const { return total_weight_ / rows; }

  /// The flat part of a penalised term is pinned near 0, so that the others keep narrow intervals.
  /// A slope or a level may yet be told apart by later rows, so its effect has `effect_variance`
  /// over σ². Returns whether there is one of those.
  bool close_open(TermPriors<T>& priors, T effect_variance) const {
    constexpr T pin = 1 << 24;
    for (TermPrior<T>& term : priors.terms) {
      if (!term.place.is_eliminated) continue;
      for (const Index level : empty_levels_) term.flat_precisions(level) = 1 / effect_variance;
    }
    bool has_broad = !empty_levels_.empty();
    for (Index j = 1; j < target(); ++j) {
      const Flat& flat = flats_[j - 1];
      if (!flat.is_open) continue;
      priors.terms[flat.term].flat_precisions(flat.coordinate) =
          mean_square(j) * (flat.is_part ? pin * total_weight_ : 1 / effect_variance);
      has_broad = has_broad || !flat.is_part;
    }
    return has_broad;
  }

  /// Gives all of them one variance, on the scale at which each column has the length 1.
  void shrink_all(TermPriors<T>& priors) const {
    for (Index j = 1; j < target(); ++j) {
      priors.terms[flats_[j - 1].term].flat_precisions(flats_[j - 1].coordinate) =
          mean_square(j) * total_weight_;
    }
    priors.shrinks_flats = true;
    ++priors.parameters;
  }

 private:
  struct Flat {
    Index term;
    Index coordinate;
    bool is_part;  ///< of a term that has a penalty too
    bool is_open = false;
  };

  /// The terms that were asked for by name come first, and so keep their effects.
  static List<Flat> list_flats(const TermPriors<T>& priors) {
    List<Flat> flats;
    for (const bool is_part : {false, true}) {
      for (Index k = 0; k < priors.terms.size(); ++k) {
        const TermPrior<T>& term = priors.terms[k];
        if (term.place.is_eliminated) continue;
        for (Index j = 0; (term.parameters() > 0) == is_part && j < term.width; ++j) {
          if (term.is_flat(j)) flats.push_back({k, j, is_part});
        }
      }
    }
    return flats;
  }

  [[nodiscard]] Index target() const { return flats_.size() + 1; }

  /// About the mean; or about 0 if the column has not varied; or 1.
  [[nodiscard]] T mean_square(Index j) const {
    const T length = lengths_(j) > 16 * rounding_(j) ? lengths_(j) : wholes_(j);
    return length * length > min_reliable<T> ? length * length / total_weight_ : 1;
  }

  /// Fills the factor of the intercept, the flat directions and the target; returns their shifts.
  Vector<T> project(Elimination<T>& solved, const TermPriors<T>& priors, bool has_levels) {
    if (!solved.solve(priors, has_levels)) raise("fit", sums_overflow);
    const ConstTriangleView<T> factor = solved.factor.view();
    factor_ = Triangle<T>(factor_.size());
    Matrix<T> rows = Matrix<T>::Zero(factor.size(), factor_.size());
    Vector<T> shifts = Vector<T>::Zero(factor_.size());
    const auto add = [&](Index to, Index from, T share) {
      for (Index i = 0; i < from; ++i) rows(i, to) += share * factor.row(i)[from];
      rows(from, to) += share;
      shifts(to) += share * solved.data.shifts(from);
    };
    add(0, 0, 1);
    add(target(), factor.size() - 1, 1);
    for (Index j = 1; j < target(); ++j) {
      const Flat& flat = flats_[j - 1];
      const TermPrior<T>& term = priors.terms[flat.term];
      if (!term.has_basis()) add(j, term.place.first + flat.coordinate, 1);
      for (Index i = 0; i < term.basis.rows(); ++i) {
        add(j, term.place.first + i, term.basis(i, flat.coordinate));
      }
    }
    if (!absorb_batch(factor_.view(), MatrixSource<T>(rows, factor.pivots()))) {
      raise("fit", sums_overflow);
    }
    return shifts;
  }

  /// Whether what is left of column j is below `least`, or is the rounding of the columns involved.
  [[nodiscard]] bool is_explained(Index j, T least) const {
    constexpr T plainly_independent = static_cast<T>(1e-2L);
    const T left = std::sqrt(factor_.view().pivots()[j]);
    if (left <= std::max(least, rounding_(j))) return true;
    if (left > plainly_independent * lengths_(j)) return false;
    Vector<T> coefficients(j);
    regress(factor_.view(), j, coefficients.data(), j);
    T inherited = rounding_(j);
    for (Index k = 1; k < j; ++k) inherited = std::hypot(inherited, coefficients(k) * rounding_(k));
    return left <= inherited;
  }

  List<Flat> flats_;
  List<Index> empty_levels_;  // of an eliminated factor, which comes before all of `flats_`
  Triangle<T> factor_;
  T total_weight_ = 0;
  Vector<T> lengths_;  // about the mean
  Vector<T> wholes_;
  Vector<T> rounding_;
};

}  // namespace blr::detail
