#pragma once

// A refusal for size names the model that can do the job.

#include <string>

#include "blr/core/checks.hpp"

namespace blr::inline BLR_ABI::detail {

/// Adds a last clause. Without exceptions there is no message, and strings stay out of the program.
inline Fault with_advice(Fault fault, [[maybe_unused]] const char* advice) {
#if defined(__cpp_exceptions)
  fault.about = advice;
  fault.remark = [](const void* about) { return std::string(static_cast<const char*>(about)); };
#endif
  return fault;
}

inline constexpr const char* sparse_advice =
    ", so if most features of a row are 0, use SparseRegression or fit_sparse";

/// For a model that takes `most` features.
inline MaybeFault check_feature_count(Index count, Index least, Index most) {
  const MaybeFault fault = check_count("the number of features", count, least, most);
  if (status_of(fault) != Status::too_large) return fault;
  if (count > max_sparse_dimension) {
    return with_advice(*fault, ", so give SparseRegression fewer, as HashedFeatures does");
  }
  if (count > max_wide_dimension) return with_advice(*fault, sparse_advice);
  return with_advice(*fault,
                     ", so use WideRegression or fit_wide if the rows are few, and "
                     "SparseRegression or fit_sparse if most features of a row are 0");
}

}  // namespace blr::detail
