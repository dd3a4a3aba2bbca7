#pragma once

// The pass over some rows that sums their products, in chunks whose sums are added in order.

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
#include "blr/rows/column_reader.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// The relative error of the Gram route is about epsilon / independence: at most 2e-11 for double
/// panels, and 1.5e-5 for float ones.
template <Real Work>
inline constexpr double min_gram_independence = std::same_as<Work, float> ? 1.0 / 128 : 1e-5;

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

/// Either change of columns, so that the pass is compiled once for both.
template <Real Work, Real T, KernelBackend Backend>
struct ChosenChange {
  const Centring<Work, T, Backend>* centring = nullptr;
  const Preconditioning<T, Backend>* preconditioning = nullptr;

  explicit ChosenChange(const Centring<Work, T, Backend>& change) : centring(&change) {}
  explicit ChosenChange(const Preconditioning<T, Backend>& change) : preconditioning(&change) {}

  template <Real Scalar>
  void read(ColumnReader<Work, Scalar>& reader, Index first, Index end, Prefetcher& ahead) const {
    if constexpr (std::same_as<Work, T>) {
      if (preconditioning) return preconditioning->read(reader, first, end);
    }
    centring->read(reader, first, end, ahead);
  }
};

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
  template <Real T, KernelBackend Backend>
  [[nodiscard]] bool add_to_gram(Gram<T, Backend>& total,
                                 const ChosenChange<Work, T, Backend>& change) const {
    // With packs as wide as a line, a table that needs no panel gains from outer products sooner.
    constexpr Index fewest_packed = 16 + line_count<Work>;
    const bool is_in_place = change.centring && total.size() >= fewest_packed &&
                             change.centring->is_made_in_place(source);
    if (total.is_narrow() && !(is_in_place && end - first > 4 * panel_rows<Work> &&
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
    // A few slivers of a third of a panel stay in the first-level cache.
    constexpr Index most_cached = 80;
    const Index parts = is_in_place && total.size() <= most_cached ? 3 : 1;
    const Index depth = std::min(panel_rows<Work> / parts, round_up(end - first, line_count<Work>));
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
          if (is_in_place && !worker.table) change.centring->make_in_place(source, worker.table);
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
    if constexpr (requires { change.centring->try_add_tiny(sums, reader, rows); }) {
      if (change.centring && change.centring->try_add_tiny(sums, reader, rows)) return;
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

}  // namespace blr::detail
