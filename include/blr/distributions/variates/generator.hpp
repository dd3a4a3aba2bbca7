#pragma once

#include <random>
#include <type_traits>

#include "blr/core/compiler.hpp"

namespace blr::inline BLR_ABI::detail {

/// A reference to a generator, for the distributions of <random>. They need a `result_type`, which
/// std::uniform_random_bit_generator does not ask for.
template <std::uniform_random_bit_generator Rng>
class GeneratorRef {
 public:
  using result_type = std::invoke_result_t<Rng&>;

  BLR_INLINE explicit GeneratorRef(Rng& rng) : rng_(&rng) {}

  static constexpr result_type min() { return Rng::min(); }
  static constexpr result_type max() { return Rng::max(); }
  BLR_INLINE result_type operator()() const { return (*rng_)(); }

 private:
  Rng* rng_;
};

}  // namespace blr::detail
