set(BLR_REFERENCE_DATA "" CACHE PATH "The folder of published data for the [reference] tests")
if(NOT BLR_REFERENCE_DATA)
  message(STATUS "BLR_REFERENCE_DATA is not set: CTest will list the [reference] tests as not run")
elseif(NOT IS_DIRECTORY "${BLR_REFERENCE_DATA}")
  message(FATAL_ERROR "BLR_REFERENCE_DATA is ${BLR_REFERENCE_DATA}, which is not a folder.")
endif()
set(BLR_TEST_FILTER "." CACHE STRING "Build only the files of tests/ that match this expression")

include("${PROJECT_SOURCE_DIR}/cmake/test_programs.cmake")

# These must cover the optimised code of kernels that they instantiate, or run long simulations.
set(optimized_folders simd batch/dense distributions tuning/ridge)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  */*_test.cpp */*/*_test.cpp */CMakeLists.txt)
list(FILTER folders INCLUDE REGEX "${BLR_TEST_FILTER}")
list(TRANSFORM folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES folders)
if(NOT TARGET blr::mpi)
  message(STATUS "MPI was not found: tests/mpi is left out")
  list(REMOVE_ITEM folders mpi)
endif()
foreach(folder IN LISTS folders)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  elseif(folder IN_LIST optimized_folders)
    blr_add_test_folder(${folder} OPTIMIZED)
  else()
    blr_add_test_folder(${folder})
  endif()
endforeach()

# The firmware example on this machine, which also shows that <blr/blr.hpp> needs neither
# exceptions nor RTTI.
if("firmware/" MATCHES "${BLR_TEST_FILTER}")
  add_executable(firmware "${PROJECT_SOURCE_DIR}/examples/firmware/main.cpp")
  target_link_libraries(firmware PRIVATE blr::blr blr_warnings blr_unoptimized)
  target_compile_options(firmware PRIVATE
    $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-fno-exceptions -fno-rtti>)
  add_test(NAME firmware COMMAND firmware)
endif()

add_executable(float_soak EXCLUDE_FROM_ALL soak/float_soak.cpp)
target_link_libraries(float_soak PRIVATE blr_test_support)

# Each of compile_errors/*.cpp must be refused with the text that its first line gives.
if(NOT MSVC)
  set(include_dirs "$<TARGET_PROPERTY:blr,INTERFACE_INCLUDE_DIRECTORIES>")
  set(compile "${CMAKE_CXX_COMPILER}" ${CMAKE_CXX20_STANDARD_COMPILE_OPTION} -fsyntax-only
      "-I${CMAKE_CURRENT_SOURCE_DIR}" "-I$<JOIN:${include_dirs},$<SEMICOLON>-I>")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" compile_errors/*.cpp)
  list(FILTER sources INCLUDE REGEX "${BLR_TEST_FILTER}")
  list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_test(NAME compile_errors/${name}
      COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DCOMPILE=${compile}"
              -P "${PROJECT_SOURCE_DIR}/cmake/expect_compile_error.cmake")
  endforeach()
endif()
