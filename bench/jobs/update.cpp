// update, one row at a time, in a stream that never restarts.

#include <concepts>
#include <utility>

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "identity_model.hpp"
#include "job.hpp"
#include "peers.hpp"

namespace blr::bench {
namespace {

template <class Scalar, int Features, Order Storage>
Task row_by_row(const Regression<Scalar>& data) {
  return update_task(identity_model<Features>(data), features_of<Storage, Features>(data),
                     targets_of(data));
}

template <class Scalar, int Features>
void add_stream(Suite& suite, Index features) {
  const Size size = stream_size(features);
  auto timed =
      suite
          .add(stream_spec<Scalar>(Features == Dynamic ? "update" : "update_fixed", size),
               [=] { return make_regression<Scalar>(size); })
          .blr(name_of(Order::row_major), row_by_row<Scalar, Features, Order::row_major>)
          .blr(name_of(Order::column_major), row_by_row<Scalar, Features, Order::column_major>);
  auto cholesky = peers::cholesky_update<Scalar>(Features);
  const auto covariance = peers::sherman_morrison<Scalar>(Features);
  if constexpr (std::same_as<Scalar, double>) {
    timed.against("dlib", peers::dlib_rls(), 4)
        .against("LLT::rankUpdate", cholesky, 2)
        .against("Sherman-Morrison", covariance, by_features(size, {1, 1.2, 2, 2, 2}));
  } else {
    // The targets are for double, so one line with the fastest of all is enough.
    cholesky.insert(cholesky.end(), covariance.begin(), covariance.end());
    timed.against("Eigen in float", cholesky);
  }
}

template <int... Sizes>
void add_streams(Suite& suite, std::integer_sequence<int, Sizes...> /*fixed_sizes*/) {
  const auto counts = suite.features({2, 8, 32, 128, 512});
  for (const Index features : counts) {
    add_stream<double, Dynamic>(suite, features);
    add_stream<float, Dynamic>(suite, features);
  }
  for (const Index features : counts) {
    ((features == Sizes ? add_stream<double, Sizes>(suite, features) : void()), ...);
  }
}

const Job update_job([](Suite& suite) { add_streams(suite, peers::FixedSizes{}); });

}  // namespace
}  // namespace blr::bench
