#pragma once

// A symmetric matrix, with a block for each pair of runs. A row touches 4×4 entries of a block,
// which lie together and aligned: the block has a strip, four wide, for each start of the second
// run. Strips overlap in the matrix, but not in memory, where a load after such a store would
// stall.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "blr/batch/runs/run_panel.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class PairTable {
 public:
  /// Zeros, for the pairs in which one run is `first` or later. The runs must outlive this.
  explicit PairTable(std::span<const RunShape> runs, Index first = 0) : runs_(runs) {
    std::size_t size = 0;
    for (Index later = first; later < std::ssize(runs); ++later) {
      for (Index earlier = 0; earlier <= later; ++earlier) {
        const bool is_swapped = shape(earlier).width > shape(later).width;
        Pair pair{is_swapped ? later : earlier, is_swapped ? earlier : later, 0, size};
        const RunShape& a = shape(pair.a);
        const RunShape& b = shape(pair.b);
        // Runs that start together need only the diagonal of the block.
        pair.strip = b.width * (a.leader == b.leader ? a.width - 1 : std::ssize(a.columns));
        const Index last = pair.at(start_count(a) - 1, start_count(b) - 1, b.width);
        size += static_cast<std::size_t>(round_up(last + a.width * b.width, line_count<T>));
        pairs_.push_back(pair);
      }
    }
    values_.resize(size);
  }

  [[nodiscard]] Index size() const { return std::ssize(values_); }

  /// Adds the outer product of each row with itself.
  void add(RunPanel<T>& panel) {
    for_each_pair(values_.data(), panel,
                  []<Packed P, int Width>(Registers<P>, std::integral_constant<int, Width>,
                                          const Operands<T>& rows) BLR_INLINE_LAMBDA {
                    if (Width == wide_run && rows.is_fixed) return add_in_registers<P, Width>(rows);
                    for (Index i = 0; i < rows.count; ++i) {
                      add_row<P, Width>(rows, i, rows.entries(i));
                    }
                  });
  }

  /// Adds another table of the same runs, and clears it.
  void drain(PairTable& other) {
    Eigen::Map<Vector<T>> theirs(other.values_.data(), size());
    Eigen::Map<Vector<T>>(values_.data(), size()) += theirs;
    theirs.setZero();
  }

  /// Sets `to` to the sum over each row's pairs of the entry times both values.
  void quadratic_forms(RunPanel<T>& panel, T* to) const {
    T* const sums = panel.clear_sums();
    for_each_pair(values_.data(), panel,
                  [sums]<Packed P, int Width>(Registers<P>, std::integral_constant<int, Width>,
                                              const Operands<const T>& rows) BLR_INLINE_LAMBDA {
                    for (Index i = 0; i < rows.count; ++i) {
                      add_form<P, Width>(rows, i, sums + wide_run * i);
                    }
                  });
    panel.write_sums(to, 1);
  }

  /// Calls `visit(row, column, entry, is_mirrored)`. A place may come several times, and from
  /// either triangle. Only the block of a run with itself is mirrored: it has both triangles.
  template <std::invocable<Index, Index, T&, bool> Visit>
  void for_each_entry(const Visit& visit) {
    for (const Pair& pair : pairs_) {
      const RunShape& a = shape(pair.a);
      const RunShape& b = shape(pair.b);
      const bool start_together = a.leader == b.leader;
      for (Index start = 0; start < start_count(b); ++start) {
        const Index first = start_together ? start : 0;
        const Index end = start_together ? start + a.width : std::ssize(a.columns);
        T* entry = values_.data() + pair.offset + pair.at(first, start, b.width);
        for (Index slot = first; slot < end; ++slot) {
          const int row = a.columns.data()[slot];
          for (const int column :
               std::span(b.columns.data() + start, b.columns.data() + start + b.width)) {
            if (std::min(row, column) != no_column) visit(row, column, *entry, pair.a == pair.b);
            ++entry;
          }
        }
      }
    }
  }

 private:
  /// Run b is at least as wide as run a.
  struct Pair {
    Index a;
    Index b;
    Index strip;
    std::size_t offset;

    [[nodiscard]] BLR_INLINE Index at(Index start_a, Index start_b, Index width_b) const {
      return start_b * strip + start_a * width_b;
    }
  };

  template <Real Entry>
  struct Operands {
    Pair pair;
    Entry* block;
    const int* starts_a;
    const int* starts_b;
    const T* a;
    const T* b;
    Index width_b;
    Index count;
    bool is_fixed;  // neither run has a second start

    [[nodiscard]] BLR_INLINE Entry* entries(Index i) const {
      return block + pair.at(starts_a[i], starts_b[i], width_b);
    }
  };

  [[nodiscard]] BLR_INLINE const RunShape& shape(Index run) const { return runs_.data()[run]; }
  BLR_INLINE static Index start_count(const RunShape& run) {
    return std::ssize(run.columns) - run.width + 1;
  }

  /// Calls `kernel(the pack for run b, the width of run a, operands)`.
  template <Real Entry, Class Kernel>
  void for_each_pair(Entry* values, RunPanel<T>& panel, const Kernel& kernel) const {
    Fastest::run<T, 32>([&]<Packed P>(Registers<P> wide) BLR_INLINE_LAMBDA {
      for (const Pair& pair : pairs_) {
        const RunShape& a = shape(pair.a);
        const RunShape& b = shape(pair.b);
        const auto operands = [&](Index width_b) BLR_INLINE_LAMBDA {
          return Operands<Entry>{pair,
                                 values + pair.offset,
                                 panel.starts(pair.a),
                                 panel.starts(pair.b),
                                 panel.values(pair.a),
                                 panel.values(pair.b),
                                 width_b,
                                 panel.rows(),
                                 start_count(a) + start_count(b) == 2};
        };
        if (a.width == wide_run) {
          kernel(wide, std::integral_constant<int, wide_run>(), operands(wide_run));
        } else if (b.width == wide_run) {
          kernel(wide, std::integral_constant<int, 1>(), operands(wide_run));
        } else {
          kernel(Registers<Pack<T, 1>>(), std::integral_constant<int, 1>(), operands(1));
        }
      }
    });
  }

  template <Packed P, int Width>
  BLR_INLINE static void add_row(const Operands<T>& rows, Index i, T* entries) {
    BLR_UNROLL
    for (Index k = 0; k < rows.width_b; k += P::lanes) {
      const P right = P::load(rows.b + rows.width_b * i + k);
      BLR_UNROLL
      for (int r = 0; r < Width; ++r) {
        T* const sum = entries + r * rows.width_b + k;
        add_product(P::load(sum), P::broadcast_from(rows.a + Width * i + r), right).store(sum);
      }
    }
  }

  /// Sums in memory would each wait for the row before.
  template <Packed P, int Width>
  BLR_INLINE static void add_in_registers(const Operands<T>& rows) {
    for (Index k = 0; k < rows.width_b; k += P::lanes) {
      Several<P, Width> sums{};
      for (Index i = 0; i < rows.count; ++i) {
        const P right = P::load(rows.b + rows.width_b * i + k);
        BLR_UNROLL
        for (int r = 0; r < Width; ++r) {
          sums[r] = add_product(sums[r], P::broadcast_from(rows.a + Width * i + r), right);
        }
      }
      BLR_UNROLL
      for (int r = 0; r < Width; ++r) {
        T* const sum = rows.block + r * rows.width_b + k;
        (P::load(sum) + sums[r]).store(sum);
      }
    }
  }

  template <Packed P, int Width>
  BLR_INLINE static void add_form(const Operands<const T>& rows, Index i, T* sums) {
    const T* const entries = rows.entries(i);
    BLR_UNROLL
    for (Index k = 0; k < rows.width_b; k += P::lanes) {
      P left = P::zero();
      BLR_UNROLL
      for (int r = 0; r < Width; ++r) {
        left = add_product(left, P::broadcast_from(rows.a + Width * i + r),
                           P::load(entries + r * rows.width_b + k));
      }
      add_product(P::load(sums + k), left, P::load(rows.b + rows.width_b * i + k)).store(sums + k);
    }
  }

  std::span<const RunShape> runs_;
  std::vector<Pair> pairs_;
  std::vector<T, LineAllocator<T>> values_;
};

}  // namespace blr::detail
