# blr::compiled: the code that does not depend on a feature map, built once with the flags of the
# project that uses it. Nothing here is built unless something links it.
get_property(blr_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if(TARGET blr::compiled OR NOT "CXX" IN_LIST blr_languages)
  return()
endif()

set(blr_abi_folder "${CMAKE_CURRENT_BINARY_DIR}/blr_compiled")
file(MAKE_DIRECTORY "${blr_abi_folder}")
add_library(blr_compiled STATIC EXCLUDE_FROM_ALL
  "${CMAKE_CURRENT_LIST_DIR}/kernels.cpp" "${CMAKE_CURRENT_LIST_DIR}/models.cpp"
  "${CMAKE_CURRENT_LIST_DIR}/searches.cpp"
  "${blr_abi_folder}/blr_compiled_abi.hpp")
target_link_libraries(blr_compiled PUBLIC blr::blr)
target_include_directories(blr_compiled PUBLIC "${blr_abi_folder}")
set_target_properties(blr_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)

# A unit with other flags, such as OpenMP's, has another BLR_ABI and must use the headers alone. So
# that it can tell, the library's is read from a small object and written to a header.
add_library(blr_compiled_abi OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/abi.cpp")
target_link_libraries(blr_compiled_abi PRIVATE blr::blr)
target_compile_options(blr_compiled_abi PRIVATE $<TARGET_PROPERTY:blr_compiled,COMPILE_OPTIONS>)
target_compile_definitions(blr_compiled_abi
  PRIVATE $<TARGET_PROPERTY:blr_compiled,COMPILE_DEFINITIONS>)
add_custom_command(OUTPUT "${blr_abi_folder}/blr_compiled_abi.hpp"
  COMMAND "${CMAKE_COMMAND}" "-DOBJECT=$<TARGET_OBJECTS:blr_compiled_abi>"
          "-DHEADER=${blr_abi_folder}/blr_compiled_abi.hpp"
          -P "${CMAKE_CURRENT_LIST_DIR}/write_abi.cmake"
  DEPENDS blr_compiled_abi $<TARGET_OBJECTS:blr_compiled_abi> VERBATIM)

# Imported, so that a project may export targets that link it.
add_library(blr::compiled INTERFACE IMPORTED GLOBAL)
target_link_libraries(blr::compiled INTERFACE blr_compiled)
