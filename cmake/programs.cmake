# Settings for the project's own tests, examples and benchmarks. None reaches a user of blr::blr.
option(BLR_WARNINGS_AS_ERRORS "Treat warnings in blr's own programs as errors" OFF)

set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

add_library(blr_warnings INTERFACE)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(blr_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow $<$<BOOL:${BLR_WARNINGS_AS_ERRORS}>:-Werror>)
endif()

# For programs that take longer to optimise than to run.
add_library(blr_unoptimized INTERFACE)
target_compile_options(blr_unoptimized INTERFACE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)

# The source of a target that exists only for its precompiled header.
set(blr_empty_source "${PROJECT_BINARY_DIR}/empty.cpp")
file(CONFIGURE OUTPUT "${blr_empty_source}" CONTENT "")
