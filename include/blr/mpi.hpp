#pragma once

// Regression over many machines. Each rank summarises its own rows, and then:
//
//   const auto all = blr::all_reduce(summary, MPI_COMM_WORLD);
//   model.update(all);   // or blr::fit(all)
//
// A summary holds no prior, so the prior counts once. Link with blr::mpi.

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "blr/io.hpp"
#include "blr/models/summary.hpp"
#include "blr/mpi/ranks.hpp"

namespace blr::inline BLR_ABI {

/// The summary of the rows of all ranks, the same bit for bit on each. Every rank must call it.
/// Summaries merge up a binary tree, and the result is broadcast: ⌈log₂ P⌉ steps of one message of
/// O(D²) bytes and one merge of O(D³). Errors, which every rank then throws alike: ranks that
/// differ in size, scalar or map; sums or counts that overflow; a rank that runs out of memory.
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

  // A merge may lengthen a message, so before each step all ranks make room for the longest. Then
  // none can fail while another waits for it. `load` ignores the padding.
  const auto make_room = [&] {
    const auto room = static_cast<std::size_t>(ranks.greatest(std::ssize(message)));
    ranks.attempt([&] { message.resize(room); });
    ranks.raise_any_failure();
  };
  const auto received = [&] { return load<Shard>(message, summary.feature_map()); };
  for (std::int64_t step = 1; step < ranks.count(); step *= 2) {
    make_room();
    const auto partner = static_cast<int>(ranks.own() ^ step);
    if (ranks.own() % step != 0 || partner >= ranks.count()) continue;
    if (partner < ranks.own()) {
      ranks.send(message, partner);
    } else {
      ranks.receive(message, partner);
      ranks.attempt([&] { sum->merge(received()); }, partner);
      ranks.attempt([&] { message = to_bytes(*sum); });
    }
  }

  // Each rank could have merged for itself, but different processors would round differently.
  make_room();
  ranks.broadcast(message, 0);
  ranks.attempt([&] { sum.emplace(received()); }, 0);
  ranks.raise_any_failure();
  return *std::move(sum);
}

}  // namespace blr
