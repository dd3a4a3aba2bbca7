// All that a Cortex-M4F needs around main. There is no _sbrk, so a program that could call malloc
// does not link.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "semihosting.hpp"

extern "C" {

extern std::uint32_t data_image[], data_begin[], data_end[], bss_end[], stack_top[];
int program() asm("main");

void abort() { semihosting::stop(false); }

[[noreturn]] void reset() {
  auto& coprocessor_access = *reinterpret_cast<volatile std::uint32_t*>(0xE000ED88);
  coprocessor_access = coprocessor_access | 0xFU << 20;
  asm volatile("dsb; isb" : : : "memory");
  std::copy_n(data_image, data_end - data_begin, data_begin);
  std::fill(data_end, bss_end, 0);
  semihosting::stop(program() == 0);
}

struct Vectors {
  std::uint32_t* stack;
  void (*reset)();
  void (*non_maskable_interrupt)();
  void (*hard_fault)();
};
[[gnu::used, gnu::section(".vectors")]] const Vectors vectors{stack_top, reset, abort, abort};
}

// blr names these for sizes above 128, and the compiler cannot always see that they go unused.
void* operator new(std::size_t /*size*/, std::align_val_t /*alignment*/) { abort(); }
void operator delete(void* /*memory*/, std::align_val_t /*alignment*/) noexcept {}
