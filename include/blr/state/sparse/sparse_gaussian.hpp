#pragma once

// The weights of a sparse model: a solver's answers for the features that rows have touched, and
// the prior for all others.

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <utility>

#include "blr/batch/dense/gram.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/distributions/variates/ziggurat.hpp"
#include "blr/state/sparse/sparse_posterior.hpp"

namespace blr::inline BLR_ABI::detail {

/// Refuses what only a factor can give. `rule` ends where the limit is to follow.
template <Real T>
MaybeFault check_factored(const SparsePosterior<T>& posterior, const char* rule) {
  if (posterior.is_factored()) return std::nullopt;
  return Fault{Status::too_large, "the factor would pass the fill limit", std::nullopt, rule,
               reported(posterior.fill_limit())};
}

/// A GaussianView. Only the calls that take or return D numbers cost O(D).
template <Real T>
class SparseGaussian {
  using Shared = std::shared_ptr<const SparsePosterior<T>>;
  using Solver = SparseSolver<T>;

 public:
  using Scalar = T;
  using Row = SparseRow<T>;
  static constexpr int fixed_size = Dynamic;

  /// A state copies its posterior before it changes one that is shared, so a view is a copy too.
  class Copy {
   public:
    explicit Copy(const SparseGaussian& view) : posterior_(view.posterior_) {}
    [[nodiscard]] SparseGaussian view() const { return SparseGaussian(posterior_); }

   private:
    Shared posterior_;
  };

  explicit SparseGaussian(Shared posterior) : posterior_(std::move(posterior)) {}

  [[nodiscard]] Index size() const { return system().prior().size(); }

  [[nodiscard]] Vector<T> mean() const {
    Vector<T> weights = from_prior([](const auto& run) { return run.mean; });
    write_slots(posterior_->first_solver().mean(), weights);
    return weights;
  }

  /// The mean for a prior mean and targets that are perturbed by their own noise (Papandreou and
  /// Yuille, 2010). It needs only a solution, so every solver gives the same draw.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<T> draw(T scale, Rng& rng) const {
    Vector<T> weights(size());
    for (T& value : weights) value = standard_normal(rng);
    List<T> row_noise(system().rows().rows());
    for (T& value : row_noise) value = standard_normal(rng);
    perturb(scale, row_noise, weights);
    return weights;
  }

  [[nodiscard]] MaybeFault project(Row& row, T& quadratic_form) const {
    return project_listed(row, &row.target, &quadratic_form);
  }

  [[nodiscard]] static T fitted(Row& row, Index /*target*/) { return row.target; }

  [[nodiscard]] MaybeFault bilinear_form(Row& left, Row& right, T& sum) const {
    SparseBatch<T> both = left;
    both.append(right);
    Projection<T> joint;
    const MaybeFault fault = project_jointly(both, 1, joint);
    if (!fault) sum = joint.root.row(0).dot(joint.root.row(1));
    return fault;
  }

  template <std::derived_from<RowSource<T>> Source, Real Result>
  [[nodiscard]] MaybeFault project(const Source& source, BatchMoments<Result>& result) const {
    SparseBatch<T> rows;
    append_rows(source, size(), rows);
    List<T> means(rows.rows());
    List<T> forms(rows.rows());
    if (const MaybeFault fault = project_listed(rows, means.data(), forms.data())) return fault;
    result.write(0, 0, 1, means.data(), ConstValues<T>(forms.data(), forms.size()));
    return result.check();
  }

  template <std::derived_from<RowSource<T>> Source>
  [[nodiscard]] MaybeFault project_jointly(const Source& source, T scale,
                                           Projection<T>& result) const {
    SparseBatch<T> rows;
    append_rows(source, size(), rows);
    return project_jointly(rows, scale, result);
  }

  [[nodiscard]] MaybeFault project_jointly(const SparseBatch<T>& rows, T scale,
                                           Projection<T>& result) const {
    result.mean.resize(rows.rows());
    const MaybeFault fault =
        answer(rows, result.mean.data(), [&](const Solver& solver, const Queries<T>& queries) {
          return solver.project_jointly(queries, result.mean.data(), result.root);
        });
    result.root *= scale;
    return fault;
  }

  [[nodiscard]] Vector<T> variances(const char* function, T squared_scale) const {
    require(function, check_factored(*posterior_,
                                     "conjugate gradients give one variance at a time, so call "
                                     "marginal, or set_fill_limit with more than"));
    List<T> of_slots;
    require(function, posterior_->ask([&](const Solver& one) { return one.variances(of_slots); }));
    Vector<T> variances = from_prior([](const auto& run) { return 1 / run.precision; });
    write_slots(of_slots, variances);
    return variances *= squared_scale;
  }

  [[nodiscard]] Matrix<T> covariance(const char* function, T squared_scale) const {
    SparseBatch<T> units;
    for (Index j = 0; j < size(); ++j) {
      units.add(j, 1);
      units.end_row();
    }
    Projection<T> joint;
    require(function, project_jointly(units, std::sqrt(squared_scale), joint));
    return gram_matrix(joint.root.transpose());
  }

  [[nodiscard]] bool is_singular() const {
    return std::ranges::any_of(system().prior().runs,
                               [](const auto& run) { return std::isinf(run.precision); });
  }

  [[nodiscard]] DensityTerms<T> density_terms(const Vector<T>& point, T squared_scale) const {
    require("log_pdf", check_factored(*posterior_,
                                      "conjugate gradients give no determinant, so call "
                                      "set_fill_limit with more than"));
    const Vector<T> gaps = point - mean();
    T squares = 0;
    T logs = posterior_->first_solver().log_determinant();
    system().prior().for_each_run([&](IndexRange features, const auto& run) {
      const Index count = features.end - features.first;
      squares += run.precision * ConstValues<T>(&gaps(features.first), count).squaredNorm();
      if (run.precision > 0) logs += static_cast<T>(count) * std::log(run.precision);
    });
    List<Doubled<T>> of_slots;
    for (const auto& slot : system().slots()) of_slots.push_back({gaps(slot.feature)});
    for (Index i = 0; i < system().rows().rows(); ++i) {
      const T gap = leading(system().fitted(i, of_slots.data()));
      squares += system().weight(i) * gap * gap;
    }
    return {squares / squared_scale, (logs - static_cast<T>(size()) * std::log(squared_scale)) / 2};
  }

 private:
  [[nodiscard]] const SparseSystem<T>& system() const { return posterior_->system(); }

  [[nodiscard]] static bool is_fixed(T precision) {
    return precision >= SparseSystem<T>::fixing_precision;
  }

  template <Class Value>
  [[nodiscard]] Vector<T> from_prior(const Value& value) const {
    Vector<T> values(size());
    system().prior().for_each_run([&](IndexRange features, const auto& run) {
      std::fill(values.data() + features.first, values.data() + features.end, value(run));
    });
    return values;
  }

  template <class V>
  void write_slots(const List<V>& values, Vector<T>& to) const {
    for (Index j = 0; const auto& slot : system().slots()) {
      const T value = leading(values[j++]);
      to(slot.feature) = is_fixed(slot.precision) ? 0 : value;
    }
  }

  /// `weights` come as standard normal noise.
  void perturb(T scale, const List<T>& row_noise, Vector<T>& weights) const {
    const SparseBatch<T>& rows = system().rows();
    List<Doubled<T>> side;
    side.make_room(system().size());
    for (const auto& slot : system().slots()) {
      side.push_back({std::sqrt(slot.precision) * weights(slot.feature)});
    }
    for (Index i = 0; i < rows.rows(); ++i) {
      const T noise = std::sqrt(system().weight(i)) * row_noise[i];
      for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
        side[rows.columns[k]].high += noise * rows.values[k];
      }
    }
    List<Doubled<T>> drawn;
    require("sample", posterior_->ask([&](const Solver& solver) {
      drawn = side;
      return solver.solve(drawn, 0).is_accurate();
    }));
    const List<Doubled<T>> means = posterior_->first_solver().mean();
    for (Index j = 0; j < drawn.size(); ++j) {
      drawn[j] = {leading(means[j]) + scale * leading(drawn[j])};
    }
    system().prior().for_each_run([&](IndexRange features, const auto& run) {
      const T spread = scale_keeping_zero(1 / std::sqrt(run.precision), scale);
      for (Index j = features.first; j < features.end; ++j) {
        weights(j) = run.mean + spread * weights(j);
      }
    });
    write_slots(drawn, weights);
  }

  [[nodiscard]] MaybeFault project_listed(const SparseBatch<T>& rows, T* means, T* forms) const {
    const MaybeFault fault =
        answer(rows, means, [&](const Solver& solver, const Queries<T>& queries) {
          return solver.project(queries, means, forms);
        });
    const auto is_finite = [](T form) { return std::isfinite(form); };
    return fault || std::all_of(forms, forms + rows.rows(), is_finite) ? fault : result_overflow;
  }

  /// Calls `ask(solver, queries)`, which sets the `means`, and adds the prior's part to them.
  template <Class Ask>
  [[nodiscard]] MaybeFault answer(const SparseBatch<T>& rows, T* means, const Ask& ask) const {
    if (const MaybeFault fault = check_affordable(rows.rows())) return fault;
    Queries<T> queries;
    queries.items.make_room(rows.values.size());
    List<T> offsets(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) {
      T magnitude = 0;
      for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
        const int slot = system().find(rows.columns[k]);
        const auto& run = system().prior().at(rows.columns[k]);
        if (is_fixed(run.precision)) continue;
        const auto own = static_cast<int>(system().size() + rows.columns[k]);
        queries.items.push_back({slot >= 0 ? slot : own, rows.values[k], run.precision});
        offsets[i] += slot >= 0 ? 0 : run.mean * rows.values[k];
        magnitude += rows.values[k] * rows.values[k] / (run.precision > 0 ? run.precision : 1);
      }
      if (!std::isfinite(magnitude)) return result_overflow;
      queries.end_group();
    }
    const MaybeFault fault = posterior_->ask([&](const Solver& one) { return ask(one, queries); });
    for (Index i = 0; !fault && i < rows.rows(); ++i) means[i] += offsets[i];
    return fault;
  }

  /// Past the fill limit, a batch may take a few minutes.
  [[nodiscard]] MaybeFault check_affordable(Index points) const {
    const Index most = std::max<Index>((Index{1} << 30) / (system().rows().values.size() + 1), 4);
    if (points <= most || posterior_->is_factored()) return std::nullopt;
    return Fault{Status::too_large, "the number of points", reported(points),
                 "the factor would pass the fill limit, so each variance takes a run of conjugate "
                 "gradients: use mean_function() or sample_function(), or batches of at most",
                 reported(most)};
  }

  Shared posterior_;
};

}  // namespace blr::detail
