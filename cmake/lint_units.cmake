# The units that .ci/tidy reads from compile_commands.json. They are never built. Most of
# clang-tidy's time goes on the templates that a unit instantiates, so there are few of them.

function(blr_add_lint_unit name code)
  set(source "${PROJECT_BINARY_DIR}/${name}/unit.cxx")
  file(CONFIGURE OUTPUT "${source}" CONTENT "${code}" @ONLY)
  string(MAKE_C_IDENTIFIER "lint_${name}" target)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

# Every header, also one that no program includes.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.hpp)
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" code ${headers})
blr_add_lint_unit(include/blr "${code}" blr::blr $<TARGET_NAME_IF_EXISTS:blr::mpi>)

# Each example has a main, so it goes in a namespace, after all the headers that it includes.
# One that includes a header on a condition stays a unit of its own.
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
set(includes "")
set(code "")
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  file(STRINGS "${source}" directives REGEX "^#")
  if(NOT directives MATCHES "#if")
    list(APPEND includes ${directives})
    string(APPEND code "namespace example_${name} {\n#include \"${source}\"\n}  // NOLINT\n")
    set_target_properties(example_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
blr_add_lint_unit(examples "${includes}\n${code}" blr_example_support)

# The sources that only a Cortex-M4F can run, with the headers of its compiler.
set(processor -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard)
execute_process(COMMAND arm-none-eabi-g++ ${processor} -xc++ -E -v /dev/null
  OUTPUT_QUIET ERROR_VARIABLE search_list COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "/[^ \n]*/arm-none-eabi/include[^ \n]*" arm_headers "${search_list}")
add_library(lint_firmware OBJECT EXCLUDE_FROM_ALL
  examples/firmware/costs.cpp examples/firmware/startup.cpp)
target_link_libraries(lint_firmware PRIVATE blr::blr)
target_include_directories(lint_firmware SYSTEM PRIVATE ${arm_headers})
target_compile_options(lint_firmware
  PRIVATE --target=arm-none-eabi ${processor} -nostdinc++ -fno-exceptions)
