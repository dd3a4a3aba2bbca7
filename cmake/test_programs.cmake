# How a folder of tests/ becomes a program and CTest tests.
find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)
find_path(BLR_BOOST_INCLUDE_DIR boost/math/distributions/normal.hpp REQUIRED)
include(Catch)

add_library(blr_test_support INTERFACE)
target_link_libraries(blr_test_support INTERFACE blr::compiled blr_warnings Threads::Threads)
target_include_directories(blr_test_support INTERFACE "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(blr_test_support SYSTEM INTERFACE "${BLR_BOOST_INCLUDE_DIR}")

# The tests read the data through a link, so that naming their folder compiles nothing again.
set(reference_link "${PROJECT_BINARY_DIR}/reference_data")
file(REMOVE "${reference_link}")
if(BLR_REFERENCE_DATA)
  file(CREATE_LINK "${BLR_REFERENCE_DATA}" "${reference_link}" SYMBOLIC)
endif()
target_compile_definitions(blr_test_support INTERFACE BLR_REFERENCE_DATA="${reference_link}"
  BLR_TEST_FIXTURES="${PROJECT_SOURCE_DIR}/tests/io/fixtures")

# Catch2 2 is one header. Its main is built here, for this processor and this standard library.
if(Catch2_VERSION VERSION_LESS 3)
  file(CONFIGURE OUTPUT catch_main.cpp
    CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(blr_catch STATIC EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp")
  target_link_libraries(blr_catch PUBLIC Catch2::Catch2 PRIVATE blr_unoptimized)
  target_compile_features(blr_catch PRIVATE cxx_std_20)
  set_target_properties(blr_catch PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
else()
  add_library(blr_catch INTERFACE)
  target_link_libraries(blr_catch INTERFACE Catch2::Catch2WithMain)
endif()

# A precompiled header serves one level of optimisation. With blr.hpp, it declares what
# blr::compiled holds.
foreach(level IN ITEMS optimized unoptimized)
  add_library(blr_test_${level} OBJECT EXCLUDE_FROM_ALL "${blr_empty_source}")
  target_link_libraries(blr_test_${level} PUBLIC blr_test_support blr_catch)
  target_precompile_headers(blr_test_${level} PRIVATE <Eigen/Dense> <blr/blr.hpp> <random> support/catch.hpp)
endforeach()
target_link_libraries(blr_test_unoptimized PUBLIC blr_unoptimized)

# Registers the program's [reference] cases. Catch2 2 complains if there are none, so look first.
function(blr_discover_tests program prefix)
  # CMake splits a case's name at ';' or an unpaired '['. Such a case must fail, not pass unrun.
  set(fail_if_unmatched FAIL_REGULAR_EXPRESSION "No test cases matched")
  catch_discover_tests(${program} TEST_SPEC "~[reference]" TEST_PREFIX "${prefix}"
    PROPERTIES ${fail_if_unmatched})

  get_target_property(sources ${program} SOURCES)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  string(COMPARE EQUAL "${BLR_REFERENCE_DATA}" "" data_is_missing)
  foreach(source IN LISTS sources)
    file(STRINGS "${source}" tagged_lines REGEX "\".*\\[reference\\].*\"")
    if(tagged_lines)
      catch_discover_tests(${program} TEST_SPEC "[reference]" TEST_PREFIX "${prefix}"
        PROPERTIES ${fail_if_unmatched} LABELS reference DISABLED ${data_is_missing})
      return()
    endif()
  endforeach()
endfunction()

# blr_add_test_folder(FOLDER [OPTIMIZED] [OWN_FLAGS] [EXCEPT FILE...])
# Makes the program test_FOLDER of tests/FOLDER/*_test.cpp, and a CTest test of each of its cases.
# It is one unit at -O0, since the kernels come optimised from blr::compiled.
#   OPTIMIZED  takes the build type's level in place of -O0.
#   OWN_FLAGS  does without the precompiled header, so that the caller may add compiler flags.
#   EXCEPT     leaves out these files of the folder.
function(blr_add_test_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIMIZED;OWN_FLAGS" "" EXCEPT)
  set(tests "${PROJECT_SOURCE_DIR}/tests")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${tests}" "${tests}/${folder}/*_test.cpp")
  list(FILTER sources INCLUDE REGEX "${BLR_TEST_FILTER}")
  foreach(file IN LISTS arg_EXCEPT)
    list(REMOVE_ITEM sources "${folder}/${file}")
  endforeach()
  list(TRANSFORM sources PREPEND "${tests}/")

  string(MAKE_C_IDENTIFIER test_${folder} program)
  add_executable(${program} ${sources})
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${program} PRIVATE blr_test_support blr_catch)
  set(level optimized)
  if(NOT arg_OPTIMIZED)
    set(level unoptimized)
    target_link_libraries(${program} PRIVATE blr_unoptimized)
  endif()
  if(NOT arg_OWN_FLAGS)
    target_precompile_headers(${program} REUSE_FROM blr_test_${level})
  endif()
  blr_discover_tests(${program} "${folder}/")
endfunction()
