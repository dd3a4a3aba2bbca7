#include "job.hpp"
#include "peers.hpp"

int main(int argc, char** argv) {
  using blr::bench::Job;
  return blr::bench::run(argc, argv, [](blr::bench::Suite& suite) {
    suite.note("Peers: " + blr::bench::peers::versions() + ".");
    for (const Job::AddCases add_cases : Job::all()) {
      add_cases(suite);
    }
  });
}
