#pragma once

// The Fortran entry points, which every OpenBLAS build has; its C headers move between packages.

#include <bit>
#include <cmath>
#include <type_traits>

namespace blr::bench::peers {

template <class T>
using Syrk = void(const char* triangle, const char* transpose, const int* n, const int* k,
                  const T* alpha, const T* a, const int* lda, const T* beta, T* c, const int* ldc);
template <class T>
using Gemv = void(const char* transpose, const int* m, const int* n, const T* alpha, const T* a,
                  const int* lda, const T* x, const int* incx, const T* beta, T* y,
                  const int* incy);
template <class T>
using Potrf = void(const char* triangle, const int* n, T* a, const int* lda, int* info);

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
char* openblas_get_config();
void openblas_set_num_threads(int threads);

Syrk<float> ssyrk_;
Syrk<double> dsyrk_;
Gemv<float> sgemv_;
Gemv<double> dgemv_;
Potrf<float> spotrf_;
Potrf<double> dpotrf_;

void dpotri_(const char* triangle, const int* n, double* a, const int* lda, int* info);
void dtrtri_(const char* triangle, const char* diagonal, const int* n, double* a, const int* lda,
             int* info);
void dtpqrt_(const int* m, const int* n, const int* l, const int* block, double* a, const int* lda,
             double* b, const int* ldb, double* t, const int* ldt, double* work, int* info);
}
// NOLINTEND(readability-identifier-naming)

/// For tpqrt: the fastest power of two at each of the standard shapes.
inline int reflector_block(int width) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::sqrt(2 * width))));
}

/// The routine for this scalar.
template <class Scalar>
constexpr auto routine(auto* for_float, auto* for_double) {
  if constexpr (std::is_same_v<Scalar, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

}  // namespace blr::bench::peers
