// fit_ard from rows, and then the posterior mean. Every feature matters in these data.

#include <memory>

#include "blr/bench/eigen_views.hpp"
#include "blr/blr.hpp"
#include "job.hpp"

namespace blr::bench {
namespace {

template <Order Storage>
Task prepare(const Regression<double>& data) {
  const auto mean = std::make_shared<Answer>();
  return {[&data, mean] {
            const auto fitted =
                fit_ard(Affine<>(data.size.features), features_of<Storage>(data), targets_of(data));
            *mean = to_answer(fitted.model.posterior().mean());
          },
          [mean] { return *mean; }};
}

const Job ard([](Suite& suite) {
  for (const Size size : suite.sizes(
           {{1'000'000, 8}, {1'000'000, 32}, {200'000, 128}, {20'000, 256}, {50'000, 512}})) {
    suite.add(batch_spec<double>("fit_ard", size), [=] { return make_regression<double>(size); })
        .blr(name_of(Order::row_major), prepare<Order::row_major>)
        .blr(name_of(Order::column_major), prepare<Order::column_major>);
  }
});

}  // namespace
}  // namespace blr::bench
