// Compiles the 16-bit integer product for AVX2 with FMA. It defines the vector types and
// operations that algorithm.hpp lists at its top, and then includes that file.
#ifdef __x86_64__

#include <bit>

#include <immintrin.h>

#include "core/bfloat16.hpp"
#include "kernels/cpu/operand.hpp"

#define RONDO_FIXED_ISA avx2
#define RONDO_FIXED_TARGET RONDO_AVX2

namespace rondo::kernels::fixed::avx2 {
namespace {

using Floats = __m256;
using Words = __v8su;

constexpr std::size_t kWidth = 8;
constexpr std::size_t kRun = 256;
constexpr std::size_t kTileRows = 3;  // 3 × 32 sums take twelve registers.

/// Returns a mask of the first `count` lanes.
RONDO_AVX2 inline __m256i lanes_below(std::size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

RONDO_AVX2 inline Words load(const BFloat16* values, std::size_t count) {
  if (count >= 2 * kWidth)
    return Words(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(values)));
  const __m256i whole =
      _mm256_maskload_epi32(reinterpret_cast<const int*>(values), lanes_below(count / 2));
  if (count % 2 == 0) return Words(whole);
  const __m256i last = _mm256_set1_epi32(std::bit_cast<std::uint16_t>(values[count - 1]));
  return Words(whole | (last & (lanes_below(count / 2 + 1) ^ lanes_below(count / 2))));
}

RONDO_AVX2 inline Floats load(const float* values, std::size_t count) {
  return count >= kWidth ? _mm256_loadu_ps(values) : _mm256_maskload_ps(values, lanes_below(count));
}

RONDO_AVX2 inline void store(Floats x, float* values, std::size_t count) {
  count >= kWidth ? _mm256_storeu_ps(values, x)
                  : _mm256_maskstore_ps(values, lanes_below(count), x);
}

RONDO_AVX2 inline void store(Words x, BFloat16* values, std::size_t count) {
  const __m128i narrow =
      _mm_packus_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
  count >= kWidth ? __builtin_memcpy(static_cast<void*>(values), &narrow, sizeof narrow)
                  : __builtin_memcpy(static_cast<void*>(values), &narrow, 2 * count);
}

RONDO_AVX2 inline Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
RONDO_AVX2 inline Floats maximum(Floats floor, Floats x) { return _mm256_max_ps(floor, x); }
RONDO_AVX2 inline Floats fmadd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

RONDO_AVX2 inline float sum_of_lanes(Floats x) {
  x += _mm256_permute2f128_ps(x, x, 1);
  x += _mm256_permute_ps(x, 0x4E);
  return x[0] + x[1];
}

RONDO_AVX2 inline void interleave(Words evens, Words odds, Words* result) {
  result[0] = __builtin_shufflevector(evens, odds, 0, 8, 1, 9, 2, 10, 3, 11);
  result[1] = __builtin_shufflevector(evens, odds, 4, 12, 5, 13, 6, 14, 7, 15);
}

/// The full tile needs all sixteen registers, so two of the y are memory operands. This is assembly
/// because, given intrinsics, g++ would load those into registers too, and spill sums.
template <std::size_t Vectors>
RONDO_AVX2 inline void multiply_add(const std::int32_t* x, const Words* y, Words* sums) {
  Words products;
  if constexpr (Vectors == 4) {
    asm("vpmaddwd %6, %5, %4; vpaddd %4, %0, %0\n"
        "vpmaddwd %7, %5, %4; vpaddd %4, %1, %1\n"
        "vpmaddwd %8, %5, %4; vpaddd %4, %2, %2\n"
        "vpmaddwd %9, %5, %4; vpaddd %4, %3, %3"
        : "+x"(sums[0]), "+x"(sums[1]), "+x"(sums[2]), "+x"(sums[3]), "=&x"(products)
        : "x"(_mm256_set1_epi32(*x)), "x"(y[0]), "x"(y[1]), "m"(y[2]), "m"(y[3]));
  } else {
    for (std::size_t v = 0; v < Vectors; ++v)
      sums[v] += Words(_mm256_madd_epi16(_mm256_set1_epi32(*x), __m256i(y[v])));
  }
}

}  // namespace
}  // namespace rondo::kernels::fixed::avx2

#include "kernels/cpu/fixed/algorithm.hpp"

#endif
