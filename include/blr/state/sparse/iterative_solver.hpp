#pragma once

// Answers with no factor, from conjugate gradients. Each costs some hundred passes over the rows.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>

#include "blr/core/mix_bits.hpp"
#include "blr/state/sparse/conjugate_gradients.hpp"
#include "blr/state/sparse/sparse_solver.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class IterativeSolver final : public SparseSolver<T> {
  using Exact = Doubled<T>;
  /// One pass over the rows serves this many vectors for about the price of two.
  static constexpr int lanes = 4;
  using One = typename ConjugateGradients<T>::template Values<1>;
  using Several = typename ConjugateGradients<T>::template Values<lanes>;

 public:
  explicit IterativeSolver(const SparseSystem<T>& system) : method_(system) {}

  QuadraticForm<T> solve(List<Exact>& b, T slack) const override {
    List<One> side(method_.size(), One::Zero());
    const T exact_part = method_.scale(b, side, 0);
    const auto solution = method_.solve(side, vector_tolerance, One(One::Constant(slack)));
    method_.unscale(solution.x, b);
    return {exact_part + solution.form(0), solution.error(0) + epsilon_v<T> * exact_part};
  }

  [[nodiscard]] bool project(const Queries<T>& queries, T* fitted, T* forms) const override {
    for (Index i = 0; i < queries.size(); ++i) {
      fitted[i] = leading(this->fitted_by_mean(queries[i]));
    }
    if (queries.size() == 1) return find_forms<1>(queries, 0, forms);
    for (Index first = 0; first < queries.size(); first += lanes) {
      if (!find_forms<lanes>(queries, first, forms)) return false;
    }
    return true;
  }

  [[nodiscard]] bool project_jointly(const Queries<T>& queries, T* fitted,
                                     Matrix<T>& root) const override {
    const Index count = queries.size();
    Matrix<T> products(count, count);
    List<T> diagonal(count);
    List<T> errors(count);
    for (Index j = 0; j < count; ++j) {
      fitted[j] = leading(this->fitted_by_mean(queries[j]));
      List<Exact> x = side_of(queries[j]);
      const QuadraticForm<T> form = solve(x, 0);
      if (!(form.error <= 4 * vector_tolerance * form.value)) return false;
      for (Index i = j; i < count; ++i) {
        Exact sum{unseen_product(queries[i], queries[j])};
        for (const QueryEntry<T>& entry : queries[i]) {
          if (entry.slot < x.size()) sum = sum + x[entry.slot] * entry.value;
        }
        products(i, j) = products(j, i) = leading(sum);
      }
      diagonal[j] = products(j, j);
      errors[j] = std::sqrt(form.error * form.value) + epsilon_v<T> * diagonal[j];
    }
    root = pivoted_root(diagonal, errors, [&](Index i, Index j) { return products(i, j); });
    return true;
  }

  /// An estimate, for tuning alone, or NaN. Probes on the longer side of Φ would add the noise of
  /// its null space, so a wide system takes them on its dual, which has the same determinant.
  [[nodiscard]] T log_determinant() const override {
    if (method_.size() <= method_.intercept().size()) return probe_determinant();
    const IterativeSolver dual(method_.dual());
    if (method_.first() == 0) return dual.probe_determinant();
    List<Exact> intercept;
    for (const T value : method_.intercept()) intercept.push_back({value});
    return dual.probe_determinant() + std::log(dual.solve(intercept, 0).value);
  }

 private:
  /// Stochastic Lanczos quadrature (Ubaru, Chen and Saad, 2017). The probes are fixed, so the
  /// estimate is smooth in the prior.
  [[nodiscard]] T probe_determinant() const {
    constexpr T tolerance = 1e-9;
    List<Several> probes(method_.size(), Several::Zero());
    for (Index j = method_.first(); j < probes.size(); ++j) {
      const std::uint64_t bits = mix_bits(static_cast<std::uint64_t>(j));
      for (int k = 0; k < lanes; ++k) probes[j](k) = ((bits >> k) & 1) == 0 ? 1 : -1;
    }
    const auto solution = method_.solve(probes, tolerance, Several(Several::Zero()));
    if (!(solution.error <= tolerance * solution.form).all()) {
      return std::numeric_limits<T>::quiet_NaN();
    }
    T sum = 0;
    for (int k = 0; k < lanes; ++k) sum += mean_logarithm(solution.steps, k);
    return method_.log_diagonal() + sum / lanes * static_cast<T>(method_.size() - method_.first());
  }

  /// Of eᵀAe, which is the square of a solution's error.
  static constexpr T vector_tolerance = 1e-15;

  /// The first entry of the logarithm of the Lanczos matrix M, from log M = ∫ 1 / (1 + s) -
  /// (M + s)⁻¹ ds. In log s the integrand is analytic, so the trapezoid rule is exact to rounding.
  static T mean_logarithm(const typename ConjugateGradients<T>::template Steps<lanes>& steps,
                          int lane) {
    constexpr T spacing = 0.5;
    T sum = 0;
    for (int point = -128; point <= 80 && !steps.empty(); ++point) {
      const T shift = std::exp(spacing * static_cast<T>(point));
      // A continued fraction. M = B Bᵀ with B bidiagonal, which leaves only positive terms.
      T pivot = 0;
      for (Index k = steps.size() - 1; k >= 0; --k) {
        const T step = steps[k].first(lane);
        if (step == 0) continue;
        const T coupling = steps[k].second(lane) / step;
        pivot = shift + (pivot == 0 ? 1 : pivot / (pivot + coupling)) / step;
      }
      sum += spacing * shift * (1 / (1 + shift) - 1 / pivot);
    }
    return sum;
  }

  [[nodiscard]] List<Exact> side_of(std::span<const QueryEntry<T>> query) const {
    List<Exact> side(method_.size());
    for (const QueryEntry<T>& entry : query) {
      if (entry.slot < side.size()) side[entry.slot] = {entry.value};
    }
    return side;
  }

  /// The prior's part, from features that no row has touched. Those come in ascending order.
  [[nodiscard]] T unseen_product(std::span<const QueryEntry<T>> a,
                                 std::span<const QueryEntry<T>> b) const {
    T sum = 0;
    auto other = b.begin();
    for (const QueryEntry<T>& entry : a) {
      if (entry.slot < method_.size()) continue;
      while (other != b.end() && other->slot < entry.slot) ++other;
      if (other != b.end() && other->slot == entry.slot) {
        sum += entry.value * other->value / entry.precision;
      }
    }
    return sum;
  }

  /// The error of a form is the square of the solution's, so it needs half the steps.
  template <int Lanes>
  bool find_forms(const Queries<T>& queries, Index first, T* forms) const {
    using Lane = typename ConjugateGradients<T>::template Values<Lanes>;
    const Index count = std::min<Index>(Lanes, queries.size() - first);
    List<Lane> sides(method_.size(), Lane::Zero());
    Lane known = Lane::Zero();
    for (Index k = 0; k < count; ++k) {
      const auto query = queries[first + k];
      known(k) = method_.scale(side_of(query), sides, k) + unseen_product(query, query);
    }
    const auto solution = method_.solve(sides, T{sparse_tolerance}, known);
    for (Index k = 0; k < count; ++k) {
      forms[first + k] = known(k) + solution.form(k);
      if (!QuadraticForm<T>{forms[first + k], solution.error(k)}.is_accurate()) return false;
    }
    return true;
  }

  ConjugateGradients<T> method_;
};

/// Null if conjugate gradients do not reach the tolerance.
template <Real T>
std::unique_ptr<SparseSolver<T>> solve_iteratively(const SparseSystem<T>& system) {
  if (!ConjugateGradients<T>::suits(system)) return nullptr;
  auto solver = std::make_unique<IterativeSolver<T>>(system);
  if (!solver->minimise(system)) return nullptr;
  return solver;
}

}  // namespace blr::detail
