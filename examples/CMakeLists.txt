file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(blr_example_support STATIC ${support_sources})
target_link_libraries(blr_example_support PUBLIC blr::compiled blr_warnings PRIVATE blr_unoptimized)
target_include_directories(blr_example_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(blr_example_support
  PUBLIC BLR_EXAMPLE_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_precompile_headers(blr_example_support
  PRIVATE <Eigen/Dense> <blr/blr.hpp> <iostream> <random>)

find_program(BLR_GNUPLOT gnuplot DOC "If found, the examples' tests also demand their pictures")

# Started without mpirun, Open MPI would launch a daemon and probe the network.
set(blr_one_rank
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self)

# NAME.cpp makes the program example_NAME and the test examples/NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} "${source}")
  target_link_libraries(example_${name} PRIVATE blr_example_support)
  if(name STREQUAL "last_layer" AND TARGET blr::mpi)
    target_link_libraries(example_${name} PRIVATE blr::mpi)
    target_compile_definitions(example_${name} PRIVATE BLR_EXAMPLE_MPI)
  endif()
  # Most do their heavy work in blr::compiled, and would take longer to optimise than to run.
  if(NOT name MATCHES "last_layer|thompson_bandit")
    target_link_libraries(example_${name} PRIVATE blr_unoptimized)
    target_precompile_headers(example_${name} REUSE_FROM blr_example_support)
  endif()
  # In the C locale, gnuplot warns that it has no degree sign.
  string(REGEX MATCH "^5_" is_from_textbook "${name}")
  set(group other)
  if(is_from_textbook)
    set(group textbook)
  endif()
  list(APPEND run_${group}
    COMMAND "${CMAKE_COMMAND}" -E env LC_CTYPE=C.UTF-8 ${blr_one_rank} $<TARGET_FILE:example_${name}>
    COMMAND "${CMAKE_COMMAND}" -E echo)
  if(BLR_BUILD_TESTS)
    add_test(NAME examples/${name}
      COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DPROGRAM=$<TARGET_FILE:example_${name}>"
              "-DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/checks/${name}" "-DGNUPLOT=${BLR_GNUPLOT}"
              -P "${PROJECT_SOURCE_DIR}/cmake/check_example.cmake")
    set_tests_properties(examples/${name} PROPERTIES ENVIRONMENT "${blr_one_rank}")
  endif()
endforeach()

set(pictures "${PROJECT_BINARY_DIR}/pictures")
file(MAKE_DIRECTORY "${pictures}")
foreach(group IN ITEMS textbook other)
  add_custom_target(blr_${group}_examples ${run_${group}} WORKING_DIRECTORY "${pictures}"
    COMMENT "Running the ${group} examples" USES_TERMINAL VERBATIM)
endforeach()
add_custom_target(blr_examples_run)
add_dependencies(blr_examples_run blr_textbook_examples blr_other_examples)
