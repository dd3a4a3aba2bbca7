// fit on data that defeat the plain Gram matrix, beside the same shape of easy data.

#include <Eigen/Core>
#include <string>
#include <utility>

#include "blr/bench/eigen_views.hpp"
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

const Job awkward_job([](Suite& suite) {
  for (const Size size : suite.sizes({{500'009, 7}, {100'003, 45}, {20'011, 333}})) {
    Spec spec = batch_spec<double>("fit_easy", size);
    spec.tolerance = not_compared;
    const Case& easy =
        in_both_orders(suite.add(spec, [=] { return make_regression<double>(size); }), fit_task)
            .built();
    for (const auto& [name, change] : {std::pair("fit_offsets", &add_offsets),
                                       {"fit_correlated", &correlate},
                                       {"fit_one_hot", &make_one_hot},
                                       {"fit_near_exact", &fit_almost_exactly}}) {
      spec.job = name;
      const auto make_data = [size, apply = change] {
        Regression<double> data = make_regression<double>(size);
        const MutableRows x(data.row_major.data(), size.rows, size.features);
        apply(x, MutableTargets(data.targets.data(), size.rows));
        Eigen::Map<Eigen::MatrixXd>(data.column_major.data(), size.rows, size.features) = x;
        return data;
      };
      in_both_orders(suite.add(spec, make_data), fit_task).against({"blr on easy data", &easy, {}});
    }
  }
});

}  // namespace
}  // namespace blr::bench
