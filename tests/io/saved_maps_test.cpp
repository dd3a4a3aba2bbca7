#include <cmath>
#include <random>
#include <stdexcept>
#include <string>

#include "io/records.hpp"
#include "io/samples.hpp"
#include "support/refusal.hpp"

namespace {

using samples::Hinge;

enum class Fruit : unsigned char { apple, pear, plum };

struct Sale {
  double hour;
  std::string town;
};

/// It takes objects, so only its own word tells it from another.
struct Prefix {
  using Input = std::string;
  static constexpr int fixed_size = 1;
  std::string start;

  double operator()(const std::string& word) const { return word.starts_with(start) ? 1 : 0; }
  [[nodiscard]] std::string fingerprint() const { return start; }
};

/// The map as it comes back, with these passed to `load`.
template <class Map, class... Given>
Map loaded_map(const Map& map, const Given&... given) {
  using Summary = blr::Summary<double, Map>;
  return blr::load<Summary>(blr::to_bytes(Summary(map)), given...).feature_map();
}

template <class Map>
bool survives(const Map& map) {
  return loaded_map(map) == map;
}

}  // namespace

TEST_CASE("Built-in maps come back equal") {
  const auto every = samples::every_map();
  CHECK((loaded_map(every, std::get<10>(every.parts()).inner()) == every));

  std::mt19937_64 rng(1);
  CHECK(survives(blr::RandomFourier<7>::matern(1.5, {0.5, 2.0}, 7, rng)));
  CHECK(survives(blr::GaussianBasis<long double, 3>::grid(0, 1 / 3.0L, 3)));
  CHECK(survives(blr::OneHot<Fruit>({Fruit::plum, Fruit::apple}).with_baseline(Fruit::pear)));
  CHECK(survives(blr::OneHot<std::string>({"Oslo", "", "Bern"}).with_baseline("Lima")));
}

TEST_CASE("A map that is passed must be the saved one") {
  CHECK(loaded_map(Hinge{0.5}, Hinge{0.5}).knee == 0.5);
  CHECK_REFUSED(type_mismatch, "trial inputs", loaded_map(Hinge{0.5}, Hinge{0.6}));
  CHECK_REFUSED(type_mismatch, "parameters of Chebyshev",
                loaded_map(samples::curve(), samples::Curve(-1, 2, 9)));
  CHECK_REFUSED(type_mismatch, "map 1 is not used", loaded_map(samples::curve(), Hinge{0}));

  CHECK(loaded_map(Prefix{"un"}, Prefix{"un"}).start == "un");
  CHECK_REFUSED(type_mismatch, "fingerprint()", loaded_map(Prefix{"un"}, Prefix{"re"}));

  const auto ones = [](blr::Index size) {
    return blr::feature_map<int>(
        size, [size](int) { return std::vector(static_cast<std::size_t>(size), 1.0); });
  };
  CHECK_REFUSED(type_mismatch, "number of features", loaded_map(ones(2), ones(3)));
}

TEST_CASE("A user's map may refuse the trial inputs, or round them differently") {
  const auto logarithm = [](double least, double scale) {
    return blr::feature_map<double>([=](double x) {
      if (x < least) throw std::domain_error("too small");
      return scale * std::log(x - 0.5);
    });
  };
  CHECK_NOTHROW(loaded_map(logarithm(0.3, 1e-30), logarithm(0.3, 1.000000001e-30)));
  CHECK_REFUSED(type_mismatch, "trial inputs",
                loaded_map(logarithm(0.3, 1e-30), logarithm(0.3, 2e-30)));
  CHECK_REFUSED(type_mismatch, "trial inputs", loaded_map(logarithm(0.3, 1), logarithm(2, 1)));
}

TEST_CASE("Of a combined map, only the user's parts need be passed") {
  const auto map = blr::concatenate(blr::Standardized(Hinge{0.25}, {1, 2}, {3, 4}), Hinge{0.75});
  const auto loaded = loaded_map(map, Hinge{0.25}, Hinge{0.75});
  CHECK(std::get<0>(loaded.parts()).scale() == Eigen::Vector2d(3, 4));
  CHECK(std::get<1>(loaded.parts()).knee == 0.75);
  CHECK_NOTHROW(loaded_map(map, map));
  CHECK_REFUSED(type_mismatch, "trial inputs", loaded_map(map, Hinge{0.75}, Hinge{0.25}));
  CHECK_REFUSED(type_mismatch, "too few maps", loaded_map(map, Hinge{0.25}));
}

TEST_CASE("Maps of members are compared in all their built-in parts") {
  const auto sales = [](double period, const std::string& town) {
    return blr::concatenate(blr::select_member(blr::Fourier<2>(period), &Sale::hour),
                            blr::select_member(blr::OneHot<std::string>({town}), &Sale::town));
  };
  const auto map = sales(24, "Oslo");
  CHECK((loaded_map(map, map) == map));
  CHECK_REFUSED(type_mismatch, "Fourier", loaded_map(map, sales(12, "Oslo")));
  CHECK_REFUSED(type_mismatch, "OneHot", loaded_map(map, sales(24, "Bern")));
  // This is what `merge` asks.
  CHECK((map != sales(12, "Oslo")));
  CHECK((map != sales(24, "Bern")));
}

TEST_CASE("A map's table is not made for sizes that the input does not back") {
  using records::integer;
  using records::text;
  const std::string labels = text("Summary") + text("double");
  const std::string terms =
      records::record(labels + text("PolynomialTerms") + integer(5000) + integer(2));
  CHECK_REFUSED(corrupt, "claims",
                blr::load<blr::Summary<double, blr::PolynomialTerms<>>>(records::bytes(terms)));
  const std::string scaled = records::record(labels + text("standardize") + text("Identity") +
                                             integer(2'000'000'000) + integer(0) + integer(0));
  using Scaled = blr::Summary<double, blr::Standardized<blr::Identity<>>>;
  CHECK_REFUSED(type_mismatch, "the size of shift is 0", blr::load<Scaled>(records::bytes(scaled)));
}
