#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>

#include "io/records.hpp"
#include "io/samples.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace {

/// What an object says, as far as its kind allows.
template <class Object>
dense::Mat answers(const Object& object) {
  if constexpr (requires { object.length(); }) {
    return answers(object.model());
  } else if constexpr (requires { object.targets(); }) {
    return answers(object.output(1));
  } else if constexpr (requires(Object other) { other.merge(object); }) {
    const dense::Mat root = dense::as<dense::Exact>(blr::detail::state_of(object).root());
    return dense::product(root.transpose(), root);
  } else {
    const auto prediction = object.predict(0.3);
    return dense::Vec{{prediction.mean(), prediction.variance(), prediction.interval(0.9).upper}};
  }
}

template <class Object>
void carry_on(Object& object) {
  samples::feed(object, 30, 50);
  if constexpr (requires { object.try_remove(0, 0); }) {
    static_cast<void>(object.try_remove(samples::input(33), samples::target(33)));
  }
  if constexpr (requires { object.forget_along(0, 1); }) object.forget_along(0.5, 0.9);
  if constexpr (requires { object.forget(1); }) object.forget(0.9);
}

template <class Object>
Object reloaded(const Object& object) {
  return blr::load<Object>(blr::to_bytes(object));
}

}  // namespace

TEST_CASE("A loaded object resumes bit for bit") {
  samples::for_each([]<class Object>(const char* name, Object original, const auto&... maps) {
    INFO(name);
    auto loaded = blr::load<Object>(blr::to_bytes(original), maps...);
    CHECK(answers(loaded) == answers(original));
    carry_on(original);
    carry_on(loaded);
    CHECK(answers(loaded) == answers(original));
    CHECK((blr::to_bytes(loaded) == blr::to_bytes(original)));
  });
}

TEST_CASE("Files of every version load, and the newest is what is written") {
  samples::for_each([]<class Object>(const char* name, const Object& fresh, const auto&... maps) {
    const auto path = [&](std::uint32_t version) {
      return std::filesystem::path(BLR_TEST_FIXTURES) /
             (name + ("_" + std::to_string(version)) + ".blr");
    };
    const bool is_new = name == std::string("own_window") || name == std::string("own_struct");
    for (std::uint32_t version = is_new ? 2 : 1; version <= blr::file_format_version; ++version) {
      INFO(path(version));
      const auto loaded = blr::load<Object>(path(version), maps...);
      // Processors round differently.
      CHECK(dense::error(answers(loaded), answers(fresh)) <
            (name == std::string("float") ? 1e-6 : 1e-11));
      const std::vector<std::byte> again = blr::to_bytes(loaded);
      CHECK(answers(blr::load<Object>(again, maps...)) == answers(loaded));
      // The witnesses' features are computed afresh, and those of every_map round.
      if (version == blr::file_format_version && name != std::string("every_map")) {
        CHECK((records::string_of(again) == records::contents(path(version))));
      }
    }
  });
}

TEST_CASE("A window can be saved at every step, full or not") {
  samples::Window kept(samples::empty_model(), 5);
  samples::Window saved = kept;
  for (blr::Index i = 0; i < 17; ++i) {
    saved = reloaded(saved);
    samples::feed(kept, i, i + 1);
    samples::feed(saved, i, i + 1);
    CHECK(answers(saved) == answers(kept));
  }
}

TEST_CASE("A wide model can be saved at every step, from no rows to full rank") {
  samples::WideModel kept(blr::prior::isotropic_variance(2), blr::noise::inverse_gamma(3, 1),
                          samples::curve());
  samples::WideModel saved = kept;
  for (blr::Index i = 0; i < 13; ++i) {
    saved = reloaded(saved);
    CHECK(answers(saved) == answers(kept));
    samples::feed(kept, i, i + 1);
    samples::feed(saved, i, i + 1);
  }
}

TEST_CASE("A model whose weights are undetermined resumes as it was") {
  samples::CurveModel model(blr::prior::flat(), blr::noise::variance(1), samples::curve());
  samples::feed(model, 0, 4);
  samples::CurveModel loaded = reloaded(model);
  CHECK_REFUSED(undetermined, "the number of rows is 4", loaded.predict(0.5));
  samples::feed(model, 4, 20);
  samples::feed(loaded, 4, 20);
  CHECK(answers(loaded) == answers(model));
}

TEST_CASE("A model of timestamps keeps the low digits of their mean") {
  using Model = blr::BayesianLinearRegression<double, blr::Polynomial<1>>;
  Model model(blr::prior::flat(), blr::noise::variance(1));
  Model loaded = model;
  for (blr::Index i = 0; i < 40; ++i) {
    loaded = reloaded(loaded);
    model.update(1.7e9 + samples::input(i) / 3, samples::target(i));
    loaded.update(1.7e9 + samples::input(i) / 3, samples::target(i));
  }
  CHECK(loaded.posterior().mean() == model.posterior().mean());

  // A fixed size and a dynamic one share their format.
  using Dynamic = blr::BayesianLinearRegression<double, blr::Polynomial<>>;
  CHECK((blr::to_bytes(blr::load<Dynamic>(blr::to_bytes(model))) == blr::to_bytes(model)));
}

TEST_CASE("A file holds one triangle, and a second only for a dense prior") {
  constexpr std::size_t size = 201;
  constexpr std::size_t triangle = size * (size + 1) / 2 * sizeof(double);
  const samples::Curve map(-1, 1, size - 2);
  const samples::CurveModel model(blr::prior::isotropic_variance(1), blr::noise::variance(1), map);
  CHECK(blr::to_bytes(samples::CurveSummary(map)).size() < triangle + 2 * size * sizeof(double));
  CHECK(blr::to_bytes(model).size() < triangle + 4 * size * sizeof(double));
}

TEST_CASE("A file of several targets is linear in their number") {
  constexpr blr::Index targets = 1000;
  using Summary = blr::MultiOutputSummary<double, samples::Curve>;
  Summary summary(targets, samples::curve());
  summary.update_batch(Eigen::VectorXd::Random(15), Eigen::MatrixXd::Random(15, targets));
  blr::MultiOutputRegression<double, samples::Curve, blr::UnknownNoise> model(
      targets, blr::prior::isotropic_variance(4), blr::noise::inverse_gamma(2, 1),
      samples::curve());
  auto from_file = model;
  model.update(summary);
  from_file.update(reloaded(summary));
  CHECK(reloaded(from_file).mean() == model.mean());
  CHECK(reloaded(from_file).noise_variance() == model.noise_variance());
  // Each target has ten weights, a residual and its peak.
  CHECK(blr::to_bytes(model).size() < 12 * targets * sizeof(double) + 2000);
}

TEST_CASE("A long double is written as binary128, with no padding") {
  using Limits = std::numeric_limits<long double>;
  const auto encoded = [](long double value) {
    std::vector<std::byte> bytes(16, std::byte{0xaa});
    blr::detail::encode(value, bytes.data());
    return records::string_of(bytes);
  };
  const auto decoded = [](const std::string& bytes) {
    return blr::detail::decode<long double>(records::bytes(bytes).data());
  };
  CHECK(encoded(1.5L) == records::integer(0) + records::integer(0x3fff800000000000));
  CHECK(encoded(1 + 0x1p-52L) ==
        records::integer(0x1000000000000000) + records::integer(0x3fff000000000000));
  CHECK(encoded(Limits::infinity()) == records::integer(0) + records::integer(0x7fff000000000000));
  for (const long double value : {0.0L, -1 / 3.0L, Limits::max(), Limits::min(), Limits::min() / 3,
                                  Limits::denorm_min(), -Limits::infinity()}) {
    CHECK(decoded(encoded(value)) == value);
  }
  CHECK(std::signbit(decoded(encoded(-0.0L))));
  const std::string one_and_a_bit = records::integer(1) + records::integer(0x3fff000000000000);
  CHECK(std::isnan(decoded(one_and_a_bit)) == (Limits::digits < 113));
}
