#pragma once

// The yardstick: a regression by Householder QR of all its rows, in working precision. Each seed
// takes the rows in another order and the columns in other units, and so rounds in another way.

#include <cstdint>
#include <memory>
#include <vector>

#include "stress/problem.hpp"

namespace stress {

/// A row here is √w (φ, y).
class HouseholderFit {
 public:
  HouseholderFit(MatrixXd prior_rows, std::uint64_t seed);

  void add(const MatrixXd& rows);

  /// The row stays in the factorisation, and is then taken out by a downdate.
  void remove(const VectorXd& row);

  /// The columns whose entry in `keeps` is 0 are dropped.
  void merge(const HouseholderFit& data, const VectorXd& keeps);

  void forget(double kept);

  /// Afterwards the metric H becomes `decay` H + `gain` φφᵀ.
  void forget_along(const VectorXd& features, double kept, double decay, double gain);
  void make_posterior_the_prior();

  /// From now on the reflections run in float.
  void narrow() { is_float_ = true; }

  /// From now on the factor is disturbed by up to this share, in any direction.
  void disturb(double share);

  /// From now on each entry of the rows is off by up to this share.
  void coarsen(double share) { coarseness_ = share; }

  [[nodiscard]] Solution solve() const;

 private:
  struct Part {
    std::shared_ptr<const MatrixXd> rows;
    double weight;
    bool is_removed;
  };

  /// The upper-triangular root of [Φ y]ᵀW[Φ y], with the prior's rows.
  [[nodiscard]] MatrixXd factor() const;
  [[nodiscard]] MatrixXd stack(bool removed) const;
  [[nodiscard]] MatrixXd triangularize(const MatrixXd& rows) const;

  MatrixXd prior_;
  double prior_weight_ = 1;  // below 1 if a part holds the rest of it
  std::vector<Part> parts_;
  MatrixXd metric_;  // the root of H, from the first forget_along on
  std::uint64_t seed_;
  bool is_float_ = false;
  double disturbance_ = 0;
  double coarseness_ = 0;
};

}  // namespace stress
