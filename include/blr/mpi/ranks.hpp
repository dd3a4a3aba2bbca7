#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <span>
#include <string>

#include "blr/io/record.hpp"

namespace blr::inline BLR_ABI::detail {

/// The ranks of one collective call. They talk on a copy of the communicator, so no message of the
/// user's can be taken for theirs. A rank that fails goes on until all can throw together.
class Ranks {
 public:
  Ranks(const char* function, MPI_Comm communicator) : function_(function) {
    int started = 0;
    int ended = 0;
    check(MPI_Initialized(&started));
    check(MPI_Finalized(&ended));
    if (started == 0 || ended != 0) {
      refuse(function, Status::unsupported, "MPI is not running",
             "call this between MPI_Init and MPI_Finalize");
    }
    int has_two_groups = 0;
    if (communicator != MPI_COMM_NULL) check(MPI_Comm_test_inter(communicator, &has_two_groups));
    if (communicator == MPI_COMM_NULL || has_two_groups != 0) {
      refuse(function, Status::unsupported, "the communicator is null or joins two groups",
             "give one that this rank belongs to, such as MPI_COMM_WORLD");
    }
    check(MPI_Comm_rank(communicator, &own_));
    check(MPI_Comm_size(communicator, &count_));
    check(MPI_Comm_dup(communicator, &communicator_));
  }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks() { MPI_Comm_free(&communicator_); }

  [[nodiscard]] int own() const { return own_; }
  [[nodiscard]] int count() const { return count_; }

  void send(std::span<std::byte> bytes, int to) const {
    in_pieces(bytes, [&](void* data, int size) {
      return MPI_Send(data, size, MPI_BYTE, to, 0, communicator_);
    });
  }
  void receive(std::span<std::byte> bytes, int from) const {
    in_pieces(bytes, [&](void* data, int size) {
      return MPI_Recv(data, size, MPI_BYTE, from, 0, communicator_, MPI_STATUS_IGNORE);
    });
  }
  void broadcast(std::span<std::byte> bytes, int from) const {
    in_pieces(bytes, [&](void* data, int size) {
      return MPI_Bcast(data, size, MPI_BYTE, from, communicator_);
    });
  }

  /// Does local work, unless some has failed already, and keeps what it throws.
  void attempt(const std::invocable auto& work) { attempt(work, own_); }

  /// The same for work on what rank `sender` sent.
  void attempt(const std::invocable auto& work, int sender) {
    if (failure_.status != Status::ok) return;
    try {
      work();
    } catch (const Error& error) {
      keep(error.code(), error.what(), sender);
    } catch (const std::exception& error) {
      keep(Status::io_failure, error.what(), sender);
    } catch (...) {
      keep(Status::io_failure, "the feature map threw", sender);
    }
  }

  /// Collective. The failure of the lowest rank becomes everyone's.
  void raise_any_failure() {
    const auto first = static_cast<int>(least(failure_.status == Status::ok ? count_ : own_));
    if (first == count_) return;
    broadcast(std::as_writable_bytes(std::span(&failure_, 1)), first);
    const std::string rank = "rank " + std::to_string(first);
    refuse(function_, failure_.status,
           failure_.sender == first
               ? rank + " failed"
               : rank + " cannot take the summary of rank " + std::to_string(failure_.sender),
           failure_.text.data());
  }

  /// Collective.
  [[nodiscard]] std::int64_t greatest(std::int64_t value) const { return -least(-value); }

  /// Collective.
  void require_same(const std::string& subject, Status status, std::int64_t value) const {
    const std::int64_t lowest = least(value);
    const std::int64_t highest = greatest(value);
    if (lowest == highest) return;
    refuse(function_, status,
           "the ranks disagree on " + subject + ": from " + std::to_string(lowest) + " to " +
               std::to_string(highest),
           "make every summary with the same scalar and a copy of one map");
  }

 private:
  /// Of fixed size, since it may have to report that memory ran out.
  struct Failure {
    Status status = Status::ok;
    int sender = 0;
    std::array<char, 512> text{};
  };

  void keep(Status status, const char* text, int sender) {
    failure_.status = status;
    failure_.sender = sender;
    static_cast<void>(std::snprintf(failure_.text.data(), failure_.text.size(), "%s", text));
  }

  [[nodiscard]] std::int64_t least(std::int64_t value) const {
    check(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MIN, communicator_));
    return value;
  }

  /// MPI counts in int.
  void in_pieces(std::span<std::byte> bytes, const std::invocable<void*, int> auto& call) const {
    constexpr std::size_t piece = 1 << 30;
    for (std::size_t first = 0; first < bytes.size(); first += piece) {
      check(call(&bytes[first], static_cast<int>(std::min(piece, bytes.size() - first))));
    }
  }

  /// MPI aborts by itself, unless the communicator's error handler says otherwise.
  void check(int code) const {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    refuse(function_, Status::io_failure, "MPI failed", text.data());
  }

  const char* function_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int own_ = 0;
  int count_ = 0;
  Failure failure_;
};

}  // namespace blr::detail
