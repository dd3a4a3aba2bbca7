// Every built-in map through update, update_batch and predict_batch, the local bases beside
// themselves at D = 32, and two maps beside NumPy.

#include <Eigen/Core>
#include <array>
#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/bench.hpp"
#include "job.hpp"
#include "peers.hpp"

namespace blr::bench {
namespace {

constexpr Index vector_inputs = 8;

void add_bases(Suite& suite, Size size) {
  const Index count = size.features;
  const Eigen::VectorXd x = Eigen::VectorXd::Random(size.rows);
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(size.rows, vector_inputs);
  const Eigen::VectorXd codes = (x.array().abs() * static_cast<double>(count - 1)).round();
  const Eigen::VectorXd length_scales = Eigen::VectorXd::Ones(vector_inputs);
  std::mt19937 rng(1);
  const auto add = [&](const std::string& name, const auto& map, const auto& inputs) {
    add_feature_map<double>(suite, name, map, inputs);
  };
  add("gaussian", GaussianBasis<>::grid(-1, 1, count), x);
  add("sigmoid", SigmoidBasis<>::grid(-1, 1, count), x);
  add("radial", RadialBasis<>(Eigen::MatrixXd::Random(count, vector_inputs), 1), X);
  add("fourier", Fourier<>(2, count / 2), x);
  add("random_fourier", RandomFourier<>::squared_exponential(length_scales, count, rng), X);
  add("polynomial", Polynomial<>(count - 1), x);
  add("chebyshev", Chebyshev<>(-1, 1, count - 1), x);
  add("legendre", Legendre<>(-1, 1, count - 1), x);
  add("b_spline", BSpline<>::grid(-1, 1, count - 2), x);
  add("one_hot", OneHot<>(count), codes);
}

/// Maps whose size follows from their inputs.
void add_others(Suite& suite, Index rows) {
  const Eigen::VectorXd x = Eigen::VectorXd::Random(rows);
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(rows, vector_inputs);
  const auto lambda = feature_map<double>([](double t) {
    return std::array{t, std::abs(t), t * t};
  });
  const auto standardized = standardize(Affine<vector_inputs>(), X);
  const auto mixed = concatenate(select_columns(Affine<3>(), {0, 5, 2}),
                                 compose(Fourier<3>(1), select_columns(Identity<1>(), {7})));
  add_feature_map<double>(suite, "polynomial_terms", PolynomialTerms<vector_inputs, 2>(), X);
  add_feature_map<double>(suite, "lambda", with_intercept(lambda), x);
  add_feature_map<double>(suite, "standardize", standardized, X);
  add_feature_map<double>(suite, "combinators", mixed, X);
}

const Job maps_job([](Suite& suite) {
  const auto sizes = suite.sizes({{100'000, 8}, {20'000, 128}});
  for (const Size size : sizes) {
    // A cubic spline has at least four features.
    if (size.features >= 4) add_bases(suite, size);
  }
  if (!sizes.empty()) add_others(suite, sizes.front().rows);
});

/// `update_batch` on a model that exists, and `predict_batch`. At any size a row may take `slack`
/// times as long as at D = 32. `encode(x, D)` turns numbers in [-1, 1] into the map's inputs.
void add_local_basis(Suite& suite, const std::string& name, double slack, const auto& make_map,
                     const auto& encode) {
  using Rows = std::pair<Eigen::VectorXd, Eigen::VectorXd>;
  using Model = BayesianLinearRegression<double, decltype(make_map(32))>;
  std::vector<Size> sizes = suite.sizes({{1'000'000, 128}, {1'000'000, 512}, {1'000'000, 2000}});
  std::erase_if(sizes, [](Size size) { return size.features <= 32; });
  if (sizes.empty()) return;
  const Size narrow{sizes.front().rows, 32};
  sizes.insert(sizes.begin(), narrow);
  const Case* baseline = nullptr;
  for (const Size size : sizes) {
    const auto make_data = [=] {
      const Eigen::VectorXd x = Eigen::VectorXd::Random(size.rows);
      return Rows(encode(x, size.features),
                  (3 * x).array().sin() + Eigen::ArrayXd::Random(size.rows));
    };
    const auto trained = [=](const Rows& rows) {
      Model model(prior::isotropic_variance(1.0), noise::variance(1.0), make_map(size.features));
      model.update_batch(rows.first, rows.second);
      return model;
    };
    const auto update = [=](const Rows& rows) {
      const auto model = std::make_shared<Model>(trained(rows));
      return Task{[model, &rows] { model->update_batch(rows.first, rows.second); },
                  [model] { return to_answer(model->posterior().mean()); }};
    };
    Spec spec = stream_spec<double>(name, size);
    spec.cost = {2 * sizeof(double) * static_cast<double>(size.rows), 0};
    spec.tolerance = not_compared;
    auto timed = suite.add(spec, make_data);
    timed.blr("update_batch", update).blr("predict_batch", [=](const Rows& rows) {
      return predict_batch_task(trained(rows), rows.first);
    });
    if (baseline == nullptr) {
      baseline = &timed.built();
    } else {
      const double scale = static_cast<double>(size.rows) / static_cast<double>(narrow.rows);
      timed.against(Baseline{"blr at D = 32", baseline, 1 / slack, scale});
    }
  }
}

const Job local_job([](Suite& suite) {
  const auto as_given = [](const Eigen::VectorXd& x, Index /*count*/) { return x; };
  const auto as_codes = [](const Eigen::VectorXd& x, Index count) -> Eigen::VectorXd {
    return (x.array().abs() * static_cast<double>(count - 1)).round();
  };
  const auto spline = [](Index count) { return BSpline<>::grid(-1, 1, count - 2); };
  const auto one_hot = [](Index count) { return OneHot<>(count); };
  const auto bumps = [](Index count) { return GaussianBasis<>::grid(-1, 1, count); };
  add_local_basis(suite, "local_b_spline", 2, spline, as_given);
  add_local_basis(suite, "local_one_hot", 2, one_hot, as_codes);
  add_local_basis(suite, "local_bumps", 5, bumps, as_given);
});

using RowMajorMatrix = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;

/// The features, `update_batch` and the mean. NumPy's job takes the inputs, the targets, `first`
/// and `second`.
template <class Inputs>
void add_beside_numpy(Suite& suite, const std::string& name, Size size, const auto& map,
                      const char* job, const RowMajorMatrix& first, const RowMajorMatrix& second) {
  using Rows = std::pair<Inputs, Eigen::VectorXd>;
  const auto make_data = [size] {
    const Index inputs = Inputs::IsVectorAtCompileTime ? 1 : vector_inputs;
    const Inputs x = Inputs::Random(size.rows, inputs);
    return Rows(x, (3 * x.col(0)).array().sin() + Eigen::ArrayXd::Random(size.rows));
  };
  const auto with_blr = [map](const Rows& rows) {
    const auto make_model = [map] {
      return BayesianLinearRegression<double, std::remove_cvref_t<decltype(map)>>(
          prior::isotropic_variance(1.0), noise::variance(1.0), map);
    };
    return update_batch_task(make_model, rows.first, rows.second);
  };
  const auto with_numpy = [=](const Rows& rows) {
    const auto view = [](const auto& m) {
      return peers::RowMajorView{m.data(), m.rows(), m.cols()};
    };
    const RowMajorMatrix x = rows.first;
    return peers::script_task(peers::Script::scikit_learn, job,
                              {view(x), view(rows.second), view(first), view(second)});
  };
  Contenders<Rows> numpy;
  if (!peers::script_versions(peers::Script::scikit_learn).empty()) {
    numpy.push_back({"numpy", with_numpy});
  }
  Spec spec = batch_spec<double>(name, size);
  spec.cost.bytes = 0;
  spec.tolerance = 1e-7;  // Overlapping features cost the normal equations some digits.
  suite.add(spec, make_data).blr("as-given", with_blr).against("NumPy", numpy, 2);
}

const Job numpy_job([](Suite& suite) {
  for (const Size size :
       suite.sizes({{1'000'000, 8}, {500'000, 32}, {200'000, 128}, {50'000, 512}})) {
    if (size.features < 2) continue;
    const auto add_bumps = [&](const std::string& name, const GaussianBasis<>& map) {
      add_beside_numpy<Eigen::VectorXd>(suite, name, size, map, "gaussian_bumps", map.centres(),
                                        RowMajorMatrix::Constant(1, 1, map.width()));
    };
    add_bumps("narrow_bumps", GaussianBasis<>::grid(-1, 1, size.features));
    add_bumps("broad_bumps", GaussianBasis<>::grid(-1, 1, size.features, 0.2));
    std::mt19937 rng(1);
    const auto waves = RandomFourier<>::squared_exponential(
        Eigen::VectorXd::Ones(vector_inputs).eval(), size.features / 2 * 2, rng);
    add_beside_numpy<Eigen::MatrixXd>(suite, "random_waves", size, waves, "random_fourier",
                                      waves.frequencies(), waves.phases());
  }
});

}  // namespace
}  // namespace blr::bench
