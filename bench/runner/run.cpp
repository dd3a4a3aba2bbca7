#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <exception>
#include <fstream>
#include <iostream>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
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
  explicit Timer(bool quick) : least_bursts_(quick ? 2 : 3) {}

  void add(Case& timed) {
    for (Entry& variant : timed.variants) add(timed, variant, "blr/");
    for (Rivals& rivals : timed.rivals) {
      for (Entry& peer : rivals.entries) add(timed, peer, rivals.paired ? "other/" : "peer/");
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
    auto* registered = benchmark::RegisterBenchmark(name.c_str(), body);
    registered->UseManualTime();
    if (spec.brief) registered->MinTime(brief_seconds);
  }

  void measure(benchmark::State& state, const Case& timed, Entry& entry) {
    if (prepared_ != &entry) prepare(timed, entry);
    while (state.KeepRunning()) state.SetIterationTime(time_burst(entry));
    // A long pass would otherwise be timed once, and cold.
    while (bursts_ < least_bursts_ && spent_ < patience_seconds) time_burst(entry);
  }

  void prepare(const Case& timed, Entry& entry) {
    prepared_ = nullptr;
    task_ = {};
    task_ = entry.prepare(data_of(timed));
    prepared_ = &entry;
    passes_ = 1;
    bursts_ = 0;
    spent_ = 0;
  }

  /// A burst has as many passes as it takes to dwarf the cost of reading the clock.
  double time_burst(Entry& entry) {
    const Stopwatch stopwatch;
    for (int i = 0; i < passes_; ++i) task_.run();
    const double seconds = stopwatch.seconds();
    if (!entry.timed()) {
      entry.answer = task_.answer();
      if (task_.heap) entry.heap_bytes = task_.heap();
    }
    entry.seconds = std::min(entry.seconds, seconds / passes_);
    if (seconds < shortest_burst_seconds) passes_ *= 2;
    ++bursts_;
    spent_ += seconds;
    return seconds;
  }

  const void* data_of(const Case& timed) {
    if (owner_ != &timed || data_ == nullptr) {
      data_.reset();
      owner_ = &timed;
      data_ = timed.make_data();
    }
    return data_.get();
  }

  static constexpr double brief_seconds = 0.004;
  static constexpr double shortest_burst_seconds = 2e-5;
  static constexpr double patience_seconds = 1.5;

  int least_bursts_;
  const Case* owner_ = nullptr;
  std::shared_ptr<const void> data_;
  const Entry* prepared_ = nullptr;
  Task task_;
  int passes_ = 1;
  int bursts_ = 0;
  double spent_ = 0;
  std::string errors_;
};

/// Names each job as it starts, in place of Google Benchmark's own table.
class Progress : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    const std::string name = runs.front().benchmark_name();
    const std::string job = name.substr(0, name.find('/'));
    if (seen_.insert(job).second) std::cerr << job << ' ' << std::flush;
  }

  void Finalize() override { std::cerr << '\n'; }

 private:
  std::set<std::string> seen_;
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
  const Options& options = suite.options();
  std::ofstream results;
  if (!options.results_file.empty()) {
    results.open(options.results_file);
    if (!results) throw std::invalid_argument("cannot write to '" + options.results_file + "'");
  }
  Timer timer(options.quick);
  const auto jobs = chosen_jobs(suite);
  for (Case& timed : suite.cases()) {
    if (jobs.contains(timed.spec.job)) timer.add(timed);
  }
  Progress progress;
  const bool any_matched = benchmark::RunSpecifiedBenchmarks(&progress) > 0;
  if (!timer.ran()) return any_matched;

  const Hardware hardware = measure_hardware();
  if (options.quick) suite.note("A quick run, on smaller data than the targets are stated for.");
  suite.note("One core: " + std::to_string(std::lround(hardware.flops_per_second / 1e9)) +
             " GFLOP/s in double, " + std::to_string(std::lround(hardware.bytes_per_second / 1e9)) +
             " GB/s from memory.");
  for (const std::string& note : suite.notes()) {
    std::cout << note << '\n';
    results << "# " << note << '\n';
  }
  const bool answers_agree = print_table(std::cout << '\n', results, suite.cases(), hardware);
  std::cerr << timer.errors();
  return answers_agree && timer.errors().empty();
}

}  // namespace

int run(int argc, char** argv, const std::function<void(Suite&)>& add_cases) {
  // First, so that the user's own flag overrides it.
  std::vector<char*> arguments(argv, argv + argc);
  const bool quick = std::ranges::count(arguments, std::string_view("--quick")) > 0;
  std::string min_time = quick ? "--benchmark_min_time=0.02" : "--benchmark_min_time=0.1";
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
