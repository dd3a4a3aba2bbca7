#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>

#include "blr/batch/dense/projection.hpp"
#include "blr/models/extend.hpp"
#include "blr/models/learner.hpp"
#include "blr/state/dense/factor_state.hpp"
#include "blr/state/dense/moments.hpp"
#include "blr/state/symmetric.hpp"

namespace blr::inline BLR_ABI {
namespace detail {
struct Summarizer;
}  // namespace detail

/// All that a regression needs of its data, with no prior, in O(D²) memory for any number of rows.
/// Fill it with `update` and `update_batch`; give it to a model's `update`, or to `fit`.
template <Real Scalar, FeatureMap Map>
class Summary : public detail::Learner<Scalar, Map, detail::SummaryState<Scalar, fixed_size<Map>>> {
  using T = Wide<Scalar>;

 public:
  Summary() requires std::default_initializable<Map> : Summary(Map()) {}
  explicit Summary(Map map) : Summary("Summary", std::move(map)) {}

  /// From sums made elsewhere over `count` unweighted rows: ΦᵀΦ, Φᵀy and yᵀy, with the column of
  /// ones in Φ if the map has an intercept. O(D³). Moments that no data could give are an error.
  /// Sums of products hold only half the digits of their rows, so subtract large offsets first: it
  /// is an error if their rounding hides a signal. A residual is never put below that rounding.
  template <class Derived, Numbers Cross>
  [[nodiscard]] static Summary from_moments(Map map, const Eigen::EigenBase<Derived>& gram,
                                            const Cross& cross, T target_squares,
                                            std::int64_t count) {
    constexpr const char* function = "Summary::from_moments";
    constexpr const char* rule = "it must equal the number of features,";
    Summary summary(std::move(map));
    const Index size = summary.size();
    detail::require(function, detail::check_size("the size of ΦᵀΦ", gram.rows(), rule, size));
    detail::require(function, detail::check_is_vector("Φᵀy", cross));
    detail::require(function, detail::check_size("the size of Φᵀy", detail::as_eigen(cross).size(),
                                                 rule, size));
    detail::require(function, detail::check_not_negative("the count", static_cast<T>(count)));
    detail::require(function, detail::check_finite("yᵀy", target_squares));

    Matrix<T> moments(size + 1, size + 1);
    moments.topLeftCorner(size, size) = detail::symmetric_part<T, Dynamic>(function, "ΦᵀΦ", gram);
    detail::copy_vector(cross, &moments(0, size));
    detail::require(function, detail::check_all_finite("Φᵀy", moments.col(size).head(size)));
    moments(size, size) = target_squares;
    moments.row(size) = moments.col(size).transpose().eval();

    const T epsilon = std::max({detail::rounding_of<T, typename Derived::Scalar>,
                                detail::rounding_of<T, detail::ElementOf<Cross>>});
    const auto rows = static_cast<T>(count);
    if (has_intercept<Map> && std::abs(moments(0, 0) - rows) > epsilon * rows) {
      detail::raise(function, {Status::out_of_range, "ΦᵀΦ(0, 0)", moments(0, 0),
                               "with an intercept it must equal the count,", rows});
    }
    const Matrix<T> equivalent =
        detail::rows_with_moments(function, moments, count, has_intercept<Map>, epsilon);
    detail::require(function, summary.state().learn(detail::MatrixSource<T>(equivalent),
                                                    detail::RowCounts<T>(count)));
    return summary;
  }

  /// Adds the rows of `other`, in O(D³). Shards merge, in any order, to the summary of all their
  /// rows. A map that compares unequal, or gives other features at learnt inputs, is an error.
  void merge(const Summary& other) {
    if (&other == this) return merge(Summary(other));
    this->learn_summary("merge", other);
  }

  /// This summary on a map that starts with the same features, and has more. They count as zero in
  /// the rows so far. O(D²). Errors: a map that is no larger, or whose first features are seen to
  /// differ.
  template <FeatureMap Larger>
  [[nodiscard]] Summary<Scalar, Larger> extended(Larger map) const {
    return detail::extend<Summary<Scalar, Larger>>(*this, std::move(map));
  }

 private:
  friend detail::Access;
  friend detail::Summarizer;

  Summary(Map map, detail::SummaryState<Scalar, fixed_size<Map>> state)
      : Summary::Learner(std::move(map), std::move(state)) {}

  Summary(const char* function, Map map) : Summary::Learner(function, std::move(map)) {}
};

}  // namespace blr
