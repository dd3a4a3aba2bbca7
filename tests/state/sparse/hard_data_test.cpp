// Ill-conditioned data and long streams, against plane rotations in long double.

#include <numbers>

#include "state/sparse/sparse_data.hpp"

namespace sparse_data {
namespace {

/// The triangle R of [Φ y], under the prior and the noise of `learnt`.
class Rotations {
  using Row = std::vector<long double>;

 public:
  Rotations(const Table& data, double variance)
      : size_(static_cast<std::size_t>(data.x.cols()) + 1),
        root_(size_ + 1, Row(size_ + 1)),
        half_count_(static_cast<long double>(data.x.rows() - 1) / 2) {
    for (std::size_t j = 1; j < size_; ++j) {
      root_[j][j] = 1 / std::sqrt(static_cast<long double>(variance));
      logs_ += std::log(root_[j][j]);
    }
    for (Index i = 0; i < data.x.rows(); ++i) {
      Row row = features(data.x, i);
      row.back() = data.y(i);
      const long double root = std::sqrt(static_cast<long double>(data.w(i)));
      for (long double& value : row) value *= root;
      logs_ += std::log(root);
      rotate(row);
    }
    for (std::size_t j = 0; j < size_; ++j) logs_ -= std::log(root_[j][j]);
  }

  void check(const Sparse& model, const Rows& queries, double tolerance) const {
    const auto actual = model.latent_batch(queries);
    VectorXd means(queries.rows());
    VectorXd scales(queries.rows());
    for (Index i = 0; i < queries.rows(); ++i) project(features(queries, i), means(i), scales(i));
    CHECK(gap(actual.mean(), means) < tolerance);
    CHECK(gap_of_each(actual.scale(), scales) < tolerance);
    scales.resize(model.size());
    for (std::size_t j = 0; j < size_; ++j) {
      Row unit(size_ + 1);
      unit[j] = 1;
      project(unit, means(0), scales.data()[j]);
    }
    CHECK(gap_of_each(model.posterior().scale(), scales) < tolerance);
    const long double evidence = logs_ -
                                 half_count_ * std::log(2 * std::numbers::pi_v<long double>) +
                                 std::lgamma(2 + half_count_) + 2 * std::log(1e-20L) -
                                 (2 + half_count_) * std::log(noise_scale());
    CHECK(std::abs(model.log_evidence() / static_cast<double>(evidence) - 1) < tolerance);
  }

 private:
  [[nodiscard]] Row features(const Rows& x, Index i) const {
    Row row(size_ + 1);
    row[0] = 1;
    for (Rows::InnerIterator entry(x, i); entry; ++entry) {
      row.data()[entry.col() + 1] = entry.value();
    }
    return row;
  }

  void rotate(Row& row) {
    long double* const x = row.data();
    for (std::size_t j = 0; j <= size_; ++j) {
      if (x[j] == 0) continue;
      long double* const r = root_[j].data();
      const long double length = std::sqrt(r[j] * r[j] + x[j] * x[j]);
      const long double cosine = r[j] / length;
      const long double sine = x[j] / length;
      for (std::size_t k = j; k <= size_; ++k) {
        const long double before = r[k];
        r[k] = cosine * before + sine * x[k];
        x[k] = cosine * x[k] - sine * before;
      }
    }
  }

  [[nodiscard]] long double noise_scale() const {
    return 1e-20L + root_[size_][size_] * root_[size_][size_] / 2;
  }

  /// Forward substitution, which leaves minus the fitted value in the target's place.
  void project(Row row, double& mean, double& scale) const {
    long double* const x = row.data();
    long double form = 0;
    for (std::size_t j = 0; j < size_; ++j) {
      const long double* const r = root_[j].data();
      const long double z = x[j] / r[j];
      for (std::size_t k = j + 1; k <= size_; ++k) x[k] -= z * r[k];
      form += z * z;
    }
    mean = static_cast<double>(-row.back());
    scale = static_cast<double>(std::sqrt(form * noise_scale() / (2 + half_count_)));
  }

  std::size_t size_;
  std::vector<Row> root_;
  long double half_count_;
  long double logs_ = 0;
};

enum class Trouble { none, broad_prior, timestamps, huge_targets, tiny_noise, extreme_weights };

/// Returns the prior variance that goes with the trouble.
double add_trouble(Trouble trouble, Table& data, double time_step = 1) {
  for (Index i = 0; i < data.x.rows(); ++i) {
    if (trouble == Trouble::timestamps) {
      data.x.coeffRef(i, data.x.cols() - 1) = 1.7e9 + time_step * static_cast<double>(i);
    }
    if (trouble == Trouble::huge_targets) data.y(i) += 1e9;
    if (trouble == Trouble::tiny_noise) data.y(i) = data.signal(i, 0, 1) + 1e-7 * data.y(i);
    if (trouble == Trouble::extreme_weights) {
      data.w(i) = std::pow(10.0, static_cast<double>(i % 7 * 4 - 12));
    }
  }
  return trouble == Trouble::broad_prior || trouble == Trouble::tiny_noise ? 1e12 : 1;
}

Sparse in_batches(const Table& data, double variance, Index length) {
  auto model = learnt<Sparse>(data.part(0, length),
                              blr::prior::isotropic_variance(variance).with_flat_intercept());
  for (Index first = length; first < data.x.rows(); first += length) {
    teach(model, data.part(first, length));
  }
  return model;
}

}  // namespace

TEST_CASE("sparse: ill-conditioned data keep seven digits, also in a stream") {
  for (const Trouble trouble : {Trouble::broad_prior, Trouble::timestamps, Trouble::huge_targets,
                                Trouble::tiny_noise, Trouble::extreme_weights}) {
    for (Table data : {table(Pattern::groups, 150, 61, 3), table(Pattern::uniform, 25, 61, 3),
                       table(Pattern::groups, 1200, 13, 3)}) {
      CAPTURE(trouble, data.x.rows());
      const double variance = add_trouble(trouble, data);
      const Rows queries = data.part(0, std::min<Index>(data.x.rows(), 150)).x;
      Rotations(data, variance).check(in_batches(data, variance, 25), queries, 1e-7);
    }
  }
  const auto absurd = blr::prior::isotropic_variance(1e40).with_flat_intercept();
  CHECK_REFUSED(digits_lost, "narrower prior",
                learnt<Sparse>(table(Pattern::groups, 50, 9, 3), absurd).noise_variance());
}

TEST_CASE("sparse: a long stream over few features is condensed") {
  for (const Pattern pattern : {Pattern::groups, Pattern::banded, Pattern::zipf}) {
    for (const Trouble trouble : {Trouble::none, Trouble::timestamps}) {
      CAPTURE(pattern, trouble);
      Table data = table(pattern, 2100, 16, 3);
      add_trouble(trouble, data, 60);
      const Rows queries = data.part(2000, 5).x;
      Sparse model = in_batches(data, 1, 100);
      CHECK(stored_rows(model) < 200);
      CHECK(model.count() == 2100);
      Rotations(data, 1).check(model, queries, 1e-9);
      const auto whole = learnt<Sparse>(data, unit_prior);
      CHECK(stored_rows(whole) == 2100);
      model.set_fill_limit(0);
      check_predictions(model, whole, queries, 1e-7);
    }
  }
}

}  // namespace sparse_data
