set(BLR_REFERENCE_DATA "" CACHE PATH "The folder of published data for the [reference] tests")
if(NOT BLR_REFERENCE_DATA)
  message(STATUS "BLR_REFERENCE_DATA is not set: CTest will list the [reference] tests as not run")
elseif(NOT IS_DIRECTORY "${BLR_REFERENCE_DATA}")
  message(FATAL_ERROR "BLR_REFERENCE_DATA is ${BLR_REFERENCE_DATA}, which is not a folder.")
endif()

find_package(Catch2 REQUIRED)
find_path(BLR_BOOST_INCLUDE_DIR boost/math/distributions/normal.hpp REQUIRED)
include(Catch)

# What every test program shares. Its precompiled header leaves out blr, which changes often.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(blr_test_support OBJECT "${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp")
target_link_libraries(blr_test_support PUBLIC blr::blr blr_warnings Catch2::Catch2WithMain)
target_include_directories(blr_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(blr_test_support SYSTEM PUBLIC "${BLR_BOOST_INCLUDE_DIR}")
target_compile_definitions(blr_test_support PUBLIC BLR_REFERENCE_DATA="${BLR_REFERENCE_DATA}")
target_precompile_headers(blr_test_support PRIVATE <Eigen/Dense> <random> support/catch.hpp)
find_package(Threads REQUIRED)
target_link_libraries(blr_test_support PUBLIC Threads::Threads)

# CMake splits a case's name at ';' or an unpaired '['. Such a case must fail, not pass unrun.
set(fail_if_unmatched FAIL_REGULAR_EXPRESSION "No test cases matched")

# Registers a program's [reference] cases. Catch2 2 complains if there are none, so look first.
function(blr_add_reference_tests program prefix)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  string(COMPARE EQUAL "${BLR_REFERENCE_DATA}" "" data_is_missing)
  foreach(source IN LISTS ARGN)
    file(STRINGS "${source}" tagged_lines REGEX "\".*\\[reference\\].*\"")
    if(tagged_lines)
      catch_discover_tests(${program} TEST_SPEC "[reference]" TEST_PREFIX "${prefix}"
        PROPERTIES ${fail_if_unmatched} LABELS reference DISABLED ${data_is_missing})
      return()
    endif()
  endforeach()
endfunction()

# <folder>/*_test.cpp make the program test_<folder>, and each of its cases is a CTest test.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.cpp)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "models/heap_test.cpp is left out: it needs the linker option --wrap")
  list(REMOVE_ITEM test_sources models/heap_test.cpp)
endif()
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
if(NOT BLR_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders examples)
endif()
foreach(folder IN LISTS folders)
  set(sources ${test_sources})
  list(FILTER sources INCLUDE REGEX "^${folder}/")
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE blr_test_support)
  if(NOT folder STREQUAL "models")
    target_precompile_headers(test_${folder} REUSE_FROM blr_test_support)
  endif()
  catch_discover_tests(test_${folder} TEST_SPEC "~[reference]" TEST_PREFIX "${folder}/"
    PROPERTIES ${fail_if_unmatched})
  blr_add_reference_tests(test_${folder} "${folder}/" ${sources})
endforeach()

# Each translation unit compiles the kernels anew, so these folders are one unit each, except where
# every file must stand alone, as for linting. The many model types go unoptimised, for the same
# reason; the kernel and accuracy tests cover the optimised code.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set_target_properties(test_evidence test_features test_inference test_models
    PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_compile_options(test_models PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
target_link_options(test_models PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--wrap=malloc>)

# The firmware example on this machine, which also shows that <blr/blr.hpp> needs neither
# exceptions nor RTTI.
add_executable(firmware "${PROJECT_SOURCE_DIR}/examples/firmware/main.cpp")
target_link_libraries(firmware PRIVATE blr::blr blr_warnings)
target_compile_options(firmware PRIVATE
  $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0 -fno-exceptions -fno-rtti>)
add_test(NAME firmware COMMAND firmware)

add_executable(float_soak EXCLUDE_FROM_ALL soak/float_soak.cpp)
target_link_libraries(float_soak PRIVATE blr::blr blr_warnings)
target_include_directories(float_soak PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")

if(TARGET test_examples)
  target_link_libraries(test_examples PRIVATE blr_example_support)
endif()

# Each of compile_errors/*.cpp must be refused with the text that its first line gives.
if(NOT MSVC)
  set(include_dirs "$<TARGET_PROPERTY:blr,INTERFACE_INCLUDE_DIRECTORIES>")
  set(compile "${CMAKE_CXX_COMPILER}" ${CMAKE_CXX20_STANDARD_COMPILE_OPTION} -fsyntax-only
      "-I${CMAKE_CURRENT_SOURCE_DIR}" "-I$<JOIN:${include_dirs},$<SEMICOLON>-I>")
  file(GLOB sources CONFIGURE_DEPENDS compile_errors/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_test(NAME compile_errors/${name}
      COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DCOMPILE=${compile}"
              -P "${PROJECT_SOURCE_DIR}/cmake/expect_compile_error.cmake")
  endforeach()
endif()
