# The target fuzz_load_run fuzzes the loader under ASan and UBSan, starting from the fixtures.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()
set(BLR_FUZZ_SECONDS 180 CACHE STRING "How long fuzz_load_run runs")

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_executable(fuzz_load EXCLUDE_FROM_ALL load_fuzzer.cpp)
target_link_libraries(fuzz_load PRIVATE blr_test_support blr_unoptimized)
target_compile_options(fuzz_load PRIVATE ${sanitizers} -UNDEBUG -gline-tables-only
  "-fsanitize-coverage-allowlist=${CMAKE_CURRENT_SOURCE_DIR}/coverage.txt")
target_link_options(fuzz_load PRIVATE ${sanitizers})

# No input is longer than 8 kB, so a block of 8 MB was allocated on the strength of a claim.
add_custom_target(fuzz_load_run
  COMMAND "${CMAKE_COMMAND}" -E make_directory corpus
  COMMAND fuzz_load -max_total_time=${BLR_FUZZ_SECONDS} -max_len=8192 -malloc_limit_mb=8
          -rss_limit_mb=1024 -timeout=10 -print_final_stats=1
          corpus "${PROJECT_SOURCE_DIR}/tests/io/fixtures"
  USES_TERMINAL VERBATIM)
