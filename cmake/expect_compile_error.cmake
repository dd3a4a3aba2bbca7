# cmake -DSOURCE=<file> -DCOMPILE=<command;flags> -P expect_compile_error.cmake
# Passes if SOURCE fails to compile with the text of its first line, "// expect: <text>".
cmake_minimum_required(VERSION 3.21)

file(READ "${SOURCE}" code)
if(NOT code MATCHES "^// expect: ([^\r\n]+)")
  message(FATAL_ERROR "${SOURCE} must begin with \"// expect: <text>\".")
endif()
set(expected "${CMAKE_MATCH_1}")

execute_process(COMMAND ${COMPILE} "${SOURCE}" RESULT_VARIABLE failed ERROR_VARIABLE errors)
if(NOT failed)
  message(FATAL_ERROR "${SOURCE} compiled, but must not.")
endif()
string(FIND "${errors}" "${expected}" position)
if(position EQUAL -1)
  message(NOTICE "${errors}")
  message(FATAL_ERROR "The compiler's errors lack \"${expected}\".")
endif()
