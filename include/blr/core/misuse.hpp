#pragma once

// Ends the declaration of an overload that exists only to tell a caller what is wrong, in the first
// line of the compiler's error. A requires-expression still finds such an overload, so generic
// code should ask InputFor and BatchFor.

#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 12)
#define BLR_MISUSE(reason) __attribute__((unavailable("blr: " reason)))
#else
#define BLR_MISUSE(reason) = delete
#endif
