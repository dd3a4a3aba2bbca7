# What cpack makes of the install rules: blr-VERSION.tar.gz and libblr-dev_VERSION_all.deb.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME "blr-${PROJECT_VERSION}")
set(CPACK_PACKAGE_CONTACT "The blr authors" CACHE STRING "The maintainer of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION "A header-only C++20 library, with CMake and pkg-config files.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_SOURCE_IGNORE_FILES /build/ /[.]git/)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_NAME libblr-dev)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libeigen3-dev (>= 3.4)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS mpi-default-dev)
# The benchmarks' runner is the only compiled file that can be installed.
if(NOT BLR_BUILD_BENCHMARKS)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE all)
endif()
include(CPack)
