#pragma once

// A system, and its solvers, which are made when a query first needs them. A query takes the first
// that answers within the tolerance:
//
//   1. the solver of the earlier rows, extended by the newer ones
//   2. a new factor; or past the fill limit, conjugate gradients
//   3. a new factor in pairs of scalars, for an ill-conditioned system

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "blr/state/sparse/condensed_rows.hpp"
#include "blr/state/sparse/direct_solver.hpp"
#include "blr/state/sparse/iterative_solver.hpp"

namespace blr::inline BLR_ABI {

/// The most numbers in the factor of a SparseRegression, unless `set_fill_limit` changes that.
inline constexpr Index default_fill_limit = Index{1} << 27;

namespace detail {

inline constexpr Index max_fill_limit = Index{1} << 30;

template <Real T>
class SparsePosterior {
  using Solver = SparseSolver<T>;
  using SharedAnalysis = std::shared_ptr<const Analysis<T>>;

 public:
  /// `analysis`, if given, is of the same rows.
  SparsePosterior(SparseSystem<T> system, Index fill_limit,
                  std::optional<SharedAnalysis> analysis = std::nullopt)
      : system_(std::move(system)), fill_limit_(fill_limit), analysis_(std::move(analysis)) {}

  [[nodiscard]] const SparseSystem<T>& system() const { return system_; }
  [[nodiscard]] Index fill_limit() const { return fill_limit_; }

  /// A copy that is about to change.
  [[nodiscard]] std::shared_ptr<SparsePosterior> clone() const;

  /// The same posterior from fewer rows, or null. It is tried before `added` rows take their number
  /// past a power of two, so it costs a constant for each row, and a lone batch nothing.
  [[nodiscard]] std::shared_ptr<SparsePosterior> condensed(Index added) const;

  /// These need the only reference to the object.
  void append(SparseBatch<T> batch);
  void forget(T kept);

  /// Null past the fill limit.
  [[nodiscard]] SharedAnalysis analysis() const {
    const Locked lock(lock_);
    return analysed();
  }

  [[nodiscard]] bool is_factored() const { return solver(0) || analysis(); }

  /// Calls `answer(solver)` for one after another, until it returns true.
  template <std::predicate<const Solver&> Answer>
  [[nodiscard]] MaybeFault ask(const Answer& answer) const {
    for (std::size_t level = 0; level < solvers_.size(); ++level) {
      if (const Solver* found = solver(level); found && answer(*found)) return std::nullopt;
    }
    return refusal();
  }

  /// Why no solver answers.
  [[nodiscard]] Fault refusal() const;

  /// The one that answers first, once `ask` has found that there is one.
  [[nodiscard]] const Solver& first_solver() const {
    std::size_t level = 0;
    while (!solver(level)) ++level;
    return *solver(level);
  }

 private:
  const SharedAnalysis& analysed() const {
    if (!analysis_) analysis_ = analyse(system_, fill_limit_);
    return *analysis_;
  }

  [[nodiscard]] const Solver* solver(std::size_t level) const;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(std::size_t level) const;

  /// The solver that has cost most is the one to go on from.
  [[nodiscard]] std::unique_ptr<Solver>& latest() const {
    for (auto level = solvers_.rbegin(); level != solvers_.rend(); ++level) {
      if (*level && **level) return **level;
    }
    return earlier_;
  }

  SparseSystem<T> system_;
  Index fill_limit_;
  mutable LockWord lock_ = 0;
  mutable std::optional<SharedAnalysis> analysis_;
  mutable std::unique_ptr<Solver> earlier_;
  mutable std::array<std::optional<std::unique_ptr<Solver>>, 3> solvers_;
};

// These are not inline, so that blr::compiled can build them ahead.

template <Real T>
auto SparsePosterior<T>::clone() const -> std::shared_ptr<SparsePosterior> {
  const Locked lock(lock_);
  auto copy = std::make_shared<SparsePosterior>(system_, fill_limit_, analysis_);
  if (latest()) copy->earlier_ = latest()->clone();
  return copy;
}

template <Real T>
auto SparsePosterior<T>::condensed(Index added) const -> std::shared_ptr<SparsePosterior> {
  const Index stored = system_.rows().rows() - system_.penalty_rows();
  const auto next_power =
      static_cast<Index>(std::bit_floor(static_cast<std::size_t>(stored + added)));
  if (next_power <= stored || stored < 512 || stored / 4 < system_.size() ||
      !has_doubled_arithmetic<T>()) {
    return nullptr;
  }
  std::optional<SparseBatch<T>> rows = condensed_rows(system_, fill_limit_);
  if (!rows || system_.check(*rows)) return nullptr;
  auto result =
      std::make_shared<SparsePosterior>(SparseSystem<T>(system_.shared_prior()), fill_limit_);
  result->append(*std::move(rows));
  const auto survives = [&](const Solver& one) { return survives_rounding(result->system_, one); };
  return result->is_factored() && !result->ask(survives) ? result : nullptr;
}

template <Real T>
void SparsePosterior<T>::append(SparseBatch<T> batch) {
  earlier_ = std::unique_ptr<Solver>(std::move(latest()));
  solvers_ = {};
  // More rows do not lessen the fill.
  if (analysis_ && *analysis_) analysis_.reset();
  system_.append(std::move(batch));
}

template <Real T>
void SparsePosterior<T>::forget(T kept) {
  const Index rows = system_.rows().rows();
  system_.forget(kept);
  earlier_.reset();
  solvers_ = {};
  if (analysis_ && (*analysis_ || system_.rows().rows() < rows)) analysis_.reset();
}

template <Real T>
auto SparsePosterior<T>::solver(std::size_t level) const -> const Solver* {
  const Locked lock(lock_);
  if (!solvers_[level]) solvers_[level] = make_solver(level);
  return solvers_[level]->get();
}

template <Real T>
auto SparsePosterior<T>::make_solver(std::size_t level) const -> std::unique_ptr<Solver> {
  if (level == 0) {
    std::unique_ptr<Solver> extended = std::move(earlier_);
    return extended && extended->extend(system_) ? std::move(extended) : nullptr;
  }
  const SharedAnalysis& found = analysed();
  if (level == 1) return found ? solve_directly<T>(system_, found) : solve_iteratively(system_);
  if (!found || !has_doubled_arithmetic<T>()) return nullptr;
  return solve_directly<Doubled<T>>(system_, found);
}

template <Real T>
Fault SparsePosterior<T>::refusal() const {
  if (!analysis() && !ConjugateGradients<T>::suits(system_)) {
    return {Status::too_large, "the factor would pass the fill limit", std::nullopt,
            "conjugate gradients need independent weights and no flat prior but the intercept's, "
            "so call set_fill_limit with more than",
            reported(fill_limit_)};
  }
  if (!analysis()) {
    return {Status::digits_lost,
            "the factor would pass the fill limit, and conjugate gradients do not converge",
            std::nullopt,
            "use a narrower prior or less extreme weights, or call set_fill_limit with more than",
            reported(fill_limit_)};
  }
  if (system_.flat_count() > 1) {
    return {Status::undetermined, "the weights are undetermined", std::nullopt,
            "the design is rank-deficient where the prior is flat, so add varied rows or use a "
            "proper prior"};
  }
  return {Status::digits_lost, "rounding error would leave fewer than seven digits", std::nullopt,
          "the features are too ill-conditioned, so use a narrower prior, less extreme weights or "
          "centred inputs"};
}

}  // namespace detail
}  // namespace blr
