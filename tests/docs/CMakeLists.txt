file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/*.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set(script "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}")

add_custom_command(OUTPUT snippets.cpp
  COMMAND ${script} -DOUTPUT=snippets.cpp -P "${CMAKE_CURRENT_SOURCE_DIR}/extract_snippets.cmake"
  DEPENDS extract_snippets.cmake ${pages} VERBATIM)
add_executable(test_docs snippets.cpp)
target_link_libraries(test_docs PRIVATE blr_test_support blr_unoptimized blr_catch)
target_precompile_headers(test_docs REUSE_FROM blr_test_unoptimized)
# The source is generated, so it is not for clang-tidy.
set_target_properties(test_docs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
catch_discover_tests(test_docs TEST_PREFIX "docs/")

foreach(check IN ITEMS links reference)
  add_test(NAME docs/${check}
    COMMAND ${script} -P "${CMAKE_CURRENT_SOURCE_DIR}/check_${check}.cmake")
endforeach()
