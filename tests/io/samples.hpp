#pragma once

// One object of each kind, each with a past that fills its fields. The files in fixtures/ hold the
// same objects, so change none of them: add a new one.

#include <array>
#include <blr/blr.hpp>
#include <blr/io.hpp>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <string>

namespace samples {

using blr::Index;
using Curve = blr::Chebyshev<>;
using CurveSummary = blr::Summary<double, Curve>;
using CurveModel = blr::BayesianLinearRegression<double, Curve>;
using WideModel = blr::WideRegression<double, Curve, blr::UnknownNoise>;
using Window = blr::SlidingWindow<CurveModel>;

/// Rows that every scalar type holds exactly.
inline double input(Index i) { return static_cast<double>(i * 37 % 64) / 32 - 1; }
inline double target(Index i) { return 2 - input(i) + static_cast<double>(i * 5 % 7) / 8; }

struct Order {
  double price;
  std::int64_t serial;
  std::string town;
};

/// A user's map of structs.
struct OrderFeatures {
  using Input = Order;
  static constexpr int fixed_size = 2;

  std::array<double, 2> operator()(const Order& order) const {
    return {order.town == "Oslo" ? order.price : 1, static_cast<double>(order.serial % 3)};
  }
};

using OrderSummary = blr::Summary<double, OrderFeatures>;

/// Rows `first` to `end` - 1, with unequal weights.
template <class Object>
void feed(Object& object, Index first, Index end) {
  for (Index i = first; i < end; ++i) {
    const auto weight = blr::precision_weight(1 + static_cast<double>(i % 3));
    if constexpr (requires { object.targets(); }) {
      object.update(input(i), {target(i), target(i + 1), -1.0}, weight);
    } else if constexpr (std::same_as<Object, OrderSummary>) {
      const std::int64_t serial = (i - 2) * std::int64_t{100'000'000'000'000'003};
      object.update({input(i), serial, i % 2 == 0 ? "Oslo" : "Buenos Aires"}, target(i), weight);
    } else {
      object.update(input(i), target(i), weight);
    }
  }
}

template <class Object>
Object fed(Object object, Index rows = 30) {
  feed(object, 0, rows);
  return object;
}

/// Ten features, which is more than one group of a factor's rows.
inline Curve curve() { return {-1, 1, 9}; }

inline CurveModel empty_model() {
  return {blr::prior::isotropic_variance(4), blr::noise::variance(0.25), curve()};
}

/// A user's map that has state.
struct Hinge {
  using Input = double;
  static constexpr int fixed_size = 2;
  double knee;

  std::array<double, 2> operator()(double x) const { return {x, std::max(x, knee)}; }
};

inline auto every_map() {
  const Eigen::MatrixXd frequencies{{0.5}, {1.25}};
  const auto sign = blr::feature_map<double>([](double x) { return x < 0 ? -1.0 : 1.0; });
  return blr::concatenate(blr::Standardized(blr::Polynomial<>(1), {0.5}, {2.0}),
                          blr::Legendre<>(-1, 2, 1), blr::GaussianBasis<>({-0.5, 0.5}, 0.75),
                          blr::SigmoidBasis<>({0.25}, 0.5), blr::Fourier<>(3, 1),
                          blr::BSpline<>({-1, 0, 0.5}, 1, blr::Outside::constant),
                          blr::RadialBasis<>({{0.0}, {1.0}}, 0.5),
                          blr::RandomFourier<>(frequencies, Eigen::Vector2d(0.125, 0.5), 3),
                          blr::select_columns(blr::PolynomialTerms<>(2, 1), {0, 0}, 1),
                          blr::compose(blr::Affine<>(1), blr::Identity<>(1)),
                          blr::compose(blr::OneHot<>({1, 7}).with_baseline(-1), sign));
}

/// Calls `visit(name, object, maps to pass to load...)`.
template <class Visit>
void for_each(const Visit& visit) {
  CurveSummary summary = fed(CurveSummary(curve()));
  summary.remove(input(0), target(0));
  visit("summary", summary);

  const Eigen::MatrixXd covariance = Eigen::MatrixXd::Identity(10, 10).array() + 0.5;
  CurveModel forgetful =
      fed(CurveModel(blr::prior::covariance(Eigen::VectorXd::Ones(10), covariance),
                     blr::noise::stddev(0.5), curve()));
  forgetful.forget(0.75);
  forgetful.forget_along(0.25, 0.5);
  visit("forgetful", forgetful);

  auto narrow = fed(blr::BayesianLinearRegression<float, blr::Polynomial<2>, blr::UnknownNoise>(
      blr::prior::isotropic_variance(2).with_flat_intercept(), blr::noise::jeffreys()));
  narrow.discount_degrees_of_freedom(1.5);
  visit("float", narrow);

  visit("long_double",
        fed(blr::BayesianLinearRegression<long double, Curve>(
            blr::prior::sparse_variance({1, 2, 0, 3}), blr::noise::variance(2), Curve(-1, 1, 3))));

  visit("multi_output",
        fed(blr::MultiOutputRegression<double, Curve, blr::UnknownNoise>(
            3, blr::prior::isotropic_variance(4), blr::noise::inverse_gamma(2, 1), curve())));

  visit("window", fed(Window(empty_model(), 12)));

  visit("wide", fed(WideModel(blr::prior::isotropic_variance(4).with_flat_intercept(),
                              blr::noise::inverse_gamma(2, 1), curve()),
                    5));

  const auto map = every_map();
  visit("every_map", fed(blr::Summary<double, std::remove_const_t<decltype(map)>>(map)),
        std::get<10>(map.parts()).inner());

  visit("own_map", fed(blr::Summary<double, Hinge>(Hinge{0.5})), Hinge{0.5});

  visit("own_window", fed(blr::SlidingWindow(blr::Summary<double, Hinge>(Hinge{0.5}), 12)),
        Hinge{0.5});

  visit("own_struct", fed(OrderSummary(), 6));
}

}  // namespace samples
