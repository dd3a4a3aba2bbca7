// Runs the peers in Python and R as child processes. A pass is one request and its reply, which
// adds some tens of microseconds to passes that take milliseconds. peer_protocol.py gives the
// requests.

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
  Interpreter(const char* program, const char* script) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    channel_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::array<std::string, 5> words{"env", "OPENBLAS_NUM_THREADS=1", "PYTHONDONTWRITEBYTECODE=1",
                                     program, std::string(BLR_PEER_SCRIPTS "/") + script};
    std::array<char*, 6> arguments{};
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    posix_spawnp(nullptr, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    versions_ = read_line();
  }

  /// Empty if the program or one of its packages is missing.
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
  static constexpr const char* stopped = "the peer's process has stopped";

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

const Interpreter& interpreter(Script script) {
  if (script == Script::r) {
    static const Interpreter r("Rscript", "r_peers.R");
    return r;
  }
  if (script == Script::statsmodels) {
    static const Interpreter statsmodels(BLR_PEER_PYTHON, "statsmodels_peer.py");
    return statsmodels;
  }
  static const Interpreter python(BLR_PEER_PYTHON, "python_peers.py");
  return python;
}

}  // namespace

std::string script_versions(Script script) { return interpreter(script).versions(); }

Task script_task(Script script, const std::string& job, const std::vector<RowMajorView>& matrices) {
  const Interpreter* const child = &interpreter(script);
  child->request("prepare " + job + " " + std::to_string(matrices.size()), matrices);
  return {[child] { child->request("run"); }, [child] { return child->answer(); }};
}

Contenders<Regression<double>> scripted(Script script, const std::string& job) {
  if (script_versions(script).empty()) return {};
  return {{job, [script, job](const Regression<double>& data) {
             const auto [rows, features] = data.size;
             return script_task(
                 script, job,
                 {{data.row_major.data(), rows, features}, {data.targets.data(), rows, 1}});
           }}};
}

}  // namespace blr::bench::peers
