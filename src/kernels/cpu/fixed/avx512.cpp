// Compiles the 16-bit integer product for AVX-512 with VNNI. It defines the vector types and
// operations that algorithm.hpp lists at its top, and then includes that file.
#ifdef __x86_64__

#include <algorithm>

#include <immintrin.h>

#include "core/bfloat16.hpp"

#define RONDO_FIXED_ISA avx512
#define RONDO_FIXED_TARGET [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi2,fma")]]

namespace rondo::kernels::fixed::avx512 {
namespace {

using Floats = __m512;
using Words = __v16su;

constexpr std::size_t kWidth = 16;
constexpr std::size_t kRun = 512;
constexpr std::size_t kTileRows = 14;  // 14 × 32 sums take 28 registers.
/// The unmasked forms of some intrinsics make g++ 12 warn of an uninitialised value.
constexpr __mmask16 kAllLanes = 0xFFFF;

/// Returns a mask of the first `count` lanes.
RONDO_FIXED_TARGET inline __mmask32 lanes_below(std::size_t count) {
  return _bzhi_u32(~0U, static_cast<unsigned>(std::min<std::size_t>(count, 32)));
}

RONDO_FIXED_TARGET inline Words load(const BFloat16* values, std::size_t count) {
  return Words(count >= 2 * kWidth ? _mm512_loadu_si512(values)
                                   : _mm512_maskz_loadu_epi16(lanes_below(count), values));
}

RONDO_FIXED_TARGET inline Floats load(const float* values, std::size_t count) {
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>(lanes_below(count)), values);
}

RONDO_FIXED_TARGET inline void store(Floats x, float* values, std::size_t count) {
  _mm512_mask_storeu_ps(values, static_cast<__mmask16>(lanes_below(count)), x);
}

RONDO_FIXED_TARGET inline void store(Words x, BFloat16* values, std::size_t count) {
  _mm256_mask_storeu_epi16(values, static_cast<__mmask16>(lanes_below(count)),
                           _mm512_maskz_cvtepi32_epi16(kAllLanes, __m512i(x)));
}

RONDO_FIXED_TARGET inline Floats square_root(Floats x) {
  return _mm512_maskz_sqrt_ps(kAllLanes, x);
}
RONDO_FIXED_TARGET inline Floats maximum(Floats floor, Floats x) {
  return _mm512_maskz_max_ps(kAllLanes, floor, x);
}
RONDO_FIXED_TARGET inline Floats fmadd(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}

RONDO_FIXED_TARGET inline float sum_of_lanes(Floats x) {
  const __m256 half = __builtin_shufflevector(x, x, 0, 1, 2, 3, 4, 5, 6, 7) +
                      __builtin_shufflevector(x, x, 8, 9, 10, 11, 12, 13, 14, 15);
  __m128 quarter = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
  quarter += _mm_movehl_ps(quarter, quarter);
  return quarter[0] + quarter[1];
}

RONDO_FIXED_TARGET inline void interleave(Words evens, Words odds, Words* result) {
  result[0] =
      __builtin_shufflevector(evens, odds, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  result[1] = __builtin_shufflevector(evens, odds, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
                                      30, 15, 31);
}

/// This is assembly because, given the intrinsic, g++ 12 would copy each sum to another register
/// and back.
template <std::size_t Vectors>
RONDO_FIXED_TARGET inline void multiply_add(const std::int32_t* x, const Words* y, Words* sums) {
  const __m512i broadcast = _mm512_set1_epi32(*x);
#pragma GCC unroll 2
  for (std::size_t v = 0; v < Vectors; ++v)
    asm("vpdpwssd %2, %1, %0" : "+v"(sums[v]) : "v"(broadcast), "v"(y[v]));
}

}  // namespace
}  // namespace rondo::kernels::fixed::avx512

#include "kernels/cpu/fixed/algorithm.hpp"

#endif
