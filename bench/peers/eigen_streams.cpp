// The usual ways to add one row on Eigen, with and without drift, at dynamic and at fixed size.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/QR>
#include <cmath>
#include <concepts>
#include <memory>
#include <string>
#include <utility>

#include "blr/bench/eigen_views.hpp"
#include "peers.hpp"

namespace blr::bench::peers {
namespace {

template <class Scalar, int Features>
class CholeskyUpdate {
  using Matrix = Eigen::Matrix<Scalar, Features, Features>;
  using Vector = Eigen::Vector<Scalar, Features>;

 public:
  CholeskyUpdate(Index features, Scalar prior_precision)
      : factor_(prior_precision * Matrix::Identity(features, features)),
        right_side_(Vector::Zero(features)) {}

  void update(const auto& x, Scalar y) {
    factor_.rankUpdate(x);
    right_side_ += y * x;
  }

  [[nodiscard]] Vector mean() const { return factor_.solve(right_side_); }

 private:
  Eigen::LLT<Matrix> factor_;
  Vector right_side_;
};

/// Keeps the whole covariance, or with `Half` only its lower triangle.
template <class Scalar, int Features, bool Half>
class ShermanMorrison {
  using Matrix = Eigen::Matrix<Scalar, Features, Features>;
  using Vector = Eigen::Vector<Scalar, Features>;

 public:
  ShermanMorrison(Index features, Scalar prior_precision)
      : covariance_(Matrix::Identity(features, features) / prior_precision),
        mean_(Vector::Zero(features)),
        spread_(mean_),
        gain_(mean_) {}

  void update(const auto& x, Scalar y) {
    if constexpr (Half) {
      spread_.noalias() = covariance_.template selfadjointView<Eigen::Lower>() * x;
    } else {
      spread_.noalias() = covariance_ * x;
    }
    const Scalar precision = 1 / (1 + x.dot(spread_));
    gain_ = precision * spread_;
    mean_ += (y - x.dot(mean_)) * gain_;
    if constexpr (Half) {
      covariance_.template selfadjointView<Eigen::Lower>().rankUpdate(spread_, -precision);
    } else {
      covariance_.noalias() -= gain_ * spread_.transpose();
    }
  }

  void add_variance(Scalar variance) { covariance_.diagonal().array() += variance; }

  [[nodiscard]] const Vector& mean() const { return mean_; }

 private:
  Matrix covariance_;
  Vector mean_;
  Vector spread_;
  Vector gain_;
};

template <class Scalar, int Features>
using FullShermanMorrison = ShermanMorrison<Scalar, Features, false>;

template <class Scalar, int Features>
struct KalmanFilter : FullShermanMorrison<Scalar, Features> {
  using Base = FullShermanMorrison<Scalar, Features>;
  using Base::Base;

  void update(const auto& x, Scalar y) {
    this->add_variance(stream_drift);
    Base::update(x, y);
  }
};

/// The covariance is RᵀR. Time goes by one QR of [R; √Q], and a row by Potter's update.
template <class Scalar, int Features>
class SquareRootFilter {
  using Vector = Eigen::Vector<Scalar, Features>;
  using Stack =
      Eigen::Matrix<Scalar, Features == Eigen::Dynamic ? Features : 2 * Features, Features>;

 public:
  SquareRootFilter(Index features, Scalar prior_precision)
      : stack_(Stack::Identity(2 * features, features) / std::sqrt(prior_precision)),
        qr_(2 * features, features),
        mean_(Vector::Zero(features)),
        spread_(mean_),
        gain_(mean_) {
    stack_.bottomRows(features).diagonal().setConstant(std::sqrt(stream_drift));
  }

  void update(const auto& x, Scalar y) {
    const Index size = mean_.size();
    auto root = stack_.template topRows<Features>(size);
    root = qr_.compute(stack_)
               .matrixQR()
               .template topRows<Features>(size)
               .template triangularView<Eigen::Upper>();
    spread_.noalias() = root * x;
    gain_.noalias() = root.transpose() * spread_;
    const Scalar variance = 1 + spread_.squaredNorm();
    mean_ += (y - x.dot(mean_)) / variance * gain_;
    spread_ /= variance + std::sqrt(variance);
    root.noalias() -= spread_ * gain_.transpose();
  }

  [[nodiscard]] const Vector& mean() const { return mean_; }

 private:
  Stack stack_;
  Eigen::HouseholderQR<Stack> qr_;
  Vector mean_;
  Vector spread_;
  Vector gain_;
};

template <class Scalar, int Features, class State>
Task stream(const Regression<Scalar>& data) {
  const auto state = std::make_shared<State>(data.size.features, data.prior_precision);
  return {[state, &data] {
            const auto features = features_of<Order::row_major, Features>(data);
            const auto targets = targets_of(data);
            for (Index i = 0; i < features.rows(); ++i) {
              state->update(features.row(i).transpose(), targets[i]);
            }
          },
          [state] { return to_answer(state->mean()); }};
}

template <class Scalar, template <class, int> class State, int... Sizes>
Contenders<Regression<Scalar>> streams(const std::string& name, [[maybe_unused]] int fixed_size,
                                       std::integer_sequence<int, Sizes...> /*sizes*/) {
  Contenders<Regression<Scalar>> all{
      {name, stream<Scalar, Eigen::Dynamic, State<Scalar, Eigen::Dynamic>>}};
  if constexpr (std::same_as<Scalar, double>) {
    const auto add_fixed = [&](int size, auto* prepare) {
      if (size == fixed_size) all.push_back({name + "-fixed", prepare});
    };
    (add_fixed(Sizes, stream<Scalar, Sizes, State<Scalar, Sizes>>), ...);
  }
  return all;
}

}  // namespace

template <class Scalar>
Contenders<Regression<Scalar>> cholesky_update(int fixed_size) {
  return streams<Scalar, CholeskyUpdate>("eigen-llt", fixed_size, FixedSizes{});
}

template <class Scalar>
Contenders<Regression<Scalar>> sherman_morrison(int fixed_size) {
  auto all = streams<Scalar, FullShermanMorrison>("sherman-morrison", fixed_size, FixedSizes{});
  all.push_back({"sherman-morrison-half",
                 stream<Scalar, Eigen::Dynamic, ShermanMorrison<Scalar, Eigen::Dynamic, true>>});
  return all;
}

Contenders<Regression<double>> square_root_filter(int fixed_size) {
  return streams<double, SquareRootFilter>("eigen-qr", fixed_size, FixedFilterSizes{});
}

Contenders<Regression<double>> kalman_filter(int fixed_size) {
  return streams<double, KalmanFilter>("kalman", fixed_size, FixedFilterSizes{});
}

template Contenders<Regression<float>> cholesky_update(int);
template Contenders<Regression<double>> cholesky_update(int);
template Contenders<Regression<float>> sherman_morrison(int);
template Contenders<Regression<double>> sherman_morrison(int);

}  // namespace blr::bench::peers
