#include "comparison.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

namespace blr::bench {
namespace {

/// Infinite for answers that cannot be compared: missing, of other lengths, or not finite.
double relative_distance(const Answer& answer, const Answer& reference) {
  constexpr double incomparable = std::numeric_limits<double>::infinity();
  if (reference.empty() || answer.size() != reference.size()) {
    return incomparable;
  }
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < answer.size(); ++i) {
    difference = std::hypot(difference, answer[i] - reference[i]);
    norm = std::hypot(norm, reference[i]);
  }
  const double distance = difference == 0 ? 0 : difference / norm;
  return std::isnan(distance) ? incomparable : distance;
}

/// The case's rivals, and its baseline as one more group.
std::vector<Rivals> rivals_of(const Case& timed) {
  std::vector<Rivals> groups = timed.rivals;
  if (const auto& baseline = timed.baseline) {
    groups.push_back({baseline->label, baseline->target, baseline->timed->variants, true});
    for (Entry& entry : groups.back().entries) entry.seconds *= baseline->scale;
  }
  return groups;
}

}  // namespace

std::vector<Comparison> compare(const Case& timed, const Entry& variant) {
  std::vector<Comparison> comparisons;
  for (const auto& [label, target, peers, paired] : rivals_of(timed)) {
    const Entry* best = nullptr;
    double distance = 0;
    for (const Entry& peer : peers) {
      if (peer.timed() && (!paired || peer.name == variant.name)) {
        best = best == nullptr || peer.seconds < best->seconds ? &peer : best;
        distance = std::max(distance, relative_distance(peer.answer, variant.answer));
      }
    }
    if (best != nullptr) {
      comparisons.push_back({label, paired ? label : best->name, best->seconds,
                             best->seconds / variant.seconds, target, distance,
                             distance <= timed.spec.tolerance});
    }
  }
  return comparisons;
}

}  // namespace blr::bench
