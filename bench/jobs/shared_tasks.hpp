#pragma once

// Tasks that several jobs time. Each is compiled once, in the file of its own job.

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/regression.hpp"

namespace blr::bench {

/// A new model, `update_batch` and the posterior mean.
Task batch_task(const Regression<double>& data, Order order);

/// `fit` with an intercept. The answer is the slopes.
Task fit_task(const Regression<double>& data, Order order);

/// `predict_batch` of the fitted model on its own rows, with the standard deviations.
Task predict_task(const Regression<double>& data, Order order);

/// Returns `make_task(features)` with the features in this order.
Task with_features(const Regression<double>& data, Order order, const auto& make_task) {
  return order == Order::row_major ? make_task(features_of<Order::row_major>(data))
                                   : make_task(features_of<Order::column_major>(data));
}

/// A task as a variant in each storage order.
template <class Builder>
Builder in_both_orders(Builder timed, Task (*task)(const Regression<double>&, Order)) {
  for (const Order order : {Order::row_major, Order::column_major}) {
    timed.blr(name_of(order), [=](const Regression<double>& data) { return task(data, order); });
  }
  return timed;
}

}  // namespace blr::bench
