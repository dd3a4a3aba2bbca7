// Draws each built-in basis, for docs/feature_maps.md.
//
// $ bases
// > cubic B-splines at the knot 0.5: 0, 0, 0.1666666667, 0.6666666667, 0.1666666667, 0, 0
// > Legendre polynomials at 0.75: 1, 0.5, -0.125, -0.4375, -0.2890625

#include <array>
#include <blr/features/maps.hpp>
#include <cstddef>
#include <iostream>
#include <random>
#include <string>

#include "support/console.hpp"
#include "support/plot.hpp"

namespace {

using blr::design_matrix;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using example::Colour;
using example::Panel;

Colour colour_of(blr::Index curve) {
  constexpr std::array colours{Colour::blue,   Colour::orange, Colour::green, Colour::red,
                               Colour::purple, Colour::grey,   Colour::black};
  return colours.at(static_cast<std::size_t>(curve) % colours.size());
}

/// One curve for each feature.
Panel curves(const std::string& title, const VectorXd& x, const MatrixXd& features,
             const std::string& x_label = "x") {
  Panel panel({.title = title, .x_label = x_label, .y_label = "φ"});
  for (blr::Index j = 0; j < features.cols(); ++j) {
    panel.lines(x, features.col(j), {.colour = colour_of(j)});
  }
  return panel;
}

template <blr::FeatureMap Map>
Panel curves(const std::string& title, const Map& map, double margin = 0) {
  const VectorXd x = VectorXd::LinSpaced(81, -margin, 1 + margin);
  return curves(title, x, design_matrix<double>(map, x));
}

/// A map of two inputs, along the line on which the second is `b`.
template <blr::FeatureMap Map>
Panel slice(const std::string& title, const Map& map, double b) {
  MatrixXd X(81, 2);
  X << VectorXd::LinSpaced(81, -1, 1), VectorXd::Constant(81, b);
  return curves(title, X.col(0), design_matrix<double>(map, X),
                "a, with b = " + example::to_text(b));
}

Panel categories() {
  Panel panel({.title = "OneHot<>(4)",
               .x_label = "category",
               .y_label = "φ",
               .x_range = {{-0.5, 3.5}},
               .y_range = {{-0.1, 1.1}}});
  const VectorXd codes = VectorXd::LinSpaced(4, 0, 3);
  const MatrixXd features = design_matrix<double>(blr::OneHot<>(4), codes);
  for (blr::Index j = 0; j < 4; ++j) {
    // Ever smaller, so that points in the same place all show.
    panel.points(codes, features.col(j),
                 {.colour = colour_of(j), .size = 4 - 0.9 * static_cast<double>(j)});
  }
  return panel;
}

Panel kernels(std::mt19937& rng) {
  const VectorXd r = VectorXd::LinSpaced(81, 0, 4);
  const auto estimate = [&](const blr::RandomFourier<>& map) -> VectorXd {
    const MatrixXd features = design_matrix<double>(map, r);
    return features * features.row(0).transpose();
  };
  Panel panel({.title = "Kernels from 2000 random features",
               .x_label = "x / length scale",
               .y_label = "φ(0)·φ(x)",
               .legend = "top right"});
  panel
      .lines(r, estimate(blr::RandomFourier<>::squared_exponential(1.0, 2000, rng)),
             {"squared exponential"})
      .lines(r, estimate(blr::RandomFourier<>::matern(0.5, 1.0, 2000, rng)),
             {.label = "Matérn 0.5", .colour = Colour::orange})
      .lines(r, (-r.array().square() / 2).exp().matrix(),
             {.label = "exact", .colour = Colour::black, .size = 0.6, .dashed = true})
      .lines(r, (-r.array()).exp().matrix(),
             {.colour = Colour::black, .size = 0.6, .dashed = true});
  return panel;
}

}  // namespace

int main() try {
  std::cout << "The built-in bases\n";
  const auto splines = blr::BSpline<>::grid(0, 1, 5);
  const blr::Legendre<4> legendre(0, 1);
  example::print("cubic B-splines at the knot 0.5", design_matrix<double>(splines, {0.5}));
  example::print("Legendre polynomials at 0.75", design_matrix<double>(legendre, {0.75}));

  example::draw("bases_polynomial",
                {curves("Polynomial<4>()", blr::Polynomial<4>()),
                 slice("PolynomialTerms<2, 2>()", blr::PolynomialTerms<2, 2>(), 0.5),
                 curves("Chebyshev<4>(0, 1)", blr::Chebyshev<4>(0, 1)),
                 curves("Legendre<4>(0, 1)", legendre)});

  const blr::RadialBasis<> radial({{-0.5, 0}, {0, 0.3}, {0.5, 0.6}}, {0.2, 0.4});
  example::draw(
      "bases_local",
      {curves("GaussianBasis<>::grid(0, 1, 6)", blr::GaussianBasis<>::grid(0, 1, 6), 0.3),
       curves("SigmoidBasis<>::grid(0, 1, 6, 0.05)", blr::SigmoidBasis<>::grid(0, 1, 6, 0.05), 0.3),
       slice("RadialBasis, centres at b = 0, 0.3, 0.6", radial, 0), categories(),
       curves("BSpline<>::grid(0, 1, 5)", splines, 1.0 / 18),
       curves("The same with Outside::constant",
              blr::BSpline<>::grid(0, 1, 5, 3, blr::Outside::constant), 1.0 / 18)});

  std::mt19937 rng(1);
  const auto waves = blr::RandomFourier<>::squared_exponential(0.1, 6, rng);
  example::draw("bases_waves",
                {curves("Fourier<2>(1)", blr::Fourier<2>(1)),
                 curves("RandomFourier, length scale 0.1", waves), kernels(rng)},
                3);
} catch (const std::exception& error) {
  return example::fail(error);
}
