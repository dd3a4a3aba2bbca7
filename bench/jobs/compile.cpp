// The time to build a small program that calls fit and predict, beside its twin on mlpack.

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

#include "job.hpp"
#include "peers.hpp"

namespace blr::bench {
namespace {

/// CMake writes this script from twins/twin.sh.in.
void run_twin_script(const std::string& arguments) {
  const std::string command = "sh '" BLR_TWIN_FOLDER "/twin.sh' " + arguments;
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed when this file is built.
  if (std::system(command.c_str()) != 0) throw std::runtime_error(command + " failed");
}

Contender<int> twin(const std::string& library) {
  return {library, [library](int /*no_data*/) {
            run_twin_script("prepare " + library);
            return Task{[library] { run_twin_script("build " + library); },
                        [library] {
                          run_twin_script("run " + library);
                          std::ifstream printed(BLR_TWIN_FOLDER "/twin.txt");
                          return Answer(std::istream_iterator<double>(printed), {});
                        }};
          }};
}

const Job compile_job([](Suite& suite) {
  if (suite.options().quick || !suite.uses_defaults()) return;
  const bool has_mlpack = !peers::mlpack_version().empty();
  const auto add = [&](const char* job, const std::string& library, double target) {
    suite.add({job, {20000, 2}, Precision::full, {}, 1e-3}, [] { return 0; })
        .blr("-O2", twin(library).prepare)
        .against("mlpack", has_mlpack ? Contenders<int>{twin("mlpack")} : Contenders<int>(),
                 target);
  };
  add("compile", "blr", 1);
  add("compile_with_library", "compiled", 2);
});

}  // namespace
}  // namespace blr::bench
