#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <memory>
#include <string>

#include "blr/bench/regression.hpp"

namespace blr::bench::peers {

/// Calls `visit(first_row, row_count)` on successive chunks of at most `chunk` rows.
template <class Visit>
void for_each_chunk(Index rows, Index chunk, const Visit& visit) {
  for (Index first = 0; first < rows; first += chunk) {
    visit(first, std::min(chunk, rows - first));
  }
}

/// A contender from `solve(data, chunk)`, which returns the posterior mean.
template <class Scalar, class Solve>
Contender<Regression<Scalar>> chunked(const std::string& name, Index chunk, Solve solve) {
  return {name, [=](const Regression<Scalar>& data) {
            const auto mean = std::make_shared<Eigen::VectorX<Scalar>>();
            return Task{[=, &data] { *mean = solve(data, std::min(chunk, data.size.rows)); },
                        [=] { return to_answer(*mean); }};
          }};
}

}  // namespace blr::bench::peers
