#pragma once

#include <concepts>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/bench/case.hpp"

namespace blr::bench {

/// What the command line asks for; empty where it is silent.
struct Options {
  std::vector<std::string> jobs;
  std::vector<Size> sizes;
  std::vector<Index> features;
  std::string results_file;
  bool quick = false;
};

/// The cases that a program will run.
class Suite {
 public:
  explicit Suite(Options options) : options_(std::move(options)) {}

  /// The batch shapes to time: `defaults`, unless the command line gives sizes of either kind.
  /// A quick run has a fifth of the rows, and none of the largest feature counts.
  [[nodiscard]] std::vector<Size> sizes(std::vector<Size> defaults) const {
    if (!uses_defaults()) return options_.sizes;
    if (options_.quick) {
      std::erase_if(defaults, [](Size size) { return size.features > quick_features; });
      for (Size& size : defaults) size.rows /= size.rows >= 10'000 ? 5 : 1;
    }
    return defaults;
  }

  /// The same, for a job that names the shapes of its quick run.
  [[nodiscard]] std::vector<Size> sizes(const std::vector<Size>& full,
                                        const std::vector<Size>& quick) const {
    if (!uses_defaults()) return options_.sizes;
    return options_.quick ? quick : full;
  }

  /// The same for the feature counts of jobs that take one row at a time.
  [[nodiscard]] std::vector<Index> features(std::vector<Index> defaults) const {
    if (!uses_defaults()) return options_.features;
    if (options_.quick) std::erase_if(defaults, [](Index count) { return count > quick_features; });
    return defaults;
  }

  /// Adds a case. `make_data` is called only if the case runs, and one case's data exist at a time.
  template <std::invocable MakeData>
  auto add(Spec spec, MakeData make_data) {
    using Data = std::remove_cvref_t<std::invoke_result_t<MakeData>>;
    cases_.push_back({std::move(spec), [make_data = std::move(make_data)] {
                        return std::make_shared<const Data>(make_data());
                      }});
    return CaseBuilder<Data>(cases_.back());
  }

  /// Adds a line above the table.
  void note(std::string line) { notes_.push_back(std::move(line)); }

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] std::deque<Case>& cases() { return cases_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] bool uses_defaults() const {
    return options_.sizes.empty() && options_.features.empty();
  }

 private:
  static constexpr Index quick_features = 512;

  Options options_;
  std::deque<Case> cases_;  // Builders and baselines point into it.
  std::vector<std::string> notes_;
};

/// A whole `main`: reads the command line, calls `add_cases`, times them and prints the table.
/// Returns 1 for a bad argument, a contender that threw or answers that differ. A missed target
/// is only reported, since times vary.
int run(int argc, char** argv, const std::function<void(Suite&)>& add_cases);

}  // namespace blr::bench
