#pragma once

// The one optimiser for several hyper-parameters: a local maximum in a box. Each step maximises a
// quadratic model within the box and a trust region, and a line search then checks it. The model's
// curvature is the caller's, which gives Newton's method or Fisher scoring, or else that of BFGS.

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct Derivatives {
  Vector<T> gradient;
  Matrix<T> curvature{};  ///< minus the Hessian, or an estimate; it may be indefinite, or empty
  Vector<T> diagonal{};   ///< without a curvature: a positive guess at its diagonal, or empty
};

template <Real T>
struct Objective {
  /// NaN and -∞ mark a point as out of bounds.
  std::function<T(const Vector<T>&)> value;
  /// Called only for the point that `value` saw last, so it may reuse that work. Without it, the
  /// gradient comes from central differences.
  std::function<Derivatives<T>(const Vector<T>&)> derivatives{};
};

/// The coordinates should be such that 1 is a modest change, as it is for log variances.
template <Real T>
struct SearchBox {
  Vector<T> lower;
  Vector<T> upper;
  T tolerance = static_cast<T>(1e-10);  ///< the search ends when a step promises less than this
  T trust_radius = 4;                   ///< the most that a coordinate moves in a model's step
  int max_steps = 500;
};

template <Real T>
struct Maximum {
  Vector<T> point;
  T value;
  bool converged = false;
  int steps = 0;
};

template <Real T>
Vector<T> central_differences(const Objective<T>& objective, const Maximum<T>& at,
                              const SearchBox<T>& box) {
  const T spacing = static_cast<T>(1e-4);
  Vector<T> gradient(at.point.size());
  for (Index i = 0; i < gradient.size(); ++i) {
    const auto probe = [&](T offset) {
      Vector<T> moved = at.point;
      moved(i) = std::clamp(moved(i) + offset, box.lower(i), box.upper(i));
      const T value = moved(i) == at.point(i) ? at.value : objective.value(moved);
      return std::isfinite(value) ? std::pair(moved(i), value) : std::pair(at.point(i), at.value);
    };
    const auto [left, below] = probe(-spacing);
    const auto [right, above] = probe(spacing);
    gradient(i) = right > left ? (above - below) / (right - left) : 0;
  }
  return gradient;
}

/// Raises the diagonal until the matrix is positive definite. The floor is that at which the
/// gradient alone would step far beyond the trust region.
template <Real T>
Matrix<T> made_definite(Matrix<T> curvature, const Vector<T>& gradient, const SearchBox<T>& box) {
  const Vector<T> floor = (gradient.array().abs() + box.tolerance) / (1000 * box.trust_radius);
  const Vector<T> diagonal = curvature.diagonal().cwiseAbs().cwiseMax(floor);
  for (T damping = static_cast<T>(1e-9); std::isfinite(damping); damping *= 4) {
    curvature.diagonal() = (1 + damping) * diagonal;
    if (curvature.llt().info() == Eigen::Success) break;
  }
  return curvature;
}

/// Climbs gᵀd - dᵀBd / 2 from d = 0, and holds each coordinate at the first limit that it meets.
template <Real T>
Vector<T> bounded_newton_step(const Derivatives<T>& model, const Vector<T>& least,
                              const Vector<T>& most) {
  Vector<T> step = Vector<T>::Zero(model.gradient.size());
  Vector<T> slope = model.gradient;
  Matrix<T> system = model.curvature;
  const auto hold = [&](Index i) {
    system.row(i).setZero();
    system.col(i).setZero();
    system(i, i) = 1;
    slope(i) = 0;
  };
  for (Index i = 0; i < step.size(); ++i) {
    if ((slope(i) > 0 ? most(i) : least(i)) == 0) hold(i);
  }
  while (true) {
    const Vector<T> newton = system.llt().solve(slope);
    T share = 1;
    std::optional<Index> blocked;
    for (Index i = 0; i < step.size(); ++i) {
      const T room = (newton(i) > 0 ? most(i) : least(i)) - step(i);
      if (std::abs(room) < share * std::abs(newton(i))) {
        share = std::abs(room / newton(i));
        blocked = i;
      }
    }
    step += share * newton;
    if (!blocked) return step;
    step(*blocked) = newton(*blocked) > 0 ? most(*blocked) : least(*blocked);
    slope *= 1 - share;
    hold(*blocked);
  }
}

/// Limited-memory BFGS. Log variances flatten as they near 0, so the plain form, which keeps its
/// first scale, takes several times as many steps.
template <Real T>
class SecantCurvature {
 public:
  /// Call it with each point of the search in turn.
  Matrix<T> at(const Vector<T>& point, const Derivatives<T>& here) {
    const Vector<T>& gradient = here.gradient;
    if (point_.size() > 0 && (point - point_).dot(gradient_ - gradient) > 0) {
      if (secants_.size() == memory) secants_.erase(secants_.begin());
      secants_.push_back({point - point_, gradient_ - gradient});
    }
    point_ = point;
    gradient_ = gradient;
    const Vector<T> guess = here.diagonal.size() > 0
                                ? here.diagonal
                                : Vector<T>::Constant(point.size(), gradient.norm());
    Matrix<T> curvature = guess.asDiagonal();
    if (secants_.empty() || !(guess.minCoeff() > 0)) return curvature;
    const Secant& last = secants_.back();
    curvature *= last.fall.dot(last.fall.cwiseQuotient(guess)) / last.step.dot(last.fall);
    for (const auto& [step, fall] : secants_) {
      const Vector<T> expected = curvature.lazyProduct(step);
      if (!(step.dot(expected) > 0)) continue;
      curvature += (fall / step.dot(fall)).lazyProduct(fall.transpose()) -
                   (expected / step.dot(expected)).lazyProduct(expected.transpose());
    }
    return curvature;
  }

 private:
  struct Secant {
    Vector<T> step;
    Vector<T> fall;  ///< of the gradient
  };
  static constexpr std::size_t memory = 30;

  std::vector<Secant> secants_;
  Vector<T> point_;
  Vector<T> gradient_;
};

/// Moves along `step` to a higher point, which `value` then has seen last. A long step that gains
/// more than promised is doubled, since a variance on its way to 0 leaves an exponential tail.
template <Real T>
bool search_line(const Objective<T>& objective, const SearchBox<T>& box, const Vector<T>& step,
                 T promised, Maximum<T>& best) {
  const Vector<T> start = best.point;
  const T start_value = best.value;
  const auto move = [&](T length, T least_value) {
    const Vector<T> reached = start + length * step;
    // start + (bound - start) may round to just inside the bound.
    const Vector<T> slack = 4 * epsilon_v<T> * (start.cwiseAbs() + reached.cwiseAbs());
    Vector<T> point = reached;
    for (Index i = 0; i < point.size(); ++i) {
      if (reached(i) <= box.lower(i) + slack(i)) point(i) = box.lower(i);
      if (reached(i) >= box.upper(i) - slack(i)) point(i) = box.upper(i);
    }
    const T value = objective.value(point);
    if (!(value > least_value)) return false;
    best.point = std::move(point);
    best.value = value;
    return true;
  };
  const T noticeable = std::max(box.tolerance, epsilon_v<T> * std::abs(start_value));
  T length = 1;
  while (!move(length, start_value + length * promised / 1000)) {
    length /= 3;
    if (length * promised < noticeable) return false;
  }
  const bool is_tail = length == 1 && step.cwiseAbs().maxCoeff() > T{0.5} &&
                       best.value - start_value > T{1.125} * promised;
  while (is_tail && length < 8) {
    length *= 2;
    if (move(length, best.value)) continue;
    objective.value(best.point);
    break;
  }
  return true;
}

/// From `start`, which must have a finite value. The result's point need not be the last that
/// `value` saw. The optimiser's own cost is O(n³) a step for n coordinates.
template <Real T>
Maximum<T> maximise(const Objective<T>& objective, const Vector<T>& start,
                    const SearchBox<T>& box) {
  Maximum<T> best{start.cwiseMax(box.lower).cwiseMin(box.upper), 0};
  best.value = objective.value(best.point);
  best.converged = start.size() == 0;
  SecantCurvature<T> secants;
  for (; !best.converged && std::isfinite(best.value) && best.steps < box.max_steps; ++best.steps) {
    Derivatives<T> here = objective.derivatives
                              ? objective.derivatives(best.point)
                              : Derivatives<T>{central_differences(objective, best, box)};
    if (!here.gradient.allFinite() || !here.curvature.allFinite()) break;
    if (here.curvature.size() == 0) here.curvature = secants.at(best.point, here);
    here.curvature = made_definite(std::move(here.curvature), here.gradient, box);
    const Vector<T> step =
        bounded_newton_step<T>(here, (box.lower - best.point).cwiseMax(-box.trust_radius),
                               (box.upper - best.point).cwiseMin(box.trust_radius));
    const T promised = step.dot(here.gradient - here.curvature.lazyProduct(step) / 2);
    // If no part of an uphill step gains, the value is flat to within its rounding.
    best.converged =
        !(promised > box.tolerance) || !search_line(objective, box, step, promised, best);
  }
  return best;
}

}  // namespace blr::detail
