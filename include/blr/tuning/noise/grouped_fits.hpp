#pragma once

// WeightedFits for Terms with many levels of one grouping, which are eliminated as in the plain
// fit. A pass costs by the non-zeros, and no D × D matrix is formed. The coefficients are for the
// uncentred features.

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "blr/tuning/noise/grouped_mean.hpp"
#include "blr/tuning/noise/weighted_fits.hpp"
#include "blr/tuning/terms/read_levels.hpp"
#include "blr/tuning/terms/search.hpp"

namespace blr::inline BLR_ABI::detail {

/// The inputs of the used rows, with other targets and weights.
template <Real T>
class WorkingInputs final : public RowSource<T> {
 public:
  explicit WorkingInputs(const UsedRows<T>& rows) : rows_(rows) {}

  Vector<T> targets;
  Vector<T> weights;

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return true; }

  void read(Index first, Block<T> to, T* to_weights) const override {
    rows_.read_as_given(first, to, to_weights);
    std::copy_n(&targets(first), to.rows(), &to(0, rows_.size() - 1));
    std::copy_n(&weights(first), to.rows(), to_weights);
  }

 private:
  const UsedRows<T>& rows_;
};

template <Real T>
class GroupedFits final : public WeightedFits<T> {
 public:
  /// `inputs` holds the raw inputs and then the target. The plain prior is tuned again, in blocks.
  GroupedFits(const Terms& terms, Index grouping, const RowSource<T>& inputs,
              const TermsSettings<T>& settings, NoiseSetting<T> setting)
      : terms_(terms.for_learning()),
        grouping_(grouping),
        settings_(settings),
        setting_(std::move(setting)),
        rows_(inputs, {terms.input_size() + 1, false, false, setting_.weights_are_counts}),
        working_(rows_),
        data_(levels_of(inputs)),
        lengths_(data_->squares.head(terms.size()).cwiseSqrt()) {
    tune_data({});
    setting_.plain.precision = tuning_->priors;
    evidence_offset_ = setting_.plain.log_evidence - tuning_->log_evidence;
    targets_ = residuals(Vector<T>::Zero(terms.size()));
  }

  /// The last one.
  [[nodiscard]] const TermsTuning<T>& tuning() const { return *tuning_; }

  [[nodiscard]] const NoiseSetting<T>& setting() const override { return setting_; }
  [[nodiscard]] const UsedRows<T>& rows() const override { return rows_; }
  [[nodiscard]] Vector<T> lengths() const override { return lengths_; }

  [[nodiscard]] Vector<T> residuals(const Vector<T>& coefficients) const override {
    Vector<T> result(rows_.rows());
    Matrix<T> memory(panel_rows<T>, rows_.size());
    for (Index first = 0; first < rows_.rows(); first += panel_rows<T>) {
      const Index count = std::min(rows_.rows() - first, panel_rows<T>);
      const Block<T> block = block_at(memory.data(), count, rows_.size(), memory.rows());
      rows_.read_as_given(first, block, &result(first));
      std::copy_n(&block(0, rows_.size() - 1), count, &result(first));
      const auto take = [&](Index i, Index j, T value) {
        result(first + i) -= value * coefficients(j);
      };
      require(
          settings_.function,
          for_each_uncentred<T>(terms_, read_only(columns_of(block, 0, rows_.size() - 1)), take));
    }
    if (rows_.scales().size() > 0) result = result.cwiseProduct(rows_.scales());
    return result;
  }

  [[nodiscard]] T penalty(const Iterate<T>& at) const override {
    return prior_squares(priors_of(at.prior), at.coefficients);
  }

  void read(const Iterate<T>& at, const Vector<T>& offsets, const Vector<T>& weights) override {
    working_.targets = (targets_ - at.residuals) + offsets;
    working_.weights = weights;
    if (const Vector<T>& scales = rows_.scales(); scales.size() > 0) {
      working_.targets.array() /= scales.array();
      working_.weights.array() *= scales.array().square();
    }
    data_ = levels_of(working_);
  }

  [[nodiscard]] T misfit() const override { return misfit_within(*data_); }

  [[nodiscard]] TunedPrior<T> tune(T misfit, std::optional<bool> standardize) override {
    set_misfit_within(*data_, misfit);
    // A search that holds the scaling is closing in, so the last variances are the best start.
    tune_data(standardize ? tuning_->search.point : Vector<T>());
    const T flat = setting_.plain.flat_count;
    const T spare = setting_.count() - flat;
    T parameters = 1;
    for (const T own : tuning_->effective_parameters) parameters += own;
    return {tuning_->priors,
            tuning_->log_evidence + evidence_offset_,
            tuning_->solved.misfit() / spare,
            parameters,
            spare - tuning_->discount,
            flat,
            true,
            tuning_->status};
  }

  [[nodiscard]] Vector<T> posterior_mean(const TunedPrior<T>& prior) const override {
    Elimination<T> solved(*data_);
    if (!solved.solve(priors_of(prior))) raise(settings_.function, sums_overflow);
    return uncentred_mean(priors_of(prior), solved);
  }

  [[nodiscard]] Vector<T> fitted_variances(const TunedPrior<T>& /*prior*/) const override {
    return {};
  }

 private:
  static const TermPriors<T>& priors_of(const TunedPrior<T>& prior) {
    return std::get<TermPriors<T>>(prior.precision);
  }

  [[nodiscard]] std::shared_ptr<GroupedData<T>> levels_of(const RowSource<T>& inputs) const {
    auto data = read_levels<T>(settings_.function, terms_, grouping_, inputs, setting_.row_counts);
    if (!data) raise(settings_.function, sums_overflow);
    return std::make_shared<GroupedData<T>>(*std::move(data));
  }

  void tune_data(const Vector<T>& start) {
    tuning_.emplace(tune_terms(terms_, *data_, settings_, start));
    tuned_data_ = data_;
  }

  Terms terms_;
  Index grouping_;
  TermsSettings<T> settings_;
  NoiseSetting<T> setting_;
  UsedRows<T> rows_;
  WorkingInputs<T> working_;
  std::shared_ptr<GroupedData<T>> data_;
  std::shared_ptr<GroupedData<T>> tuned_data_;  // to which `tuning_` refers
  std::optional<TermsTuning<T>> tuning_;
  Vector<T> lengths_;
  Vector<T> targets_;
  T evidence_offset_ = 0;  // from the search's convention for flat directions to the model's
};

}  // namespace blr::detail
