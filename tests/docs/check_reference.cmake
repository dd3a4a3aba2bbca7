# cmake -DROOT=<source folder> -P check_reference.cmake
# docs/reference.md must give every public name, and no call or type that is not public.
cmake_minimum_required(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/public_names.cmake")

file(GLOB_RECURSE headers "${ROOT}/include/blr/*.hpp")
public_names("${headers}" public)

# A name is given if it stands anywhere in the code of the page.
file(READ "${ROOT}/docs/reference.md" page)
string(REGEX REPLACE "[][;]" " " page "${page}")
string(REGEX MATCHALL "`[^`]+`" code "${page}")
string(REGEX MATCHALL "[A-Za-z_][A-Za-z0-9_]*" documented "${code}")

set(missing ${public})
list(REMOVE_ITEM missing ${documented})
if(missing)
  list(JOIN missing " " missing)
  message(SEND_ERROR "Add these to docs/reference.md, or move them to blr::detail: ${missing}")
endif()

# An entry is the name with which a piece of code in the first column of a table begins.
string(REGEX MATCHALL "\n\\| [^|\n]+" cells "${page}")
string(REGEX MATCHALL "`[^`]+`" entries "${cells}")
list(TRANSFORM entries REPLACE "^`([A-Za-z_]*::|\\.)*([A-Za-z0-9_]*).*" "\\2")
list(REMOVE_ITEM entries ${public} operator "")
# The type of a prior has no public name, so its member is not found.
list(REMOVE_ITEM entries with_flat_intercept)
if(entries)
  list(JOIN entries " " entries)
  message(SEND_ERROR "docs/reference.md has entries that are not public names: ${entries}")
endif()
