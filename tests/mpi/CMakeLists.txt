# The ranks talk through shared memory only, and mpirun starts them on this machine.
find_package(MPI REQUIRED COMPONENTS CXX)
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none)

function(blr_add_mpi_test name ranks)
  add_test(NAME mpi/${name} COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  set_tests_properties(mpi/${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 120)
endfunction()

add_executable(test_mpi all_reduce.cpp)
target_link_libraries(test_mpi PRIVATE blr_test_support blr_catch blr_unoptimized blr::mpi)
foreach(ranks RANGE 1 4)
  blr_add_mpi_test(${ranks}_ranks ${ranks} $<TARGET_FILE:test_mpi> --order decl)
endforeach()

# Under mpirun the example must print what it prints alone.
if(BLR_BUILD_EXAMPLES)
  set(source "${PROJECT_SOURCE_DIR}/examples/last_layer.cpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  file(STRINGS "${source}" lines REGEX "^// > ")
  list(TRANSFORM lines REPLACE "^// > " "")
  list(TRANSFORM lines REPLACE " " " +")
  list(JOIN lines "\n.*" expected)
  blr_add_mpi_test(last_layer 3 $<TARGET_FILE:example_last_layer>)
  set_tests_properties(mpi/last_layer PROPERTIES
    PASS_REGULAR_EXPRESSION "ranks: +3\n.*${expected}" FAIL_REGULAR_EXPRESSION "(^|\n)error:")
endif()
