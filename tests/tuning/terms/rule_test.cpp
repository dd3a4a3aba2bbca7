// The oracle is the N × N form of a mixed model: y ~ N(F β, σ² V), with flat β.

#include <Eigen/Cholesky>
#include <cmath>
#include <vector>

#include "tuning/terms/mixed_data.hpp"

namespace mixed {
namespace {

class DenseOracle {
 public:
  DenseOracle(const blr::Terms& terms, const MatrixXd& X, VectorXd y, VectorXd weights)
      : terms_(terms),
        features_(X.rows(), terms.size()),
        y_(std::move(y)),
        weights_(std::move(weights)) {
    using blr::detail::block_at;
    const Index rows = X.rows();
    REQUIRE(!terms.evaluate<double>(block_at(X.data(), rows, X.cols(), rows),
                                    block_at(features_.data(), rows, terms.size(), rows)));
  }

  struct Answer {
    double log_evidence = 0;  ///< up to a constant
    double log_freedoms = 0;
    double noise_variance = 0;
    VectorXd freedoms;  ///< of each term's penalised part
    VectorXd fitted;
  };

  /// For each term its variances over σ², and for a line then the covariance.
  [[nodiscard]] Answer at(const std::vector<VectorXd>& ratios, double known_noise) const {
    const Index rows = y_.size();
    MatrixXd flat = features_.leftCols(1);
    MatrixXd V = weights_.cwiseInverse().asDiagonal();
    std::vector<MatrixXd> roots;
    for (Index k = 0; k < terms_.term_count(); ++k) {
      roots.push_back(root_of(k, ratios.data()[k], flat));
      V += product(roots.back(), roots.back().transpose());
    }
    const Eigen::LLT<MatrixXd> whole(V);
    MatrixXd Q = whole.solve(MatrixXd(MatrixXd::Identity(rows, rows)));
    const MatrixXd solved = product(Q, flat);
    const Eigen::LLT<MatrixXd> fixed(product(flat.transpose(), solved));
    Q -= product(solved, fixed.solve(MatrixXd(solved.transpose())));
    const VectorXd residuals = product(Q, y_);
    const auto count = static_cast<double>(rows - flat.cols());
    Answer answer;
    const double misfit = residuals.dot(y_);
    answer.noise_variance = known_noise > 0 ? known_noise : misfit / count;
    answer.log_evidence = -log_root(whole) - log_root(fixed) -
                          (known_noise > 0 ? misfit / known_noise : count * std::log(misfit)) / 2;
    answer.fitted = y_ - residuals.cwiseQuotient(weights_);
    answer.freedoms.resize(terms_.term_count());
    for (Index k = 0; k < terms_.term_count(); ++k) {
      const MatrixXd& root = roots.data()[k];
      const MatrixXd H = product(root.transpose(), product(Q, root));
      answer.freedoms(k) = H.trace();
      answer.log_freedoms += log_freedom(k, ratios.data()[k], H);
    }
    return answer;
  }

 private:
  static MatrixXd product(const MatrixXd& a, const MatrixXd& b) {
    return blr::detail::multiply(a, b);
  }

  static double log_root(const Eigen::LLT<MatrixXd>& factor) {
    double sum = 0;
    for (Index i = 0; i < factor.rows(); ++i) sum += std::log(factor.matrixLLT()(i, i));
    return sum;
  }

  static double precision_of(const blr::TermPenalty<>& penalty, const VectorXd& ratios, Index j) {
    double sum = 0;
    for (Index m = 0; m < ratios.size(); ++m) sum += penalty.diagonals.data()[m](j) / ratios(m);
    return sum;
  }

  /// A root of the term's part of V. Its flat directions go to `flat`.
  MatrixXd root_of(Index k, const VectorXd& ratios, MatrixXd& flat) const {
    const blr::TermInfo& info = terms_.info(k);
    const blr::TermPenalty<> penalty = terms_.penalty(k);
    MatrixXd root = features_.middleCols(info.first, info.size);
    if (info.kind == blr::TermKind::random_line) {
      const double across = ratios(2) / std::sqrt(ratios(0));
      for (Index j = 0; j < info.size; j += 2) {
        root.col(j) = std::sqrt(ratios(0)) * root.col(j) + across * root.col(j + 1);
        root.col(j + 1) *= std::sqrt(ratios(1) - across * across);
      }
      return root;
    }
    if (penalty.basis.size() > 0) root = product(root, penalty.basis);
    for (Index j = 0; j < info.size; ++j) {
      if (penalty.is_flat(j)) {
        flat.conservativeResize(flat.rows(), flat.cols() + 1);
        flat.col(flat.cols() - 1) = root.col(j);
      }
      root.col(j) *= penalty.is_flat(j) ? 0 : 1 / std::sqrt(precision_of(penalty, ratios, j));
    }
    return root;
  }

  [[nodiscard]] double log_freedom(Index k, const VectorXd& ratios, const MatrixXd& H) const {
    if (terms_.info(k).kind == blr::TermKind::random_line) {
      Eigen::Matrix2d sum = Eigen::Matrix2d::Zero();
      for (Index j = 0; j < H.rows(); j += 2) sum += H.block<2, 2>(j, j);
      return std::log(sum(0, 0) * sum(1, 1) - sum(0, 1) * sum(0, 1));
    }
    const blr::TermPenalty<> penalty = terms_.penalty(k);
    double logs = 0;
    for (Index m = 0; m < ratios.size(); ++m) {
      double sum = 0;
      for (Index j = 0; j < H.rows(); ++j) {
        const double part = penalty.diagonals.data()[m](j) / ratios(m);
        if (part > 0) sum += H(j, j) * part / precision_of(penalty, ratios, j);
      }
      logs += std::log(sum);
    }
    return logs;
  }

  blr::Terms terms_;
  MatrixXd features_;
  VectorXd y_;
  VectorXd weights_;
};

template <class Result>
std::vector<VectorXd> ratios_of(const Result& fitted) {
  std::vector<VectorXd> ratios;
  for (const auto& one : fitted.terms) {
    VectorXd& values = ratios.emplace_back(one.variances);
    if (one.covariance.size() > 0) values = VectorXd{{values(0), values(1), one.covariance(0, 1)}};
    values /= fitted.noise_variance;
  }
  return ratios;
}

template <class Result>
void check_maximum(const Result& fitted, const MatrixXd& X, const DenseOracle& oracle,
                   double freedom_weight, double known_noise = 0) {
  const std::vector<VectorXd> ratios = ratios_of(fitted);
  const DenseOracle::Answer best = oracle.at(ratios, known_noise);
  CHECK_THAT(fitted.noise_variance, WithinRel(best.noise_variance, 1e-9));
  CHECK((fitted.model.latent_batch(X).mean() - best.fitted).norm() < 1e-8);
  const blr::Terms& terms = fitted.model.feature_map();
  for (Index k = 0; k < terms.term_count(); ++k) {
    const auto flat = static_cast<double>(terms.penalty(k).flat_count());
    CHECK_THAT(fitted.terms.data()[k].effective_parameters,
               WithinAbs(best.freedoms(k) + flat, 1e-8));
    for (Index m = 0; m < ratios.data()[k].size(); ++m) {
      const auto loss = [&](double factor) {
        std::vector<VectorXd> moved = ratios;
        moved.data()[k](m) *= factor;
        const DenseOracle::Answer other = oracle.at(moved, known_noise);
        return best.log_evidence - other.log_evidence +
               freedom_weight * (best.log_freedoms - other.log_freedoms);
      };
      // The parabola through three points has a maximum, under 1e-7 above the middle one.
      const double above = loss(1 + 1e-4);
      const double below = loss(1 - 1e-4);
      CAPTURE(terms.info(k).name, m, above, below);
      CHECK((above - below) * (above - below) < 8e-7 * (above + below));
    }
  }
}

}  // namespace

TEST_CASE("fit on Terms ends where the dense form of its rule is level") {
  const Sample data(90, 32);
  const VectorXd y = data.wave + data.intercepts + data.slopes + data.crossed + data.noise;
  const VectorXd weights = data.inputs.col(2).array() + 0.5;
  const std::vector<std::vector<blr::Term>> models{
      {term::smooth(0, 6), term::random_line(1, 0), term::random(3)},
      {term::random_slope(1, 0), term::cyclic(0, 1.05, 5), term::random(1), term::factor(3)},
      {term::surface(0, 2, 4), term::random_line(3, 2)}};
  for (const auto& model : models) {
    const blr::Terms terms(data.inputs, model);
    const auto fitted = blr::fit(terms, data.inputs, y, blr::precision_weight(weights));
    CHECK(fitted.status == blr::FitStatus::ok);
    check_maximum(fitted, data.inputs, DenseOracle(terms, data.inputs, y, weights), 1);
  }
}

TEST_CASE("fit on Terms gives REML, and takes a known noise") {
  const Sample data(90, 32);
  const VectorXd y = data.wave + data.intercepts + data.slopes + data.noise;
  const blr::Terms terms(data.inputs, {term::random_line(1, 0), term::smooth(0, 6)});
  const DenseOracle oracle(terms, data.inputs, y, VectorXd::Ones(90));
  check_maximum(blr::fit(terms, data.inputs, y, reml), data.inputs, oracle, 0);
  check_maximum(blr::fit(terms, data.inputs, y, blr::noise::variance(0.2)), data.inputs, oracle, 1,
                0.2);
}

TEST_CASE("On balanced groups, REML is the analysis of variance") {
  for (const Index levels : {6, 70}) {
    const Sample data(4 * levels, levels);
    VectorXd y = data.intercepts + data.noise;
    const auto table = [&] { return Eigen::Map<MatrixXd>(y.data(), levels, 4); };
    const VectorXd means = table().rowwise().mean();
    const auto count = static_cast<double>(levels);
    const double within = (table().colwise() - means).squaredNorm() / (3 * count);
    const double between = (means.array() - y.mean()).square().sum() / (count - 1);
    const Fitted fitted = fit({term::random(1)}, data.inputs, y, reml);
    CHECK_THAT(fitted.noise_variance, WithinRel(within, 1e-5));
    CHECK_THAT(fitted.terms[0].prior_variance, WithinRel(between - within / 4, 1e-4));

    // With equal means the maximum is on the boundary, which the default stays off.
    table().colwise() -= means;
    const Fitted null = fit({term::random(1)}, data.inputs, y, reml);
    CHECK(null.terms[0].prior_variance == 0);
    CHECK(null.status == blr::FitStatus::no_signal);
    CHECK_THAT(null.noise_variance, WithinRel(y.squaredNorm() / (4 * count - 1), 1e-8));
    CHECK(fit({term::random(1)}, data.inputs, y).terms[0].effective_parameters > 0.5);
  }
}

}  // namespace mixed
