#include <memory>

#include "peers.hpp"

#ifdef BLR_DLIB_VERSION
#include <dlib/svm/rls.h>
#endif

namespace blr::bench::peers {

Contenders<Regression<double>> dlib_rls([[maybe_unused]] double forgetting) {
#ifdef BLR_DLIB_VERSION
  const auto prepare = [forgetting](const Regression<double>& data) {
    const auto state = std::make_shared<dlib::rls>(forgetting, 1 / data.prior_precision);
    return Task{[state, &data] {
                  const double* row = data.row_major.data();
                  for (const double target : data.targets) {
                    state->train(dlib::mat(row, data.size.features), target);
                    row += data.size.features;
                  }
                },
                [state] { return to_answer(state->get_w()); }};
  };
  return {{"dlib-rls", prepare}};
#else
  return {};
#endif
}

}  // namespace blr::bench::peers
