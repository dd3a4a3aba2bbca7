// Threads may share an object as long as they only read it. ThreadSanitizer watches these cases.

#include <blr/io.hpp>
#include <future>
#include <latch>
#include <random>
#include <vector>

#include "portability/sample.hpp"
#include "support/catch.hpp"

namespace portability {
namespace {

/// The threads go first, so that they would meet in any cache that is filled on first use.
template <class Ask>
void check_threads_agree(const Ask& ask) {
  constexpr int count = 4;
  std::latch start(count);
  std::vector<std::future<std::vector<double>>> answers(count);
  for (auto& answer : answers) {
    answer = std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      return ask();
    });
  }
  for (auto& answer : answers) answer.wait();
  const std::vector<double> alone = ask();
  for (auto& answer : answers) CHECK(answer.get() == alone);
}

template <class M>
std::vector<double> ask_everything(const M& model, const MatrixXd& queries) {
  std::mt19937_64 rng(1);
  const auto posterior = model.posterior();
  return {model.predict(queries.row(0)).interval(0.9).upper,
          model.latent(queries.row(1)).variance(),
          model.predict_batch(queries).variance().sum(),
          model.predict_joint(queries).sample(rng).sum(),
          posterior.stddev().sum(),
          posterior.log_pdf(posterior.mean()),
          model.sample_weights(rng).sum(),
          model.mean_function().batch(queries).sum(),
          model.log_evidence(),
          static_cast<double>(blr::to_bytes(model).back())};
}

TEST_CASE("Threads may query one model at once") {
  const Sample sample(300, GENERATE(4, 140));
  const auto model = sample.model();
  const Eigen::SparseMatrix<double> sparse = sample.queries.sparseView();
  check_threads_agree([&] {
    auto answers = ask_everything(model, sample.queries);
    answers.push_back(model.predict_batch(sparse).variance().sum());
    answers.push_back(model.information_gain(sample.queries.row(0)));
    answers.push_back(model.covariance_function().matrix(sample.queries, sample.queries).sum());
    return answers;
  });
}

TEST_CASE("Threads may query one wide model at once") {
  const Sample sample(12, 200);
  const auto model = sample.model<WideModel>();
  check_threads_agree([&] { return ask_everything(model, sample.queries); });
}

TEST_CASE("Threads may query one sparse model at once, with rows that its factor lacks") {
  const Sample sample(60, 200, 40);
  auto model = sample.model<SparseModel>();
  check_threads_agree([&] { return ask_everything(model, sample.queries); });
  model.update(sample.X.row(0), 1);
  check_threads_agree([&] { return ask_everything(model, sample.queries); });
}

TEST_CASE("Threads may share one fit, and the distributions that its model returns") {
  const Sample sample(100, 12);
  const auto fitted = blr::fit(blr::Affine<>(12), sample.X, sample.y);
  const auto posterior = fitted.model.posterior();
  const auto joint = fitted.model.predict_joint(sample.queries);
  check_threads_agree([&] {
    auto answers = ask_everything(fitted.model, sample.queries);
    answers.push_back(fitted.curve.at(0.5).log_evidence);
    answers.push_back(posterior.covariance().sum());
    answers.push_back(joint.log_pdf(joint.mean()));
    return answers;
  });
}

TEST_CASE("Threads may learn from one summary and one table at once") {
  const Sample sample(200, 12, 3);
  const Eigen::SparseMatrix<double> sparse = sample.X.sparseView();
  blr::Summary<double, blr::Affine<>> summary(blr::Affine<>(12));
  summary.update_batch(sample.X, sample.y);
  check_threads_agree([&] {
    auto model = sample.model();
    model.update(summary);
    model.update_batch(sparse, sample.y);
    return std::vector{model.log_evidence(), blr::fit(summary).log_evidence};
  });
}

}  // namespace
}  // namespace portability
