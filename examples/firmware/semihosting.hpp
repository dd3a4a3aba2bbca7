#pragma once

// Requests to a debugger or an emulator, by Arm's semihosting protocol.

#include <cstdint>

namespace semihosting {

inline void request(std::uint32_t operation, std::uintptr_t argument) {
  register std::uint32_t r0 asm("r0") = operation;
  register std::uintptr_t r1 asm("r1") = argument;
  asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

inline void print(const char* text) {
  constexpr std::uint32_t write_string = 0x04;
  request(write_string, reinterpret_cast<std::uintptr_t>(text));
}

[[noreturn]] inline void stop(bool has_succeeded) {
  constexpr std::uint32_t report_exit = 0x18;
  constexpr std::uintptr_t normal_exit = 0x20026;
  constexpr std::uintptr_t run_time_error = 0x20023;
  for (;;) request(report_exit, has_succeeded ? normal_exit : run_time_error);
}

}  // namespace semihosting
