#include <Eigen/Core>
#include <fstream>
#include <string>

#include "blr/simd/dispatch.hpp"
#include "job.hpp"
#include "peers.hpp"

namespace {

std::string processor() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

std::string build() {
#ifdef __clang__
  const std::string compiler = "Clang " + std::to_string(__clang_major__);
#else
  const std::string compiler = "GCC " + std::to_string(__GNUC__);
#endif
  const int bits = blr::detail::Fastest::run<double>(
      []<class P>(blr::detail::Registers<P>) { return int{8 * sizeof(P)}; });
  const std::string eigen = EIGEN_VERSION_AT_LEAST(5, 0, 0) ? "" : "3.";
  return compiler + ", Eigen " + eigen + std::to_string(EIGEN_MAJOR_VERSION) + ", kernels on " +
         std::to_string(bits) + "-bit vectors";
}

}  // namespace

int main(int argc, char** argv) {
  using blr::bench::Job;
  return blr::bench::run(argc, argv, [](blr::bench::Suite& suite) {
    suite.note("Processor: " + processor() + ". blr: " + build() + ".");
    suite.note("Peers: " + blr::bench::peers::versions() + ".");
    for (const Job::AddCases add_cases : Job::all()) {
      add_cases(suite);
    }
  });
}
