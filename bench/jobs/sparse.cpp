// update_batch on a sparse matrix with ten non-zeros in a row, beside the same rows made dense.

#include <Eigen/SparseCore>
#include <algorithm>
#include <memory>
#include <random>

#include "blr/bench/model_tasks.hpp"
#include "blr/blr.hpp"
#include "job.hpp"

namespace blr::bench {
namespace {

constexpr Index row_non_zeros = 10;

struct SparseData {
  using ByRows = Eigen::SparseMatrix<double, Eigen::RowMajor>;

  explicit SparseData(Size size)
      : by_rows(size.rows, size.features), targets(Eigen::VectorXd::Random(size.rows)) {
    std::mt19937_64 rng(1);
    std::uniform_real_distribution<double> value(-1, 1);
    // One non-zero in each tenth of the columns.
    const Index band = size.features / row_non_zeros;
    std::uniform_int_distribution<Index> place(0, band - 1);
    by_rows.reserve(size.rows * row_non_zeros);
    for (Index i = 0; i < size.rows; ++i) {
      by_rows.startVec(i);
      for (Index k = 0; k < row_non_zeros; ++k) {
        const Index column = k * band + place(rng);
        by_rows.insertBack(i, column) = value(rng);
      }
    }
    by_rows.finalize();
    by_columns = by_rows;
    targets += by_rows * Eigen::VectorXd::Random(size.features);
  }

  [[nodiscard]] auto make_model() const {
    return BayesianLinearRegression<double, Identity<>>(
        prior::isotropic_precision(1.0), noise::variance(1.0), Identity<>(by_rows.cols()));
  }

  ByRows by_rows;
  Eigen::SparseMatrix<double> by_columns;
  Eigen::VectorXd targets;
};

template <auto Matrix>
Task sparse_task(const SparseData& data) {
  return update_batch_task([&data] { return data.make_model(); }, data.*Matrix, data.targets);
}

/// The dense rows would take gigabytes, so they are written into one buffer, a chunk at a time.
Task dense_task(const SparseData& data) {
  using Dense = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;
  const Index rows = data.by_rows.rows();
  const Index chunk = std::min(rows, Index{50'000});
  const auto buffer = std::make_shared<Dense>(Dense::Zero(chunk, data.by_rows.cols()));
  const auto scatter = [&data, buffer](Index first, Index count, double factor) {
    for (Index i = 0; i < count; ++i) {
      for (SparseData::ByRows::InnerIterator entry(data.by_rows, first + i); entry; ++entry) {
        (*buffer)(i, entry.col()) = factor * entry.value();
      }
    }
  };
  const auto mean = std::make_shared<Answer>();
  return {[=, &data] {
            auto model = data.make_model();
            for (Index first = 0; first < rows; first += chunk) {
              const Index count = std::min(chunk, rows - first);
              scatter(first, count, 1);
              model.update_batch(Eigen::Map<const Dense>(buffer->data(), count, buffer->cols()),
                                 Eigen::Map<const Eigen::VectorXd>(&data.targets(first), count));
              scatter(first, count, 0);
            }
            *mean = to_answer(model.posterior().mean());
          },
          [mean] { return *mean; }};
}

const Job sparse_job([](Suite& suite) {
  for (const Size size : suite.sizes({{1'000'000, 1000}}, {{50'000, 1000}})) {
    if (size.features < row_non_zeros) continue;
    Spec spec = batch_spec<double>("sparse", size);
    spec.cost = {};
    suite.add(spec, [=] { return SparseData(size); })
        .blr("row-major", sparse_task<&SparseData::by_rows>)
        .blr("col-major", sparse_task<&SparseData::by_columns>)
        .against("blr on dense rows", {{"blr-dense", dense_task}},
                 size.rows >= 1'000'000 && size.features >= 1000 ? Target(20) : Target());
  }
});

}  // namespace
}  // namespace blr::bench
