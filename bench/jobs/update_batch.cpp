// update_batch and then the posterior mean, from a new model.

#include <string>

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "identity_model.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"

namespace blr::bench {
namespace {

template <class Scalar, Order Storage>
Task whole_batch(const Regression<Scalar>& data) {
  return update_batch_task([&data] { return identity_model(data); }, features_of<Storage>(data),
                           targets_of(data));
}

template <class Scalar>
auto add_case(Suite& suite, const Spec& spec, double condition = 1) {
  return suite.add(spec, [=] { return make_regression<Scalar>(spec.size, condition); })
      .blr(name_of(Order::row_major), whole_batch<Scalar, Order::row_major>)
      .blr(name_of(Order::column_major), whole_batch<Scalar, Order::column_major>);
}

void add_well_conditioned(Suite& suite, const std::string& name, Size size, Target in_double_goal,
                          Target in_float_goal = 1.6) {
  const auto in_double =
      add_case<double>(suite, batch_spec<double>(name, size))
          .against("normal equations", peers::normal_equations<double>(size), in_double_goal);
  add_case<float>(suite, batch_spec<float>(name, size))
      .against("normal equations", peers::normal_equations<float>(size))
      .against({"blr in double", &in_double.built(), in_float_goal});
}

double long_batch_goal(Size size) {
  if (size.features <= 3) return size.features == 1 ? 1 : 1.5;
  return by_features(size, {2, 2, 1.5, 1.15, 1.05});
}

const Job well_conditioned([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    add_well_conditioned(suite, "update_batch", size, long_batch_goal(size));
  }
  if (!suite.uses_defaults()) return;
  for (const Size size : suite.sizes({{1'000'003, 1},
                                      {1'000'003, 3},
                                      {500'009, 13},
                                      {200'003, 45},
                                      {100'003, 101},
                                      {20'011, 333},
                                      {5'003, 1001}})) {
    add_well_conditioned(suite, "update_batch_odd", size, long_batch_goal(size));
  }
  for (const Size size : suite.sizes({{20, 3}, {200, 7}, {200, 45}, {2'003, 45}, {2'003, 333}})) {
    add_well_conditioned(suite, "update_batch_short", size,
                         size.features == 7 ? Target(0.7) : Target(), {});
  }
});

// In double alone: rounding to float would erase the smallest singular values.
const Job ill_conditioned([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    Spec spec = batch_spec<double>("update_batch_1e7", size);
    spec.tolerance = 1e-6;  // QR keeps about 9 digits here, and the normal equations 2 or 3.
    add_case<double>(suite, spec, 1e7)
        .against("blocked QR", peers::blocked_qr(size), by_features(size, {2, 3, 2.5, 1.9, 1.1}));
  }
});

}  // namespace

Task batch_task(const Regression<double>& data, Order order) {
  return order == Order::row_major ? whole_batch<double, Order::row_major>(data)
                                   : whole_batch<double, Order::column_major>(data);
}

}  // namespace blr::bench
