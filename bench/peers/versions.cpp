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
  std::string missing;
  const auto add = [&](const char* name, const std::string& version) {
    (version.empty() ? missing : text) += "; " + (version.empty() ? name : version);
  };
#ifdef BLR_HAS_OPENBLAS
  add("OpenBLAS", openblas_get_config());
#else
  add("OpenBLAS", "");
#endif
#ifdef BLR_DLIB_VERSION
  add("dlib", "dlib " BLR_DLIB_VERSION);
#else
  add("dlib", "");
#endif
  add("mlpack", mlpack_version());
  add("CHOLMOD", cholmod_version());
  add("scikit-learn and NumPy", script_versions(Script::scikit_learn));
  add("statsmodels", script_versions(Script::statsmodels));
  add("R with mgcv, lme4, nlme and MASS", script_versions(Script::r));
  return missing.empty() ? text : text + ". Missing, so not timed:" + missing.substr(1);
}

}  // namespace blr::bench::peers
