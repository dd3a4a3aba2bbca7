// One of the two units of blr::compiled.

#define BLR_COMPILED_KERNELS template
#include "blr/blr.hpp"
#include "blr/compiled.hpp"
