#pragma once

// From a tuning and its model to what the user is told.

#include <limits>
#include <utility>

#include "blr/tuning/terms/search.hpp"
#include "blr/tuning/terms/terms_fit.hpp"
#include "blr/tuning/tuned_model.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real Scalar, Real T>
TermFit<Scalar> report_term(const char* function, const TunedTerms<T>& tuning, Index k,
                            T noise_variance) {
  const TermPrior<T>& term = tuning.priors.terms[k];
  const Index count = term.variances.size();
  const auto variance = [&](Index m) {
    return tuning.is_zero[term.parameter + m] ? 0 : term.variances(m) * noise_variance;
  };
  TermFit<Scalar> result{std::numeric_limits<Scalar>::infinity(),
                         static_cast<Scalar>(tuning.effective_parameters[k]),
                         Vector<Scalar>(count)};
  if (term.is_line) result.covariance.resize(2, 2);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; term.is_line && j < count; ++j) {
      result.covariance(i, j) =
          static_cast<Scalar>(T{0} + term.basis(i, 0) * term.basis(j, 0) * variance(0) +
                              term.basis(i, 1) * term.basis(j, 1) * variance(1));
    }
    result.variances(i) = term.is_line ? result.covariance(i, i) : static_cast<Scalar>(variance(i));
    require(function, check_no_overflow("a prior variance", result.variances(i)));
  }
  if (count > 0) result.prior_variance = result.variances(0);
  return result;
}

/// The model has learnt the rows under the tuned prior.
template <Real Scalar, Class Model, Real T>
TermsFit<Model, Scalar> report_terms(const char* function, Model model,
                                     const TunedTerms<T>& tuning) {
  const T noise_variance = finish_noise<Scalar>(function, state_of(model), tuning.discount);
  const T log_evidence = reported_evidence(state_of(model), tuning.log_evidence);
  std::vector<TermFit<Scalar>> terms;
  T freedom = 0;
  for (Index k = 0; k < tuning.priors.terms.size(); ++k) {
    terms.push_back(report_term<Scalar>(function, tuning, k, noise_variance));
    freedom += tuning.effective_parameters[k];
  }
  return {std::move(model),
          static_cast<Scalar>(noise_variance),
          static_cast<Scalar>(freedom),
          static_cast<Scalar>(log_evidence),
          tuning.status,
          std::move(terms)};
}

}  // namespace blr::detail
