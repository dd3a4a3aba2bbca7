#pragma once

// The cubic B-splines of one column. Four are not zero between two knots, and each is kept there
// as a polynomial, so all four take three multiply-adds of a pack. One more piece at each end holds
// their tangents, so inputs beyond the knots need no branch.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include "blr/features/sparse_rows.hpp"
#include "blr/rows/runs.hpp"
#include "blr/simd/as_written.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack_math.hpp"

namespace blr::inline BLR_ABI::detail {

enum class SplineKind {
  line,  ///< on two knots, the two functions that are 1 at one and 0 at the other
  cubic,
  periodic,  ///< on even knots from 0 to the period
};

template <std::same_as<double> Knot>
class Spline {
 public:
  /// At least two knots, strictly ascending.
  Spline(SplineKind kind, std::vector<Knot> knots) : kind_(kind), knots_(std::move(knots)) {
    const Index last = std::ssize(knots_) - 1;
    if (kind == SplineKind::line) {
      pieces_.assign(3, {{{{1, 0, 0, 0}, {-1, 1, 0, 0}}}, knots_[0], 1 / gap(0, 1), 0});
      return;
    }
    pieces_.push_back({{{{1, 0, 0, 0}, {-3, 3, 0, 0}}}, knots_.front(), 1 / gap(0, 1), 0});
    for (Index k = 0; k < last; ++k) pieces_.push_back(piece_after(k));
    pieces_.push_back({{{{0, 0, 0, 1}, {0, 0, -3, 3}}},
                       knots_.back(),
                       1 / gap(last - 1, last),
                       static_cast<int>(last - 1)});
  }

  [[nodiscard]] SplineKind kind() const { return kind_; }
  [[nodiscard]] const std::vector<Knot>& knots() const { return knots_; }

  /// The number of functions, which sum to 1.
  [[nodiscard]] Index size() const {
    if (kind_ == SplineKind::line) return 2;
    return kind_ == SplineKind::periodic ? slots() - 3 : slots();
  }

  /// A run covers four slots. Each belongs to one function, or to none.
  [[nodiscard]] Index slots() const { return std::ssize(knots_) + 2; }
  [[nodiscard]] Index function_at(Index slot) const {
    return kind_ == SplineKind::line && slot >= 2 ? no_column : slot % size();
  }

  /// From one knot to another. Past the ends, knots repeat the end, or else the period.
  [[nodiscard]] Knot gap(Index from, Index to) const {
    const Index last = std::ssize(knots_) - 1;
    if (kind_ == SplineKind::periodic) return knots_[1] * static_cast<Knot>(to - from);
    return knots_.data()[std::clamp<Index>(to, 0, last)] -
           knots_.data()[std::clamp<Index>(from, 0, last)];
  }

  /// The run of each of `count` finite inputs.
  template <Real T>
  void write(const T* inputs, Index count, int* starts, T* values) const {
    Fastest::run<T, 32>([=, this]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      const T period = kind_ == SplineKind::periodic ? knots_.back() : 0;
      std::array<T, group> points{};
      std::array<T, group> passed;
      for (Index first = 0; first < count; first += Index{group}) {
        const Index rows = std::min(Index{group}, count - first);
        for (Index i = 0; i < rows; ++i) {
          points.data()[i] = period > 0 ? phase(inputs[first + i], period) : inputs[first + i];
        }
        count_passed<P>(points.data(), rows, passed.data());
        for (Index i = 0; i < rows; ++i) {
          const Piece& piece = pieces_.data()[static_cast<int>(passed.data()[i])];
          starts[first + i] = piece.start;
          write_piece<P>(piece, points.data()[i], values + wide_run * (first + i));
        }
      }
    });
  }

 private:
  using Cubics = std::array<std::array<Knot, wide_run>, 4>;

  struct Piece {
    Cubics coefficients;  // of each power of t = (x - origin) · scale, for each function
    Knot origin;
    Knot scale;
    int start;
  };

  static constexpr std::size_t group = 32;

  /// The number of knots at or below each of a group of points. Comparing packs with every knot
  /// beats a binary search, whose steps wait for each other, until the knots are many.
  template <Packed P, Real T>
  BLR_INLINE void count_passed(const T* points, Index count, T* passed) const {
    constexpr int packs = 4;
    if (std::ssize(knots_) > 24 * P::lanes || count < Index{packs} * P::lanes) {
      for (Index i = 0; i < count; ++i) {
        const auto is_passed = [x = points[i]](Knot knot) { return knot <= x; };
        const Knot* const last = last_not_above(knots_.data(), std::ssize(knots_), is_passed);
        passed[i] = static_cast<T>(last - knots_.data() + (is_passed(*last) ? 1 : 0));
      }
      return;
    }
    const P one = P::broadcast(1);
    for (Index first = 0; first < count; first += Index{packs} * P::lanes) {
      Several<P, packs> sums{};
      for (const Knot knot : knots_) {
        const P bound = P::broadcast(knot);
        BLR_UNROLL
        for (Index k = 0; k < packs; ++k) {
          const P x = P::load(points + first + k * P::lanes);
          sums[k].value += bound.value <= x.value ? one.value : P::zero().value;
        }
      }
      BLR_UNROLL
      for (Index k = 0; k < packs; ++k) sums[k].store(passed + first + k * P::lanes);
    }
  }

  template <Packed P, Real T>
  BLR_INLINE static void write_piece(const Piece& piece, T x, T* values) {
    const P t = P::broadcast(difference<T>(x, piece.origin) * piece.scale);
    BLR_UNROLL
    for (std::size_t k = 0; k < wide_run; k += P::lanes) {
      const auto of = [&](std::size_t power) BLR_INLINE_LAMBDA {
        return convert<T>(Pack<Knot, P::lanes>::load(&piece.coefficients[power][k]));
      };
      add_product(of(0), t, add_product(of(1), t, add_product(of(2), t, of(3)))).store(values + k);
    }
  }

  /// In [0, period). It is exact for positive x, so a timestamp loses nothing.
  template <Real T>
  BLR_INLINE static T phase(T x, T period) {
    if constexpr (Vectorizable<T>) {
      const T quick = fused_multiply_add(-std::floor(x / period), period, x);
      if (quick >= 0 && quick < period) return quick;
    }
    const T rest = std::fmod(x, period);
    const T wrapped = barrier(rest < 0 ? rest + period : rest);
    return wrapped < period ? wrapped : 0;
  }

  /// The recurrence of Cox and de Boor, on polynomials.
  [[nodiscard]] Piece piece_after(Index knot) const {
    const Knot width = gap(knot, knot + 1);
    Cubics cubics{{{1, 0, 0, 0}}};
    for (Index degree = 1; degree <= 3; ++degree) {
      Cubics next{};
      for (Index k = 0; k < degree; ++k) {
        const Index left = knot + k + 1 - degree;
        const Knot span = gap(left, knot + k + 1);
        for (std::size_t power = 0; power < 3; ++power) {
          const Knot value = cubics[power].data()[k];
          next[power].data()[k] += value * (gap(knot, knot + k + 1) / span);
          next[power].data()[k + 1] += value * (gap(left, knot) / span);
          next[power + 1].data()[k] -= value * (width / span);
          next[power + 1].data()[k + 1] += value * (width / span);
        }
      }
      cubics = next;
    }
    return {cubics, knots_.data()[knot], 1 / width, static_cast<int>(knot)};
  }

  SplineKind kind_;
  std::vector<Knot> knots_;
  std::vector<Piece> pieces_;
};

}  // namespace blr::detail
