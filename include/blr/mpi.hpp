#pragma once

// Regression over many machines. Each rank summarises its own rows, and then:
//
//   const auto all = blr::all_reduce(summary, MPI_COMM_WORLD);
//   model.update(all);   // or blr::fit(all)
//
// A summary holds no prior, so the prior counts once. Link with blr::mpi.

#include <mpi.h>

#include <cstddef>
#include <optional>
#include <span>

#include "blr/io.hpp"
#include "blr/models/summary.hpp"
#include "blr/mpi/ranks.hpp"

namespace blr {

/// The summary of the rows of all ranks, the same bit for bit on each. Every rank must call it.
/// Summaries merge up a binary tree, and the result is broadcast: ⌈log₂ P⌉ steps of one message of
/// O(D²) bytes and one merge of O(D³). Errors, which every rank then throws alike: ranks that
/// differ in size, scalar or map; sums that overflow; a rank that runs out of memory.
template <Real Scalar, FeatureMap Map>
[[nodiscard]] Summary<Scalar, Map> all_reduce(const Summary<Scalar, Map>& summary,
                                              MPI_Comm communicator = MPI_COMM_WORLD) {
  using Shard = Summary<Scalar, Map>;
  detail::Ranks ranks("all_reduce", communicator);
  std::optional<Shard> sum;
  detail::Bytes message;
  ranks.attempt([&] {
    message = to_bytes(summary);
    sum.emplace(summary);
  });
  ranks.raise_any_failure();
  ranks.require_same("the number of features", Status::size_mismatch, summary.size());
  // Lengths vary with the data too, and `load` ignores padding.
  const auto room = static_cast<std::size_t>(ranks.greatest(std::ssize(message)));
  ranks.attempt([&] { message.resize(room); });
  ranks.raise_any_failure();

  // From here on a message always has this size, so a rank that has failed can still play its part.
  const auto received = [&] { return load<Shard>(message, summary.feature_map()); };
  int step = 1;
  for (; step < ranks.count() && (ranks.own() & step) == 0; step *= 2) {
    if (ranks.own() + step >= ranks.count()) continue;
    ranks.receive(message, ranks.own() + step);
    ranks.attempt([&] { sum->merge(received()); }, ranks.own() + step);
  }
  if (step > 1) {
    ranks.attempt([&] { static_cast<void>(save(std::span(message), *sum)); });
  }
  if (ranks.own() > 0) ranks.send(message, ranks.own() - step);
  ranks.raise_any_failure();

  // Each rank could have merged for itself, but different processors would round differently.
  ranks.broadcast(message, 0);
  ranks.attempt([&] { sum.emplace(received()); }, 0);
  ranks.raise_any_failure();
  return *std::move(sum);
}

}  // namespace blr
