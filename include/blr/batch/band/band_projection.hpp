#pragma once

// Evaluates a banded factor at compact rows. A row needs only the joint distribution of the weights
// of its window and the border. The band's rows from that window on have no earlier weight in them.
// Factored again with the columns in reverse, they leave the later weights behind, so one backward
// sweep gives each window a small triangle. No inverse is formed, so no variance cancels.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "blr/batch/band/band_conversion.hpp"
#include "blr/batch/band/window_queues.hpp"
#include "blr/batch/runs/run_projection.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class BandProjection {
 public:
  /// The batch and the shifts must outlive this.
  BandProjection(const Band<T>& band, const BandBatch<T>& batch, const Vector<T>& shifts)
      : batch_(batch),
        shifts_(shifts),
        shape_(band.shape()),
        features_(shape_.columns() - shape_.targets),
        stride_(features_ * (features_ + 1) / 2 + features_ * shape_.targets),
        triangles_(shape_.windows.count() * stride_ + line_count<T>) {
    const auto [size, width, step] = shape_.windows;
    std::fill_n(triangle(shape_.windows.count()), line_count<T>, T{0});
    Band<T> reversed(shape_);
    std::copy_n(band.row(size), shape_.border * shape_.columns(), reversed.row(size));
    Vector<T> x(shape_.columns());
    for (Index window = shape_.windows.count() - 1, end = size; window >= 0; --window) {
      const Index start = shape_.windows.start(window);
      const WindowTriangle<T> marginal = reversed.triangle(size - width - start);
      for (Index i = end - 1; i >= start; --i) {
        const Index count = start + width - i;
        std::fill_n(x.data(), x.size(), T{0});
        std::reverse_copy(band.row(i), band.row(i) + count, x.data());
        std::copy_n(band.border(i), shape_.border, x.data() + width);
        marginal.rotate_in(x.data());
      }
      keep(marginal, triangle(window));
      end = start;
    }
  }

  /// If not, nothing else may be called.
  [[nodiscard]] bool is_definite() const { return is_definite_; }

  void project(const TakeProjection<T>& take) {
    struct Worker {
      BandReader<T> reader;
      WindowQueues<T> queues;
    };
    const RowSource<T>& source = batch_.source;
    // Every queue is emptied at the end of a chunk, so it must have had time to fill.
    const Index length =
        round_up(std::max<Index>(32 * shape_.windows.count(), 1 << 13), BandReader<T>::height);
    run_in_order((source.rows() - 1) / length + 1,
                 [&] {
                   BandReader<T> reader(batch_);
                   const Index fields = std::ssize(reader.fields());
                   return Worker{std::move(reader),
                                 {batch_, shifts_, fields, std::min(length, source.rows())}};
                 },
                 [&](Worker& worker, Index chunk) {
                   const Index first = chunk * length;
                   project_chunk(worker.reader, worker.queues, first,
                                 std::min(length, source.rows() - first), take);
                 },
                 [](const Worker& /*worker*/, Index /*chunk*/) {}, source.is_thread_safe());
  }

 private:
  [[nodiscard]] T* triangle(Index window) { return triangles_.data() + window * stride_; }

  /// Column by column: the entries of the unit triangle, and then a feature's 1 / pivot.
  void keep(WindowTriangle<T> marginal, T* to) {
    for (Index j = 0; j < marginal.columns; ++j) {
      for (Index i = 0; i < std::min(j, features_); ++i) *to++ = marginal(i, j) / marginal(i, i);
      if (j >= features_) continue;
      const T pivot = marginal(j, j) * marginal(j, j);
      is_definite_ = is_definite_ && pivot >= min_reliable<T>;
      *to++ = 1 / pivot;
    }
  }

  void project_chunk(BandReader<T>& reader, WindowQueues<T>& queues, Index first, Index rows,
                     const TakeProjection<T>& take) {
    Matrix<T> fitted(rows, shape_.targets);
    Vector<T> forms(rows);
    const auto empty = [&](Index window) {
      const Index count = queues.count(window);
      const Columns<T> panel = queues.unload(window);
      substitute(triangle(window), panel);
      for (Index i = 0; i < count; ++i) {
        const auto row = static_cast<Index>(queues.tags(window)[i]);
        forms(row) = panel[shape_.columns()][i];
        for (Index k = 0; k < shape_.targets; ++k) fitted(row, k) = 0 - panel[features_ + k][i];
      }
    };
    for (Index done = 0; done < rows;) {
      const Index count = reader.read(first + done, first + rows);
      for (Index i = 0; i < count; ++i) reader.tags()[i] = static_cast<T>(done + i);
      queues.add(reader, count, empty);
      done += count;
    }
    for (Index window = 0; window < shape_.windows.count(); ++window) empty(window);
    take(first, fitted, forms);
  }

  /// Forward substitution in each row. The quadratic forms go to the spare column.
  void substitute(const T* triangle, Columns<T> panel) const {
    Fastest::run<T>([=, this]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      const Index width = shape_.windows.width;
      const Index features = features_;
      const Index columns = shape_.columns();
      const auto column = [=](Index j)
                              BLR_INLINE_LAMBDA { return panel[j < width ? width - 1 - j : j]; };
      T* const forms = panel[columns];
      const T* entries = triangle;
      for (Index j = 0; j < columns; ++j) {
        const Index count = std::min(j, features);
        for (Index i = 0, rows = panel.rows; i < rows; i += P::lanes) {
          P z = P::load(column(j) + i);
          for (Index k = 0; k < count; ++k) {
            z = subtract_product(z, P::broadcast_from(entries + k), P::load(column(k) + i));
          }
          z.store(column(j) + i);
          if (j >= features) continue;
          const P sum = j > 0 ? P::load(forms + i) : P::zero();
          add_product(sum, z, z * P::broadcast_from(entries + j)).store(forms + i);
        }
        entries += std::min(j + 1, features);
      }
    });
  }

  const BandBatch<T>& batch_;
  const Vector<T>& shifts_;
  BandShape shape_;
  Index features_;
  Index stride_;
  Scratch<T, 0> triangles_;
  bool is_definite_ = true;
};

/// As `project_runs`, in O(D²) beyond the rows. False, with nothing taken, unless it is a band.
template <Real T>
[[nodiscard]] bool project_band(ConstTriangleView<T> factor, const BandBatch<T>& batch,
                                const TakeProjection<T>& take) {
  // Beside an intercept, the first row of the factor holds the means.
  Vector<T> shifts = Vector<T>::Zero(batch.shape.border);
  for (Index c = 1; batch.layout.has_intercept && c < shifts.size(); ++c) {
    shifts(c) = factor.row(0)[batch.shape.place(c)];
  }
  const std::optional<Band<T>> band = BandConversion<T>(batch.shape, shifts).read(factor);
  if (!band) return false;
  BandProjection<T> projection(*band, batch, shifts);
  if (!projection.is_definite()) return false;
  projection.project(take);
  return true;
}

}  // namespace blr::detail
