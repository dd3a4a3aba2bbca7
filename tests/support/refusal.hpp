#pragma once

#include <string>
#include <vector>

#include "blr/core/error.hpp"
#include "blr/factor/triangle.hpp"
#include "support/catch.hpp"

namespace refusal {

/// Matches a blr::Error with this code, whose message holds this text.
inline auto is(blr::Status code, const std::string& text) {
  return Catch::Matchers::Predicate<blr::Error>(
      [=](const blr::Error& error) {
        return error.code() == code && std::string(error.what()).find(text) != std::string::npos;
      },
      "has the code " + std::to_string(static_cast<int>(code)) + " and says: " + text);
}

/// Every number that a factor stores, for exact comparison.
template <class T>
std::vector<long double> contents(blr::detail::TriangleView<T> factor) {
  return {factor.data(), factor.data() + factor.storage(factor.size())};
}

}  // namespace refusal

/// The call must throw a blr::Error with the code blr::Status::CODE, and TEXT in its message.
#define CHECK_REFUSED(CODE, TEXT, ...) \
  CHECK_THROWS_MATCHES((__VA_ARGS__), blr::Error, refusal::is(blr::Status::CODE, TEXT))
