find_package(benchmark 1.7 REQUIRED)
find_package(dlib QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)

set(BLR_BENCH_FLAGS "-O2" CACHE STRING "Flags of the code that calls blr")
set(BLR_BENCH_NATIVE_FLAGS "-O3;-march=native" CACHE STRING "Flags of the peers and the probes")
set(BLR_PEER_PREFIX "" CACHE PATH "A conda prefix with the peers, which blr itself never sees")
find_library(openblas openblas HINTS "${BLR_PEER_PREFIX}/lib" NO_CACHE)

# The runner has no Eigen in it, so programs built with any -m flags can link it.
add_library(blr_bench_runner STATIC
  runner/comparison.cpp runner/hardware.cpp runner/options.cpp runner/regression.cpp
  runner/run.cpp runner/table.cpp)
add_library(blr::bench ALIAS blr_bench_runner)
set_target_properties(blr_bench_runner PROPERTIES EXPORT_NAME bench)
target_include_directories(blr_bench_runner
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_options(blr_bench_runner PRIVATE -O2)
target_link_libraries(blr_bench_runner
  PUBLIC blr::blr benchmark::benchmark PRIVATE $<BUILD_INTERFACE:blr_warnings>)
set_source_files_properties(runner/hardware.cpp PROPERTIES
  COMPILE_OPTIONS "${BLR_BENCH_NATIVE_FLAGS};-ffp-contract=fast")

# A package of its own, so that blr's stays header-only and free of Google Benchmark.
if(BLR_INSTALL)
  set(bench_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/blr-bench")
  install(DIRECTORY include/blr TYPE INCLUDE)
  install(TARGETS blr_bench_runner EXPORT blr-bench-targets)
  install(EXPORT blr-bench-targets NAMESPACE blr:: DESTINATION "${bench_package_dir}")
  install(FILES blr-bench-config.cmake DESTINATION "${bench_package_dir}")
endif()

# Shared, with hidden symbols: in one image the linker would keep a single copy of each inline
# Eigen function, whatever instruction set and version it was built for.
file(GLOB peer_sources CONFIGURE_DEPENDS peers/*.cpp)
add_library(blr_bench_peers SHARED ${peer_sources})
set_target_properties(blr_bench_peers PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(blr_bench_peers PUBLIC include peers)
# For blr's normal variates alone: linking blr::blr would bring its Eigen.
set_source_files_properties(peers/eigen_thompson.cpp peers/cholmod.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
target_compile_features(blr_bench_peers PUBLIC cxx_std_20)
target_compile_definitions(blr_bench_peers PRIVATE NDEBUG)
target_compile_options(blr_bench_peers PRIVATE ${BLR_BENCH_NATIVE_FLAGS})
target_link_libraries(blr_bench_peers PRIVATE blr_warnings)
# GCC 12 finds these in its own AVX-512 intrinsics, wherever Eigen inlines them.
target_compile_options(blr_bench_peers PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
if(BLR_PEER_PREFIX AND EXISTS "${BLR_PEER_PREFIX}/include/eigen3")
  target_include_directories(blr_bench_peers SYSTEM PRIVATE "${BLR_PEER_PREFIX}/include/eigen3")
else()
  target_link_libraries(blr_bench_peers PRIVATE Eigen3::Eigen)
endif()
# Before dlib, which then calls the same BLAS.
if(openblas)
  # As a flag, since CMake warns of a prefix that hides dlib's BLAS, which here is the intent.
  cmake_path(GET openblas PARENT_PATH openblas_folder)
  target_link_libraries(blr_bench_peers PRIVATE "-Wl,${openblas},-rpath,${openblas_folder}")
  target_compile_definitions(blr_bench_peers PRIVATE BLR_HAS_OPENBLAS)
endif()
find_path(cereal cereal/cereal.hpp HINTS "${BLR_PEER_PREFIX}/include" NO_CACHE)
if(NOT BLR_PEER_PREFIX OR NOT EXISTS "${BLR_PEER_PREFIX}/include/mlpack.hpp")
  message(STATUS "mlpack is left out: BLR_PEER_PREFIX does not hold it")
elseif(NOT openblas OR NOT cereal)
  message(STATUS "mlpack is left out: it needs OpenBLAS and cereal")
else()
  set_source_files_properties(peers/mlpack.cpp PROPERTIES
    COMPILE_DEFINITIONS "BLR_HAS_MLPACK;ARMA_DONT_USE_WRAPPER;ARMA_NO_DEBUG"
    COMPILE_OPTIONS "-isystem;${BLR_PEER_PREFIX}/include")
endif()
target_compile_definitions(blr_bench_peers PRIVATE
  "BLR_PEER_PYTHON=\"$<$<BOOL:${BLR_PEER_PREFIX}>:${BLR_PEER_PREFIX}/bin/>python3\""
  "BLR_PEER_SCRIPTS=\"${CMAKE_CURRENT_SOURCE_DIR}/peers\"")
find_path(cholmod_folder cholmod.h PATH_SUFFIXES suitesparse NO_CACHE)
find_library(cholmod cholmod NO_CACHE)
if(cholmod_folder AND cholmod)
  set_source_files_properties(peers/cholmod.cpp PROPERTIES
    COMPILE_DEFINITIONS BLR_HAS_CHOLMOD COMPILE_OPTIONS "-isystem;${cholmod_folder}")
  target_link_libraries(blr_bench_peers PRIVATE "${cholmod}")
endif()
if(dlib_FOUND)
  target_link_libraries(blr_bench_peers PRIVATE dlib::dlib)
  target_compile_definitions(blr_bench_peers PRIVATE "BLR_DLIB_VERSION=\"${dlib_VERSION}\"")
endif()

# blr is timed as most users build it: plain -O2, whatever the build type.
function(blr_add_benchmark name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE ${BLR_BENCH_FLAGS})
  target_link_libraries(${name} PRIVATE blr::bench blr_warnings)
endfunction()

file(GLOB job_sources CONFIGURE_DEPENDS jobs/*.cpp)
blr_add_benchmark(blr_bench ${job_sources})
target_link_libraries(blr_bench PRIVATE blr_bench_peers
  $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_compile_definitions(blr_bench PRIVATE "BLR_TWIN_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
# Each unit compiles the kernels again, so the jobs share one, but for the largest and malloc.
set_target_properties(blr_bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(jobs/feature_maps.cpp jobs/heap.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
get_target_property(eigen_folder Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
configure_file(twins/twin.sh.in twin.sh @ONLY)

blr_add_benchmark(blr_bench_own_map own_map.cpp)
