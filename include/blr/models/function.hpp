#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/list_features.hpp"
#include "blr/features/local/local_sum.hpp"
#include "blr/features/single_input.hpp"
#include "blr/features/sparse_features.hpp"
#include "blr/rows/sparse_panel.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// A batch that could not be one input: a vector for a map of numbers, a matrix for one of vectors.
template <class X, class Map>
concept PlainlyBatchFor = BatchFor<X, Map> &&
    (!InputFor<X, Map> || (EigenDense<X> && X::IsVectorAtCompileTime == 0));

template <class X, class Map>
concept PlainlyInputFor = InputFor<X, Map> && !PlainlyBatchFor<X, Map>;

/// Whether T holds one input without rounding it.
template <class T, class X>
concept HoldsInput = std::same_as<T, long double> || !(std::same_as<X, long double> || requires {
  requires std::same_as < ElementOf<X>,
  long double > ;
});

/// Throws the reason why a result at one input is not finite.
template <FeatureMap Map, Real Scalar>
[[noreturn]] BLR_COLD void blame_query(const char* function, const Scalar* features, Index size) {
  raise(function, find_bad_feature<Map>(features, size, 1).value_or(result_overflow));
}

}  // namespace detail

/// f(x) = φ(x)ᵀθ for fixed weights θ, in O(D), or in O(non-zeros) for a local basis. It holds
/// copies, so it outlives its model. An input or a result that is not finite is an error.
template <Real Scalar, FeatureMap Map>
class Function {
  using T = Wide<Scalar>;
  static constexpr int size = fixed_size<Map>;
  static constexpr const char* name = "Function";
  static constexpr bool is_local = detail::HasLocalBasis<Map> && !detail::is_inline_size(size);
  using LocalSum = detail::LocalSum<T, Map>;

 public:
  Function(Map map, Vector<T, size> weights) : map_(std::move(map)), weights_(std::move(weights)) {
    detail::require(
        name, detail::check_size("the number of weights", weights_.size(),
                                 "it must equal the number of features,", feature_count(map_)));
    if constexpr (is_local) local_ = LocalSum::if_quicker(map_, weights_.data());
  }

  [[nodiscard]] Vector<Scalar, size> weights() const { return weights_.template cast<Scalar>(); }

  template <detail::PlainlyInputFor<Map> X = detail::BracedInput<Map, Scalar>>
  [[nodiscard]] Scalar operator()(const X& x) const {
    if constexpr (detail::ListsInput<Map, X> && !detail::is_inline_size(size)) {
      detail::SparseRow<T> row(0);
      detail::require(name, detail::list_one<T>(map_, x, row));
      T sum = 0;
      for (Index k = 0; k < row.values.size(); ++k) sum += row.values[k] * weights_(row.columns[k]);
      const auto value = static_cast<Scalar>(sum);
      if (!std::isfinite(value)) detail::raise(name, detail::result_overflow);
      return value;
    }
    if constexpr (is_local && detail::HoldsInput<T, X>) {
      if (local_) {
        T sum = 0;
        detail::require(name, local_->at_one(x, weights_.data(), sum));
        if (std::isfinite(static_cast<Scalar>(sum))) return static_cast<Scalar>(sum);
      }
    }
    detail::Scratch<T> memory(weights_.size());
    detail::require(name, detail::evaluate_one(map_, x, memory.data()));
    const Eigen::Map<const Vector<T, size>> features(memory.data(), weights_.size());
    const auto value = static_cast<Scalar>(features.dot(weights_));
    if (!std::isfinite(value)) detail::blame_query<Map>(name, memory.data(), weights_.size());
    return value;
  }

  template <detail::PlainlyBatchFor<Map> X>
  [[nodiscard]] Vector<Scalar> operator()(const X& inputs) const {
    return batch(inputs);
  }

  /// The value at each input.
  template <BatchFor<Map> X = detail::BracedBatch<Map, Scalar>>
  [[nodiscard]] Vector<Scalar> batch(const X& inputs) const {
    const auto reader = detail::read_features(map_, inputs);
    detail::require(name, reader.check_shape());
    Vector<Scalar> values(reader.rows());
    if constexpr (detail::ListsFeatures<decltype(reader), Map>) {
      if (add_up_non_zeros(reader, values)) return values;
      detail::SparseBatch<T> rows;
      const T largest = std::numeric_limits<T>::max();
      detail::require(name, detail::list_batch<Map, decltype(reader), T>(reader, weights_.size(),
                                                                         nullptr, largest, rows));
      detail::raise(name, detail::result_overflow);
    }
    if constexpr (is_local && detail::HoldsInputs<T, decltype(reader)>) {
      if (local_) {
        detail::require(name, local_->at_each(reader, weights_.data(), values.data()));
        if (values.allFinite()) return values;
      }
    }
    const auto multiply = [&](Index first, const Block<T>& features) -> MaybeFault {
      auto part = values.segment(first, features.rows());
      part = (features * weights_).template cast<Scalar>();
      if (part.allFinite()) return std::nullopt;
      return detail::find_bad_features<Map>(detail::read_only(features), first)
          .value_or(detail::result_overflow);
    };
    detail::require(name, detail::for_each_feature_block<T>(reader, weights_.size(),
                                                            {0, values.size()}, multiply));
    return values;
  }

 private:
  /// False if a value is not finite.
  template <detail::ListsFeatures<Map> Reader>
  bool add_up_non_zeros(const Reader& reader, Vector<Scalar>& values) const {
    const Index height = detail::sparse_panel_rows(weights_.size());
    for (Index first = 0; first < values.size(); first += height) {
      Vector<T> sums = Vector<T>::Zero(std::min(height, values.size() - first));
      detail::require(name, detail::for_each_non_zero<T, Map>(
                                reader, weights_.size(), {first, first + sums.size()},
                                [&](Index i, Index j, T x) { sums(i) += x * weights_(j); }));
      values.segment(first, sums.size()) = sums.template cast<Scalar>();
    }
    return values.allFinite();
  }

  [[no_unique_address]] Map map_;
  Vector<T, size> weights_;
  [[no_unique_address]] std::conditional_t<is_local, std::shared_ptr<const LocalSum>, std::tuple<>>
      local_;
};

}  // namespace blr
