include(CMakeFindDependencyMacro)
find_dependency(blr)
find_dependency(benchmark)
include("${CMAKE_CURRENT_LIST_DIR}/blr-bench-targets.cmake")
