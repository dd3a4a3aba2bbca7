#pragma once

// A Gram matrix loses digits when its columns are nearly collinear. Two causes are common and cheap
// to remove first: large means, and a target that the features explain well. So column j becomes
// z(j) = x(j) - shift(j) x(0), and Σ slope(j) z(j) is then subtracted from each target. The change
// is triangular, so the factor of the changed columns converts back exactly.

#include <algorithm>
#include <concepts>
#include <optional>
#include <utility>

#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/stored_table.hpp"
#include "blr/batch/dense/tiles.hpp"
#include "blr/batch/dense/tiny_gram.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/column_reader.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Writes the shifted columns and the first target to the panel, which may be where they come from.
template <Packed P, int Height, Real T>
BLR_INLINE void centre_rows(ColumnList<T> from, Columns<T> panel, Index target_column,
                            const T* shifts, const T* slopes, Prefetcher& ahead, Index row = 0) {
  constexpr Index step = Height * P::lanes;
  constexpr int lines = Height > 1 ? step / line_count<T> : 0;
  // With few columns, this pass is long enough to need its share of the prefetching.
  constexpr int stream_count = 5;
  Several<PrefetchStream, stream_count> streams;
  if constexpr (lines > 0) {
    for (PrefetchStream& stream : streams.values) {
      stream = ahead.take(panel.rows / step * lines, shifts);
    }
  }
  for (; row + step <= panel.rows; row += step) {
    BLR_UNROLL
    for (int i = 0; i < stream_count * lines; ++i) {
      streams[i % stream_count].advance();
    }
    Several<P, Height> base;
    Several<P, Height> target;
    BLR_UNROLL
    for (int i = 0; i < Height; ++i) {
      base[i] = P::load(from[0] + row + i * P::lanes);
      target[i] = subtract_product(P::load(from[target_column] + row + i * P::lanes),
                                   P::broadcast(shifts[target_column]), base[i]);
    }
    for (Index j = 1; j < target_column; ++j) {
      const T* x = from[j] + row;
      const P slope = P::broadcast(slopes[j]);
      if (shifts[j] != 0) {
        const P shift = P::broadcast(shifts[j]);
        T* const z = panel[j] + row;
        BLR_UNROLL
        for (int i = 0; i < Height; ++i) {
          subtract_product(P::load(x + i * P::lanes), shift, base[i]).store(z + i * P::lanes);
        }
        x = z;
      }
      BLR_UNROLL
      for (int i = 0; i < Height; ++i) {
        target[i] = subtract_product(target[i], slope, P::load(x + i * P::lanes));
      }
    }
    BLR_UNROLL
    for (int i = 0; i < Height; ++i) {
      target[i].store(panel[target_column] + row + i * P::lanes);
    }
  }
  if constexpr (Height > 1) {
    centre_rows<P, 1>(from, panel, target_column, shifts, slopes, ahead, row);
  }
}

/// The change of columns, for panels of Work and a factor of T.
template <Real Work, Real T, KernelBackend Backend>
class Centring {
 public:
  /// Estimates the slopes from the factor, and the shifts from it and some rows to come.
  Centring(ConstTriangleView<T> factor, Index features, const Block<Work>& sample)
      : features_(features),
        shifts_(Vector<Work>::Zero(factor.size())),
        slopes_(Matrix<Work>::Zero(features, factor.size() - features)),
        size_(factor.size()) {
    const auto product = [&](Index i, Index j) -> T {
      const Work* const columns = sample.data();
      return dot(columns + i * sample.outerStride(), columns + j * sample.outerStride(),
                 sample.rows());
    };
    const T pivot = factor.pivots()[0];
    const T base = pivot + product(0, 0);
    Vector<T> unremoved = Vector<T>::Zero(size_);
    for (Index j = 1; j < size_ && base > 0; ++j) {
      unremoved(j) = (pivot * factor.row(0)[j] + product(j, 0)) / base;
      // A shift that removes little of its column is not worth its stores.
      if (j < features && 16 * unremoved(j) * unremoved(j) * (base - pivot) >= product(j, j)) {
        shifts_(j) = static_cast<Work>(std::exchange(unremoved(j), 0));
      }
    }
    Vector<T> slopes(features);
    for (Index target = features; target < size_; ++target) {
      regress(factor, target, slopes.data(), features);
      slopes(0) = unremoved(target) - dot(unremoved.data(), slopes.data(), features);
      explain(slopes, target);
    }
  }

  /// Also subtracts these multiples of the changed features from a target.
  void explain(const Vector<T>& more, Index target) {
    shifts_(target) += static_cast<Work>(more(0));
    for (Index j = 1; j < features_; ++j) {
      slopes_(j, target - features_) += static_cast<Work>(more(j));
    }
  }

  /// Reads the next panel, and changes its columns.
  template <Real Scalar>
  void read(ColumnReader<Work, Scalar>& reader, Index first, Index end, Prefetcher& ahead) const {
    if (slopes_.cols() > 1) {
      reader.copy(first, end);
    } else {
      reader.locate(first, end);
    }
    const Columns<Work> panel = reader.panel().columns();
    centre(reader.columns(), panel, ahead);
    for (Index j = 1; j <= features_; ++j) {
      if (j == features_ || shifts_(j) != 0) reader.use_panel(j);
    }
    for (Index tile = (features_ + 1) & -row_group; tile < size_ && slopes_.cols() > 1;
         tile += row_group) {
      apply_to_later_targets(panel, tile);
    }
  }

  /// Changes the columns and adds their products in one pass, if they are few enough.
  template <Real Scalar>
  [[nodiscard]] bool try_add_tiny(Gram<T, Backend>& gram, ColumnReader<Work, Scalar>& reader,
                                  IndexRange rows) const {
    if (size_ > tile_width || slopes_.cols() > 1 || reader.source().is_weighted()) return false;
    for (Index next = rows.first; next < rows.end;) {
      reader.locate(next, rows.end);
      TinyTable<Work> table{reader.columns(), size_, shifts_.data(), slopes_.data()};
      if (reader.is_located()) {
        table.columns.rows = (rows.end - next) & -line_count<Work>;
        table.repeats_base = !reader.source().stored_column(0).data;
      }
      add_tiny_gram<Backend>(
          table, gram.row(0), gram.row(1) - gram.row(0),
          reader.is_located() ? Prefetcher() : reader.upcoming(next + panel_rows<Work>));
      next += table.columns.rows;
    }
    return true;
  }

  /// Whether a StoredTable can make this change, as it reads the source in place.
  template <Real Scalar>
  [[nodiscard]] bool is_made_in_place(const RowSource<Scalar>& source) const {
    return std::same_as<Work, Scalar> && slopes_.cols() == 1 && features_ > 2 &&
           stored_inputs(source, features_);
  }

  template <Real Scalar>
  void make_in_place(const RowSource<Scalar>& source,
                     std::optional<StoredTable<Work>>& table) const {
    if constexpr (std::same_as<Work, Scalar>) {
      table.emplace(source, features_, shifts_.data(), slopes_.data());
    }
  }

  /// Turns the factor of the true columns into that of the changed ones.
  void apply(TriangleView<T> factor) const {
    for (Index j = 1; j < size_; ++j) factor.row(0)[j] -= shifts_(j);
    add_explained(factor, -1);
  }

  void undo(TriangleView<T> factor) const {
    add_explained(factor, 1);
    for (Index j = 1; j < size_; ++j) factor.row(0)[j] += shifts_(j);
  }

 private:
  void centre(ColumnList<Work> from, Columns<Work> panel, Prefetcher& ahead) const {
    Backend::template run<Work>([=, target = features_, shifts = shifts_.data(),
                                 slopes = slopes_.data(),
                                 &ahead]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      centre_rows<P, P::lanes == 1 ? 1 : 6>(from, panel, target, shifts, slopes, ahead);
    });
  }

  // The tile's other columns get zero coefficients.
  void apply_to_later_targets(Columns<Work> panel, Index tile) const {
    for (Index first = 0; first < features_; first += cached_columns) {
      const Index depth = std::min(cached_columns, features_ - first);
      TileCoefficients<Work> coefficients{};
      for (Index j = std::max(tile, features_ + 1); j < std::min(tile + row_group, size_); ++j) {
        for (Index k = first; k < first + depth; ++k) {
          coefficients.data()[(k - first) * row_group + j - tile] =
              k == 0 ? shifts_(j) : slopes_(k, j - features_);
        }
      }
      subtract_combinations<Backend>(panel.from(first), depth, coefficients.data(), row_group,
                                     panel[tile]);
    }
  }

  void add_explained(TriangleView<T> factor, T sign) const {
    for (Index target = 0; target < slopes_.cols(); ++target) {
      Vector<T> slopes(features_);
      std::copy_n(slopes_.data() + target * features_, features_, slopes.data());
      for (Index i = 0; i < features_; ++i) {
        factor.row(i)[features_ + target] +=
            sign *
            (slopes(i) + dot(factor.row(i) + i + 1, slopes.data() + i + 1, features_ - i - 1));
      }
    }
  }

  Index features_;
  Vector<Work> shifts_;
  Matrix<Work> slopes_;
  Index size_;
};

}  // namespace blr::detail
