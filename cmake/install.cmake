# The headers, and the files that make find_package(blr) work.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/blr")
write_basic_package_version_file(blr-config-version.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/blr TYPE INCLUDE)
install(TARGETS blr EXPORT blr-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT blr-targets NAMESPACE blr:: DESTINATION "${package_dir}")
install(FILES cmake/blr-config.cmake cmake/blr-find-eigen.cmake
              "${PROJECT_BINARY_DIR}/blr-config-version.cmake"
        DESTINATION "${package_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/blr")
