#include <Eigen/Core>
#include <string>

#include "peers.hpp"

#ifdef BLR_HAS_OPENBLAS
#include "openblas.hpp"
#endif

namespace blr::bench::peers {

#ifdef BLR_HAS_OPENBLAS
namespace {
[[gnu::constructor]] void use_one_thread() { openblas_set_num_threads(1); }
}  // namespace
#endif

std::string versions() {
#ifdef EIGEN_VERSION_STRING
  std::string text = "Eigen " EIGEN_VERSION_STRING;
#else
  std::string text = "Eigen 3." + std::to_string(EIGEN_MAJOR_VERSION);
#endif
#ifdef BLR_HAS_OPENBLAS
  text += std::string("; ") + openblas_get_config();
#endif
#ifdef BLR_DLIB_VERSION
  text += "; dlib " BLR_DLIB_VERSION;
#endif
  return text;
}

}  // namespace blr::bench::peers
