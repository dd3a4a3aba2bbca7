// Runs python_peers.py as a child process. A pass is one request and its reply, which adds some
// tens of microseconds to passes that take many milliseconds.

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "peers.hpp"

namespace blr::bench::peers {
namespace {

/// The child ends when this process closes its end of the channel, by exiting.
class Interpreter {
 public:
  Interpreter() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    channel_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::array<std::string, 2> words{BLR_PEER_PYTHON, BLR_PEER_SCRIPT};
    const std::array<char*, 3> arguments{words[0].data(), words[1].data(), nullptr};
    posix_spawnp(nullptr, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    versions_ = read_line();
  }

  /// Empty if Python or one of its modules is missing.
  [[nodiscard]] const std::string& versions() const { return versions_; }

  void request(const std::string& line, const std::vector<RowMajorView>& matrices = {}) const {
    write_line(line);
    for (const auto& [values, rows, columns] : matrices) {
      write_line(std::to_string(rows) + " " + std::to_string(columns));
      write(values, static_cast<std::size_t>(rows * columns) * sizeof(double));
    }
    const std::string reply = read_line();
    if (reply != "ok") throw std::runtime_error(reply.empty() ? stopped : reply);
  }

  [[nodiscard]] Answer answer() const {
    request("answer");
    Answer values(std::stoul(read_line()));
    // A short read leaves zeros, which show as a different answer.
    recv(channel_, values.data(), values.size() * sizeof(double), MSG_WAITALL);
    return values;
  }

 private:
  static constexpr const char* stopped = "Python has stopped";

  void write(const void* bytes, std::size_t count) const {
    for (const auto* next = static_cast<const char*>(bytes); count > 0;) {
      const auto sent = send(channel_, next, count, MSG_NOSIGNAL);
      if (sent <= 0) throw std::runtime_error(stopped);
      next += sent;
      count -= static_cast<std::size_t>(sent);
    }
  }

  void write_line(const std::string& line) const { write((line + '\n').data(), line.size() + 1); }

  [[nodiscard]] std::string read_line() const {
    std::string line;
    for (char next = 0; recv(channel_, &next, 1, 0) == 1 && next != '\n';) line += next;
    return line;
  }

  int channel_ = -1;
  std::string versions_;
};

const Interpreter& interpreter() {
  static const Interpreter only;
  return only;
}

}  // namespace

std::string python_versions() { return interpreter().versions(); }

Task python_task(const std::string& job, const std::vector<RowMajorView>& matrices) {
  interpreter().request("prepare " + job + " " + std::to_string(matrices.size()), matrices);
  return {[] { interpreter().request("run"); }, [] { return interpreter().answer(); }};
}

Contenders<Regression<double>> scikit_learn(const std::string& job) {
  if (python_versions().empty()) return {};
  return {{"scikit-learn", [job](const Regression<double>& data) {
             const auto [rows, features] = data.size;
             return python_task(
                 job, {{data.row_major.data(), rows, features}, {data.targets.data(), rows, 1}});
           }}};
}

}  // namespace blr::bench::peers
