#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>

#include "blr/bench/case.hpp"

namespace blr::bench {

/// A pass calls `compute()`, which returns the answer as any range of numbers.
template <std::invocable Compute>
Task answer_task(Compute compute) {
  const auto answer = std::make_shared<Answer>();
  return {[answer, compute = std::move(compute)] { *answer = to_answer(compute()); },
          [answer] { return *answer; }};
}

/// A job whose cost has no simple hardware limit.
inline Spec fit_spec(std::string job, Size size, double tolerance) {
  return {std::move(job), size, Precision::full, {}, tolerance};
}

}  // namespace blr::bench
