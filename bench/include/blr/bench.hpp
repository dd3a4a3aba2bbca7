#pragma once

// Times a feature map of your own. Link blr::bench, and write:
//
//   int main(int argc, char** argv) {
//     return blr::bench::run(argc, argv, [](blr::bench::Suite& suite) {
//       blr::bench::add_feature_map<double>(suite, "mine", MyMap{}, inputs);
//     });
//   }

#include <Eigen/Core>
#include <iterator>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "blr/bench/model_tasks.hpp"
#include "blr/bench/suite.hpp"
#include "blr/blr.hpp"

namespace blr::bench {
namespace detail {

/// A batch that owns its inputs, with one in each row or element.
template <FeatureMap Map, class Inputs>
auto owned_batch(const Inputs& inputs) {
  if constexpr (!EigenDense<Inputs>) {
    return std::vector(std::ranges::begin(inputs), std::ranges::end(inputs));
  } else if constexpr (InputFor<decltype(inputs.row(0)), Map>) {
    return inputs.eval();
  } else {
    return Eigen::VectorX<typename Inputs::Scalar>(inputs.reshaped());
  }
}

template <class Inputs>
Index count_inputs(const Inputs& inputs) {
  if constexpr (EigenDense<Inputs>) {
    return inputs.rows();
  } else {
    return std::ssize(inputs);
  }
}

}  // namespace detail

/// Adds the jobs `name`/update, `name`/update_batch and `name`/predict_batch on a copy of `inputs`,
/// which is any batch that `update_batch` takes. The targets are random and the prior is N(0, I).
/// The hardware limit counts N D^2 flops, and nothing for evaluating the map.
template <Real Scalar, FeatureMap Map, BatchFor<Map> Inputs>
void add_feature_map(Suite& suite, const std::string& name, const Map& map, const Inputs& inputs) {
  const auto make_model = [map] {
    return BayesianLinearRegression<Scalar, Map>(prior::isotropic_variance(Scalar{1}),
                                                 noise::variance(Scalar{1}), map);
  };
  auto batch = detail::owned_batch<Map>(inputs);
  const Size size{detail::count_inputs(batch), feature_count(map)};
  if (size.rows == 0) throw std::invalid_argument("add_feature_map: there are no inputs to time");
  const auto make_data = [x = std::move(batch), size] {
    return std::pair(x, Vector<Scalar>(Vector<Scalar>::Random(size.rows)));
  };
  const auto add = [&](Spec spec, const auto& prepare) {
    // The features never reach memory.
    spec.cost.bytes = 0;
    suite.add(std::move(spec), make_data).blr("as-given", prepare);
  };

  add(stream_spec<Scalar>(name + "/update", size),
      [=](const auto& data) { return update_task(make_model(), data.first, data.second); });
  add(batch_spec<Scalar>(name + "/update_batch", size),
      [=](const auto& data) { return update_batch_task(make_model, data.first, data.second); });
  add(batch_spec<Scalar>(name + "/predict_batch", size), [=](const auto& data) {
    auto model = make_model();
    model.update_batch(data.first, data.second);
    return predict_batch_task(std::move(model), data.first);
  });
}

}  // namespace blr::bench
