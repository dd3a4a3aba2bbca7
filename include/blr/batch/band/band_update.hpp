#pragma once

// The rows of one window are a small dense problem. Each window reduces its own to a triangle, and
// one sweep then adds those triangles, and the rows that still wait, to a band.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "blr/batch/band/band_conversion.hpp"
#include "blr/batch/band/band_reflections.hpp"
#include "blr/batch/band/window_queues.hpp"
#include "blr/batch/dense/stable_route.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class BandBuilder {
 public:
  /// For about this many rows at a time. The batch and the shifts must outlive this.
  BandBuilder(const BandBatch<T>& batch, const Vector<T>& shifts, Index rows)
      : shape_(batch.shape),
        is_weighted_(batch.source.is_weighted()),
        reader_(batch),
        queues_(batch, shifts, std::ssize(reader_.fields()), rows),
        triangles_(shape_.windows.count() * shape_.columns() * shape_.columns()) {}

  [[nodiscard]] Band<T> build(Index first, Index end) {
    has_triangle_.assign(static_cast<std::size_t>(shape_.windows.count()), 0);
    while (first < end) {
      const Index count = reader_.read(first, end);
      if (is_weighted_) {
        Eigen::Map<Vector<T>> weights(reader_.tags(), count);
        weights = weights.cwiseSqrt();
      }
      queues_.add(reader_, count, [this](Index window) { reduce(window); });
      first += count;
    }
    Band<T> band(shape_);
    for (Index window = 0; window < shape_.windows.count(); ++window) {
      Index count = queues_.count(window);
      Columns<T> panel = unload(window);
      if (has_triangle_.data()[window] != 0) count = append(triangle(window), panel, count);
      panel.rows = round_up(count, line_count<T>);
      for (Index j = 0; j < shape_.columns(); ++j) {
        std::fill(panel[j] + count, panel[j] + panel.rows, T{0});
      }
      if (count > 0) reflect_in(band.triangle(shape_.windows.start(window)), panel);
    }
    return band;
  }

 private:
  [[nodiscard]] WindowTriangle<T> triangle(Index window) {
    const Index columns = shape_.columns();
    T* const rows = triangles_.data() + window * columns * columns;
    return {rows, rows + shape_.windows.width * columns, shape_.windows.width, columns};
  }

  /// With each row times the root of its weight.
  [[nodiscard]] Columns<T> unload(Index window) {
    const Columns<T> panel = queues_.unload(window);
    if (!is_weighted_) return panel;
    const T* const roots = queues_.tags(window);
    Fastest::run<T>([=, columns = shape_.columns()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index j = 0; j < columns; ++j) {
        T* const column = panel[j];
        for (Index i = 0, rows = panel.rows; i < rows; i += P::lanes) {
          (P::load(column + i) * P::load(roots + i)).store(column + i);
        }
      }
    });
    return panel;
  }

  BLR_NOINLINE void reduce(Index window) {
    const WindowTriangle<T> to = triangle(window);
    if (std::exchange(has_triangle_.data()[window], 1) == 0) {
      std::fill_n(to.band, to.columns * to.columns, T{0});
    }
    reflect_in(to, unload(window));
  }

  /// Writes the triangle below the first `count` rows, and returns the new count.
  static Index append(WindowTriangle<T> triangle, Columns<T> panel, Index count) {
    for (Index j = 0; j < triangle.columns; ++j) {
      T* const column = panel[j] + count;
      for (Index i = 0; i < triangle.columns; ++i) column[i] = i <= j ? triangle(i, j) : 0;
    }
    return count + triangle.columns;
  }

  BandShape shape_;
  bool is_weighted_;
  BandReader<T> reader_;
  WindowQueues<T> queues_;
  Scratch<T, 0> triangles_;
  std::vector<char> has_triangle_;
};

/// Beside an intercept, each column is measured from the median of its first three rows, so that a
/// timestamp keeps its digits and an outlier takes none from the others.
template <Real T>
Vector<T> border_shifts(const BandBatch<T>& batch) {
  Vector<T> shifts = Vector<T>::Zero(batch.shape.border);
  if (!batch.layout.has_intercept) return shifts;
  BandReader<T> reader(batch);
  std::vector<Index> rows;
  for (Index first = 0; rows.empty() && first < batch.source.rows();) {
    const Index count = reader.read(first, batch.source.rows());
    for (Index i = 0; i < count && rows.size() < 3; ++i) {
      if (!batch.source.is_weighted() || reader.tags()[i] > 0) rows.push_back(i);
    }
    first += count;
  }
  for (Index c = 1; c < shifts.size() && !rows.empty(); ++c) {
    const T* const column = reader.fields().data()[c + 1];
    const auto [low, high] = std::minmax(column[rows.front()], column[rows.back()]);
    shifts(c) = std::max(low, std::min(high, column[rows[rows.size() / 2]]));
  }
  return shifts;
}

template <Real T>
Band<T> band_of_rows(const BandBatch<T>& batch, const Vector<T>& shifts) {
  struct Worker {
    BandBuilder<T> builder;
    std::optional<Band<T>> band;
  };
  // A sweep and a merge cost as much as some tens of rows for each feature.
  const Index shortest = std::max<Index>(512 * batch.shape.windows.size, 1 << 15);
  const Chunks chunks(0, batch.source.rows(), shortest, BandReader<T>::height);
  std::optional<Band<T>> total;
  run_in_order(
      chunks.count(),
      [&] {
        return Worker{{batch, shifts, chunks.end(0)}, std::nullopt};
      },
      [&](Worker& worker, Index chunk) {
        worker.band = worker.builder.build(chunks.first(chunk), chunks.end(chunk));
      },
      [&](Worker& worker, Index /*chunk*/) {
        total = total ? total->merged_with(*worker.band) : *std::move(worker.band);
      },
      batch.source.is_thread_safe());
  return *std::move(total);
}

/// As `absorb_runs`. Beyond the rows it costs O(D²) if the factor is a band too, and else O(D³).
template <Real T>
[[nodiscard]] bool absorb_band(TriangleView<T> factor, const BandBatch<T>& batch, T largest) {
  const Vector<T> shifts = border_shifts(batch);
  BandConversion<T> conversion(batch.shape, shifts);
  const std::optional<Band<T>> before = conversion.read(factor);
  if (!before && 2 * batch.source.rows() < factor.size()) return false;
  const Band<T> added = band_of_rows(batch, shifts);
  Vector<T> squares = added.squares(shifts);
  const T trace = squares.sum();
  if (!(factor.trace() + trace <= max_trace<T>) || std::sqrt(trace) > largest) return false;
  for (Index i = 0; i < batch.shape.windows.size; ++i) {
    squares(batch.shape.leading + i) = *added.row(i) * *added.row(i);
  }
  if (!batch.layout.outweighs_truncation(squares.data(), factor.pivots())) return false;
  if (before) {
    conversion.write(before->merged_with(added), factor);
    factor.trace() += trace;
    return true;
  }
  Triangle<T> alone(factor.size(), factor.height());
  conversion.write(added, alone.view());
  alone.view().trace() = trace;
  return merge_triangles(factor, alone.view());
}

}  // namespace blr::detail
