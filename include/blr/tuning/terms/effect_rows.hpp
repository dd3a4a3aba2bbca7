#pragma once

#include <algorithm>

#include "blr/features/feature_reader.hpp"
#include "blr/features/terms/terms.hpp"
#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The features of one term at some inputs, with zeros for all others. Its arguments must outlive
/// it.
template <Real T, std::same_as<Terms> Map, BatchFor<Map> X>
class EffectRows final : public RowSource<T> {
 public:
  EffectRows(const char* function, const Map& terms, Index term, const X& inputs)
      : function_(function), terms_(terms), term_(term), inputs_(make_reader(inputs, false)) {
    require(function, read_features(terms, inputs).check_shape());
  }

  [[nodiscard]] Index rows() const override { return inputs_.rows(); }

  void read(Index first, Block<T> to, T* /*weights*/) const override {
    to.setZero();
    const TermInfo& term = terms_.info(term_);
    evaluate(first, columns_of(to, term.first, term.size));
  }

  /// For a sparse model. A term with levels takes O(1) a row.
  void list_rows(SparseBatch<T>& to) const {
    const TermInfo& term = terms_.info(term_);
    for (Index first = 0; first < rows(); first += rows_per_read) {
      const Index count = std::min(rows_per_read, rows() - first);
      const Matrix<T> inputs = read_inputs(first, term.levels.empty() ? 0 : count);
      Matrix<T> dense(count, term.levels.empty() ? term.size : 0);
      if (dense.size() > 0) evaluate(first, block_at(dense.data(), count, term.size, count));
      to.append(count, [&](const auto& take) {
        for (Index j = 0; j < dense.size(); ++j) take(j % count, term.first + j / count, dense(j));
        require(function_,
                in_batch(for_each_uncentred<T>(terms_, whole(inputs), take, term_), first));
      });
    }
  }

  template <Class Take>
  [[nodiscard]] static bool try_project(ConstTriangleView<T> /*factor*/, const Take& /*take*/) {
    return false;
  }

 private:
  static ConstBlock<T> whole(const Matrix<T>& matrix) {
    return block_at(matrix.data(), matrix.rows(), matrix.cols(), matrix.rows());
  }

  [[nodiscard]] Matrix<T> read_inputs(Index first, Index count) const {
    Matrix<T> inputs(count, terms_.input_size());
    if (count == 0) return inputs;
    require(function_, inputs_.read(first, block_at(inputs.data(), count, inputs.cols(), count)));
    for (const Index column : terms_.info(term_).columns) {
      for (Index i = 0; i < count; ++i) {
        if (const MaybeFault fault = check_finite("X", inputs(i, column))) {
          raise(function_, fault->at(first + i, column));
        }
      }
    }
    return inputs;
  }

  void evaluate(Index first, Block<T> to) const {
    const Matrix<T> inputs = read_inputs(first, to.rows());
    require(function_, in_batch(evaluate_term<T>(terms_, term_, whole(inputs), to), first));
  }

  const char* function_;
  const Terms& terms_;
  Index term_;
  ReaderOf<X> inputs_;
};

}  // namespace blr::detail
