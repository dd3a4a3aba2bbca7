#include <Eigen/SparseCore>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "io/own_maps.hpp"
#include "io/samples.hpp"

namespace own_maps {
namespace {

LineSummary summary_on(const Line& map, const Eigen::VectorXd& xs, bool singly = false) {
  LineSummary summary(map);
  if (!singly) summary.update_batch(xs, xs);
  for (blr::Index i = 0; singly && i < xs.size(); ++i) summary.update(xs(i), xs(i));
  return summary;
}

/// Loading and merging, in both directions, tell the two maps apart.
template <class Map>
void check_summary(const blr::Summary<double, Map>& summary, const Map& other) {
  check_tells(summary, summary.feature_map(), other);
  auto own = summary;
  blr::Summary<double, Map> stranger(other);
  CHECK_REFUSED(size_mismatch, "at a learnt input", own.merge(stranger));
  CHECK_REFUSED(size_mismatch, "at a learnt input", stranger.merge(own));
  CHECK((blr::to_bytes(own) == blr::to_bytes(summary)));
  CHECK(stranger.count() == 0);
  CHECK_NOTHROW(own.merge(summary));
}

/// A hinge on one column of a vector of any size.
struct ColumnHinge {
  using Input = Eigen::VectorXd;
  static constexpr int fixed_size = 1;
  blr::Index column;
  double knot;

  double operator()(const Input& x) const { return std::max(0.0, x(column) - knot); }
};

enum class Shift : unsigned char { day, night };

struct Visit {
  std::string town;
  std::int64_t nanoseconds;
  Shift shift;
  std::pair<float, int> place;
};

struct Labelled {
  using Input = const char*;
  static constexpr int fixed_size = 1;
  std::string label;

  double operator()(const char* /*text*/) const { return 1; }
  [[nodiscard]] std::string fingerprint() const { return label; }
};

// Inputs that cannot be rebuilt must still compile.
struct Pointing {
  double x;
  const double* rest;
};
struct Derived : Pointing {
  double y;
};
struct WithArray {
  double values[2];  // NOLINT(modernize-avoid-c-arrays)
  std::optional<double> extra;
};
struct WithUnion {
  int kind;
  union {
    float real;
    int whole;
  };
};
struct Nested {
  std::array<double, 2> pair;
  Eigen::Vector3f position;
  unsigned flags : 3;
};
using blr::detail::Flattens;
static_assert(Flattens<Visit> && Flattens<Nested> && !Flattens<Pointing> && !Flattens<Derived> &&
              !Flattens<WithArray> && !Flattens<WithUnion> && !Flattens<std::optional<int>>);

using Plain = blr::Summary<double, blr::Concatenation<true, blr::Polynomial<2>, blr::Fourier<1>>>;
static_assert(std::is_empty_v<blr::detail::Witnessed<Plain::MapType>> &&
              std::is_empty_v<blr::detail::Witnessed<Labelled>>);

}  // namespace

TEST_CASE("A knot is noticed anywhere in the learnt range, however the rows arrive") {
  for (const bool singly : {false, true}) {
    check_summary(summary_on(hinge(20), grid(0, 100, 101), singly), hinge(70));
    check_summary(summary_on(hinge(20), grid(100, 0, 101), singly), hinge(20.01));
    check_summary(summary_on(hinge(99.99), grid(0, 100, 5001), singly), hinge(101));
  }
  const auto bump = [](double left, double width) {
    return line_of([=](double x) { return x >= left && x < left + width ? 1.0 : 0.0; });
  };
  const LineSummary few = summary_on(bump(0, 0), grid(1, 128, 128));
  const LineSummary sorted = summary_on(bump(0, 0), grid(0, 100, 20'000));
  for (int left = 2; left < 92; left += 7) {
    CHECK_REFUSED(size_mismatch, "learnt input", LineSummary(bump(left, 1)).merge(few));
    CHECK_REFUSED(size_mismatch, "learnt input", LineSummary(bump(left, 8)).merge(sorted));
  }
}

TEST_CASE("Shards keep the witnesses of all their rows, in any order") {
  const LineSummary low = summary_on(hinge(70), grid(0, 10, 400));
  const LineSummary high = summary_on(hinge(70), grid(90, 100, 3), true);
  LineSummary all = low;
  all.merge(high);
  check_summary(all, hinge(80));
  LineSummary reversed = high;
  reversed.merge(low);
  CHECK(witnesses_of(all).sample().columns() == witnesses_of(reversed).sample().columns());
  // These maps agree on every row.
  CHECK_NOTHROW(LineSummary(hinge(80)).merge(low));
}

TEST_CASE("Neither an outlier nor an offset hides a difference") {
  Eigen::VectorXd xs = grid(0, 100, 101);
  xs(0) = 1e9;
  check_summary(summary_on(hinge(20), xs), hinge(70));
  const auto clamp = [](double most) {
    return line_of([most](double time) { return std::min(time, most); });
  };
  check_summary(summary_on(clamp(1.7e9 + 20), grid(1.7e9, 1.7e9 + 100, 101)), clamp(1.7e9 + 70));
}

TEST_CASE("The same map is accepted with other rounding") {
  using Feature = std::function<double(double)>;
  constexpr double pi = std::numbers::pi;
  const std::vector<std::pair<Feature, Feature>> twins{
      {[](double x) { return std::max(0.0, 0.1 * x - 3); },
       [](double x) { return std::max(0.0, std::fma(0.1, x, -3)); }},
      {[](double x) { return std::exp(x / 3); },
       [](double x) { return std::exp(static_cast<float>(x) / 3); }},
      {[](double x) { return std::exp(-x * x); },
       [](double x) { return std::pow(std::exp(-x), x); }},
      {[](double) { return 0.3; }, [](double) { return 0.1 * 3; }},
      {[](double x) { return std::sin(pi * x / 2); },
       [](double x) { return std::sin(pi * std::fmod(x, 4) / 2); }}};
  for (const auto& [first, second] : twins) {
    for (const Eigen::VectorXd& xs : {grid(0, 100, 101), grid(7, 7, 1), grid(0.5, 60, 999)}) {
      LineSummary summary = summary_on(line_of(first), xs);
      CHECK_NOTHROW(blr::load<LineSummary>(blr::to_bytes(summary), line_of(second)));
      CHECK_NOTHROW(summary.merge(summary_on(line_of(second), xs)));
    }
  }
  // At even numbers this feature is nothing but rounding.
  const LineSummary even = summary_on(line_of(twins.back().first), grid(0, 100, 51));
  CHECK_NOTHROW(blr::load<LineSummary>(blr::to_bytes(even), line_of(twins.back().second)));
}

TEST_CASE("Rows that were refused, or had no weight, are no witnesses") {
  LineSummary summary = summary_on(hinge(20), grid(0, 10, 11));
  const auto before = blr::to_bytes(summary);
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Eigen::VectorXd far = grid(50, 60, 2);
  CHECK(summary.try_update(50, nan) == blr::Status::not_finite);
  CHECK_THROWS(summary.update_batch(far, Eigen::VectorXd{{1, nan}}));
  summary.update(50, 1, blr::precision_weight(0));
  CHECK((blr::to_bytes(summary) == before));

  summary.update_batch(far, far, blr::precision_weight(0));
  const Eigen::VectorXd mixed{{90, 30, 95}};
  summary.update_batch(mixed, mixed, blr::precision_weight(Eigen::VectorXd{{0, 1, 0}}));
  CHECK(witnesses_of(summary).sample().columns().maxCoeff() == 30);
}

TEST_CASE("A window's witnesses follow its rows") {
  const auto notch = [](double at) { return line_of([at](double x) { return x == at ? 0 : x; }); };
  blr::SlidingWindow window(LineSummary(notch(-1)), 50);
  for (int i = 0; i < 2020; ++i) window.update(i, i);
  for (const double at : {1971, 1999, 2010}) check_tells(window, notch(-1), notch(at));
  CHECK(witnesses_of(window.model()).sample().columns().minCoeff() == 1950);
}

TEST_CASE("One rare value in any column of a vector is a witness") {
  // Whole extreme rows, the corners, and the heap.
  for (const blr::Index width : {3, 40, 300}) {
    Eigen::SparseMatrix<double> X(400, width);
    for (blr::Index i = 0; i < 400; ++i) X.insert(i, 0) = static_cast<double>(i % 397);
    X.insert(277, width - 2) = 50;
    const ColumnHinge map{width - 2, 20};
    blr::Summary<double, ColumnHinge> batch(map);
    auto singly = batch;
    batch.update_batch(X, Eigen::VectorXd(grid(0, 1, 400)));
    for (blr::Index i = 270; i < 280; ++i) singly.update(X.row(i), 1);
    singly.update(Eigen::VectorXd::Zero(width + 1).eval(), 1);
    for (const auto& summary : {batch, singly}) check_summary(summary, {width - 2, 70});
  }
}

TEST_CASE("A column that no map reads may hold NaN") {
  const auto second = [](double knot) { return blr::select_columns(ColumnHinge{0, knot}, {1}); };
  blr::Summary<double, decltype(second(0))> summary(second(20));
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  summary.update_batch(Eigen::MatrixXd{{nan, 5}, {1, 50}, {nan, 10}}, {1, 2, 3});
  summary.update({nan, 7}, 4);
  check_summary(summary, second(70));
}

TEST_CASE("Plain structs are witnesses, with their strings, integers and enumerators") {
  using Feature = std::function<double(const Visit&)>;
  const auto map_of = [](Feature feature) { return blr::feature_map<Visit>(std::move(feature)); };
  const auto zero = map_of([](const Visit&) { return 0; });
  constexpr std::int64_t time = -1'700'000'000'000'000'001;
  blr::Summary<double, std::remove_const_t<decltype(zero)>> summary(zero);
  summary.update({"Troms\xc3\xb8", 5, Shift::day, {0.1F, 0}}, 1);
  summary.update_batch(std::vector<Visit>{{std::string(35, 'x'), time, Shift::night, {0, -7}}},
                       {2});
  summary.update({std::string(36, 'y'), 0, Shift::day, {}}, 3);
  CHECK(witnesses_of(summary).sample().size() - witnesses_of(summary).sample().extremes() == 2);
  for (const Feature& other : std::vector<Feature>{
           [](const Visit& v) { return v.town == "Troms\xc3\xb8" && v.place.first == 0.1F; },
           [](const Visit& v) { return v.town.starts_with("xxx") && v.nanoseconds == time; },
           [](const Visit& v) { return v.shift == Shift::night && v.place.second == -7; }}) {
    check_summary(summary, map_of(other));
  }
}

TEST_CASE("So are views of text, and standard vectors") {
  const auto word = [](char letter) {
    return blr::feature_map<std::string_view>(
        [letter](std::string_view text) { return text.ends_with(letter); });
  };
  blr::Summary<double, decltype(word('a'))> words(word('s'));
  words.update(std::string("cats"), 1);
  check_tells(words, word('s'), word('t'));

  const auto last = [](float knot) {
    return blr::feature_map<std::vector<float>>(
        [knot](const std::vector<float>& x) { return std::max(x.back(), knot); });
  };
  blr::Summary<double, decltype(last(0))> series(last(20));
  series.update(std::vector<float>{1, 50}, 1);
  check_tells(series, last(20), last(70));
}

TEST_CASE("Merging compares fingerprints, also inside a combined map") {
  using Map = blr::Concatenation<true, Labelled>;
  blr::Summary<double, Map> summary(Map({"first"}));
  CHECK_NOTHROW(summary.merge(summary));
  CHECK_REFUSED(size_mismatch, "another feature map",
                summary.merge(blr::Summary<double, Map>(Map({"second"}))));
}

}  // namespace own_maps
