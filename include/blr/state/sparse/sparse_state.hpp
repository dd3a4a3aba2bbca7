#pragma once

#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "blr/distributions/inverse_gamma.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/state/noise_posterior.hpp"
#include "blr/state/sparse/sparse_gaussian.hpp"

namespace blr::inline BLR_ABI::detail {

/// The ModelState of sparse rows. An update stores them; the first query after it solves.
template <Real Scalar, NoiseModel Noise>
class SparseState {
 public:
  using T = Wide<Scalar>;
  using S = typename NoisePosterior<T, Noise>::Shape;
  using Gaussian = SparseGaussian<T>;
  using Row = SparseRow<T>;
  static constexpr Index max_features = max_sparse_dimension;

  /// The posterior holds the rows that `counts` counts.
  SparseState(std::shared_ptr<SparsePosterior<T>> posterior, const NoisePosterior<T, Noise>& noise,
              const RowCounts<T>& counts)
      : posterior_(std::move(posterior)), noise_(noise), counts_(counts) {}

  SparseState(SparsePrior<T> prior, const Noise& noise, const char* function)
      : SparseState(without_rows(std::make_shared<const SparsePrior<T>>(std::move(prior))),
                    {function, noise}, {}) {}

  template <PriorForm Prior>
  SparseState(Index features, const Prior& prior, const Noise& noise, const char* function)
      : SparseState(sparse_prior_of(function, prior, features,
                                    NoisePosterior<T, Noise>(function, noise).prior_scale()),
                    noise, function) {}

  /// With more features, which were zero in every row so far, and a prior for their weights.
  template <PriorForm Prior>
  SparseState(const SparseState& other, Index features, const Prior& prior) : SparseState(other) {
    SparsePrior<T> whole = other.system().prior();
    sparse_prior_of("extended", prior, features - other.size(), noise_.prior_scale())
        .for_each_run([&](IndexRange added, const auto& run) {
          whole.add(added.end - added.first, run.precision, run.mean);
        });
    posterior_ = without_rows(std::make_shared<const SparsePrior<T>>(std::move(whole)));
    set_fill_limit(other.solvers().fill_limit());
    posterior_->append(other.system().observations());
  }

  [[nodiscard]] Index size() const { return system().prior().size(); }
  [[nodiscard]] static Index targets() { return 1; }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return counts_; }
  [[nodiscard]] const NoisePosterior<T, Noise>& noise() const { return noise_; }
  [[nodiscard]] Index flat_count() const { return system().flat_count(); }
  [[nodiscard]] const SparsePosterior<T>& solvers() const { return *posterior_; }
  [[nodiscard]] const SparseSystem<T>& system() const { return posterior_->system(); }

  [[nodiscard]] MaybeFault learn(Row& row, CountedWeight<T> weight) {
    SparseBatch<T> batch = row;
    batch.targets.push_back(row.target);
    batch.weights.push_back(weight.total());
    return learn(std::move(batch), RowCounts<T>(weight.count, weight.precision));
  }

  template <std::derived_from<RowSource<T>> Source>
  [[nodiscard]] MaybeFault learn(const Source& source, const RowCounts<T>& counts) {
    SparseBatch<T> batch;
    append_rows(source, size(), batch);
    return learn(std::move(batch), counts);
  }

  /// The rows of another, and not its prior.
  [[nodiscard]] MaybeFault learn(const SparseState& other) {
    return learn(other.system().observations(), RowCounts<T>(other.counts_));
  }

  [[nodiscard]] MaybeFault learn(SparseBatch<T> batch, const RowCounts<T>& counts) {
    if (const MaybeFault fault = counts_.check_room(counts.count())) return fault;
    if (const MaybeFault fault = system().check(batch)) return fault;
    if (auto fewer = posterior_->condensed(batch.rows())) posterior_ = std::move(fewer);
    unshared().append(std::move(batch));
    counts_.add(counts);
    return std::nullopt;
  }

  void forget(T kept) {
    if (counts_.count() == 0) return;
    unshared().forget(kept);
    counts_.forget(kept);
    noise_.forget(kept);
  }

  void set_fill_limit(Index limit) {
    posterior_ = std::make_shared<SparsePosterior<T>>(system(), limit);
  }

  [[nodiscard]] MaybeFault check_determined() const {
    if (system().rows().rows() - system().penalty_rows() < flat_count()) {
      return Fault{Status::undetermined, "the weights are undetermined: the number of rows",
                   reported(system().rows().rows() - system().penalty_rows()),
                   "use a proper prior, or at least as many rows as it has flat directions,",
                   reported(flat_count())};
    }
    return posterior_->ask([](const SparseSolver<T>& /*solver*/) { return true; });
  }

  [[nodiscard]] MaybeFault check_posterior(Index /*target*/ = 0) const {
    if (const MaybeFault fault = check_determined()) return fault;
    if (const MaybeFault fault = noise_.check(residuals())) return fault;
    // A noise variance may underflow only if it is also lost in the rounding of the targets.
    constexpr T least = std::numeric_limits<Scalar>::min();
    const T rounding = system().largest_target() * epsilon_v<Scalar>;
    if (rounding == 0 || rounding * rounding >= least || noise_.variance(residuals()) >= least) {
      return std::nullopt;
    }
    return check_representable("the noise variance", Scalar{0});
  }

  [[nodiscard]] Residuals<T> residuals(Index /*target*/ = 0) const {
    return {counts_.effective_count() - static_cast<T>(flat_count()),
            posterior_->first_solver().misfit()};
  }

  [[nodiscard]] Gaussian gaussian() const { return Gaussian(posterior_); }

  [[nodiscard]] ScaledGaussian<Gaussian, S> posterior(Index /*target*/ = 0) const {
    const Residuals<T> seen = residuals();
    return {gaussian(), noise_.variance(seen), noise_.shape(seen)};
  }

  [[nodiscard]] ScaledGaussian<Gaussian, S> prior(const char* function) const {
    const SparseState empty(without_rows(system().shared_prior()), noise_.undiscounted(), {});
    if (flat_count() > 0 || empty.noise_.check({})) raise(function, improper_prior);
    require(function, empty.check_determined());
    return empty.posterior();
  }

  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const requires
      HasDegreesOfFreedom<S> {
    require(function, check_posterior());
    return noise_.template distribution<Scalar>(residuals());
  }

  void discount(T degrees, const char* function) requires HasDegreesOfFreedom<S> {
    require(function, check_not_negative("the discount", degrees));
    require(function, check_posterior());
    require(function, check_discount(degrees, noise_.degrees_of_freedom(residuals())));
    noise_.discount(degrees);
  }

  [[nodiscard]] MaybeFault check_evidence(bool /*has_intercept*/, Index /*target*/ = 0) const {
    const MaybeFault fault = check_factored(*posterior_,
                                            "conjugate gradients give no evidence, so compare "
                                            "models on held-out rows, or call set_fill_limit with "
                                            "more than");
    return fault ? fault : check_posterior();
  }

  /// As for the dense state. Past the fill limit it is an estimate, which only tuning uses.
  [[nodiscard]] T log_evidence(Index /*target*/ = 0) const {
    const T logs = counts_.log_weight_sum() + system().log_penalty_determinant() -
                   posterior_->first_solver().log_determinant();
    return noise_.log_evidence(residuals()) + logs / 2;
  }

 private:
  static std::shared_ptr<SparsePosterior<T>> without_rows(
      std::shared_ptr<const SparsePrior<T>> prior) {
    return std::make_shared<SparsePosterior<T>>(SparseSystem<T>(std::move(prior)),
                                                default_fill_limit);
  }

  SparsePosterior<T>& unshared() {
    const bool is_shared = posterior_.use_count() > 1;
    // Dropping a reference orders this thread after those that have dropped theirs.
    std::shared_ptr<SparsePosterior<T>>(posterior_).reset();
    if (is_shared) posterior_ = posterior_->clone();
    return *posterior_;
  }

  std::shared_ptr<SparsePosterior<T>> posterior_;
  NoisePosterior<T, Noise> noise_;
  RowCounts<T> counts_;
};

}  // namespace blr::detail
