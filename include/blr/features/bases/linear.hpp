#pragma once

#include "blr/core/types.hpp"
#include "blr/features/bases/across_rows.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// The inputs as they are, with or without a constant before them.
template <int Inputs, bool Intercept>
class Linear {
  static constexpr int constants = Intercept ? 1 : 0;

 public:
  using Input = AnyVector;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = add_sizes(Inputs, constants);
  static constexpr bool has_intercept = Intercept;
  static constexpr bool keeps_inputs = true;

  Linear() requires(Inputs != Dynamic) = default;
  explicit Linear(Index inputs)
      : inputs_(Intercept ? "Affine" : "Identity", "the number of inputs", inputs) {}

  [[nodiscard]] Index input_size() const { return inputs_.value(); }
  [[nodiscard]] Index size() const { return input_size() + constants; }

  template <Real T>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    across_rows<T>(inputs, features, [count = inputs_](auto x, auto phi) BLR_INLINE_LAMBDA {
      if constexpr (Intercept) phi.set(0, in_all_lanes(x, 1));
      for (Index k = 0; k < count.value(); ++k) phi.set(k + constants, x(k));
    });
  }

  bool operator==(const Linear&) const = default;

 private:
  [[no_unique_address]] Extent<Inputs, 1 - constants> inputs_;
};

}  // namespace detail

/// φ(x) = x, for vectors of `Inputs` numbers. `Identity<>(n)` takes the size at run time.
template <int Inputs = Dynamic>
struct Identity : detail::Linear<Inputs, false> {
  using detail::Linear<Inputs, false>::Linear;  // NOLINT(modernize-use-equals-default)
};

/// φ(x) = (1, x), for vectors of `Inputs` numbers. `Affine<>(n)` takes the size at run time.
template <int Inputs = Dynamic>
struct Affine : detail::Linear<Inputs, true> {
  using detail::Linear<Inputs, true>::Linear;  // NOLINT(modernize-use-equals-default)
};

}  // namespace blr
