#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "blr/bench/task.hpp"

namespace blr::bench {

enum class Precision { single, full };

template <std::floating_point Scalar>
inline constexpr Precision precision_of =
    std::same_as<Scalar, float> ? Precision::single : Precision::full;

inline std::string name_of(Precision precision) {
  return precision == Precision::single ? "float" : "double";
}

/// The least work in one pass, which sets the hardware limit.
struct Cost {
  double bytes;
  double flops;
};

/// Reads N (D + 1) scalars and does N D^2 flops, as a Gram matrix or a triangular solve does.
template <std::floating_point Scalar>
constexpr Cost one_pass(Size size) {
  const auto rows = static_cast<double>(size.rows);
  const auto features = static_cast<double>(size.features);
  return {rows * (features + 1) * sizeof(Scalar), rows * features * features};
}

/// What a case times.
struct Spec {
  std::string job;
  Size size;
  Precision precision;
  Cost cost;
  double tolerance;      ///< The largest relative distance between answers that agree.
  bool per_row = false;  ///< Times are shown for one row, not for the whole pass.
  bool brief = false;    ///< One of many small cases, which get less time each.
};

/// The tolerance of a case whose contenders answer different questions.
inline constexpr double not_compared = std::numeric_limits<double>::infinity();

/// The usual description of a job that makes one pass over well-conditioned rows.
template <std::floating_point Scalar>
Spec batch_spec(std::string job, Size size) {
  return {std::move(job), size, precision_of<Scalar>, one_pass<Scalar>(size),
          std::same_as<Scalar, float> ? 1e-3 : 1e-9};
}

/// The same, for rows that arrive one at a time.
template <std::floating_point Scalar>
Spec stream_spec(std::string job, Size size) {
  Spec spec = batch_spec<Scalar>(std::move(job), size);
  spec.per_row = true;
  return spec;
}

/// The least peer time / blr time that counts as met; empty for a comparison with no target.
using Target = std::optional<double>;

/// Targets are stated at D = 8, 32, 128, 512 and 2,048. Elsewhere the nearest, as a ratio, holds.
constexpr double by_features(Size size, const std::array<double, 5>& targets) {
  std::size_t band = 0;
  for (Index limit = 16; band < 4 && size.features > limit; limit *= 4) ++band;
  return targets[band];
}

/// One Google Benchmark and its outcome.
struct Entry {
  std::string name;
  std::function<Task(const void* data)> prepare;
  double seconds = std::numeric_limits<double>::infinity();  ///< The fastest pass.
  Answer answer = {};
  std::optional<double> heap_bytes = {};
  bool failed = false;

  /// False if it was filtered out or threw.
  [[nodiscard]] bool timed() const { return !failed && std::isfinite(seconds); }
};

/// Peers of which the fastest counts.
struct Rivals {
  std::string label;
  Target target;
  std::vector<Entry> entries = {};
  bool paired = false;  ///< Each variant meets only the entry of its own name.
};

struct Case;

/// Another case, in which each variant meets its namesake.
struct Baseline {
  std::string label;
  const Case* timed;
  Target target;
  double scale = 1;  ///< Multiplies that case's times.
};

/// One job on one data set: blr's variants, and the peers that each is compared with.
struct Case {
  Spec spec;
  std::function<std::shared_ptr<const void>()> make_data;
  std::vector<Entry> variants = {};
  std::vector<Rivals> rivals = {};
  std::optional<Baseline> baseline = {};
};

/// Fills in a case whose contenders all read one `Data`.
template <class Data>
class CaseBuilder {
 public:
  explicit CaseBuilder(Case& target) : case_(&target) {}

  /// Adds a way to call blr, such as a storage order. Each has its own lines in the table.
  CaseBuilder& blr(std::string variant, std::function<Task(const Data&)> prepare) {
    case_->variants.push_back(entry({std::move(variant), std::move(prepare)}));
    return *this;
  }

  /// Compares every variant with the fastest of `peers`, which may be empty.
  CaseBuilder& against(std::string label, const Contenders<Data>& peers, Target target = {}) {
    Rivals& rivals = case_->rivals.emplace_back(Rivals{std::move(label), target});
    for (const auto& peer : peers) {
      rivals.entries.push_back(entry(peer));
    }
    return *this;
  }

  /// Compares every variant with its namesake among `others`.
  CaseBuilder& against_each(std::string label, const Contenders<Data>& others, Target target = {}) {
    against(std::move(label), others, target);
    case_->rivals.back().paired = true;
    return *this;
  }

  CaseBuilder& against(Baseline baseline) {
    case_->baseline = std::move(baseline);
    return *this;
  }

  [[nodiscard]] const Case& built() const { return *case_; }

 private:
  static Entry entry(const Contender<Data>& contender) {
    return {contender.name, [prepare = contender.prepare](const void* data) {
              return prepare(*static_cast<const Data*>(data));
            }};
  }

  Case* case_;
};

}  // namespace blr::bench
