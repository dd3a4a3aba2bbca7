#pragma once

#include <Eigen/Core>
#include <optional>
#include <string>
#include <vector>

#include "blr/distributions/interval.hpp"

namespace example {

/// Any 0xRRGGBB will do. These stay apart for colour-blind readers.
enum class Colour {
  blue = 0x0072b2,
  orange = 0xe69f00,
  green = 0x009e73,
  red = 0xd55e00,
  purple = 0xcc79a7,
  grey = 0x808080,
  black = 0x222222,
};

struct Style {
  std::string label{};  ///< no legend entry if empty
  Colour colour = Colour::blue;
  double size = 1;  ///< scales a line's width or a point's diameter
  bool dashed = false;
};

struct Axes {
  std::string title{};
  std::string x_label = "x";
  std::string y_label = "y";
  std::optional<blr::Interval<double>> x_range{};
  std::optional<blr::Interval<double>> y_range{};
  bool log_x = false;
  std::string legend = "top left";
};

/// One pair of axes. Later layers cover earlier ones, and sizes that disagree are an error.
class Panel {
 public:
  explicit Panel(Axes axes);

  /// One curve for each column of y.
  Panel& lines(const Eigen::VectorXd& x, const Eigen::MatrixXd& y, const Style& style = {});
  Panel& points(const Eigen::VectorXd& x, const Eigen::VectorXd& y, const Style& style = {});
  Panel& point(const Eigen::Vector2d& position, const Style& style = {});
  Panel& band(const Eigen::VectorXd& x, const blr::Interval<Eigen::VectorXd>& y,
              const Style& style = {});

  /// The contours that enclose 50%, 80% and 95% of a normal distribution.
  Panel& ellipses(const Eigen::Vector2d& mean, const Eigen::Matrix2d& covariance,
                  const Style& style = {});

  /// The gnuplot commands, with the data inline.
  [[nodiscard]] std::string script() const;

 private:
  Panel& add(const std::string& appearance, const std::string& label, const std::string& rows);

  Axes axes_;
  std::string layers_;
  std::string data_;
};

/// Writes NAME.gp in the working folder, has gnuplot turn it into NAME.svg, and prints the outcome.
/// Panels fill rows of `columns`. A missing gnuplot is no error. NAME is letters, digits and '_'.
void draw(const std::string& name, const std::vector<Panel>& panels, int columns = 2);

}  // namespace example
