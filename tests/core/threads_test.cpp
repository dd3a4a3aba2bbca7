// With OpenMP: the same bits on any number of threads, and errors that reach the caller.

#include <omp.h>

#include <Eigen/SparseCore>
#include <array>
#include <atomic>
#include <blr/blr.hpp>
#include <limits>
#include <stdexcept>
#include <vector>

#include "support/catch.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace {

using blr::Index;
using Eigen::MatrixXd, Eigen::VectorXd;
using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;
using Values = std::vector<double>;

struct Data {
  Data(Index rows, Index inputs) {
    dense::Random random(static_cast<std::uint64_t>(rows + inputs));
    x = dense::as<double>(random.normal(rows, inputs));
    slopes = dense::as<double>(random.normal(inputs));
    y = x * slopes + 1e-4 * dense::as<double>(random.normal(rows));
  }

  MatrixXd x;
  VectorXd slopes;
  VectorXd y;
};

Model empty_model(Index inputs) {
  return {blr::prior::isotropic_variance(1e6), blr::noise::stddev(1e-4), blr::Affine<>(inputs)};
}

void append(Values& values, const MatrixXd& more) {
  values.insert(values.end(), more.data(), more.data() + more.size());
}

template <class Trained>
Values answers(const Trained& model, const MatrixXd& inputs) {
  const auto predictions = model.predict_batch(inputs);
  Values values{model.log_evidence()};
  append(values, model.posterior().mean());
  append(values, model.posterior().covariance());
  append(values, predictions.mean());
  append(values, predictions.variance());
  append(values, model.latent_joint(inputs.topRows(100)).covariance());
  return values;
}

Values learn(const Data& data) {
  Model model = empty_model(data.x.cols());
  model.update_batch(data.x, data.y);
  return answers(model, data.x);
}

template <class Compute>
void check_same_bits(const Compute& compute) {
  omp_set_num_threads(1);
  const Values alone = compute();
  for (const int threads : {2, 3, 7}) {
    omp_set_num_threads(threads);
    const bool is_same = compute() == alone;
    CAPTURE(threads);
    CHECK(is_same);
  }
}

TEST_CASE("Every route of a batch gives the same bits on any number of threads") {
  for (const auto& [rows, inputs] : {std::array<Index, 2>{60001, 7}, {25003, 45}, {2003, 450}}) {
    Data data(rows, inputs);
    CAPTURE(rows, inputs);
    check_same_bits([&] { return learn(data); });
    const VectorXd mean = Eigen::Map<const VectorXd>(learn(data).data() + 2, inputs);
    CHECK((mean - data.slopes).cwiseAbs().maxCoeff() < 1e-4);

    data.x.col(2) = data.x.col(1) + 1e-6 * data.x.col(2);
    check_same_bits([&] { return learn(data); });
    // Rows that drift defeat the preconditioner, and leave the stable route.
    data.x.col(3) *= 1e-6;
    data.x.col(3).tail(rows * 4 / 5) = 1e3 * data.x.col(4).tail(rows * 4 / 5);
    check_same_bits([&] { return learn(data); });
  }
}

TEST_CASE("Fits give the same bits on any number of threads") {
  const Data tall(6007, 210);
  check_same_bits(
      [&] { return answers(blr::fit(blr::Affine<>(210), tall.x, tall.y).model, tall.x); });
  check_same_bits(
      [&] { return answers(blr::fit_ard(blr::Affine<>(210), tall.x, tall.y).model, tall.x); });
  const Data wide(130, 600);
  check_same_bits(
      [&] { return answers(blr::fit(blr::Affine<>(600), wide.x, wide.y).model, wide.x); });
  check_same_bits(
      [&] { return answers(blr::fit_wide(blr::Affine<>(600), wide.x, wide.y).model, wide.x); });
}

TEST_CASE("Sparse batches and dense priors give the same bits on any number of threads") {
  const Data data(20011, 200);
  const Eigen::SparseMatrix<double> sparse = data.x.sparseView(2.2, 1);
  const MatrixXd covariance = dense::as<double>(dense::Random(1).covariance(201));
  check_same_bits([&] {
    Model model(blr::prior::covariance(VectorXd::Zero(201), covariance), blr::noise::variance(2),
                blr::Affine<>(200));
    model.update_batch(sparse, data.y);
    Values values = answers(model, data.x.topRows(100));
    append(values, model.predict_batch(sparse).variance());
    return values;
  });
}

TEST_CASE("Kernel matrices give the same bits on any number of threads") {
  const Data data(300, 700);
  const auto kernel = empty_model(700).covariance_function();
  check_same_bits([&] {
    Values values;
    append(values, kernel.matrix(data.x, data.x.topRows(200)));
    return values;
  });
}

TEST_CASE("A fit that keeps hundreds of features gives the same bits on any number of threads") {
  Data data(900, 700);
  data.y += 0.1 * dense::as<double>(dense::Random(2).normal(900));
  check_same_bits([&] {
    Values values;
    append(values, blr::fit_ard(blr::Affine<>(700), data.x, data.y).model.posterior().mean());
    return values;
  });
}

TEST_CASE("Calls work inside the user's own parallel region") {
  const Data data(25003, 45);
  const Values expected = learn(data);
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
    std::array<Values, 3> results;
#pragma omp parallel for num_threads(3)
    for (Values& result : results) result = learn(data);
    for (const Values& result : results) CHECK((result == expected));
  }
  omp_set_max_active_levels(1);
}

TEST_CASE("A bad row is named, whichever thread meets it") {
  omp_set_num_threads(4);
  Data data(25003, 45);
  Model model = empty_model(45);
  data.x(24000, 3) = data.x(9000, 5) = std::numeric_limits<double>::quiet_NaN();
  CHECK_REFUSED(not_finite, "(9000, 5)", model.update_batch(data.x, data.y));
  CHECK_REFUSED(not_finite, "(9000, 5)", model.predict_batch(data.x));
  CHECK(model.count() == 0);
}

TEST_CASE("Only large calls use threads, and a map's first exception reaches the caller") {
  omp_set_num_threads(4);
  std::atomic<int> largest_team = 0;
  const auto map =
      blr::feature_map<double>(2, blr::thread_safe([&largest_team](double x) {
                                 if (x < 0) {
                                   throw std::domain_error(std::to_string(static_cast<int>(x)));
                                 }
                                 if (omp_get_num_threads() > largest_team) {
                                   largest_team = omp_get_num_threads();
                                 }
                                 return Eigen::Vector2d(1, x);
                               }));
  blr::BayesianLinearRegression<double, std::remove_const_t<decltype(map)>> model(
      blr::prior::isotropic_variance(4), blr::noise::variance(0.5), map);
  VectorXd xs = VectorXd::LinSpaced(300000, 0, 1);
  const VectorXd ys = xs.array().sin();

  model.update_batch(xs.head(2000), ys.head(2000));
  CHECK(model.predict_batch(xs.head(2000)).size() == 2000);
  CHECK(largest_team.exchange(0) == 1);
  model.update_batch(xs, ys);
  CHECK(largest_team.exchange(0) == 4);
  CHECK(model.predict_batch(xs).size() == xs.size());
  CHECK(largest_team == 4);

  const auto before = refusal::contents(blr::detail::state_of(model).factor().triangle());
  xs(200000) = -1;
  for (Index i = 210000; i < xs.size(); i += 1000) xs(i) = -2;
  CHECK_THROWS_WITH(model.update_batch(xs, ys), "-1");
  CHECK_THROWS_WITH(model.predict_batch(xs), "-1");
  CHECK(refusal::contents(blr::detail::state_of(model).factor().triangle()) == before);
  CHECK(model.count() == 302000);
}

TEST_CASE("Code that does not say that it is thread-safe stays on the calling thread") {
  omp_set_num_threads(4);
  std::atomic<bool> was_shared = false;
  const auto same = [&was_shared](double x) {
    if (omp_in_parallel() != 0) was_shared = true;
    return x;
  };
  Data data(40000, 40);
  // The second round takes the stable route.
  for (int round = 0; round < 2; ++round) {
    Model model = empty_model(40);
    model.update_batch(data.x.unaryExpr(same), data.y);
    model.update_batch(data.x, data.y.unaryExpr(same));
    model.update_batch(data.x, data.y, blr::precision_weight(data.y.cwiseAbs().unaryExpr(same)));
    CHECK(model.predict_batch(data.x.unaryExpr(same)).size() == 40000);
    data.x.col(2) = data.x.col(1);
  }

  // A map whose batches take the sparse route.
  const auto map = blr::compose(blr::OneHot<>(80), blr::feature_map<double>(same));
  blr::BayesianLinearRegression<double, std::remove_const_t<decltype(map)>> model(
      blr::prior::isotropic_variance(1), blr::noise::variance(1), map);
  const VectorXd categories = VectorXd::LinSpaced(40000, 0, 79).array().round();
  model.update_batch(categories, data.y);
  CHECK(model.predict_batch(categories).size() == 40000);
  CHECK(blr::leave_one_out(model, categories, data.y).residuals.size() == 40000);
  CHECK_FALSE(was_shared);
}

template <class... Maps>
constexpr bool are_thread_safe = (blr::is_thread_safe<Maps> && ...);

template <class Map>
using Combined = blr::Standardized<blr::Concatenation<
    true, blr::Affine<>, blr::ColumnSelection<blr::Composition<blr::Fourier<>, Map>>>>;

static_assert(are_thread_safe<blr::Identity<>, blr::Polynomial<>, blr::Chebyshev<>, blr::Legendre<>,
                              blr::PolynomialTerms<>, blr::GaussianBasis<>, blr::SigmoidBasis<>,
                              blr::RadialBasis<>, blr::BSpline<>, blr::OneHot<>,
                              blr::RandomFourier<>, Combined<blr::Polynomial<>>>);
static_assert(!blr::is_thread_safe<Combined<blr::CallableMap<double, double (*)(double)>>>);

}  // namespace
