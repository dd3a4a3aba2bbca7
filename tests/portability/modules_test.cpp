// Every module against its defining equation, at sizes that reach each kernel's tiles and edges.
// The checks cost O(N D), so that they are quick under an emulator or a sanitizer.

#include <blr/io.hpp>
#include <cmath>
#include <limits>

#include "portability/sample.hpp"
#include "support/refusal.hpp"

namespace portability {
namespace {

/// The posterior precision times a vector.
Vec precision_times(const Mat& features, const Vec& vector) {
  const Vec fitted = dense::product(features, vector);
  return vector / prior_variance + features.transpose().lazyProduct(fitted) / noise_variance;
}

template <class M>
void check_posterior(const M& model, const Sample& sample, Exact tolerance) {
  const Mat features = dense::with_ones(as<Exact>(sample.X));
  const Vec mean = as<Exact>(model.posterior().mean());
  const Vec shift = features.transpose().lazyProduct(as<Exact>(sample.y)) / noise_variance;
  CHECK(error(precision_times(features, mean), shift) < tolerance);

  // If the query is A v, for the precision A, then its variance is vᵀ A v.
  const Vec v = dense::Random(2).normal(features.cols());
  const Vec query = precision_times(features, v);
  const Vec scaled = query / query(0);
  const MatrixXd queries = as<double>(scaled.tail(sample.X.cols())).transpose().replicate(19, 1);
  const Exact variance = v.dot(scaled) / query(0);
  using Scalar = typename M::ScalarType;
  const auto batch = model.latent_batch(as<Scalar>(queries));
  CHECK(error(batch.variance(), Vec::Constant(19, variance)) < tolerance);
  CHECK(error(model.latent(as<Scalar>(queries).row(0)).variance(), variance) < tolerance);

  const Mat means = dense::product(dense::with_ones(as<Exact>(sample.queries)), mean);
  CHECK(error(model.predict_batch(as<Scalar>(sample.queries)).mean(), means) < tolerance);
}

constexpr Exact rounding = 1e4L * dense::epsilon<double>;

TEST_CASE("Rows, batches and merged summaries solve the normal equations at every size") {
  const Index inputs = GENERATE(1, 2, 3, 6, 7, 8, 15, 16, 31, 33, 70, 130);
  const Index rows = GENERATE_COPY(Index{5}, 4 * inputs + 131);
  CAPTURE(inputs, rows);
  const Sample sample(rows, inputs);
  check_posterior(sample.model(), sample, rounding);

  auto model = sample.empty_model();
  for (Index i = 0; i < 3; ++i) model.update(sample.X.row(i), sample.y(i));
  const Eigen::Matrix<double, -1, -1, Eigen::RowMajor> rest = sample.X.bottomRows(rows - 3);
  blr::Summary<double, blr::Affine<>> summary(model.feature_map());
  summary.update_batch(rest, sample.y.tail(rows - 3));
  model.update(summary);
  check_posterior(model, sample, rounding);

  auto single = sample.empty_model<Model<float>>();
  single.update_batch(as<float>(sample.X), as<float>(sample.y));
  check_posterior(single, sample, 200 * dense::epsilon<float>);
}

TEST_CASE("An ill-conditioned batch keeps the digits of QR") {
  Sample sample(700, 20);
  sample.X.col(1) = sample.X.col(0) + 0x1p-20 * sample.X.col(1);
  sample.y = sample.X.col(0) + sample.X.col(1);
  Model<> model(blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(20));
  model.update_batch(sample.X, sample.y);
  Vec expected = Vec::Zero(21);
  expected.segment(1, 2).setOnes();
  CHECK(error(model.posterior().mean(), expected) < 100 * 0x1p20L * dense::epsilon<double>);
}

TEST_CASE("Sparse rows solve the normal equations") {
  const Sample sample(400, 45, GENERATE(2, 20));
  auto by_columns = sample.empty_model();
  by_columns.update_batch(Eigen::SparseMatrix<double>(sample.X.sparseView()), sample.y);
  check_posterior(by_columns, sample, rounding);
  auto by_rows = sample.empty_model();
  by_rows.update_batch(Eigen::SparseMatrix<double, Eigen::RowMajor>(sample.X.sparseView()),
                       sample.y);
  check_posterior(by_rows, sample, rounding);
}

TEST_CASE("A wide model solves the normal equations") {
  const Sample sample(GENERATE(1, 9, 35), 301);
  check_posterior(sample.model<WideModel>(), sample, rounding);
}

TEST_CASE("A sparse model solves the normal equations") {
  const Sample sample(GENERATE(9, 400), 150, 30);
  check_posterior(sample.model<SparseModel>(), sample, rounding);
}

TEST_CASE("Drift adds its variance to the posterior's") {
  const Sample sample(50, GENERATE(2, 7, 20));
  blr::DriftingRegression<double, blr::Affine<>> model(
      blr::prior::isotropic_variance(prior_variance), blr::noise::variance(noise_variance),
      blr::drift::variance(0.125), blr::Affine<>(sample.X.cols()));
  model.update_batch(sample.X, sample.y);
  check_posterior(model, sample, rounding);
  const Mat before = as<Exact>(model.posterior().covariance());
  model.advance(2);
  CHECK(error(model.posterior().covariance(), before + dense::identity(model.size()) / 4) <
        rounding);
}

TEST_CASE("Terms on a balanced table give the variances of the analysis of variance") {
  const Index groups = GENERATE(7, 90);
  constexpr Index each = 12;
  Sample sample(groups * each, 1);
  for (Index g = 0; g < groups; ++g) {
    sample.X.middleRows(g * each, each).fill(static_cast<double>(g));
  }
  sample.y += 3 * sample.X.col(0).array().sin().matrix();
  const Mat table = as<Exact>(sample.y).reshaped(each, groups);
  const Vec means = table.colwise().mean();
  const Exact within = (table.rowwise() - means.transpose()).squaredNorm() / (groups * (each - 1));
  const Exact between = (means.array() - means.mean()).square().sum() / (groups - 1);
  const blr::Terms terms(sample.X, {blr::term::random(0)});
  const auto fitted = blr::fit(terms, sample.X, sample.y, {.evidence_maximum = true});
  CHECK(error(fitted.noise_variance, within) < 1e-4L);
  CHECK(error(fitted.terms[0].prior_variance, between - within / each) < 1e-4L);
}

TEST_CASE("Rows of splines solve the normal equations") {
  const Sample sample(3000, 3);
  const auto terms = blr::Terms::additive(sample.X);
  blr::BayesianLinearRegression<double, blr::Terms> model(
      blr::prior::isotropic_variance(prior_variance), blr::noise::variance(noise_variance), terms);
  model.update_batch(sample.X, sample.y);
  const Mat features = as<Exact>(blr::design_matrix<double>(terms, sample.X));
  const Vec shift = features.transpose().lazyProduct(as<Exact>(sample.y)) / noise_variance;
  CHECK(error(precision_times(features, as<Exact>(model.posterior().mean())), shift) < rounding);
}

TEST_CASE("The maps with vector exponentials and sines follow their formulas") {
  const VectorXd x = VectorXd::LinSpaced(37, -3, 4);
  const auto map = blr::concatenate(blr::Fourier<1>(2.5),
                                    blr::GaussianBasis<double>(Eigen::Vector2d(-1, 2), 0.75));
  Mat expected(x.size(), 4);
  for (Index i = 0; i < x.size(); ++i) {
    const Exact angle = 2 * dense::pi * x(i) / 2.5L;
    const auto bump = [&](Exact centre) { return std::exp(-std::pow(x(i) - centre, 2) / 1.125L); };
    expected.row(i) << std::cos(angle), std::sin(angle), bump(-1), bump(2);
  }
  CHECK(error(blr::design_matrix<double>(map, x), expected) < 20 * dense::epsilon<double>);
}

TEST_CASE("fit returns the ridge estimate for its variances, at the top of its curve") {
  const Sample sample(120, GENERATE(5, 40));
  const auto fitted = blr::fit(blr::Affine<>(sample.X.cols()), sample.X, sample.y,
                               {.standardize = false, .evidence_maximum = true});
  REQUIRE(fitted.status == blr::FitStatus::ok);
  const Mat features = dense::with_ones(as<Exact>(sample.X));
  const Vec mean = as<Exact>(fitted.model.posterior().mean());
  const Vec residuals = as<Exact>(sample.y) - dense::product(features, mean);
  Vec pull = mean * (fitted.noise_variance / fitted.prior_variance);
  pull(0) = 0;
  CHECK(error(features.transpose().lazyProduct(residuals), pull) < 100 * rounding);
  // MacKay's equation holds at a maximum of the evidence.
  const Exact squares = mean.tail(sample.X.cols()).squaredNorm();
  const double ratio = fitted.prior_variance / fitted.noise_variance;
  const Mat centred = as<Exact>(sample.X).rowwise() - as<Exact>(sample.X).colwise().mean();
  const Mat gram = dense::product(centred.transpose(), centred);
  const Mat shrunk = dense::inverse(gram + dense::identity(gram.rows()) / ratio);
  CHECK(error(squares / fitted.prior_variance, shrunk.cwiseProduct(gram).sum()) < 1e-6L);
}

TEST_CASE("A loaded model resumes bit for bit, and a damaged one is refused") {
  const Sample sample(60, 9);
  auto model = sample.model();
  auto bytes = blr::to_bytes(model);
  auto loaded = blr::load<Model<>>(bytes);
  model.update_batch(sample.X, sample.y);
  loaded.update_batch(sample.X, sample.y);
  CHECK(loaded.posterior().mean() == model.posterior().mean());
  bytes[bytes.size() / 2] ^= std::byte{1};
  CHECK_THROWS_AS(blr::load<Model<>>(bytes), blr::Error);
}

TEST_CASE("A batch that holds NaN is refused, and changes nothing") {
  Sample sample(150, GENERATE(3, 33));
  auto model = sample.model();
  const auto before = blr::to_bytes(model);
  sample.X(149, 2) = std::numeric_limits<double>::quiet_NaN();
  CHECK_REFUSED(not_finite, "149", model.update_batch(sample.X, sample.y));
  CHECK(blr::to_bytes(model) == before);
}

}  // namespace
}  // namespace portability
