// mlpack with its default settings. It keeps points as columns, which is row-major here.

#include <memory>
#include <string>

#include "peers.hpp"

#ifdef BLR_HAS_MLPACK
#include <mlpack/core.hpp>
#include <mlpack/methods/bayesian_linear_regression.hpp>
#endif

namespace blr::bench::peers {

#ifdef BLR_HAS_MLPACK
namespace {

struct MlpackState {
  explicit MlpackState(const Regression<double>& data)
      : points(data.row_major.data(), static_cast<arma::uword>(data.size.features),
               data.targets.size()),
        targets(data.targets) {}

  void train() {
    model = mlpack::BayesianLinearRegression<>();
    model.Train(points, targets);
  }

  arma::mat points;
  arma::rowvec targets;
  mlpack::BayesianLinearRegression<> model;
  arma::rowvec means;
  arma::rowvec stddevs;
};

Task train(const Regression<double>& data) {
  const auto state = std::make_shared<MlpackState>(data);
  return {[state] { state->train(); }, [state] { return to_answer(state->model.Omega()); }};
}

Task predict(const Regression<double>& data) {
  const auto state = std::make_shared<MlpackState>(data);
  state->train();
  return {
      [state] { state->model.Predict(state->points, state->means, state->stddevs); },
      [state] { return to_answer(arma::rowvec(arma::join_rows(state->means, state->stddevs))); }};
}

}  // namespace

std::string mlpack_version() { return mlpack::util::GetVersion(); }
Contenders<Regression<double>> mlpack_train() { return {{"mlpack", train}}; }
Contenders<Regression<double>> mlpack_predict() { return {{"mlpack", predict}}; }
#else
std::string mlpack_version() { return {}; }
Contenders<Regression<double>> mlpack_train() { return {}; }
Contenders<Regression<double>> mlpack_predict() { return {}; }
#endif

}  // namespace blr::bench::peers
