#pragma once

// The local forms of B-splines, categories and Gaussian bumps.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/features/bases/b_spline.hpp"
#include "blr/features/bases/bumps.hpp"
#include "blr/features/bases/one_hot.hpp"
#include "blr/features/local/interval_index.hpp"
#include "blr/features/local/local_form.hpp"

namespace blr::inline BLR_ABI::detail {

/// A basis of one number, with the least input of each window.
template <Real T, FeatureMap Map>
class IntervalBasis final : public LocalBasis<T> {
 public:
  IntervalBasis(const Map& map, Index first, Windows windows, std::vector<T> bounds)
      : LocalBasis<T>(first, windows), map_(map), index_(std::move(bounds)) {}

  void locate(const T* coordinates, Index count, int* windows) const override {
    index_.find(coordinates, count, windows);
  }

  void write(Index window, const T* coordinates, Block<T> features) const override {
    const Index rows = features.rows();
    LocalForm<Map>::write(map_, this->windows().start(window), block_at(coordinates, rows, 1, rows),
                          features);
  }

  void write_each(const T* coordinates, int* starts, Block<T> features) const override {
    const Index rows = features.rows();
    locate(coordinates, rows, starts);
    for (Index i = 0; i < rows; ++i) starts[i] = static_cast<int>(this->windows().start(starts[i]));
    LocalForm<Map>::write_each(map_, starts, block_at(coordinates, rows, 1, rows), features);
  }

 private:
  const Map& map_;
  IntervalIndex<T> index_;
};

/// A window for each piece between two knots.
template <int Size>
struct LocalForm<BSpline<Size>> {
  using Map = BSpline<Size>;
  static constexpr bool is_local = true;

  struct Coordinate : InputCoordinate {
    const Map* map;

    template <Real T>
    [[nodiscard]] MaybeFault evaluate(ConstBlock<T> inputs, Block<T> features) const {
      InputCoordinate::evaluate(inputs, features);
      return map->check_range(inputs);
    }
  };

  static Coordinate compact(const Map& map) { return {{}, &map}; }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    const double* const knots = map.knots_.data();
    layout.bases.push_back(std::make_unique<IntervalBasis<T, Map>>(
        map, first, Windows{map.size(), map.degree() + 1},
        std::vector<T>(knots + map.degree(), knots + map.size())));
  }

  template <Real T>
  static void write(const Map& map, Index start, ConstBlock<T> inputs, Block<T> features) {
    const double* const piece = map.knots_.data() + map.degree() + start;
    across_rows<T>(inputs, features, [&map, piece](auto x, auto phi) BLR_INLINE_LAMBDA {
      map.write_inside(
          x(0), [&](Index k) BLR_INLINE_LAMBDA { return in_all_lanes(x, piece[k]); }, phi);
    });
    if (start > 0 && start + features.cols() < map.size()) return;
    for (Index i = 0; i < inputs.rows(); ++i) mend_outside(map, start, inputs, features, i);
  }

  /// Each input's knots are copied beside it, so that a pack can hold inputs of different pieces.
  template <Real T>
  static void write_each(const Map& map, const int* starts, ConstBlock<T> inputs,
                         Block<T> features) {
    const Index rows = inputs.rows();
    const Index degree = map.degree();
    Scratch<T, 32> memory(rows * (2 * degree + 1));
    T* const columns = memory.data();
    std::copy_n(inputs.data(), rows, columns);
    for (Index k = 1; k <= 2 * degree; ++k) {
      const double* const knots = map.knots_.data() + k;
      for (Index i = 0; i < rows; ++i) columns[k * rows + i] = knots[starts[i]];
    }
    across_rows<T>(read_only(block_at(columns, rows, 2 * degree + 1, rows)), features,
                   [&map, degree](auto x, auto phi) BLR_INLINE_LAMBDA {
                     map.write_inside(
                         x(0), [&](Index k) BLR_INLINE_LAMBDA { return x(degree + k); }, phi);
                   });
    for (Index i = 0; i < rows; ++i) mend_outside(map, starts[i], inputs, features, i);
  }

 private:
  template <Real T>
  BLR_INLINE static void mend_outside(const Map& map, Index start, const ConstBlock<T>& inputs,
                                      Block<T>& features, Index i) {
    const T x = inputs.data()[i];
    if (map.is_inside(x)) return;
    for (Index j = 0; j < features.cols(); ++j) features(i, j) = 0;
    map.write_outside(x, &features(i, 0), features.outerStride(), start);
  }
};

/// The coordinate is the feature that is 1, or -1 for a baseline.
template <Real T>
class CategoryBasis final : public LocalBasis<T> {
 public:
  CategoryBasis(Index first, Index size) : LocalBasis<T>(first, {size, 1}) {}

  void locate(const T* coordinates, Index count, int* windows) const override {
    for (Index i = 0; i < count; ++i) windows[i] = std::max(static_cast<int>(coordinates[i]), 0);
  }

  void write(Index /*window*/, const T* coordinates, Block<T> features) const override {
    T* const column = features.data();
    for (Index i = 0; i < features.rows(); ++i) column[i] = std::min(coordinates[i] + 1, T{1});
  }

  void write_each(const T* coordinates, int* starts, Block<T> features) const override {
    locate(coordinates, features.rows(), starts);
    write(0, coordinates, features);
  }
};

template <std::totally_ordered Category, int Size>
struct LocalForm<OneHot<Category, Size>> {
  using Map = OneHot<Category, Size>;
  static constexpr bool is_local = true;

  struct Coordinate {
    using Input = typename Map::Input;
    static constexpr int fixed_size = 1;
    const Map* map;

    template <Real T>
    [[nodiscard]] MaybeFault evaluate(WrapperBlock<Input, T> inputs, Block<T> features) const {
      return map->for_each_feature(
          inputs.data(), features.rows(),
          [to = features.data()](Index i, Index feature) { to[i] = static_cast<T>(feature); });
    }
  };

  static Coordinate compact(const Map& map) { return {&map}; }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    layout.bases.push_back(std::make_unique<CategoryBasis<T>>(first, map.size()));
  }
};

/// A window leaves out only bumps that are below an eighth of ε times the highest one at that
/// input, or else only those that underflow. Centres that are not sorted make one window of all.
template <Real Scalar, int Size>
struct LocalForm<GaussianBasis<Scalar, Size>> {
  using Map = GaussianBasis<Scalar, Size>;
  static constexpr bool is_local = true;

  static InputCoordinate compact(const Map& /*map*/) { return {}; }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    const std::vector<T> centres(map.centres_.block().data(),
                                 map.centres_.block().data() + map.size());
    Windows windows{map.size(), map.size()};
    std::vector<T> bounds{centres.front()};
    if (std::ranges::is_sorted(centres)) {
      const T cutoff = layout.may_truncate ? epsilon_v<T> / 8 : std::numeric_limits<T>::min();
      const T reach = reach_of(centres, static_cast<T>(map.width()), cutoff);
      // Fewer windows fill their panels sooner, which repays a little more width.
      windows.step = width_for(centres, reach, 1) / 6 + 1;
      windows.width = width_for(centres, reach, windows.step);
      for (Index k = 1; k < windows.count(); ++k) {
        bounds.push_back(centres.data()[windows.start(k) - 1] + reach);
      }
    }
    if (layout.may_truncate && windows.zeros() > 0) {
      layout.truncated.push_back({first, first + map.size()});
    }
    layout.bases.push_back(
        std::make_unique<IntervalBasis<T, Map>>(map, first, windows, std::move(bounds)));
  }

  template <Real T>
  static void write(const Map& map, Index start, ConstBlock<T> inputs, Block<T> features) {
    map.evaluate_from(start, inputs, features);
  }

  template <Real T>
  static void write_each(const Map& map, const int* starts, ConstBlock<T> inputs,
                         Block<T> features) {
    for (Index i = 0; i < inputs.rows(); ++i) {
      map.evaluate_from(starts[i], block_at(inputs.data() + i, 1, 1, 1),
                        block_at(&features(i, 0), 1, features.cols(), features.outerStride()));
    }
  }

 private:
  /// Midway between two centres, the highest bump is itself half their gap away.
  template <Real T>
  static T reach_of(const std::vector<T>& centres, T width, T cutoff) {
    T gap = 0;
    for (std::size_t j = 1; j < centres.size(); ++j) {
      gap = std::max(gap, centres[j] - centres[j - 1]);
    }
    return std::hypot(width * std::sqrt(-2 * std::log(cutoff)), gap / 2);
  }

  /// A window serves until the last bump that the next one lacks is out of reach.
  template <Real T>
  static Index width_for(const std::vector<T>& centres, T reach, Index step) {
    const Index size = std::ssize(centres);
    Index width = 1;
    for (Index start = 0, end = 0; start < size; start += step) {
      const T last_input = centres.data()[std::min(start + step, size) - 1] + reach;
      while (end < size && centres.data()[end] <= last_input + reach) ++end;
      width = std::max(width, end - start);
    }
    return width;
  }
};

}  // namespace blr::detail
