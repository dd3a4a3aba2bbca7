#pragma once

#include <concepts>
#include <cstddef>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// C(inputs + degree, degree), or some count past max_wide_dimension if it is larger than that.
constexpr Index term_count(Index inputs, Index degree) {
  Index count = 1;
  for (Index k = 1; k <= degree && count <= max_wide_dimension; ++k) {
    count = count * (inputs + k) / k;
  }
  return count;
}

}  // namespace detail

/// Every product of the inputs up to a total degree: for two inputs and degree 2,
/// φ(a, b) = (1, a, b, a², ab, b²). `PolynomialTerms<>(inputs, degree)` takes both at run time.
/// Cost: one multiplication for each term. Errors: more than max_wide_dimension terms.
template <int Inputs = Dynamic, int Degree = Dynamic>
class PolynomialTerms {
  static constexpr const char* name = "PolynomialTerms";
  static constexpr bool is_fixed = Inputs != Dynamic && Degree != Dynamic;
  static_assert(!is_fixed || detail::term_count(Inputs, Degree) <= max_wide_dimension,
                "blr: this polynomial has more terms than a model can take");

 public:
  using Input = AnyVector;
  static constexpr bool thread_safe = true;
  static constexpr bool has_intercept = true;
  static constexpr int fixed_size =
      is_fixed ? static_cast<int>(detail::term_count(Inputs, Degree)) : Dynamic;

  PolynomialTerms() requires is_fixed : PolynomialTerms(Inputs, Degree) {}

  PolynomialTerms(Index inputs, Index degree)
      : inputs_(name, "the number of inputs", inputs), degree_(name, "the degree", degree) {
    const auto count = static_cast<std::size_t>(detail::term_count(inputs, degree));
    if (count > max_wide_dimension) {
      detail::raise(name,
                    {Status::too_large, "the number of terms is too large", std::nullopt,
                     "lower the degree or drop inputs, since the limit is", max_wide_dimension});
    }
    // Each term times its own last input, or any later one, gives the next degree without repeats.
    terms_.reserve(count);
    terms_.push_back({0, 0});
    for (std::size_t parent = 0; terms_.size() < count; ++parent) {
      for (int input = terms_[parent].input; input < inputs; ++input) {
        terms_.push_back({static_cast<int>(parent), input});
      }
    }
  }

  [[nodiscard]] Index input_size() const { return inputs_.value(); }
  [[nodiscard]] Index degree() const { return degree_.value(); }
  [[nodiscard]] Index size() const { return is_fixed ? fixed_size : std::ssize(terms_); }

  /// Entry (j, k) is the power of input k in feature j.
  [[nodiscard]] Eigen::MatrixXi exponents() const {
    Eigen::MatrixXi powers = Eigen::MatrixXi::Zero(size(), input_size());
    for (Index j = 1; j < size(); ++j) {
      powers.row(j) = powers.row(term(j).parent);
      ++powers(j, term(j).input);
    }
    return powers;
  }

  template <Real T>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    detail::across_rows<T>(inputs, features,
                           [terms = terms_.data(), count = size()](auto x, auto phi)
                               BLR_INLINE_LAMBDA {
                                 phi.set(0, detail::in_all_lanes(x, 1));
                                 for (Index j = 1; j < count; ++j) {
                                   phi.set(j, phi(terms[j].parent) * x(terms[j].input));
                                 }
                               });
  }

  bool operator==(const PolynomialTerms&) const = default;

 private:
  /// An earlier term times one input.
  struct Monomial {
    int parent;
    int input;

    bool operator==(const Monomial&) const = default;
  };

  [[nodiscard]] const Monomial& term(Index j) const { return terms_[static_cast<std::size_t>(j)]; }

  [[no_unique_address]] detail::Extent<Inputs, 1> inputs_;
  [[no_unique_address]] detail::DegreeExtent<Degree> degree_;
  std::vector<Monomial> terms_;
};

}  // namespace blr
