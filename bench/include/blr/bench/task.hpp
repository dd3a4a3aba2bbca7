#pragma once

// This header is shared by code built for different instruction sets, so it must not use Eigen.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace blr::bench {

using Index = std::ptrdiff_t;

struct Size {
  Index rows;
  Index features;
};

/// Numbers that every contender in a case must agree on, such as the posterior mean.
using Answer = std::vector<double>;

template <class Range>
Answer to_answer(const Range& values) {
  return Answer(values.begin(), values.end());
}

struct Task {
  std::function<void()> run;          ///< Timed: one pass over the rows.
  std::function<Answer()> answer;     ///< Not timed: read once, after the first pass.
  std::function<double()> heap = {};  ///< Optional: the most heap bytes that a pass holds.
};

/// One way to do a job. `prepare` is not timed, and the data outlive the task that it returns.
template <class Data>
struct Contender {
  std::string name;
  std::function<Task(const Data&)> prepare;
};

template <class Data>
using Contenders = std::vector<Contender<Data>>;

}  // namespace blr::bench
