#include "kernels/cpu/sparse_rows.hpp"

#ifdef __x86_64__

#include <algorithm>
#include <cstring>

#include <immintrin.h>

#include "kernels/cpu/short_row.hpp"

namespace rondo::kernels {
namespace {

/// For each 8-bit mask, the numbers of its set bits, one a byte.
constexpr auto kSetBits = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t bit = kLanes; bit-- > 0;) {
      if ((mask >> bit & 1U) != 0) table[mask] = table[mask] << 8U | bit;
    }
  }
  return table;
}();

/// Appends the non-zeros of a row, writing up to a vector beyond them. Returns the new count.
RONDO_AVX2 std::size_t compress_row(const float* row, std::size_t size, float* values,
                                    std::uint8_t* columns, std::size_t count) {
  std::size_t j = 0;
  for (; j + kLanes <= size; j += kLanes) {
    const __m256 x = _mm256_loadu_ps(row + j);
    const int mask = _mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_setzero_ps(), _CMP_NEQ_UQ));
    const __m128i lanes = _mm_loadu_si64(&kSetBits[mask]);
    _mm256_storeu_ps(values + count, _mm256_permutevar8x32_ps(x, _mm256_cvtepu8_epi32(lanes)));
    const std::uint64_t numbers = kSetBits[mask] + j * 0x0101'0101'0101'0101;
    std::memcpy(columns + count, &numbers, sizeof numbers);
    count += _mm_popcnt_u32(mask);
  }
  for (; j < size; ++j) {
    values[count] = row[j];
    columns[count] = static_cast<std::uint8_t>(j);
    count += row[j] != 0 ? 1 : 0;
  }
  return count;
}

/// Compresses rows one after the other, and notes where each ends.
RONDO_AVX2 void compress_rows(MatrixView<const float> rows, float* values, std::uint8_t* columns,
                              std::uint32_t* starts) {
  std::size_t count = starts[0];
  for (std::size_t i = 0; i < rows.rows; ++i) {
    if (i + kLanes < rows.rows) prefetch_row(rows.row(i + kLanes), rows.columns);
    count = compress_row(rows.row(i), rows.columns, values, columns, count);
    starts[i + 1] = static_cast<std::uint32_t>(count);
  }
}

/// Asks for a matrix one cache line at a time.
class Prefetcher {
 public:
  explicit Prefetcher(MatrixView<float> matrix) : rest_(matrix) {}

  [[gnu::always_inline]] void next() {
    if (rest_.rows == 0) return;
    __builtin_prefetch(rest_.data + column_, 0, 2);
    column_ += 16;
    if (column_ < rest_.columns) return;
    column_ = 0;
    rest_ = rest_.slice_rows({1, rest_.rows});
  }

 private:
  MatrixView<float> rest_;
  std::size_t column_ = 0;
};

/// One block of the sparse rows, times a panel.
struct Block {
  const float* values;
  const std::uint8_t* columns;
  std::span<const std::uint32_t> starts;
  const float* panel;
  float* sums;
  const Upcoming& upcoming;
};

template <class Vector, std::size_t Count>
[[gnu::always_inline]] inline void accumulate_rows(const Block block) {
  Prefetcher first(block.upcoming[0]);
  Prefetcher second(block.upcoming[1]);
  auto* sums = reinterpret_cast<Vector*>(block.sums);
  for (std::size_t row = 0; row + 1 < block.starts.size(); ++row, sums += Count) {
    first.next();
    second.next();
    const std::size_t end = block.starts[row + 1];
    std::size_t entry = block.starts[row];
    if (entry == end) continue;
    Vector sum[Count];  // NOLINT(modernize-avoid-c-arrays): std::array drops its attributes.
#pragma GCC unroll 10
    for (std::size_t v = 0; v < Count; ++v) sum[v] = sums[v];
    for (; entry < end; ++entry) {
      const float x = block.values[entry];
      const Vector* from =
          reinterpret_cast<const Vector*>(block.panel) + block.columns[entry] * Count;
#pragma GCC unroll 10
      for (std::size_t v = 0; v < Count; ++v) sum[v] += x * from[v];
    }
#pragma GCC unroll 10
    for (std::size_t v = 0; v < Count; ++v) sums[v] = sum[v];
  }
}

template <std::size_t Count>
RONDO_AVX2 void accumulate_with_avx2(const Block& block) {
  accumulate_rows<__v8sf, Count>(block);
}

template <std::size_t Count>
[[gnu::target("avx512f,fma")]] void accumulate_with_avx512(const Block& block) {
  accumulate_rows<__v16sf, Count>(block);
}

template <std::size_t... Less>
constexpr auto kernels_by_width(std::index_sequence<Less...>) {
  return std::array{
      std::pair(&accumulate_with_avx2<Less + 1>, &accumulate_with_avx512<Less + 1>)...};
}

}  // namespace

void SparseRows::compress(const Operand& matrix) {
  const std::size_t rows = matrix.rows();
  const std::size_t depth = matrix.columns();
  values_.reset(rows * depth + kLanes);
  columns_.reset(rows * depth + kLanes);
  starts_.reset(rows * ceil_div(depth, size_.depth) + 1);
  upright_.reset(size_.depth * size_.depth);
  starts_[0] = 0;
  std::uint32_t* starts = starts_.data();
  const std::size_t rows_at_once = matrix.is_transposed ? size_.depth : rows;
  for (std::size_t k = 0; k < depth; k += size_.depth) {
    for (std::size_t i = 0; i < rows; i += rows_at_once) {
      const Operand part =
          matrix.part({i, std::min(rows, i + rows_at_once)}, {k, std::min(depth, k + size_.depth)});
      MatrixView<float> upright = part.stored;
      if (part.is_transposed) {
        upright = {upright_.data(), part.rows(), part.columns(), size_.depth};
        copy(part, {upright});
      }
      compress_rows(upright, values_.data(), columns_.data(), starts);
      starts += upright.rows;
    }
  }
}

void SparseRows::accumulate(std::size_t block, MatrixView<const float> panel,
                            MatrixView<float> sums, const Upcoming& upcoming) const {
  static constexpr auto kernels =
      kernels_by_width(std::make_index_sequence<kAvx2Panels.most_vectors>());
  const auto [narrow, wide] = kernels.at(sums.stride / size_.lanes - 1);
  (size_.lanes == kLanes ? narrow : wide)({values_.data(), columns_.data(),
                                           starts_.span().subspan(block * sums.rows, sums.rows + 1),
                                           panel.data, sums.data, upcoming});
}

}  // namespace rondo::kernels

#endif
