# The headers, and the files that make find_package(blr) and pkg-config work.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/blr")
write_basic_package_version_file(blr-config-version.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/blr TYPE INCLUDE)
install(TARGETS blr EXPORT blr-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT blr-targets NAMESPACE blr:: DESTINATION "${package_dir}")
install(FILES cmake/blr-config.cmake cmake/blr-find-eigen.cmake
              "${PROJECT_BINARY_DIR}/blr-config-version.cmake"
        DESTINATION "${package_dir}")
install(DIRECTORY cmake/compiled DESTINATION "${package_dir}")

# Paths are relative to the file's own folder, so that the prefix can move.
file(RELATIVE_PATH include_from_pkgconfig
  "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/blr.pc.in blr.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/blr.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")

install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/blr")
