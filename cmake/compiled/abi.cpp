// The name of this function tells write_abi.cmake the library's BLR_ABI.

#include "blr/core/build.hpp"

extern "C" void BLR_JOIN(BLR_JOIN(blr_compiled_for_, BLR_ABI), _end)();
extern "C" void BLR_JOIN(BLR_JOIN(blr_compiled_for_, BLR_ABI), _end)() {}
