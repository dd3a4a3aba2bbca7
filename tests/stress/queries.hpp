#pragma once

// Every query of a model, held to what is expected.

#include <cmath>
#include <limits>
#include <optional>

#include "blr/blr.hpp"
#include "stress/expected.hpp"
#include "stress/world.hpp"

namespace stress {

/// The inputs that have these features.
template <class Scalar>
blr::Matrix<Scalar> inputs_of(const World& world, const MatrixXd& features) {
  return features.rightCols(features.cols() - (world.has_intercept ? 1 : 0)).cast<Scalar>();
}

inline Exact square(Exact value) { return value * value; }

template <class Scalar, class Model>
class Examiner {
 public:
  Examiner(const Model& model, const Expected& expected, World& world)
      : model_(model), is_(expected), world_(world) {
    points_ = world.queries(world.random.pick<Index>({2, 3, 3, 19}));
    inputs_ = inputs_of<Scalar>(world, points_);
    input_ = inputs_.row(0);
    point_ = points_.row(0);
  }

  /// The weights, and a few of the other queries.
  void examine() {
    weights();
    evidence();
    for (const auto query :
         {&Examiner::one_point, &Examiner::many_points, &Examiner::jointly, &Examiner::functions,
          &Examiner::kernels, &Examiner::draws, &Examiner::density}) {
      if (world_.random.chance(0.2)) (this->*query)();
    }
  }

 private:
  static constexpr bool is_student = requires(Model model) { model.noise_posterior(); };

  void ask(const char* what, const std::function<void()>& query) const {
    is_.ask(what, is_.on_posterior(), points_, query);
  }

  template <class Distribution>
  void check(const char* what, const VectorXd& x, Exact noise_share,
             const Distribution& actual) const {
    is_.check_mean(what, x, actual.mean());
    is_.check_spread(what, x, x, noise_share, square(actual.scale()));
    if constexpr (is_student) is_.check_freedom(actual.degrees_of_freedom());
  }

  template <class Covariance>
  void check_covariance(const char* what, const MatrixXd& points, Exact noise_share,
                        const Covariance& actual) const {
    if (is_.freedom() < 3) return;
    for (int pair = 0; pair < 4; ++pair) {
      const Index i = world_.random.between(0, points.rows() - 1);
      const Index j = world_.random.between(0, points.rows() - 1);
      is_.check_spread(what, points.row(i), points.row(j), i == j ? noise_share : 0,
                       actual(i, j) / is_.variance_factor());
    }
  }

  void weights() const {
    const MatrixXd units = MatrixXd::Identity(world_.size, world_.size);
    is_.ask("posterior", is_.on_posterior(), units, [&] {
      const auto posterior = model_.posterior();
      for (Index j = 0; j < world_.size; ++j) {
        is_.check_mean("a weight", units.col(j), posterior.mean()(j));
        check("marginal", units.col(j), 0, posterior.marginal(j));
      }
      const auto scales = posterior.scale();
      for (Index j = 0; j < world_.size; ++j) {
        is_.check_spread("a weight's scale", units.col(j), units.col(j), 0, square(scales(j)));
      }
      if (world_.random.chance(0.2)) {
        check_covariance("the weights' covariance", units, 0, posterior.covariance());
      }
      is_.check("noise_variance", model_.noise_variance(), is_.noise_variance());
      if constexpr (is_student) {
        const auto noise = model_.noise_posterior();
        is_.check("noise_posterior", noise.scale() / noise.shape(), is_.noise_variance());
      }
    });
  }

  void evidence() const {
    is_.ask("log_evidence", is_.on_evidence(world_.has_intercept), {}, [&] {
      const Exact actual = model_.log_evidence();
      const Quantity evidence = is_.log_evidence();
      if (std::abs(evidence.truth()) < range_of<Scalar>.most) {
        is_.check("log_evidence", actual, evidence);
      }
    });
  }

  void one_point() const {
    ask("predict", [&] {
      const auto next = model_.predict(input_);
      check("predict", point_, 1, next);
      check("latent", point_, 0, model_.latent(input_));
      if (is_.freedom() < 1) return;
      const Exact reach = Exact{next.scale()} * quantile(static_cast<double>(is_.freedom()), 0.95);
      compare("an interval", next.interval(0.9).upper, next.mean() + reach,
              is_.rounded(std::abs(next.mean()) + reach) + 1e-9L * reach);
    });
    blr::Vector<Scalar> bad = input_;
    bad(world_.random.between(0, bad.size() - 1)) = std::numeric_limits<Scalar>::quiet_NaN();
    is_.ask("predict at NaN", Duty::refuse, points_,
            [&] { static_cast<void>(model_.predict(bad)); });
    if constexpr (requires(std::optional<typename Model::Prediction> result) {
                    model_.try_predict(input_, result);
                  }) {
      std::optional<typename Model::Prediction> result;
      const Status status = model_.try_predict(input_, result);
      demand(status == outcome([&] { static_cast<void>(model_.predict(input_)); }) &&
                 result.has_value() == (status == Status::ok),
             "try_predict and predict disagree");
      if (result && !is_.truth().is_singular) check("try_predict", point_, 1, *result);
    }
  }

  void many_points() const {
    ask("predict_batch", [&] {
      const auto next = model_.predict_batch(inputs_);
      const auto latent = model_.latent_batch(inputs_);
      for (Index i = 0; i < points_.rows(); ++i) {
        check("predict_batch", points_.row(i), 1, next[i]);
        check("latent_batch", points_.row(i), 0, latent[i]);
      }
    });
  }

  void jointly() const {
    ask("predict_joint", [&] {
      const auto next = model_.predict_joint(inputs_);
      check("predict_joint", points_.row(1), 1, next.marginal(1));
      check_covariance("predict_joint", points_, 1, next.covariance());
      check_covariance("latent_joint", points_, 0, model_.latent_joint(inputs_).covariance());
    });
  }

  void functions() const {
    is_.ask("mean_function", is_.on_weights(), points_, [&] {
      const auto function = model_.mean_function();
      is_.check_mean("mean_function", point_, function(input_));
      is_.check_mean("mean_function", points_.row(1), function.batch(inputs_)(1));
    });
  }

  void kernels() const {
    if constexpr (requires { model_.equivalent_kernel(); }) {
      const VectorXd other = points_.row(1);
      const blr::Vector<Scalar> other_input = inputs_.row(1);
      is_.ask("information_gain", is_.on_weights(), points_, [&] {
        const Exact actual = model_.information_gain(input_);
        const Quantity gain = is_.information_gain(point_);
        is_.check("information_gain", actual, gain);
        is_.check("information_gain_batch", model_.information_gain_batch(inputs_)(0), gain);
        const Quantity form = is_.form(point_, other);
        if (is_.form(point_, point_).truth() + is_.form(other, other).truth() >
            range_of<Scalar>.most) {
          return;
        }
        is_.check("equivalent_kernel", model_.equivalent_kernel()(input_, other_input), form);
      });
      if (is_.freedom() < 3) return;
      ask("covariance_function", [&] {
        const Exact actual = model_.covariance_function()(input_, other_input);
        is_.check_spread("covariance_function", point_, other, 0, actual / is_.variance_factor());
      });
    }
  }

  void density() const {
    const Truth& truth = is_.truth();
    if (!is_.is_plain() || is_.freedom() < 1 || (truth.root.diagonal().array() == 0).any()) return;
    const Vec step = std::sqrt(is_.noise_variance().truth()) *
                     world_.random.matrix(world_.size, 1).template cast<Exact>();
    const VectorXd weights = (truth.solution.mean + truth.root * step).cast<double>();
    is_.ask("log_pdf", Duty::answer, MatrixXd::Identity(world_.size, world_.size), [&] {
      is_.check("log_pdf", model_.posterior().log_pdf(weights), is_.log_density(weights));
    });
  }

  // Each quartile must get its share of the draws, to within 6.5 standard deviations.
  void draws() const {
    if (!is_.is_plain() || is_.freedom() < 1) return;
    const Exact scale = std::sqrt(is_.noise_variance().truth() * is_.form(point_, point_).truth());
    const Quantity mean = is_.mean(point_);
    // A draw of the weights is rounded to their own size.
    const Exact sizes = point_.cast<Exact>().cwiseAbs().dot(is_.truth().root.rowwise().norm()) *
                        std::sqrt(is_.noise_variance().truth());
    const Exact blur =
        mean.qr_error() + is_.rounded(mean.truth()) + range_of<double>.epsilon * sizes;
    if (!(1e4L * blur < scale)) return;
    const Exact reach = scale * quantile(static_cast<double>(is_.freedom()), 0.75);
    ask("sample_function", [&] {
      Eigen::Array4d quarters = Eigen::Array4d::Zero();
      for (int draw = 0; draw < 300; ++draw) {
        const Exact gap = model_.sample_function(world_.random.engine())(input_) - mean.truth();
        ++quarters((gap < 0 ? 0 : 2) + (std::abs(gap) < reach ? 0 : 1));
      }
      demand((quarters - 75).abs().maxCoeff() < 49,
             text("the draws fall as ", quarters.transpose()));
    });
  }

  const Model& model_;
  const Expected& is_;
  World& world_;
  MatrixXd points_;
  VectorXd point_;
  blr::Matrix<Scalar> inputs_;
  blr::Vector<Scalar> input_;
};

template <class Scalar, class Model>
void examine(const Model& model, const Oracle& oracle, const NoiseValues& noise, World& world) {
  const Counts& counts = oracle.counts();
  demand(model.count() == counts.rows, text("count is ", model.count()));
  if constexpr (requires { model.effective_count(); }) {
    compare("effective_count", model.effective_count(), counts.effective,
            counts.has_forgotten ? qr_multiple * range_of<double>.epsilon * counts.effective : 0);
  }
  const Expected expected(oracle, noise, range_of<Scalar>);
  Examiner<Scalar, Model>(model, expected, world).examine();
}

}  // namespace stress
