# cmake -DSOURCE=<file> -DPROGRAM=<file> -DFOLDER=<scratch> -DGNUPLOT=<found> -P check_example.cmake
# Replays the transcript in an example's comments:
#   // $ NAME ARGUMENTS   runs the program;
#   // > LINE             it must succeed, print this whole line and draw its picture;
#   // ! TEXT             it must fail, with this in its message.
# Every line must also be printed when gnuplot is not to be found.
cmake_minimum_required(VERSION 3.21)

function(run prefix)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${FOLDER}"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output ENCODING UTF-8)
  string(REGEX REPLACE " +" " " output "\n${output}")
  string(REPLACE "\n " "\n" output "${output}")
  set(${prefix}_status "${status}" PARENT_SCOPE)
  set(${prefix}_output "${output}" PARENT_SCOPE)
endfunction()

function(expect prefix status text)
  string(FIND "${${prefix}_output}" "${text}" position)
  if(position EQUAL -1 OR NOT ${prefix}_status STREQUAL status)
    message(NOTICE "${${prefix}_output}")
    string(STRIP "${text}" text)
    message(FATAL_ERROR
      "\"${command}\" ended with ${${prefix}_status}; expected ${status} and \"${text}\".")
  endif()
endfunction()

file(STRINGS "${SOURCE}" transcript REGEX "^// [$>!] " ENCODING UTF-8)
if(NOT transcript MATCHES "^// [$] .*;// > ")
  message(FATAL_ERROR "${SOURCE} needs a \"// $ NAME\" line followed by \"// > OUTPUT\" lines.")
endif()

file(MAKE_DIRECTORY "${FOLDER}")
foreach(line IN LISTS transcript)
  string(SUBSTRING "${line}" 5 -1 text)
  string(REGEX REPLACE " +" " " text "${text}")
  if(line MATCHES "^// [$]")
    set(command "${text}")
    separate_arguments(arguments UNIX_COMMAND "${command}")
    list(POP_FRONT arguments)
    run(plain "${PROGRAM}" ${arguments})
    run(no_gnuplot "${CMAKE_COMMAND}" -E env "PATH=${FOLDER}" "${PROGRAM}" ${arguments})
  elseif(line MATCHES "^// >")
    expect(plain 0 "\n${text}\n")
    expect(no_gnuplot 0 "\n${text}\n")
    if(GNUPLOT)
      expect(plain 0 "\npicture: ")
    endif()
  else()
    expect(plain 1 "${text}")
  endif()
endforeach()
