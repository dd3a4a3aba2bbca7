#pragma once

// The fast route for a batch: compute A + XᵀX and its Cholesky factor. That squares the condition
// number, so the result is checked, and discarded if it is too ill-conditioned.

#include <algorithm>
#include <atomic>
#include <concepts>
#include <optional>

#include "blr/batch/dense/centring.hpp"
#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/packed_gram.hpp"
#include "blr/batch/dense/preconditioning.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/column_reader.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// The relative error of the route is about epsilon / independence: at most 2e-11 for double
/// panels, and 1.5e-5 for float ones.
template <Real Work>
inline constexpr double min_gram_independence = std::same_as<Work, float> ? 1.0 / 128 : 1e-5;

/// Centring rounds a column by epsilon times what it subtracts. In float that must stay far below
/// the centred values, so the uncentred columns must be this independent too.
inline constexpr double min_float_independence = 0x1p-22;

/// For a single panel the stable route is little slower, so the bound is stricter.
inline constexpr double min_panel_independence = 1e-3;

/// Adds A to a Gram matrix, as the rows of its root. Products between targets may be left out.
template <Real T, KernelBackend Backend>
void add_factor(Gram<T, Backend>& gram, ConstTriangleView<T> factor, Index features) {
  const Index size = factor.size();
  const auto links_features = [&](Index i) {
    const T* const u = factor.row(i);
    return i < features && std::any_of(u + i + 1, u + features, [](T entry) { return entry != 0; });
  };
  for (Index first = 0; first < factor.height(); first += panel_rows<T>) {
    const Index end = std::min(first + panel_rows<T>, factor.height());
    Index linked = first;
    while (linked < end && !links_features(linked)) ++linked;
    if (linked < end) {
      Panel<T> panel(end - first, size);
      write_root_rows(factor, first, panel.start(end - first));
      gram.add(panel.columns(), {first, size});
      continue;
    }
    // Through the kernel, a diagonal prior would cost as much as size / 3 rows of data.
    for (Index i = first; i < end; ++i) {
      const T pivot = factor.pivots()[i];
      const T* const u = factor.row(i);
      gram.row(i)[i] += pivot;
      for (Index j = std::max(features, i + 1); j < size; ++j) {
        gram.row(i)[j] += pivot * u[j];
        gram.diagonal(j) += pivot * u[j] * u[j];
      }
    }
  }
  for (Index j = factor.height(); j < size; ++j) gram.diagonal(j) += factor.pivots()[j];
}

/// Whether the first half of the columns of a large Gram matrix are already too nearly dependent,
/// with an allowance for its few rows. That costs an eighth of a factorisation.
template <Real Work, Real T, KernelBackend Backend>
bool starts_dependent(Gram<T, Backend>& gram) {
  constexpr Index fewest_columns = 128;
  constexpr T understatement = 16;
  const Index size = gram.height() / 2;
  if (size < fewest_columns) return false;
  Gram<T, Backend> corner(size);
  for (Index i = 0; i < size; ++i) {
    std::copy_n(gram.row(i) + i, size - i, corner.row(i) + i);
    // A column that has been zero so far tells nothing.
    if (corner.diagonal(i) == 0) corner.diagonal(i) = 1;
  }
  Triangle<T> factor(size);
  return !corner.factor_into(factor.view(), size) ||
         understatement * independence<T>(factor.view(), 0, size) < min_gram_independence<Work>;
}

/// Rows `first` to `end` - 1 of a source, to be read in panels of Work.
template <Real Work, Real Scalar>
struct RowRange {
  const RowSource<Scalar>& source;
  Index first;
  Index end;

  /// Adds the rows, in changed columns, to a Gram matrix or a part of one.
  template <Class Sums, Class Change>
  void add_to(Sums& total, const Change& change) const {
    struct Worker {
      ColumnReader<Work, Scalar> reader;
      std::optional<Sums> sums;
    };
    const Chunks chunks = chunks_for(total.size(), total.height());
    run_in_order(
        chunks.count(),
        [&] {
          return Worker{{source, total.size()}, std::nullopt};
        },
        [&](Worker& worker, Index chunk) {
          if (chunk > 0 && !worker.sums) worker.sums.emplace(total.blank());
          add_panels(chunk > 0 ? *worker.sums : total, worker.reader, change,
                     {chunks.first(chunk), chunks.end(chunk)});
        },
        [&](Worker& worker, Index chunk) {
          if (chunk > 0) total.drain(*worker.sums);
        },
        source.is_thread_safe());
  }

  /// The same for a whole Gram matrix, by the tile that suits it. False if it gives up early, since
  /// the first rows show that the columns are too nearly dependent.
  template <Real T, KernelBackend Backend, Class Change>
  [[nodiscard]] bool add_to_gram(Gram<T, Backend>& total, const Change& change) const {
    // With packs as wide as a line, a table that needs no panel gains from outer products sooner.
    constexpr Index fewest_packed = 16 + line_count<Work>;
    constexpr bool centres = std::same_as<Change, Centring<Work, T, Backend>>;
    bool is_in_place = false;
    if constexpr (centres) {
      is_in_place = total.size() >= fewest_packed && change.is_made_in_place(source);
    }
    if (total.height() <= narrow_height &&
        !(is_in_place && end - first > panel_rows<Work> &&
          tile_shape<Backend, Work>().lanes == line_count<Work>)) {
      add_to(total, change);
      return true;
    }
    struct Worker {
      ColumnReader<Work, Scalar> reader;
      PackedGram<Work, T, Backend> sums;
      std::optional<StoredTable<Work>> table;
    };
    const Chunks chunks = chunks_for(total.size(), total.height());
    const Index depth = std::min(panel_rows<Work>, round_up(end - first, line_count<Work>));
    std::atomic<bool> is_hopeless = false;
    run_in_order(
        chunks.count(),
        [&] {
          return Worker{
              {source, total.size()}, {total.size(), total.height(), depth}, std::nullopt};
        },
        [&](Worker& worker, Index chunk) {
          if (is_hopeless) return;
          Index next = chunks.first(chunk);
          const Index stop = chunks.end(chunk);
          if constexpr (centres) {
            if (is_in_place && !worker.table) change.make_in_place(source, worker.table);
          }
          if (const Index whole = (stop - next) & -line_count<Work>; worker.table && whole > 0) {
            worker.sums.add(*worker.table, {next, next + whole});
            next += whole;
          }
          add_panels(worker.sums, worker.reader, change, {next, stop});
        },
        [&](Worker& worker, Index chunk) {
          if (is_hopeless) return;
          worker.sums.drain_into(total);
          if (chunk == 0 && chunks.count() > 1) is_hopeless = starts_dependent<Work>(total);
        },
        source.is_thread_safe());
    return !is_hopeless;
  }

  template <Class Sums, Class Change>
  static void add_panels(Sums& sums, ColumnReader<Work, Scalar>& reader, const Change& change,
                         IndexRange rows) {
    if constexpr (requires { change.try_add_tiny(sums, reader, rows); }) {
      if (change.try_add_tiny(sums, reader, rows)) return;
    }
    for (Index next = rows.first; next < rows.end; next += panel_rows<Work>) {
      Prefetcher ahead = reader.upcoming(next + panel_rows<Work>);
      // Weights come second, since a shift is exact on the values as they were given.
      change.read(reader, next, rows.end, ahead);
      reader.apply_weights();
      sums.add(reader.columns(), ahead);
    }
  }

  /// Adding up two Gram matrices costs as much as some tens of rows, so chunks are long unless that
  /// leaves fewer than four.
  [[nodiscard]] Chunks chunks_for(Index size, Index height) const {
    return chunks_of_panels<Work>(first, end, size,
                                  std::clamp((end - first) / 4, height, 8 * height));
  }

  /// Whether a column's sum of squares has neither overflowed nor lost terms to underflow.
  template <Real T>
  [[nodiscard]] bool is_sound(T squares) const {
    return squares >= static_cast<T>(end - first) * min_reliable<Work> && squares <= max_trace<T>;
  }
};

/// Turns a copy of the factor into that of A and the row range, in changed columns. False if a
/// value is not finite. Where the columns are ill-conditioned, it may be false too, or a pivot may
/// come out negative.
template <KernelBackend Backend, Real Work, Real Scalar, Real T, Class Change>
[[nodiscard]] bool factor_changed(TriangleView<T> outcome, const RowRange<Work, Scalar>& rows,
                                  Index features, const Change& change) {
  change.apply(outcome);
  Gram<T, Backend> gram(outcome.size(), outcome.height());
  add_factor<T>(gram, outcome, features);
  if (!rows.add_to_gram(gram, change)) return false;
  for (Index i = 0; i < outcome.size(); ++i) {
    if (!rows.is_sound(gram.diagonal(i))) return false;
  }
  static_cast<void>(gram.factor_into(outcome, features));
  return true;
}

/// Undoes the change, and replaces the factor by the outcome, unless that would overflow or the
/// change cancelled too many digits for panels of Work.
template <Real Work, Real T, Class Change>
[[nodiscard]] bool accept(TriangleView<T> outcome, const Change& change, TriangleView<T> factor) {
  change.undo(outcome);
  if constexpr (std::same_as<Work, float>) {
    if (independence<T>(outcome, 0, factor.size()) < min_float_independence) return false;
  }
  if (!recompute_trace(outcome)) return false;
  copy_triangle(outcome, factor);
  return true;
}

/// One step of iterative refinement, for an outcome that is accurate except in its one target,
/// which the features explain almost exactly. A second pass of O(size) a row subtracts the fitted
/// part and recomputes the last column. Returns the unexplained share of the target's squares.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
T refine_target(TriangleView<T> outcome, ConstTriangleView<T> factor,
                const RowRange<Work, Scalar>& rows, Centring<Work, T, Backend>& centring) {
  const Index size = factor.size();
  const Index last = size - 1;
  Vector<T> slopes(last);
  regress<T>(outcome, last, slopes.data(), last);
  centring.explain(slopes, last);

  Triangle<T> before(factor);
  centring.apply(before.view());
  LastProducts<T, Backend> products(size);
  T* const sums = products.data();
  sums[last] = factor.pivots()[last];
  for (Index i = 0; i < last; ++i) {
    const T weighted = factor.pivots()[i] * before.view().row(i)[last];
    sums[i] += weighted;
    add_scaled(sums + i + 1, weighted, before.view().row(i) + i + 1, last - i);
  }
  rows.add_to(products, centring);
  if (!rows.is_sound(sums[last])) return 0;

  RowBuffer<T> z(size);
  const T explained = solve_forward<Backend, T>(outcome, products.data(), z.work(), last);
  for (Index i = 0; i < last; ++i) outcome.row(i)[last] = z.work()[i] / outcome.pivots()[i];
  outcome.pivots()[last] = sums[last] - explained;
  return outcome.pivots()[last] / sums[last];
}

/// Absorbs a row range in centred columns; `sample` has some of its rows, weighted. Returns false,
/// with A unchanged, if the columns turn out less independent than `least`, or a value is not
/// finite. No pivot may be infinite.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_centred(TriangleView<T> factor, const RowRange<Work, Scalar>& rows,
                               const Block<Work>& sample, Index targets, double least) {
  const Index features = factor.size() - targets;
  Centring<Work, T, Backend> centring(factor, features, sample);
  Triangle<T> copy(factor);
  const TriangleView<T> outcome = copy.view();
  if (!factor_changed<Backend>(outcome, rows, features, centring)) return false;
  if (independence<T>(outcome, 0, factor.size()) < least) {
    const T of_features = targets == 1 ? independence<T>(outcome, 0, features) : 0;
    if (of_features < least) return false;
    if (!(of_features * refine_target<Backend, Work, Scalar, T>(outcome, factor, rows, centring) >=
          least)) {
      return false;
    }
  }
  return accept<Work>(outcome, centring, factor);
}

/// `try_centred` for rows `first` to `end` - 1 of a reader's source.
template <KernelBackend Backend, Real Work, Real Scalar, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, PanelReader<Work, Scalar>& reader,
                                  Index first, Index end, Index targets = 1) {
  reader.read(first, end);
  reader.apply_weights();
  return try_centred<Backend>(factor, RowRange<Work, Scalar>{reader.source(), first, end},
                              reader.panel().block(), targets, min_gram_independence<Work>);
}

/// The same for one panel, which it leaves as it is.
template <KernelBackend Backend, Real T>
[[nodiscard]] bool try_gram_route(TriangleView<T> factor, Panel<T>& panel, Index targets) {
  const MatrixSource<T> held(panel.columns(), factor.size());
  return try_centred<Backend>(factor, RowRange<T, T>{held, 0, held.rows()}, panel.block(), targets,
                              min_panel_independence);
}

/// The same with preconditioned columns, for one target. Its error is that of reflections over the
/// root of the independence, hence the strict bound.
template <KernelBackend Backend, Real Scalar, Real T>
[[nodiscard]] bool try_preconditioned_route(TriangleView<T> factor, PanelReader<T, Scalar>& reader,
                                            Index first, Index end) {
  const Preconditioning<T, Backend> change(factor);
  Triangle<T> outcome(factor);
  return factor_changed<Backend>(outcome.view(), RowRange<T, Scalar>{reader.source(), first, end},
                                 factor.size() - 1, change) &&
         32 * independence<T>(outcome.view(), 0, factor.size()) >= 1 &&
         accept<T>(outcome.view(), change, factor);
}

}  // namespace blr::detail
