// A Bayesian last layer on 512-dimensional embeddings, which come in shards and never sit in memory
// at once. Run it alone, or share the shards out:
//
//   mpirun -n 4 example_last_layer 1000

#include <algorithm>
#include <blr/blr.hpp>
#include <blr/io.hpp>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(BLR_EXAMPLE_MPI)
#include <blr/mpi.hpp>
#endif

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/scores.hpp"
#include "support/simulator.hpp"

namespace {

using example::Colour;
using example::print;
using Summary = blr::Summary<double, blr::Affine<>>;

constexpr blr::Index width = 512;
constexpr blr::Index shard_rows = 1000;
constexpr double noise_stddev = 0.5;

#if defined(BLR_EXAMPLE_MPI)
struct Job {
  int rank = 0;
  int ranks = 1;

  Job() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { MPI_Finalize(); }

  static Summary combine(const Summary& own) { return blr::all_reduce(own); }
};
#else
struct Job {
  int rank = 0;
  int ranks = 1;

  static Summary combine(const Summary& own) { return own; }
};
#endif

struct Shard {
  Eigen::MatrixXd embeddings;
  Eigen::VectorXd targets;
};

Eigen::VectorXd true_weights() {
  example::Simulator simulator(0);
  Eigen::VectorXd weights(width);
  for (double& weight : weights) weight = simulator.noise(0.3);
  return weights;
}

/// Stands for a frozen network with rectified outputs. Familiar inputs barely stir its last 16
/// units, and `novelty` is how much these do. A shard depends only on its number.
Shard generate(unsigned number, double novelty = 0) {
  static const Eigen::VectorXd truth = true_weights();
  example::Simulator simulator(number + 1);
  Eigen::MatrixXd embeddings(shard_rows, width);
  for (double& value : embeddings.reshaped()) value = std::max(simulator.uniform(-1, 1), 0.0);
  embeddings.rightCols(16) *= 0.001 + novelty;
  return {embeddings, simulator.add_noise((embeddings * truth).array() + 3, noise_stddev)};
}

Summary summarize(const Job& job, int shards) {
  Summary summary(blr::Affine<>{width});
  for (int number = job.rank; number < shards; number += job.ranks) {
    const Shard shard = generate(static_cast<unsigned>(number));
    summary.update_batch(shard.embeddings, shard.targets);
    const int done = std::min(number + job.ranks, shards);
    if (job.rank == 0) std::cout << "\r  shard " << done << " of " << shards << std::flush;
  }
  if (job.rank == 0) std::cout << '\n';
  return Job::combine(summary);
}

example::Panel report(const std::string& name, const auto& model, const Shard& shard) {
  const auto prediction = model.predict_batch(shard.embeddings);
  const auto [lower, upper] = prediction.interval(0.95);
  print(name + ", predicted sd", prediction.stddev().mean(), 2);
  print(name + ", error", example::rms_error(prediction.mean(), shard.targets), 2);
  print(name + ", inside the 95% interval", example::coverage({lower, upper}, shard.targets), 2);

  std::vector<blr::Index> shown(200);
  std::iota(shown.begin(), shown.end(), 0);
  const Eigen::VectorXd& mean = prediction.mean();
  std::ranges::sort(shown, {}, [&](blr::Index i) { return mean(i); });
  example::Panel panel({.title = name + " inputs",
                        .x_label = "prediction",
                        .y_label = "target",
                        .y_range = {{-8, 16}}});
  return panel.band(mean(shown), {lower(shown), upper(shown)}, {.label = "95% interval"})
      .points(mean(shown), shard.targets(shown),
              {.label = "new rows", .colour = Colour::orange, .size = 0.6});
}

}  // namespace

int main(int argc, char** argv) try {
  const Job job;
  const double count = example::number_argument(argc, argv, "number of shards", 20);
  if (count < 1 || count > 1e9 || count != std::floor(count)) {
    throw std::invalid_argument("the number of shards must be a whole number from 1 to 1e9");
  }
  const auto shards = static_cast<int>(count);
  if (job.rank == 0) {
    std::cout << "A last layer on " << width << " embeddings (noise sd " << noise_stddev << ")\n";
    print("ranks", job.ranks);
  }
  const Summary summary = summarize(job, shards);
  if (job.rank != 0) return 0;

  const auto tuned = blr::fit(summary);
  print("rows", static_cast<double>(summary.count()), 15);
  print("tuned noise sd", std::sqrt(tuned.noise_variance), 2);
  print("tuned prior sd (the truth is 0.3)", std::sqrt(tuned.prior_variance), 2);

  blr::save("last_layer.blr", tuned.model);
  print("bytes in last_layer.blr",
        static_cast<double>(std::filesystem::file_size("last_layer.blr")));
  const auto model = blr::load<decltype(tuned.model)>("last_layer.blr");

  const auto unseen = static_cast<unsigned>(shards);
  example::draw("example_last_layer", {report("familiar", model, generate(unseen)),
                                       report("novel", model, generate(unseen + 1, 4))});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_last_layer
// > rows: 20000
// > tuned noise sd: 0.5
// > familiar, predicted sd: 0.5
// > novel, predicted sd: 1.9
// $ example_last_layer 0.5
// ! whole number
