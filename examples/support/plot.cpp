#include "support/plot.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "support/console.hpp"

namespace example {
namespace {

using Eigen::VectorXd;

constexpr int panel_width = 480;
constexpr int panel_height = 360;
constexpr int lone_panel_width = 720;

constexpr const char* theme = R"(set border 3 linecolor rgb '#666666'
set tics nomirror out scale 0.5 textcolor rgb '#444444'
set grid linetype 1 linewidth 0.5 linecolor rgb '#e0e0e0'
set xtics offset 0,0.3
set ytics offset 0.4,0
set format xy '%g'
)";

template <class... Parts>
std::string concatenate(const Parts&... parts) {
  std::ostringstream text;
  ((text << std::setprecision(15)) << ... << parts);
  return text.str();
}

// Octal escapes, because gnuplot misreads a single-quoted text that begins with a quote.
std::string literal(const std::string& text) {
  std::ostringstream out;
  out << '"' << std::oct << std::setfill('0');
  for (const char c : text) {
    if (std::string_view("\"\\`@\n").find(c) == std::string_view::npos) {
      out << c;
    } else {
      out << '\\' << std::setw(4) << int{c};  // after a 0 it reads three more digits
    }
  }
  return out.str() + '"';
}

std::string paint(Colour colour) {
  return concatenate(" linecolor rgb ", static_cast<int>(colour));
}

// One part colour to three parts white. Transparent bands would mix where they overlap.
Colour pale(Colour colour) {
  const auto quarter = (static_cast<unsigned>(colour) >> 2U) & 0x3f3f3fU;
  return static_cast<Colour>(quarter + 0xc0c0c0U);
}

std::string range(const std::optional<blr::Interval<double>>& ends) {
  return ends ? concatenate("[", ends->lower, ":", ends->upper, "]") : "[*:*]";
}

// The blank line at the end lifts the pen.
std::string table(const std::vector<VectorXd>& columns) {
  const Eigen::Index rows = columns.front().size();
  for (const VectorXd& column : columns) {
    if (column.size() != rows) {
      throw std::invalid_argument(
          concatenate("cannot plot ", column.size(), " y values against ", rows, " x values"));
    }
  }
  std::string text;
  for (Eigen::Index row = 0; row < rows; ++row) {
    for (const VectorXd& column : columns) text += concatenate(column(row), " ");
    text += "\n";
  }
  return text + "\n";
}

std::string figure_script(const std::string& picture, const std::vector<Panel>& panels,
                          int columns) {
  const int count = static_cast<int>(panels.size());
  const int across = std::min(count, columns);
  const int down = (count + across - 1) / across;
  std::string script =
      concatenate("set encoding utf8\nset terminal svg size ",
                  std::max(across * panel_width, lone_panel_width), ",", down * panel_height,
                  " dynamic noenhanced font 'sans-serif,13' background 'white'\n", "set output ",
                  literal(picture), "\n", theme, "set multiplot layout ", down, ",", across, "\n");
  for (const Panel& panel : panels) script += panel.script();
  return script + "unset multiplot\n";
}

}  // namespace

Panel::Panel(Axes axes) : axes_(std::move(axes)) {}

Panel& Panel::lines(const VectorXd& x, const Eigen::MatrixXd& y, const Style& style) {
  std::string curves;
  for (const auto& curve : y.colwise()) curves += table({x, curve});
  return add(concatenate("lines linewidth ", 2 * style.size, " dashtype ", style.dashed ? 2 : 1,
                         paint(style.colour)),
             style.label, curves);
}

Panel& Panel::points(const VectorXd& x, const VectorXd& y, const Style& style) {
  return add(concatenate("points pointtype 7 pointsize ", 0.7 * style.size, paint(style.colour)),
             style.label, table({x, y}));
}

Panel& Panel::point(const Eigen::Vector2d& position, const Style& style) {
  return points(position.head(1), position.tail(1), style);
}

Panel& Panel::band(const VectorXd& x, const blr::Interval<VectorXd>& y, const Style& style) {
  return add("filledcurves fillstyle solid noborder" + paint(pale(style.colour)), style.label,
             table({x, y.lower, y.upper}));
}

Panel& Panel::ellipses(const Eigen::Vector2d& mean, const Eigen::Matrix2d& covariance,
                       const Style& style) {
  const Eigen::ArrayXd angle = Eigen::ArrayXd::LinSpaced(73, 0, 2 * std::numbers::pi);
  Eigen::Matrix2Xd circle(2, angle.size());
  circle << angle.cos().transpose(), angle.sin().transpose();
  // LDLT also factors a covariance that nearly exact data have flattened to a line.
  const Eigen::LDLT<Eigen::Matrix2d> factors(covariance);
  const Eigen::Matrix2d root = factors.transpositionsP().transpose() *
                               Eigen::Matrix2d(factors.matrixL()) *
                               factors.vectorD().cwiseMax(0).cwiseSqrt().asDiagonal();
  std::string rings;
  for (const double mass : {0.95, 0.8, 0.5}) {
    const double radius = std::sqrt(-2 * std::log1p(-mass));
    const Eigen::Matrix2Xd ring = (radius * root.lazyProduct(circle)).colwise() + mean;
    rings += table({ring.row(0), ring.row(1)});
  }
  return add("filledcurves closed fillstyle transparent solid 0.22 noborder" + paint(style.colour),
             style.label, rings);
}

Panel& Panel::add(const std::string& appearance, const std::string& label,
                  const std::string& rows) {
  if (rows.find_first_not_of('\n') == std::string::npos) return *this;
  layers_ +=
      concatenate(layers_.empty() ? "" : ", ", "'-' with ", appearance, " title ", literal(label));
  data_ += rows + "e\n";
  return *this;
}

std::string Panel::script() const {
  if (layers_.empty()) throw std::invalid_argument("cannot draw a panel with nothing in it");
  std::ostringstream text;
  text << "set title " << literal(axes_.title) << " font ',15' offset 0,-0.6\n"
       << "set xlabel " << literal(axes_.x_label) << " offset 0,0.8\n"
       << "set ylabel " << literal(axes_.y_label) << " offset 1.5,0\n"
       << "set xrange " << range(axes_.x_range) << (axes_.x_range ? "" : " noextend") << "\n"
       << "set yrange " << range(axes_.y_range) << "\n"
       << (axes_.log_x ? "set" : "unset") << " logscale x\n"
       << "set key default\nset key " << axes_.legend << " Left reverse samplen 1.5 font ',12'\n"
       << "plot " << layers_ << "\n"
       << data_;
  return text.str();
}

void draw(const std::string& name, const std::vector<Panel>& panels, int columns) {
  // The name goes into a shell command.
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !std::all_of(name.begin(), name.end(), is_plain)) {
    throw std::invalid_argument("the picture name \"" + name + "\" must be letters, digits and _");
  }
  if (panels.empty() || columns < 1) {
    throw std::invalid_argument("a picture needs at least one panel and one column");
  }
  const std::string script = name + ".gp";
  const std::string picture = name + ".svg";
  if (!(std::ofstream(script) << figure_script(picture, panels, columns) << std::flush)) {
    throw std::runtime_error("cannot write " + std::filesystem::absolute(script).string());
  }
  std::cout.flush();
  // NOLINTNEXTLINE(bugprone-command-processor): the script has a name of the example's own.
  if (std::system(("gnuplot --default-settings " + script).c_str()) == 0) {
    print("picture", std::filesystem::absolute(picture).string());
  } else {
    print("no picture", "gnuplot is missing or failed; to try again: gnuplot " + script);
  }
}

}  // namespace example
