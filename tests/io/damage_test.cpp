#include <limits>
#include <sstream>
#include <string>

#include "io/records.hpp"
#include "io/samples.hpp"
#include "support/refusal.hpp"

namespace {

using records::flag;
using records::integer;
using records::reals;
using records::text;
using Mean = blr::BayesianLinearRegression<double, blr::Polynomial<>>;

/// A constant with the prior N(1, 1) and noise of variance 2, after the observations 3 and 5.
struct Fields {
  std::string labels = text("BayesianLinearRegression with KnownNoise") + text("double");
  std::string map = text("Polynomial") + integer(0);
  std::string noise = reals({2});
  std::string tally = integer(2) + reals({2, 0, 1}) + flag(false);
  std::string factor = reals({40, 4, 11, 2.5});
  std::string offsets = flag(false);
  std::string peaks = reals({0, 0});
  std::string prior = flag(true) + reals({4, 2, 0, 1});
  std::string marks = flag(true) + flag(true) + flag(false);

  [[nodiscard]] std::string record() const {
    return records::record(labels + map + noise + tally + factor + offsets + peaks + prior + marks,
                           3);
  }
};

template <class Object = Mean>
Object from_span(const std::string& data) {
  return blr::load<Object>(records::bytes(data));
}

Mean from_stream(const std::string& data) {
  std::istringstream in(data);
  return blr::load<Mean>(in);
}

Mean with(std::string Fields::*field, const std::string& value) {
  Fields fields;
  fields.*field = value;
  return from_span(fields.record());
}

}  // namespace

TEST_CASE("The format is the documented one") {
  // The check value of CRC-32/ISO-HDLC.
  REQUIRE(records::checksum("123456789") == integer(0xcbf43926, 4));
  const Mean loaded = from_span(Fields().record());
  CHECK(loaded.posterior().mean()(0) == 2.5);
  CHECK(loaded.latent(0).variance() == 0.5);
  CHECK(loaded.prior().mean()(0) == 1);
  CHECK(loaded.count() == 2);
  CHECK((records::string_of(blr::to_bytes(loaded)) == Fields().record()));
}

TEST_CASE("Every truncation is refused") {
  const std::string whole = Fields().record();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_REFUSED(corrupt, "truncated", from_span(whole.substr(0, size)));
    CHECK_REFUSED(corrupt, "truncated", from_stream(whole.substr(0, size)));
  }
}

TEST_CASE("Every flipped bit is refused") {
  const std::string whole = Fields().record();
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string data = whole;
    data[bit / 8] = static_cast<char>(data[bit / 8] ^ (1 << bit % 8));
    const char* cause = bit < 64 ? "signature" : "does not match its checksum";
    CHECK_REFUSED(corrupt, cause, from_span(data));
    CHECK_REFUSED(corrupt, cause, from_stream(data));
  }
}

TEST_CASE("Another version, class, noise, scalar or map is refused by name") {
  using blr::Polynomial;
  const std::string data = Fields().record();
  CHECK_REFUSED(unsupported, "version of the format is 4", from_span(records::header(0, 4)));
  CHECK_REFUSED(type_mismatch, "asked for, Summary", from_span<samples::CurveSummary>(data));
  CHECK_REFUSED(type_mismatch, "map is Polynomial; it must be the one asked for, Chebyshev",
                from_span<samples::CurveModel>(data));
  CHECK_REFUSED(type_mismatch, "the degree is 0",
                from_span<blr::BayesianLinearRegression<double, Polynomial<1>>>(data));
  CHECK_REFUSED(
      type_mismatch, "is BayesianLinearRegression with KnownNoise",
      from_span<blr::BayesianLinearRegression<float, Polynomial<2>, blr::UnknownNoise>>(data));
  CHECK_REFUSED(type_mismatch, "scalar is double; it must be the one asked for, long double",
                from_span<blr::BayesianLinearRegression<long double, samples::Curve>>(data));
}

// Each claim is for gigabytes or more.
TEST_CASE("A claim to more than the input holds is refused") {
  for (const std::int64_t length : {std::int64_t{1} << 50, std::int64_t{-1}}) {
    const std::string data = records::header(length) + std::string(200'000, 'x');
    CHECK_REFUSED(corrupt, "truncated", from_span(data));
    CHECK_REFUSED(corrupt, "truncated", from_stream(data));
  }
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  CHECK_REFUSED(corrupt, "claims", with(&Fields::map, text("Polynomial") + integer(32767)));
  CHECK_REFUSED(corrupt, "claims", with(&Fields::map, integer(huge)));
  CHECK_REFUSED(corrupt, "claims", with(&Fields::map, integer(-1)));

  const std::string curve = text("double") + text("Chebyshev") + reals({0, 1}) + integer(1);
  const std::string rest(1000, '\0');
  CHECK_REFUSED(corrupt, "claims",
                from_span<samples::Window>(records::record(
                    text("SlidingWindow of BayesianLinearRegression with KnownNoise") + curve +
                    integer(1 << 28) + rest)));
  using Several = blr::MultiOutputRegression<double, samples::Curve, blr::UnknownNoise>;
  CHECK_REFUSED(corrupt, "claims",
                from_span<Several>(records::record(text("MultiOutputRegression with UnknownNoise") +
                                                   curve + integer(32768) + rest)));
}

TEST_CASE("An impossible state is refused, though its checksum is right") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto tally = [](std::int64_t count, double effective, bool has_forgotten) {
    return integer(count) + reals({effective, 0, 1}) + flag(has_forgotten);
  };
  CHECK_REFUSED(corrupt, "the degree is -1", with(&Fields::map, text("Polynomial") + integer(-1)));
  CHECK_REFUSED(corrupt, "noise variance is 0", with(&Fields::noise, reals({0})));
  CHECK_REFUSED(corrupt, "the count", with(&Fields::tally, tally(-2, 2, false)));
  CHECK_REFUSED(corrupt, "effective count", with(&Fields::tally, tally(2, 1, false)));
  CHECK_REFUSED(corrupt, "effective count", with(&Fields::tally, tally(2, 3, true)));
  CHECK_REFUSED(corrupt, "pivot(0) is -4", with(&Fields::factor, reals({40, -4, 11, 2.5})));
  CHECK_REFUSED(corrupt, "pivot(1) is inf", with(&Fields::factor, reals({40, 4, infinity, 2.5})));
  CHECK_REFUSED(corrupt, "the trace", with(&Fields::factor, reals({40, 4, 11, 1e200})));
  CHECK_REFUSED(corrupt, "determined", with(&Fields::factor, reals({40, 0, 11, 0})));
  CHECK_REFUSED(corrupt, "determined",
                with(&Fields::marks, flag(false) + flag(false) + flag(false)));
  CHECK_REFUSED(corrupt, "history", with(&Fields::marks, flag(true) + flag(true) + flag(true)));
  CHECK_REFUSED(corrupt, "a flag is 2", with(&Fields::offsets, integer(2, 1)));
  CHECK_REFUSED(corrupt, "left over", with(&Fields::marks, Fields().marks + flag(false)));

  for (const auto field : {&Fields::noise, &Fields::factor, &Fields::peaks, &Fields::prior}) {
    const std::string valid = Fields().*field;
    for (std::size_t start = valid.size() % 8; start < valid.size(); start += 8) {
      CHECK_REFUSED(corrupt, "nan",
                    with(field, std::string(valid).replace(start, 8, reals({nan}))));
    }
  }
}

TEST_CASE("A window whose slots disagree with its count is refused") {
  const samples::Window window = samples::fed(samples::Window(samples::empty_model(), 4), 2);
  const std::string data = records::string_of(blr::to_bytes(window));
  const std::string body = data.substr(24, data.size() - 28);
  const std::size_t slots = body.size() - std::size_t{4} * 12 * 8;
  const auto changed = [&](std::size_t start, const std::string& value) {
    return from_span<samples::Window>(records::record(std::string(body).replace(start, 8, value)));
  };
  CHECK(changed(slots - 8, integer(2)).model().count() == 2);
  CHECK_REFUSED(corrupt, "the window's count", changed(slots - 8, integer(3)));
  CHECK_REFUSED(corrupt, "the index is 4", changed(slots - 8, integer(4)));
  CHECK_REFUSED(corrupt, "a weight in the window",
                changed(slots + std::size_t{11} * 8, reals({0})));
}

TEST_CASE("A wide model whose basis is not orthonormal is refused") {
  const auto wide = [](std::int64_t rank, const std::vector<double>& basis) {
    const std::string frame = flag(false) + reals({1, 0, 0, 1, 1, 0, 0});
    const std::string tally = integer(2) + reals({2, 0, 1}) + flag(false);
    const std::string inner = reals({1, 1, 0}) + tally + reals({5, 2, 2, 1, 0, 0, 0}) +
                              flag(false) + reals({0, 0, 0}) + flag(true) +
                              reals({2, 1, 1, 0, 0, 0}) + Fields().marks;
    return from_span<samples::WideModel>(records::record(
        text("WideRegression with UnknownNoise") + text("double") + text("Chebyshev") +
        reals({0, 1}) + integer(1) + integer(rank) + frame + reals({1, 1}) + reals(basis) + inner));
  };
  CHECK(wide(2, {0.6, 0.8, -0.8, 0.6}).count() == 2);
  CHECK_REFUSED(corrupt, "orthonormal", wide(2, {0.6, 0.8, 0.8, 0.6}));
  CHECK_REFUSED(corrupt, "orthonormal", wide(2, {2, 0, 0, 1}));
  CHECK_REFUSED(corrupt, "the rank is 3", wide(3, {1, 0, 0, 1}));
}

TEST_CASE("The witnesses of a user's map are the documented ones, and damage to them is refused") {
  using Hinged = blr::Summary<double, samples::Hinge>;
  const samples::Hinge map{0.5};
  Hinged summary(map);
  summary.update(-3, 1);
  const auto matrix = [](std::int64_t rows, std::int64_t columns, const std::vector<double>& all) {
    return integer(rows) + integer(columns) + reals(all);
  };
  const std::string inputs = matrix(1, 3, {-3, -3, -3});
  const std::string features = matrix(2, 1, {-3, 0.5});
  const std::string data = records::string_of(blr::to_bytes(summary));
  std::string start = data.substr(24, data.size() - 28);
  REQUIRE(start.ends_with(integer(2) + inputs + features));
  // Versions 1 and 2 lack the row's hash and its two counts.
  start.resize(start.size() - 20 - 8 - inputs.size() - features.size());

  const auto loaded = [&](const std::string& witnesses, int version = 2) {
    return blr::load<Hinged>(records::bytes(records::record(start + witnesses, version)), map);
  };
  const std::string none = matrix(0, 0, {});
  CHECK(loaded("", 1).count() == 1);
  CHECK(loaded(integer(0) + none + none).count() == 1);
  CHECK_REFUSED(corrupt, "claims", loaded(""));
  CHECK_REFUSED(corrupt, "claims", loaded(integer(2) + matrix(1 << 20, 1 << 20, {})));
  for (const std::int64_t extremes : {-1, 0, 1, 3, 4}) {
    CHECK_REFUSED(corrupt, "sample of learnt",
                  loaded(integer(extremes).append(inputs).append(features)));
  }
  CHECK_REFUSED(corrupt, "sample of learnt", loaded(integer(2) + matrix(0, 1 << 30, {}) + none));
  CHECK_REFUSED(corrupt, "sample of learnt",
                loaded(integer(2) + matrix(1, 131, std::vector<double>(131)) + features));
  CHECK_REFUSED(corrupt, "size of a learnt input",
                loaded(integer(2) + matrix(2, 3, std::vector<double>(6)) + features));
  CHECK_REFUSED(corrupt, "table of features", loaded(integer(2) + inputs + none));
  CHECK_REFUSED(type_mismatch, "feature(1) is 0.5; give the map that the object was saved with",
                loaded(integer(2) + inputs + matrix(2, 1, {-3, 7})));
}
