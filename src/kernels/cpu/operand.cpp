#include "kernels/cpu/operand.hpp"

#ifdef __x86_64__

#include <immintrin.h>

namespace rondo::kernels {
namespace {

RONDO_AVX2 void transpose_8x8(const float* from, std::size_t from_stride, float* to,
                              std::size_t to_stride) {
  for (std::size_t half = 0; half < kLanes; half += 4) {
    const float* in = from + half;
    const __m256 a = _mm256_loadu2_m128(in + 4 * from_stride, in);
    const __m256 b = _mm256_loadu2_m128(in + 5 * from_stride, in + from_stride);
    const __m256 c = _mm256_loadu2_m128(in + 6 * from_stride, in + 2 * from_stride);
    const __m256 d = _mm256_loadu2_m128(in + 7 * from_stride, in + 3 * from_stride);
    const __m256 ab_low = _mm256_unpacklo_ps(a, b);
    const __m256 ab_high = _mm256_unpackhi_ps(a, b);
    const __m256 cd_low = _mm256_unpacklo_ps(c, d);
    const __m256 cd_high = _mm256_unpackhi_ps(c, d);
    float* out = to + half * to_stride;
    _mm256_storeu_ps(out, _mm256_shuffle_ps(ab_low, cd_low, 0x44));
    _mm256_storeu_ps(out + to_stride, _mm256_shuffle_ps(ab_low, cd_low, 0xEE));
    _mm256_storeu_ps(out + 2 * to_stride, _mm256_shuffle_ps(ab_high, cd_high, 0x44));
    _mm256_storeu_ps(out + 3 * to_stride, _mm256_shuffle_ps(ab_high, cd_high, 0xEE));
  }
}

RONDO_AVX2 void transpose(MatrixView<const float> from, MatrixView<float> to) {
  const std::size_t rows = from.rows / kLanes * kLanes;
  const std::size_t columns = from.columns / kLanes * kLanes;
  for (std::size_t i = 0; i < rows; i += kLanes) {
    for (std::size_t j = 0; j < columns; j += kLanes) {
      transpose_8x8(&from(i, j), from.stride, &to(j, i), to.stride);
    }
  }
  for (std::size_t i = 0; i < from.rows; ++i) {
    for (std::size_t j = i < rows ? columns : 0; j < from.columns; ++j) to(j, i) = from(i, j);
  }
}

RONDO_AVX2 void copy_rows(MatrixView<const float> from, MatrixView<float> to) {
  // A panel's rows are too short to be worth a call to memcpy each.
  for (std::size_t i = 0; i < from.rows; ++i) {
    std::size_t j = 0;
    for (; j + kLanes <= from.columns; j += kLanes) {
      _mm256_storeu_ps(&to(i, j), _mm256_loadu_ps(&from(i, j)));
    }
    for (; j < from.columns; ++j) to(i, j) = from(i, j);
  }
}

}  // namespace

void copy(const Operand& from, const Operand& to) {
  if (from.is_transposed == to.is_transposed) return copy_rows(from.stored, to.stored);
  transpose(from.stored, to.stored);
}

}  // namespace rondo::kernels

#endif
