#include "kernels/cpu/live_columns.hpp"

#ifdef __x86_64__

#include <atomic>
#include <bit>
#include <cstring>

#include <immintrin.h>

#include "core/parallel.hpp"

#define RONDO_AVX512 [[gnu::target("avx512f,avx512bw,popcnt")]]

namespace rondo::kernels {
namespace {

using ColumnBlock = LiveColumns::Block;
constexpr std::size_t kBlockColumns = LiveColumns::kBlock;

/// Threads may mark the same blocks at once.
RONDO_AVX512 void mark_non_zeros(MatrixView<const BFloat16> matrix, std::span<ColumnBlock> blocks) {
  constexpr std::size_t rows_at_once = 32;
  for (std::size_t first = 0; first < matrix.rows; first += rows_at_once) {
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      const std::atomic_ref mask(blocks[b].mask);
      const std::uint32_t unknown = blocks[b].inside & ~mask.load(std::memory_order_relaxed);
      if (unknown == 0) continue;
      __m512i bits = _mm512_setzero_si512();
      for (std::size_t i = first; i < std::min(first + rows_at_once, matrix.rows); ++i)
        bits |= _mm512_maskz_loadu_epi16(unknown, &matrix(i, b * kBlockColumns));
      const std::uint32_t found = _mm512_test_epi16_mask(bits, _mm512_set1_epi16(0x7FFF));
      if (found != 0) mask.fetch_or(found, std::memory_order_relaxed);
    }
  }
}

RONDO_AVX512 void gather_columns(std::span<const ColumnBlock> blocks, const BFloat16* whole,
                                 BFloat16* live) {
  for (const ColumnBlock& block : blocks) {
    _mm512_storeu_si512(live,
                        _mm512_permutexvar_epi16(_mm512_loadu_si512(block.sources.data()),
                                                 _mm512_maskz_loadu_epi16(block.inside, whole)));
    whole += kBlockColumns;
    live += std::popcount(block.mask);
  }
}

RONDO_AVX512 void scatter_columns(std::span<const ColumnBlock> blocks, const BFloat16* live,
                                  BFloat16* whole) {
  for (const ColumnBlock& block : blocks) {
    _mm512_mask_storeu_epi16(
        whole, block.inside,
        _mm512_maskz_permutexvar_epi16(block.mask, _mm512_loadu_si512(block.places.data()),
                                       _mm512_loadu_si512(live)));
    whole += kBlockColumns;
    live += std::popcount(block.mask);
  }
}

RONDO_AVX512 void scatter_columns(std::span<const ColumnBlock> blocks, const float* live,
                                  float* whole) {
  for (const ColumnBlock& block : blocks) {
    for (const unsigned half : {0U, 16U}) {
      const auto mask = static_cast<__mmask16>(block.mask >> half);
      _mm512_mask_storeu_ps(whole + half, static_cast<__mmask16>(block.inside >> half),
                            _mm512_maskz_expand_ps(mask, _mm512_loadu_ps(live)));
      live += std::popcount(mask);
    }
    whole += kBlockColumns;
  }
}

}  // namespace

void LiveColumns::take_all(std::size_t columns) { count_ = columns_ = columns; }

std::size_t LiveColumns::count_live() const {
  std::size_t count = 0;
  for (const Block& block : blocks_) count += std::popcount(block.mask);
  return round_up(std::max<std::size_t>(count, 1), kBlock);
}

void LiveColumns::find(const Tensor& matrix) {
  take_all(matrix.columns);
  blocks_.resize(ceil_div(columns_, kBlock));
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b].mask = 0;
    blocks_[b].inside = ~0U >> (kBlock - std::min(kBlock, columns_ - b * kBlock));
  }
  // A few rows settle it for a dense matrix.
  const auto are_too_many = [&] { return 6 * count_live() > 5 * columns_; };
  const MatrixView<const BFloat16> values = matrix.as<const BFloat16>();
  const std::size_t few = std::min<std::size_t>(values.rows, 24);
  mark_non_zeros(values.slice_rows({0, few}), blocks_);
  if (are_too_many()) return;
  parallel_for(values.rows - few, 128,
               [&](Range rows) { mark_non_zeros(values.slice_rows(rows.moved_by(few)), blocks_); });
  if (are_too_many()) return;

  std::size_t spare = count_ = count_live();
  for (const Block& block : blocks_) spare -= std::popcount(block.mask);
  for (Block& block : blocks_) {
    for (; spare > 0 && block.mask != block.inside; --spare) block.mask |= block.mask + 1;
    std::uint16_t place = 0;
    for (std::uint16_t column = 0; column < kBlock; ++column) {
      block.sources[place] = column;
      block.places[column] = place;
      place = static_cast<std::uint16_t>(place + (block.mask >> column & 1U));
    }
  }
}

Tensor LiveColumns::matrix_in(Buffer<std::byte>& storage, Precision precision,
                              std::size_t rows) const {
  return tensor_in(storage, precision, rows, round_up(count_, kBlock) + kBlock)
      .slice_columns({0, count_});
}

void LiveColumns::gather(const void* whole, void* live) const {
  if (are_all()) return void(std::memcpy(live, whole, columns_ * sizeof(BFloat16)));
  gather_columns(blocks_, static_cast<const BFloat16*>(whole), static_cast<BFloat16*>(live));
}

void LiveColumns::scatter(const void* live, void* whole, Precision precision) const {
  if (are_all()) return void(std::memcpy(whole, live, columns_ * size_of(precision)));
  if (precision == Precision::fp32)
    return scatter_columns(blocks_, static_cast<const float*>(live), static_cast<float*>(whole));
  scatter_columns(blocks_, static_cast<const BFloat16*>(live), static_cast<BFloat16*>(whole));
}

}  // namespace rondo::kernels

#endif
