// The posterior of sparse rows by CHOLMOD, with its own choice of ordering and of supernodes.

#include <string>

#include "peers.hpp"

#ifdef BLR_HAS_CHOLMOD
#include <Eigen/CholmodSupport>
#include <Eigen/SparseCore>
#include <array>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "blr/distributions/variates/ziggurat.hpp"
#endif

namespace blr::bench::peers {

#ifdef BLR_HAS_CHOLMOD
namespace {

using SparseMatrix = Eigen::SparseMatrix<double>;

/// Xᵀ, without the features that never occur: they would only slow CHOLMOD down.
SparseMatrix seen_features(const SparseRows& data) {
  const Index width = std::ssize(data.columns) / data.size.rows;
  std::vector<int> places(static_cast<std::size_t>(data.size.features));
  for (const int column : data.columns) places.data()[column] = 1;
  int seen = 0;
  for (int& place : places) seen += std::exchange(place, seen);
  SparseMatrix transposed(seen, data.size.rows);
  transposed.reserve(std::ssize(data.columns));
  for (Index k = 0; k < std::ssize(data.columns); ++k) {
    if (k % width == 0) transposed.startVec(k / width);
    transposed.insertBack(places.data()[data.columns.data()[k]], k / width) = 1;
  }
  transposed.finalize();
  return transposed;
}

Answer mean_and_draw(const SparseRows& data) {
  SparseMatrix transposed = seen_features(data);
  cholmod_sparse view = Eigen::viewAsCholmod(Eigen::Ref<SparseMatrix>(transposed));
  cholmod_common common;
  cholmod_start(&common);
  common.final_ll = 1;
  std::array<double, 2> prior_precision{1, 0};
  cholmod_factor* factor = cholmod_analyze(&view, &common);
  cholmod_factorize_p(&view, prior_precision.data(), nullptr, 0, factor, &common);
  const auto solve = [&](int system, Eigen::VectorXd side) {
    cholmod_dense given = Eigen::viewAsCholmod(side);
    cholmod_dense* solution = cholmod_solve(system, factor, &given, &common);
    side = Eigen::Map<Eigen::VectorXd>(static_cast<double*>(solution->x), side.size());
    cholmod_free_dense(&solution, &common);
    return side;
  };
  const Eigen::Map<const Eigen::VectorXd> targets(data.targets.data(), data.size.rows);
  const Eigen::VectorXd mean = solve(CHOLMOD_A, transposed * targets);

  // A draw has every weight, seen or not.
  std::mt19937_64 rng(1);
  Eigen::VectorXd draw(data.size.features);
  for (double& value : draw) value = detail::standard_normal(rng);
  draw.head(mean.size()) = mean + solve(CHOLMOD_Pt, solve(CHOLMOD_Lt, draw.head(mean.size())));
  cholmod_free_factor(&factor, &common);
  cholmod_finish(&common);
  return to_answer(Eigen::VectorXd(transposed.transpose() * mean));
}

}  // namespace

std::string cholmod_version() { return "CHOLMOD " + std::to_string(CHOLMOD_MAIN_VERSION); }

Contenders<SparseRows> cholmod() {
  return {{"cholmod", [](const SparseRows& data) {
             const auto answer = std::make_shared<Answer>();
             return Task{[&data, answer] { *answer = mean_and_draw(data); },
                         [answer] { return *answer; }};
           }}};
}
#else
std::string cholmod_version() { return {}; }
Contenders<SparseRows> cholmod() { return {}; }
#endif

}  // namespace blr::bench::peers
