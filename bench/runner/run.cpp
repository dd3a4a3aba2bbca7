#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <exception>
#include <iostream>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "blr/bench/suite.hpp"
#include "hardware.hpp"
#include "options.hpp"
#include "stopwatch.hpp"
#include "table.hpp"

namespace blr::bench {
namespace {

/// Runs entries as Google Benchmarks, and writes each one's best time and answer back into it.
class Timer {
 public:
  void add(Case& timed) {
    for (Entry& variant : timed.variants) add(timed, variant, "blr/");
    for (Rivals& rivals : timed.rivals) {
      for (Entry& peer : rivals.entries) add(timed, peer, "peer/");
    }
  }

  [[nodiscard]] bool ran() const { return owner_ != nullptr; }
  [[nodiscard]] const std::string& errors() const { return errors_; }

 private:
  void add(const Case& timed, Entry& entry, const std::string& side) {
    const Spec& spec = timed.spec;
    const std::string name =
        spec.job + "/" + size_label(spec) + "/" + name_of(spec.precision) + "/" + side + entry.name;
    const auto body = [this, name, &timed, &entry](benchmark::State& state) {
      try {
        measure(state, timed, entry);
      } catch (const std::exception& error) {
        entry.failed = true;
        errors_ += name + " failed: " + error.what() + "\n";
        state.SkipWithError(error.what());
      }
    };
    benchmark::RegisterBenchmark(name.c_str(), body)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  void measure(benchmark::State& state, const Case& timed, Entry& entry) {
    const Task task = entry.prepare(data_of(timed));
    while (state.KeepRunning()) {
      const Stopwatch stopwatch;
      task.run();
      const double seconds = stopwatch.seconds();
      state.SetIterationTime(seconds);
      if (!entry.timed()) entry.answer = task.answer();
      entry.seconds = std::min(entry.seconds, seconds);
    }
    state.counters["rows"] = {static_cast<double>(timed.spec.size.rows),
                              benchmark::Counter::kIsIterationInvariantRate};
  }

  const void* data_of(const Case& timed) {
    if (owner_ != &timed || data_ == nullptr) {
      data_.reset();
      owner_ = &timed;
      data_ = timed.make_data();
    }
    return data_.get();
  }

  const Case* owner_ = nullptr;
  std::shared_ptr<const void> data_;
  std::string errors_;
};

/// The jobs that were asked for, or all of them.
std::set<std::string> chosen_jobs(Suite& suite) {
  std::set<std::string> all;
  for (const Case& timed : suite.cases()) all.insert(timed.spec.job);
  const auto& asked = suite.options().jobs;
  for (const std::string& job : asked) {
    if (all.contains(job)) continue;
    std::string message = "there is no job '" + job + "' at the chosen sizes; there are:";
    for (const std::string& known : all) message += " " + known;
    throw std::invalid_argument(message);
  }
  return asked.empty() ? all : std::set(asked.begin(), asked.end());
}

bool time_and_report(Suite& suite) {
  Timer timer;
  const auto jobs = chosen_jobs(suite);
  for (Case& timed : suite.cases()) {
    if (jobs.contains(timed.spec.job)) timer.add(timed);
  }
  const bool any_matched = benchmark::RunSpecifiedBenchmarks() > 0;
  if (!timer.ran()) return any_matched;

  const Hardware hardware = measure_hardware();
  std::cout << "\nOne core: " << std::lround(hardware.flops_per_second / 1e9)
            << " GFLOP/s in double, " << std::lround(hardware.bytes_per_second / 1e9)
            << " GB/s from memory.\n";
  for (const std::string& note : suite.notes()) std::cout << note << '\n';
  const bool answers_agree = print_table(std::cout << '\n', suite.cases(), hardware);
  std::cerr << timer.errors();
  return answers_agree && timer.errors().empty();
}

}  // namespace

int run(int argc, char** argv, const std::function<void(Suite&)>& add_cases) {
  // First, so that the user's own flag overrides it.
  std::string min_time = "--benchmark_min_time=0.15";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, min_time.data());
  int count = argc + 1;
  benchmark::Initialize(&count, arguments.data(), print_help);
  arguments.resize(static_cast<std::size_t>(count));
  try {
    Suite suite(parse_options(std::span(arguments).subspan(1)));
    add_cases(suite);
    return time_and_report(suite) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace blr::bench
