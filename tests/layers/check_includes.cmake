# cmake -DROOT=<source folder> -P check_includes.cmake
# Holds every #include to the layers of docs/architecture.md.
cmake_minimum_required(VERSION 3.21)

# What each layer may include, besides itself, Eigen and the standard library. A layer is a folder
# of include/blr, with the header of the same name.
set(may_core omp.h)
set(may_linalg core)
set(may_distributions core linalg)
set(may_features core linalg distributions)
set(may_inference core linalg distributions)
set(may_models ${may_inference} features inference)
set(may_evidence ${may_models} models)
set(may_blr ${may_evidence} evidence)
set(may_io ${may_blr} blr unistd.h io.h fcntl.h sys/stat.h sys/xattr.h)
set(may_mpi ${may_io} io mpi.h)

file(GLOB_RECURSE headers RELATIVE "${ROOT}/include/blr" "${ROOT}/include/blr/*")
if(NOT headers)
  message(FATAL_ERROR "${ROOT}/include/blr holds no headers.")
endif()

foreach(header IN LISTS headers)
  string(REGEX MATCH "^[^/.]+" layer "${header}")
  if(NOT DEFINED may_${layer})
    message(SEND_ERROR "${header} is in no layer.")
    continue()
  endif()
  file(STRINGS "${ROOT}/include/blr/${header}" lines REGEX "^ *# *include")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^[^<\"]*[<\"]([^>\"]*).*" "\\1" included "${line}")
    string(REGEX REPLACE "^blr/([a-z_]+)(/[a-z_0-9]+)?\\.hpp$" "\\1" needed "${included}")
    if(NOT included MATCHES "^([a-z_]+|Eigen/[A-Za-z]+)$" AND NOT needed STREQUAL layer
       AND NOT needed IN_LIST may_${layer})
      message(SEND_ERROR "${header} must not include ${included}.")
    endif()
  endforeach()
endforeach()
