#include <limits>
#include <string>

#include "blr/io.hpp"
#include "state/sparse/sparse_data.hpp"

namespace sparse_data {
namespace {

using HashedMap = blr::Concatenation<true, blr::HashedFeatures>;
using Hashed = blr::SparseRegression<double, HashedMap, blr::UnknownNoise>;

Hashed hashed_sample() {
  Hashed model(unit_prior, blr::noise::inverse_gamma(2, 1),
               blr::with_intercept(blr::HashedFeatures(1 << 25)));
  model.update({"a", "b"}, 1);
  model.forget(0.5);
  model.update_batch(std::vector<blr::Keys>{{"a", 7}, {{"c", 2.5}, blr::Key("a") * 7}}, {2.0, 4.0});
  return model;
}

}  // namespace

TEST_CASE("keys hash as published") {
  // The first output of SplitMix64 from the seeds 0 and 1234567, and FNV-1a of "foobar".
  CHECK(blr::Key(0).hash() == 0xe220a8397b1dcdaf);
  CHECK(blr::Key(1234567).hash() == 6457827717110365317U);
  CHECK(blr::Key("foobar").hash() == blr::Key(0x85944171f73967e8).hash());
  CHECK(blr::Key(short{-3}).hash() == blr::Key(-3LL).hash());
  CHECK((blr::Key("a") * "b").hash() != (blr::Key("b") * "a").hash());
  CHECK((blr::Key("a", 2) * blr::Key(1, 3)).value() == 6);

  const blr::HashedFeatures map(16);
  std::vector<std::vector<std::string>> inputs{{"x", "y", "x"}, {}};
  MatrixXd expected = MatrixXd::Zero(2, 16);
  for (const std::string& key : inputs[0]) {
    expected(0, map.index(key)) += blr::HashedFeatures::sign(key);
  }
  CHECK(blr::design_matrix(map, inputs) == expected);
  CHECK_REFUSED(too_large, "number of features",
                blr::HashedFeatures(blr::max_sparse_dimension + 1));
}

TEST_CASE("hashed keys are one-hot columns, and a saved model resumes") {
  Hashed model = hashed_sample();
  MatrixXd columns(3, 5);
  columns << 1, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 2.5, 1;
  Dense dense(unit_prior, blr::noise::inverse_gamma(2, 1), blr::Affine<>(5));
  dense.update(columns.row(0).eval(), 1);
  dense.forget(0.5);
  dense.update(columns.row(1).eval(), 2);
  dense.update(columns.row(2).eval(), 4);
  const auto check = [&](const Hashed& one) {
    CHECK(std::abs(one.log_evidence() - dense.log_evidence()) < 1e-13);
    CHECK(std::abs(one.predict({"a", 7}).scale() - dense.predict(columns.row(1).eval()).scale()) <
          1e-13);
  };
  check(model);
  check(blr::load<Hashed>(std::filesystem::path(BLR_TEST_FIXTURES "/sparse_3.blr")));
  CHECK_REFUSED(not_finite, "the value of a key",
                model.update({{"a", std::numeric_limits<double>::infinity()}}, 1));

  auto again = blr::load<Hashed>(blr::to_bytes(model));
  for (Hashed* one : {&model, &again}) {
    one->forget(0.3);
    one->update({"b", "d"}, 0.7);
  }
  CHECK(blr::to_bytes(again) == blr::to_bytes(model));
  CHECK(again.log_evidence() == model.log_evidence());
}

TEST_CASE("a long run on a few keys keeps a small file, and a saved model resumes it exactly") {
  Hashed model = hashed_sample();
  const auto run = [](Hashed& one, int first) {
    for (int i = first; i < first + 1100; ++i) {
      one.forget(0.9999);
      one.update({i % 7, {"price", std::sin(i)}}, std::cos(i * 0.7));
    }
  };
  run(model, 0);
  auto again = blr::load<Hashed>(blr::to_bytes(model));
  run(model, 1100);
  run(again, 1100);
  CHECK(blr::to_bytes(again) == blr::to_bytes(model));
  CHECK(blr::to_bytes(model).size() < 20'000);  // its 2,200 rows would take 130,000 bytes
}

TEST_CASE("a sparse model's file with any byte changed is refused, or loads a usable model") {
  const auto bytes = blr::to_bytes(hashed_sample());
  int refused = 0;
  for (std::size_t i = blr::detail::header_size; i + blr::detail::checksum_size < bytes.size();
       ++i) {
    for (const std::byte flip : {std::byte{0x01}, std::byte{0x82}}) {
      auto damaged = bytes;
      damaged[i] ^= flip;
      damaged.resize(damaged.size() - blr::detail::checksum_size);
      blr::detail::seal(damaged);
      try {
        const auto prediction = blr::load<Hashed>(damaged).latent({"a", "z"});
        CHECK(prediction.scale() > 0);
      } catch (const blr::Error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 400);
}

}  // namespace sparse_data
