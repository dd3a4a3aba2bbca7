// The REML values are from lme4 1.1-31, and the held-out errors from mgcv 1.8-41.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "tuning/terms/mixed_data.hpp"

namespace mixed {
namespace {

struct Table {
  MatrixXd inputs;
  VectorXd y;

  explicit Table(const std::string& name) {
    std::ifstream file(std::filesystem::path(BLR_REFERENCE_DATA) / name);
    std::string header;
    REQUIRE(std::getline(file, header));
    const Index width = std::count(header.begin(), header.end(), ',');
    std::vector<double> cells;
    for (double cell = 0; file >> cell; file.ignore()) cells.push_back(cell);
    const Eigen::Map<MatrixXd> rows(cells.data(), width + 1, std::ssize(cells) / (width + 1));
    inputs = rows.topRows(width).transpose();
    y = rows.row(width).transpose();
  }

  [[nodiscard]] double held_out_error(const std::vector<blr::Term>& model, Index folds) const {
    double squares = 0;
    for (Index fold = 0; fold < folds; ++fold) {
      std::vector<Index> kept;
      for (Index i = 0; i < y.size(); ++i) {
        if (i % folds != fold) kept.push_back(i);
      }
      const Fitted fitted = fit(model, inputs(kept, Eigen::seqN(0, inputs.cols())), y(kept));
      const VectorXd errors = fitted.model.latent_batch(inputs).mean() - y;
      for (Index i = fold; i < y.size(); i += folds) squares += errors(i) * errors(i);
    }
    return std::sqrt(squares / static_cast<double>(y.size()));
  }
};

auto to_lme4(double value) { return WithinRel(value, 5e-5); }

}  // namespace

TEST_CASE("fit on Terms agrees with lme4 on the sleep study", "[reference]") {
  const Table sleep("sleepstudy.csv");
  const std::vector<blr::Term> apart{term::linear(0), term::random(1), term::random_slope(1, 0)};
  const Fitted independent = fit(apart, sleep.inputs, sleep.y, reml);
  CHECK_THAT(independent.terms[1].prior_variance, to_lme4(627.569));
  CHECK_THAT(independent.terms[2].prior_variance, to_lme4(35.858));
  CHECK_THAT(independent.noise_variance, to_lme4(653.584));
  const auto day = independent.effect(0, MatrixXd{{1, 0}});
  CHECK_THAT(day.mean()(0), to_lme4(10.4673));
  CHECK_THAT(day.scale()(0), to_lme4(1.55957));

  const Fitted line = fit({term::linear(0), term::random_line(1, 0)}, sleep.inputs, sleep.y, reml);
  CHECK_THAT(line.terms[1].variances(0), to_lme4(612.100));
  CHECK_THAT(line.terms[1].variances(1), to_lme4(35.072));
  CHECK_THAT(line.terms[1].covariance(0, 1), to_lme4(9.604));
  CHECK_THAT(line.noise_variance, to_lme4(654.940));

  const Fitted alone = fit({term::linear(0), term::random(1)}, sleep.inputs, sleep.y, reml);
  CHECK_THAT(alone.terms[1].prior_variance, to_lme4(1378.18));
  CHECK_THAT(alone.noise_variance, to_lme4(960.457));
  const auto newcomer = alone.model.predict_batch(MatrixXd{{5, -1}});
  CHECK_THAT(newcomer.mean()(0), to_lme4(303.74));
  CHECK_THAT(newcomer.scale()(0), WithinAbs(49, 0.5));
}

TEST_CASE("fit on Terms reaches lme4's boundary on the dyestuff", "[reference]") {
  const Table dye("dyestuff2.csv");
  const Fitted fitted = fit({term::random(0)}, dye.inputs, dye.y, reml);
  CHECK(fitted.terms[0].prior_variance == 0);
  CHECK_THAT(fitted.noise_variance, to_lme4(13.8063));
}

TEST_CASE("fit on Terms agrees with lme4 on two large crossed groupings", "[reference]") {
  const Table ratings("insteval.csv");
  const Fitted fitted =
      fit({term::linear(0), term::random(1), term::random(2)}, ratings.inputs, ratings.y, reml);
  CHECK_THAT(fitted.terms[1].prior_variance, to_lme4(0.105655));
  CHECK_THAT(fitted.terms[2].prior_variance, to_lme4(0.271483));
  CHECK_THAT(fitted.noise_variance, to_lme4(1.386614));
  const auto service = fitted.effect(0, MatrixXd{{1, 0, 0}});
  CHECK_THAT(service.mean()(0), to_lme4(-0.091132));
  CHECK_THAT(service.scale()(0), to_lme4(0.013271));
}

TEST_CASE("Smooths predict held-out rows as well as mgcv's do", "[reference]") {
  const Table crash("mcycle.csv");
  CHECK(crash.held_out_error({term::smooth(0)}, 10) < 1.01 * 23.3);
  CHECK(crash.held_out_error({term::smooth(0, 80)}, 10) < 1.01 * 23.4);
  std::vector<blr::Term> smooths;
  smooths.reserve(8);
  for (Index j = 0; j < 8; ++j) smooths.push_back(term::smooth(j));
  CHECK(Table("concrete.csv").held_out_error(smooths, 5) < 5.56);
}

}  // namespace mixed
