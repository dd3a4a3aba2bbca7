#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/local/local_form.hpp"
#include "blr/features/parameters.hpp"
#include "blr/features/sparse_rows.hpp"

namespace blr::inline BLR_ABI {

/// What a spline does before its first knot and after its last.
enum class Outside {
  linear,    ///< follows its tangent at the end
  constant,  ///< keeps its value at the end
  refuse,    ///< such an input is an error
};

/// The B-splines of a degree on the given knots, both ends included. There are knots + degree - 1
/// of them. They sum to 1, so they span a constant, but none is an intercept. Cost: O(log(knots) +
/// degree²) for each input, and clearing the other features.
template <int Size = Dynamic>
class BSpline {
  static constexpr const char* name = "BSpline";

 public:
  using Input = AnyNumber;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = Size;
  static constexpr bool mostly_zero = true;
  static constexpr int max_degree = 15;

  /// Each repeat of an inner knot gives up one continuous derivative there. Errors: fewer than two
  /// knots, unsorted knots, a repeated end, and an inner knot given more than degree + 1 times.
  template <Numbers Knots = std::initializer_list<double>, std::integral Degree = int>
  explicit BSpline(const Knots& knots, Degree degree = 3, Outside outside = Outside::linear)
      : degree_(name, "the degree", static_cast<Index>(degree)),
        size_(name, "the number of features, knots + degree - 1,",
              knot_count(knots) + degree_.value() - 1),
        outside_(outside) {
    const auto given =
        detail::checked_vector<double>(name, "knots", knots, detail::check_finite<double>);
    detail::require(name, check_order(given));
    const auto repeats = static_cast<std::size_t>(degree);
    knots_.assign(repeats, given(0));
    knots_.insert(knots_.end(), given.begin(), given.end());
    knots_.insert(knots_.end(), repeats, given(given.size() - 1));
  }

  /// `knots` evenly spaced knots from `lower` to `upper`.
  template <std::integral Degree = int>
  [[nodiscard]] static BSpline grid(double lower, double upper, std::integral auto knots,
                                    Degree degree = 3, Outside outside = Outside::linear) {
    return BSpline(detail::even_grid(name, lower, upper, static_cast<Index>(knots)), degree,
                   outside);
  }

  [[nodiscard]] Index size() const { return size_.value(); }
  [[nodiscard]] Index degree() const { return degree_.value(); }
  [[nodiscard]] Outside outside() const { return outside_; }
  [[nodiscard]] Vector<double> knots() const {
    return detail::as_eigen(knots_).segment(degree(), size() - degree() + 1);
  }

  template <Real T>
  [[nodiscard]] MaybeFault evaluate(ConstBlock<T> inputs, Block<T> features) const {
    if (const MaybeFault fault = check_range(inputs)) return fault;
    detail::clear(features);
    using One = detail::Pack<Wide<T>, 1>;
    for (Index i = 0; i < inputs.rows(); ++i) {
      const Wide<T> x = inputs(i, 0);
      if (!is_inside(x)) {
        write_outside(x, &features(i, 0), features.outerStride(), 0);
        continue;
      }
      const double* const first = knots_.data() + degree();
      const double* const piece =
          detail::last_not_above(first, size() - degree(), [x](double knot) { return knot <= x; });
      write_inside(
          One{x}, [piece](Index k) BLR_INLINE_LAMBDA { return One{piece[k]}; },
          detail::Strip<One, T>{&features(i, piece - first), features.outerStride()});
    }
    return std::nullopt;
  }

  bool operator==(const BSpline&) const = default;

 private:
  friend struct detail::LocalForm<BSpline>;

  template <Numbers Knots>
  static Index knot_count(const Knots& knots) {
    const Index count = detail::length_of(name, "knots", knots);
    detail::require(name, detail::check_count("the number of knots", count, 2, max_wide_dimension));
    return count;
  }

  [[nodiscard]] MaybeFault check_order(const Vector<double>& knots) const {
    const Index last = knots.size() - 1;
    for (Index k = 1; k <= last; ++k) {
      const auto fault = [&](const char* rule, double bound) {
        return Fault{Status::out_of_range, "knots", knots(k), rule, bound, k};
      };
      if (knots(k) < knots(k - 1)) {
        return fault("knots must be sorted, and the one before is", knots(k - 1));
      }
      if (knots(k) > knots(k - 1)) continue;
      if (k == 1 || k == last) {
        return fault("give each end once, but the one before is", knots(k - 1));
      }
      if (k > degree() && knots(k) == knots(k - degree() - 1)) {
        return fault("the most copies of a knot at this degree is",
                     static_cast<double>(degree() + 1));
      }
    }
    return detail::check_no_overflow("the span of the knots", knots(last) - knots(0));
  }

  template <Real Work>
  [[nodiscard]] bool is_inside(Work x) const {
    return x >= knots_.front() && x <= knots_.back();
  }

  template <Real T>
  [[nodiscard]] MaybeFault check_range(ConstBlock<T> inputs) const {
    for (Index i = 0; outside_ == Outside::refuse && i < inputs.rows(); ++i) {
      const Wide<T> x = inputs(i, 0);
      if (is_inside(x)) continue;
      const bool below = x < knots_.front();
      return Fault{
          Status::out_of_range,
          "spline input",
          x,
          below ? "it must not be below the first knot," : "it must not be above the last knot,",
          below ? knots_.front() : knots_.back(),
          i};
    }
    return std::nullopt;
  }

  /// The splines that are not zero from `knot(0)` to `knot(1)`, by the recurrence of Cox and de
  /// Boor: each hands its value on to two of the next degree.
  template <detail::Packed P, std::invocable<Index> Knot, Real T>
  BLR_INLINE void write_inside(const P& x, const Knot& knot,
                               const detail::Strip<P, T>& features) const {
    const Index last = degree();
    const P one = detail::filled<P>(1);
    detail::Several<P, max_degree + 1> values;
    values[0] = one;
    for (Index order = 1; order <= last; ++order) {
      P carried = P::zero();
      for (Index k = 0; k < order; ++k) {
        const P left = knot(k + 1 - order);
        const P share = (x - left) / (knot(k + 1) - left);
        const P value = values[k];
        values[k] = add_product(carried, one - share, value);
        carried = share * value;
      }
      values[order] = carried;
    }
    for (Index k = 0; k <= last; ++k) features.set(k, values[k]);
  }

  /// At an end one spline is 1, and only it and its neighbour have a slope. The row starts with
  /// feature `first`.
  template <Real Work, Real T>
  void write_outside(Work x, T* row, Index stride, Index first) const {
    const bool below = x < knots_.front();
    const Index last = below ? 0 : size() - 1;
    row[(last - first) * stride] = 1;
    if (outside_ == Outside::constant || degree() == 0) return;
    const Work end = below ? knots_.front() : knots_.back();
    const Work next = knots_[static_cast<std::size_t>(below ? degree() + 1 : last)];
    const Work rise = static_cast<Work>(degree()) * (x - end) / (end - next);
    row[(last - first) * stride] = static_cast<T>(1 + rise);
    row[((below ? 1 : last - 1) - first) * stride] = static_cast<T>(-rise);
  }

  detail::Extent<Dynamic, 0, max_degree> degree_;
  [[no_unique_address]] detail::FeatureExtent<Size> size_;
  Outside outside_;
  std::vector<double> knots_;  // with `degree` more copies of each end
};

}  // namespace blr
