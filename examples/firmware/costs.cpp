// Prints the bytes of a model, and the instructions and the stack that each call takes on a
// Cortex-M4F. The counts hold only on the emulator, as ./dev firmware runs it.

#include <algorithm>
#include <array>
#include <blr/blr.hpp>
#include <charconv>
#include <cstdint>
#include <random>

#include "semihosting.hpp"

namespace {

constexpr int repeats = 40;

void print(const char* label, std::uint32_t value) {
  std::array<char, 12> text{};
  std::to_chars(text.begin(), text.end() - 1, value);
  semihosting::print(label);
  semihosting::print(text.data());
}

template <class Call>
[[gnu::noinline]] void repeat(const Call& call) {
  for (int i = 0; i < repeats; ++i) {
    const auto result = call(i);
    asm volatile("" : : "r"(&result) : "memory");
  }
}

/// The stack is painted first, and the deepest word that has changed shows how far it grew.
template <class Call>
[[gnu::noinline]] void measure(const char* name, const Call& call) {
  constexpr std::uint32_t paint = 0xC5C5C5C5;
  constexpr std::uint32_t longest_count = 0xFFFFFF;
  constexpr std::uint32_t instructions_per_tick = 40;  // the board's clock is 25 MHz
  volatile std::uint32_t* top = nullptr;
  asm volatile("mov %0, sp" : "=r"(top));
  volatile std::uint32_t* deepest = top - 6000;
  for (auto* word = deepest; word < top; ++word) *word = paint;

  auto* const systick = reinterpret_cast<volatile std::uint32_t*>(0xE000E010);
  systick[1] = longest_count;
  systick[0] = 5;  // on, from the processor's clock
  const std::uint32_t start = systick[2];
  repeat(call);
  const std::uint32_t ticks = (start - systick[2]) & longest_count;

  while (deepest < top && *deepest == paint) ++deepest;
  semihosting::print(name);
  print(": instructions ", ticks * instructions_per_tick / repeats);
  print(", stack ", 4 * static_cast<std::uint32_t>(top - deepest));
  semihosting::print("\n");
}

template <int Size>
[[gnu::noinline]] void measure_model() {
  using Model = blr::BayesianLinearRegression<float, blr::Identity<Size>>;
  Model model(blr::prior::isotropic_variance(2), blr::noise::stddev(0.3));
  std::minstd_rand random;
  std::array<std::array<float, Size>, repeats> x;
  for (auto& row : x) {
    std::ranges::generate(row, [&] { return std::generate_canonical<float, 24>(random) - 0.5F; });
    model.update(row, row[0]);
  }
  print("D = ", Size);
  print(": model bytes ", sizeof(Model));
  semihosting::print("\n");
  measure("  try_update", [&](int i) { return model.try_update(x[i], x[i][1]); });
  measure("  predict", [&](int i) { return model.predict(x[i]); });
  measure("  sample_weights", [&](int) { return model.sample_weights(random); });
  measure("  try_forget", [&](int) { return model.try_forget(0.99); });
  measure("  try_forget_along", [&](int i) { return model.try_forget_along(x[i], 0.99); });
}

template <class T>
T hundred_multiply_adds(int seed) {
  volatile T factor = static_cast<T>(0.7);
  auto sum = static_cast<T>(seed);
  for (int i = 0; i < 100; ++i) sum = sum * factor + static_cast<T>(0.3);
  return sum;
}

}  // namespace

int main() {
  measure_model<4>();
  measure_model<8>();
  measure_model<16>();
  measure_model<32>();
  measure("100 multiply-adds in float", hundred_multiply_adds<float>);
  measure("100 multiply-adds in double", hundred_multiply_adds<double>);
}
