# cmake -DOBJECT=<abi.cpp, compiled> -DHEADER=<file to write> -P write_abi.cmake
set(pattern "blr_compiled_for_([A-Za-z0-9_]+)_end")
file(STRINGS "${OBJECT}" symbols REGEX "${pattern}")
string(REGEX MATCH "${pattern}" symbol "${symbols}")
file(WRITE "${HEADER}" "#define BLR_COMPILED_FOR_${CMAKE_MATCH_1} 1\n")
