// fit, from the rows to the posterior mean of the slopes.

#include <memory>

#include "blr/bench/eigen_views.hpp"
#include "blr/evidence/fit.hpp"
#include "blr/features/linear.hpp"
#include "job.hpp"

namespace blr::bench {
namespace {

template <Order Storage>
Task prepare(const Regression<double>& data) {
  const auto slopes = std::make_shared<Answer>();
  return {[&data, slopes] {
            const auto fitted =
                fit(Affine<>(data.size.features), features_of<Storage>(data), targets_of(data));
            *slopes = to_answer(fitted.model.posterior().mean().tail(data.size.features).eval());
          },
          [slopes] { return *slopes; }};
}

const Job job([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    suite.add(batch_spec<double>("fit", size), [=] { return make_regression<double>(size); })
        .blr(name_of(Order::row_major), prepare<Order::row_major>)
        .blr(name_of(Order::column_major), prepare<Order::column_major>);
  }
});

}  // namespace
}  // namespace blr::bench
