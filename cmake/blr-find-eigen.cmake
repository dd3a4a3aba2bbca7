# Provides Eigen3::Eigen, or says why not in blr_eigen_problem. The installed package uses it too.
set(blr_eigen_problem "")
if(NOT TARGET Eigen3::Eigen)
  # No version range is accepted by the package files of both Eigen 3.4 and Eigen 5.
  find_package(Eigen3 QUIET NO_MODULE)
  if(NOT Eigen3_FOUND)
    set(blr_eigen_problem
        "blr needs Eigen 3.4 or later: install it, or add its prefix to CMAKE_PREFIX_PATH.")
  elseif(Eigen3_VERSION VERSION_LESS 3.4)
    set(blr_eigen_problem "blr needs Eigen 3.4 or later, but ${Eigen3_DIR} has ${Eigen3_VERSION}.")
  endif()
endif()
