#include "blr/diagnostics/leave_one_out.hpp"

#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "blr/models/wide_regression.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

using blr::Index;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;
using Known = blr::BayesianLinearRegression<double, blr::Affine<>>;
using Unknown = blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise>;

namespace {

struct Rows {
  MatrixXd inputs;
  VectorXd y;
  VectorXd weights;

  Rows(Index rows, Index columns) {
    std::mt19937 rng(1);
    inputs = gaussian(rows, columns, rng);
    y = inputs * gaussian(columns, 1, rng) + 0.5 * gaussian(rows, 1, rng);
    weights = gaussian(rows, 1, rng).array().exp();
  }

  template <class Model>
  [[nodiscard]] Model teach(Model model) const {
    model.update_batch(inputs, y, blr::precision_weight(weights));
    return model;
  }

  template <class Model>
  [[nodiscard]] auto leave_one_out(const Model& model) const {
    return blr::leave_one_out(model, inputs, y, blr::precision_weight(weights));
  }
};

template <class Model>
void check_against_refits(const Model& empty, const Rows& data) {
  const auto result = data.leave_one_out(data.teach(empty));
  REQUIRE(std::ssize(result.rows) == (data.weights.array() > 0).count());
  double log_score = 0;
  double squares = 0;
  for (Index k = 0; const Index i : result.rows) {
    CAPTURE(i);
    Rows others = data;
    others.weights(i) = 0;
    const Model refit = others.teach(empty);
    const auto latent = refit.latent(VectorXd(data.inputs.row(i)));
    const double scale =
        std::hypot(latent.scale(), std::sqrt(refit.noise_variance() / data.weights(i)));
    const double residual = data.y(i) - latent.mean();
    CHECK_THAT(result.predictions[k].mean(),
               WithinAbs(latent.mean(), 1e-9 * (scale + std::abs(latent.mean()))));
    CHECK_THAT(result.predictions[k].scale(), WithinRel(scale, 1e-9));
    CHECK_THAT(result.leverages(k++), WithinRel(std::pow(latent.scale() / scale, 2), 1e-9));
    // The density of the latent value, stretched to the observation's scale.
    const double stretch = scale / latent.scale();
    log_score += latent.log_pdf(latent.mean() + residual / stretch) - std::log(stretch);
    squares += data.weights(i) * residual * residual;
  }
  CHECK_THAT(result.log_score, WithinRel(log_score, 1e-8));
  CHECK_THAT(result.mean_squared_error, WithinRel(squares / data.weights.sum(), 1e-8));
}

}  // namespace

TEST_CASE("Leave-one-out equals refitting, for every kind of prior and noise") {
  Rows data(25, 3);
  SECTION("ordinary rows") {}
  SECTION("a row of weight 0") { data.weights(4) = 0; }
  SECTION("a leverage within 1e-16 of 1") { data.inputs(7, 1) = 1e9; }
  SECTION("a row that outweighs the rest") { data.weights(9) = 1e15; }
  SECTION("a wild target") { data.y(3) = 1e12; }
  const blr::Affine<> map(3);
  const auto dense = blr::prior::covariance(VectorXd{{1, -1, 2, 0}},
                                            MatrixXd(MatrixXd::Identity(4, 4).array() + 0.5));
  check_against_refits(Known(dense, blr::noise::variance(0.3), map), data);
  check_against_refits(Known(blr::prior::flat(), blr::noise::variance(0.3), map), data);
  check_against_refits(Unknown(dense, blr::noise::inverse_gamma(2, 3), map), data);
  check_against_refits(Unknown(blr::prior::flat(), blr::noise::jeffreys(), map), data);
  const auto sparse = blr::prior::sparse_variance({1, 0, 3, 2}).with_flat_intercept();
  check_against_refits(Unknown(sparse, blr::noise::jeffreys(), map), data);
}

TEST_CASE("Leave-one-out equals refitting when every leverage is nearly 1, and over many panels") {
  check_against_refits(
      Known(blr::prior::isotropic_variance(1e14), blr::noise::variance(0.3), blr::Affine<>(30)),
      Rows(13, 30));
  Rows wide(24, 40);
  const Unknown flat_intercept(blr::prior::isotropic_variance(100).with_flat_intercept(),
                               blr::noise::inverse_gamma(2, 3), blr::Affine<>(40));
  check_against_refits(flat_intercept, wide);
  wide.y(5) = 1e9;
  check_against_refits(flat_intercept, wide);
  Rows tall(600, 2);
  tall.inputs(500, 0) = 1e8;
  check_against_refits(Unknown(blr::prior::flat(), blr::noise::jeffreys(), blr::Affine<>(2)), tall);
}

TEST_CASE("Leave-one-out keeps its digits with a repeated input under a broad prior") {
  const Known empty(blr::prior::isotropic_variance(1e16), blr::noise::variance(0.3),
                    blr::Affine<>(30));
  Rows data(13, 30);
  data.inputs.row(12) = data.inputs.row(2);
  // Two rows at one input weigh as one at their weighted mean.
  Rows merged = data;
  merged.weights(2) += std::exchange(merged.weights(12), 0);
  merged.y(2) += data.weights(12) * (data.y(12) - data.y(2)) / merged.weights(2);
  const VectorXd expected = merged.leave_one_out(merged.teach(empty)).residuals;
  const VectorXd residuals = data.leave_one_out(data.teach(empty)).residuals;
  CHECK(residuals.segment(3, 9).isApprox(expected.tail(9), 1e-10));
  CHECK_THAT(residuals(2), WithinRel(data.y(2) - data.y(12), 1e-10));
}

TEST_CASE("Leave-one-out of a row with a count is that of one of its copies") {
  Rows data(8, 2);
  data.inputs(3, 0) = 1e6;
  const VectorXd counts{{2, 1, 0, 1, 5, 1, 3, 1}};
  const std::vector<Index> copies{0, 0, 1, 3, 4, 4, 4, 4, 4, 5, 6, 6, 6, 7};
  Rows repeated(14, 2);
  repeated.weights.setOnes();
  for (Index k = 0; const Index i : copies) {
    repeated.inputs.row(k) = data.inputs.row(i);
    repeated.y(k++) = data.y(i);
  }
  const Unknown model =
      repeated.teach(Unknown(blr::prior::flat(), blr::noise::jeffreys(), blr::Affine<>(2)));
  const auto expected = repeated.leave_one_out(model);
  const auto result = blr::leave_one_out(model, data.inputs, data.y, blr::frequency_weight(counts));
  CHECK(result.rows == std::vector<Index>{0, 1, 3, 4, 5, 6, 7});
  CHECK_THAT(result.predictions[3].scale(), WithinRel(expected.predictions[4].scale(), 1e-9));
  CHECK_THAT(result.leverages(3), WithinRel(expected.leverages(4), 1e-9));
  CHECK_THAT(result.log_score, WithinRel(expected.log_score, 1e-9));
  CHECK_THAT(result.mean_squared_error, WithinRel(expected.mean_squared_error, 1e-9));
}

TEST_CASE("Leave-one-out of a wide model refuses inputs that differ only outside its basis") {
  Rows data(6, 12);
  data.inputs.col(7).setZero();
  const auto model = data.teach(blr::WideRegression<double, blr::Affine<>>(
      blr::prior::isotropic_variance(1), blr::noise::variance(0.3), blr::Affine<>(12)));
  CHECK(data.leave_one_out(model).rows.size() == 6);
  data.inputs(3, 7) = 0.01;
  CHECK_THROWS_WITH(data.leave_one_out(model), ContainsSubstring("not the model's data"));
}

TEST_CASE("Leave-one-out takes a fit, with its reduced degrees of freedom") {
  const auto fitted = fit_data::fit_textbook(fit_data::five_x, fit_data::five_y);
  const auto result = blr::leave_one_out(fitted, fit_data::five_x, fit_data::five_y);
  CHECK_THAT(result.predictions.degrees_of_freedom(), WithinRel(2.1875, 1e-7));
  // The middle row lies at the mean of x, so the others predict the mean of their y.
  CHECK_THAT(result.predictions[2].mean(), WithinRel(3.25, 1e-12));
}

TEST_CASE("Leave-one-out refuses a row on which a flat weight or the noise depends") {
  Rows data(10, 2);
  data.inputs.col(1) = VectorXd::Unit(10, 6);
  const Unknown empty(blr::prior::flat(), blr::noise::jeffreys(), blr::Affine<>(2));
  CHECK_THROWS_WITH(data.leave_one_out(data.teach(empty)),
                    ContainsSubstring("y(6) is undetermined"));
  const Rows few(4, 2);
  CHECK_THROWS_WITH(few.leave_one_out(few.teach(empty)),
                    ContainsSubstring("the noise is undetermined"));
}

TEST_CASE("Leave-one-out takes the model's rows in any order, and refuses other rows") {
  Rows data(400, 3);
  data.y.array() += GENERATE(0.0, 1e8);
  const Known model =
      data.teach(Known(blr::prior::flat(), blr::noise::variance(0.3), blr::Affine<>(3)));
  Rows other = data;
  other.inputs = data.inputs.colwise().reverse();
  other.y = data.y.reverse();
  other.weights = data.weights.reverse();
  CHECK_THAT(other.leave_one_out(model).log_score,
             WithinRel(data.leave_one_out(model).log_score, 1e-6));

  const char* message = "these are not the model's data";
  SECTION("a target") { other.y(5) += 0.1; }
  SECTION("an input") { other.inputs(5, 1) += 0.1; }
  SECTION("a weight") { other.weights(5) *= 2; }
  SECTION("the pairing") { std::swap(other.y(5), other.y(6)); }
  SECTION("a missing row") {
    other.weights(5) = 0;
    message = "is 399; it must equal the model's count, 400";
  }
  SECTION("NaN") {
    other.y(5) = NAN;
    message = "leave_one_out: y(5) is nan";
  }
  CHECK_THROWS_WITH(other.leave_one_out(model), ContainsSubstring(message));
}
