// fit on data that defeat the plain Gram matrix, beside the same shape of easy data.

#include <Eigen/Core>
#include <random>
#include <string>
#include <utility>

#include "answer_task.hpp"
#include "blr/bench/eigen_views.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "shared_tasks.hpp"

namespace blr::bench {
namespace {

using MutableRows =
    Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using MutableTargets = Eigen::Map<Eigen::VectorXd>;

void add_offsets(MutableRows x, MutableTargets y) {
  x.array() += 1e6;
  y.array() += 1e6;
}

/// Any two columns have the correlation 0.9999.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the others of its kind write to y.
void correlate(MutableRows x, MutableTargets /*y*/) {
  for (auto row : x.rowwise()) row.array() = 0.01 * row.array() + row(0);
}

/// Sorted by category. The columns add up to the intercept.
void make_one_hot(MutableRows x, MutableTargets y) {
  x.setZero();
  for (Index i = 0; i < x.rows(); ++i) {
    const Index category = i * x.cols() / x.rows();
    x(i, category) = 1;
    y(i) += static_cast<double>(category);
  }
}

void fit_almost_exactly(MutableRows x, MutableTargets y) { y = 1e-9 * y + x.rowwise().sum(); }

/// Five groups of columns, each of which adds up to the intercept.
// NOLINTNEXTLINE(performance-unnecessary-value-param): as above.
void make_five_groups(MutableRows x, MutableTargets /*y*/) {
  constexpr Index groups = 5;
  const Index levels = x.cols() / groups;
  std::mt19937_64 rng(1);
  std::uniform_int_distribution<Index> level(0, levels - 1);
  x.setZero();
  for (auto row : x.rowwise()) {
    for (Index group = 0; group < groups; ++group) row(group * levels + level(rng)) = 1;
  }
}

struct Awkwardness {
  const char* job;
  void (*apply)(MutableRows, MutableTargets);
  Target target = {};
};

const Case& add_easy(Suite& suite, Size size) {
  Spec spec = batch_spec<double>("fit_easy", size);
  spec.tolerance = not_compared;
  return in_both_orders(suite.add(spec, [=] { return make_regression<double>(size); }), fit_task)
      .built();
}

void add_awkward(Suite& suite, const Case& easy, Awkwardness kind) {
  Spec spec = easy.spec;
  spec.job = kind.job;
  const auto make_data = [size = spec.size, kind] {
    Regression<double> data = make_regression<double>(size);
    const MutableRows x(data.row_major.data(), size.rows, size.features);
    kind.apply(x, MutableTargets(data.targets.data(), size.rows));
    Eigen::Map<Eigen::MatrixXd>(data.column_major.data(), size.rows, size.features) = x;
    return data;
  };
  in_both_orders(suite.add(spec, make_data), fit_task)
      .against({"blr on easy data", &easy, kind.target});
}

const Job awkward_job([](Suite& suite) {
  for (const Size size : suite.sizes({{500'009, 7}, {100'003, 45}, {20'011, 333}})) {
    const Case& easy = add_easy(suite, size);
    for (const Awkwardness& kind : {Awkwardness{"fit_offsets", add_offsets},
                                    {"fit_correlated", correlate},
                                    {"fit_one_hot", make_one_hot},
                                    {"fit_near_exact", fit_almost_exactly}}) {
      add_awkward(suite, easy, kind);
    }
  }
  if (!suite.uses_defaults()) return;
  for (const Size size : suite.sizes({{15'000, 2000}}, {{1500, 300}})) {
    add_awkward(suite, add_easy(suite, size), {"fit_five_groups", make_five_groups, 1. / 3});
  }
});

Task leave_one_out_task(const Regression<double>& data) {
  const auto x = features_of<Order::row_major>(data);
  const auto y = targets_of(data);
  return answer_task([x, y, fitted = fit(Affine<>(x.cols()), x, y)] {
    return leave_one_out(fitted, x, y).residuals;
  });
}

/// With more features than rows, every leverage is near 1.
const Job leave_one_out_job([](Suite& suite) {
  for (const Size size : suite.sizes({{800, 1600}}, {{200, 400}})) {
    suite
        .add(fit_spec("leave_one_out", size, not_compared),
             [=] { return make_regression<double>(size); })
        .blr(name_of(Order::row_major), leave_one_out_task)
        .against(
            "blr's fit",
            {{"fit",
              [](const Regression<double>& data) { return fit_task(data, Order::row_major); }}},
            1. / 3);
  }
});

}  // namespace
}  // namespace blr::bench
