// update_batch and then the posterior mean, from a new model.

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "identity_model.hpp"
#include "job.hpp"
#include "peers.hpp"

namespace blr::bench {
namespace {

template <class Scalar, Order Storage>
Task prepare(const Regression<Scalar>& data) {
  return update_batch_task([&data] { return identity_model(data); }, features_of<Storage>(data),
                           targets_of(data));
}

template <class Scalar>
auto add_case(Suite& suite, const Spec& spec, double condition = 1) {
  return suite.add(spec, [=] { return make_regression<Scalar>(spec.size, condition); })
      .blr(name_of(Order::row_major), prepare<Scalar, Order::row_major>)
      .blr(name_of(Order::column_major), prepare<Scalar, Order::column_major>);
}

const Job well_conditioned([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    const auto in_double =
        add_case<double>(suite, batch_spec<double>("update_batch", size))
            .against(peers::normal_equations<double>(size), by_features(size, 2, 1.5, 1.25));
    add_case<float>(suite, batch_spec<float>("update_batch", size))
        .against(peers::normal_equations<float>(size))
        .against(in_double.built(), 1.6);
  }
});

// In double alone: rounding to float would erase the smallest singular values.
const Job ill_conditioned([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    Spec spec = batch_spec<double>("update_batch_1e7", size);
    spec.tolerance = 1e-6;  // QR keeps about 9 digits here, and the normal equations 2 or 3.
    add_case<double>(suite, spec, 1e7).against(peers::blocked_qr(size), 2);
  }
});

}  // namespace
}  // namespace blr::bench
