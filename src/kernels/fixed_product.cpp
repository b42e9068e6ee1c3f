#include "fixed_product.hpp"

#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include <immintrin.h>

#include "rondo/core/parallel.hpp"

#include "operand.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops a vector type's attributes.
namespace rondo::kernels {
namespace {

using Packed = FixedMultiplier::Packed;
using Factor = MatrixView<const BFloat16>;

constexpr std::size_t kRun = 256;
constexpr float kLength = 32'000;
constexpr std::size_t kChunk = 2 * kLanes;  // The bf16 values in a vector.
// The kernel keeps 3 × 32 sums in twelve registers.
constexpr std::size_t kKernelRows = 3;
constexpr std::size_t kKernelVectors = 4;
constexpr std::size_t kPanel = Packed::kPanel;
static_assert(kPanel == kKernelVectors * kLanes);
constexpr std::size_t kRowsAtOnce = 512;  // Whose integers stay in the L2 cache.

RONDO_AVX2 inline __m256i lanes_below(std::size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/// Up to 16 values, and zeros after them.
RONDO_AVX2 inline __m256i load_padded(const BFloat16* values, std::size_t count) {
  if (count >= kChunk) return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values));
  const __m256i whole =
      _mm256_maskload_epi32(reinterpret_cast<const int*>(values), lanes_below(count / 2));
  if (count % 2 == 0) return whole;
  const __m256i last = _mm256_set1_epi32(std::bit_cast<std::uint16_t>(values[count - 1]));
  return whole | (last & (lanes_below(count / 2 + 1) ^ lanes_below(count / 2)));
}

// Sixteen bf16 values are two vectors of floats: those at even places, and those at odd ones.
RONDO_AVX2 inline __m256 evens(__m256i x) { return _mm256_castsi256_ps(_mm256_slli_epi32(x, 16)); }
RONDO_AVX2 inline __m256 odds(__m256i x) {
  return _mm256_castsi256_ps(_mm256_blend_epi16(x, _mm256_setzero_si256(), 0x55));
}

RONDO_AVX2 inline __m256i to_pairs(__m256 first, __m256 second, __m256 factor) {
  const __m256i high = _mm256_slli_epi32(_mm256_cvtps_epi32(second * factor), 16);
  return _mm256_blend_epi16(_mm256_cvtps_epi32(first * factor), high, 0xAA);
}

/// From runs' sums of squares to their scales. One that is not finite stays so, and spoils the
/// result.
RONDO_AVX2 inline __m256 scales_of(__m256 squares) {
  return _mm256_sqrt_ps(squares + 1e-37F) * (1 / kLength);
}

RONDO_AVX2 inline __m256 sum_in_all_lanes(__m256 x) {
  x += _mm256_permute2f128_ps(x, x, 1);
  x += _mm256_permute_ps(x, 0x4E);
  return x + _mm256_permute_ps(x, 0xB1);
}

RONDO_AVX2 inline __m256i& vector_at(const Packed& packed, std::size_t place) {
  return *reinterpret_cast<__m256i*>(&packed.pairs[place]);
}

/// An odd number of cache lines, so that rows this far apart spread over the cache's sets.
std::size_t spread_stride(std::size_t words) { return round_up(words, 16) | 16U; }

/// For runs that are rows. Each one's pairs lie together.
RONDO_AVX2 void pack_rows(Factor runs, Packed& packed) {
  const std::size_t stride = spread_stride(ceil_div(runs.columns, 2));
  const std::size_t height = round_up(runs.rows + kKernelRows, kPanel);
  packed.layout = {kPanel * stride, stride, 1};
  packed.pairs.reset(height * stride);
  packed.scales.reset(height);
  std::fill(&packed.pairs[runs.rows * stride], packed.pairs.end(), 0);
  std::ranges::fill(packed.scales, 0.0F);
  // Two sweeps, so that no row waits for its own square root.
  for (std::size_t i = 0; i < runs.rows; ++i) {
    __m256 squares[2]{};
    for (std::size_t k = 0; k < runs.columns; k += kChunk) {
      const __m256i x = load_padded(runs.row(i) + k, runs.columns - k);
      vector_at(packed, i * stride + k / 2) = x;
      squares[0] = _mm256_fmadd_ps(evens(x), evens(x), squares[0]);
      squares[1] = _mm256_fmadd_ps(odds(x), odds(x), squares[1]);
    }
    packed.scales[i] = scales_of(sum_in_all_lanes(squares[0] + squares[1]))[0];
  }
  for (std::size_t i = 0; i < runs.rows; ++i) {
    const __m256 factor = _mm256_set1_ps(1 / packed.scales[i]);
    __m256i* row = &vector_at(packed, i * stride);
    for (std::size_t v = 0; v < ceil_div(runs.columns, kChunk); ++v) {
      row[v] = to_pairs(evens(row[v]), odds(row[v]), factor);
    }
  }
}

void lay_out_panels(std::size_t runs, std::size_t pairs, Packed& packed) {
  packed.layout = {spread_stride(pairs * kPanel), 1, kPanel};
  packed.pairs.reset(ceil_div(runs, kPanel) * packed.layout.panel);
}

/// For runs that are columns. All runs' first pairs lie side by side, then their second ones:
/// within each panel, or across all runs.
RONDO_AVX2 void pack_columns(Factor runs, bool in_panels, Packed& packed) {
  const std::size_t pairs = ceil_div(runs.rows, 2);
  const std::size_t width = round_up(runs.columns + (in_panels ? 0 : kKernelRows), kPanel);
  if (in_panels) {
    lay_out_panels(width, pairs, packed);
  } else {
    packed.layout = {kPanel, 1, spread_stride(width)};
    packed.pairs.reset(pairs * packed.layout.pair);
  }
  packed.scales.reset(width);
  std::ranges::fill(packed.scales, 0.0F);
  const Packed::Layout layout = packed.layout;
  auto* const words = reinterpret_cast<__m256i*>(packed.pairs.data());
  auto* const squares = reinterpret_cast<__m256*>(packed.scales.data());
  for (std::size_t k = 0; k < runs.rows; k += 2) {
    for (std::size_t first = 0; first < width; first += kChunk) {
      const std::size_t count = runs.columns - std::min(first, runs.columns);
      const BFloat16* from = runs.row(k) + first;
      // Interleaving works within halves, so the middle quarters change places first.
      const __m256i upper = _mm256_permute4x64_epi64(load_padded(from, count), 0xD8);
      const __m256i lower = _mm256_permute4x64_epi64(
          load_padded(from + runs.stride, k + 1 < runs.rows ? count : 0), 0xD8);
      const __m256i halves[2]{_mm256_unpacklo_epi16(upper, lower),
                              _mm256_unpackhi_epi16(upper, lower)};
      for (std::size_t half = 0; half < 2; ++half) {
        const __m256i x = words[layout.place(first, k / 2) / kLanes + half] = halves[half];
        __m256& sum = squares[first / kLanes + half];
        sum = _mm256_fmadd_ps(evens(x), evens(x), _mm256_fmadd_ps(odds(x), odds(x), sum));
      }
    }
  }
  for (std::size_t first = 0; first < width; first += kPanel) {
    __m256 factors[kKernelVectors];
    for (std::size_t v = 0; v < kKernelVectors; ++v) {
      __m256& sum = squares[first / kLanes + v];
      factors[v] = 1 / (sum = scales_of(sum));
    }
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      __m256i* x = words + layout.place(first, pair) / kLanes;
      for (std::size_t v = 0; v < kKernelVectors; ++v) {
        x[v] = to_pairs(evens(x[v]), odds(x[v]), factors[v]);
      }
    }
  }
}

/// From the layout of `pack_rows` to panels.
void turn(Packed& rows, std::size_t pairs, Packed& panels) {
  lay_out_panels(rows.scales.size(), pairs, panels);
  for (std::size_t run = 0; run < rows.scales.size(); ++run) {
    const std::int32_t* from = &rows.pairs[rows.layout.place(run, 0)];
    std::int32_t* to = &panels.pairs[panels.layout.place(run, 0)];
    for (std::size_t pair = 0; pair < pairs; ++pair) to[pair * kPanel] = from[pair];
  }
  std::swap(rows.scales, panels.scales);
}

/// One run of the depth, for some rows of the result.
struct Step {
  const Packed& left;
  const Packed& right;
  std::size_t depth;
  MatrixView<float> result;
  bool is_first;
  const float* bias;  // Or null.
  bool relu;
};

/// sums[v] += x · y[v], pair by pair. The kernel needs all sixteen registers, so two of the y are
/// read where they are used. From intrinsics, g++ would load those too, and spill sums.
RONDO_AVX2 inline void multiply_add(__m256i x, __m256i y0, __m256i y1, const __m256i* y,
                                    __m256i* sums) {
  __m256i products;
  asm("vpmaddwd %6, %5, %4; vpaddd %4, %0, %0\n"
      "vpmaddwd %7, %5, %4; vpaddd %4, %1, %1\n"
      "vpmaddwd %8, %5, %4; vpaddd %4, %2, %2\n"
      "vpmaddwd %9, %5, %4; vpaddd %4, %3, %3"
      : "+x"(sums[0]), "+x"(sums[1]), "+x"(sums[2]), "+x"(sums[3]), "=&x"(products)
      : "x"(x), "x"(y0), "x"(y1), "m"(y[2]), "m"(y[3]));
}

[[gnu::noinline]] RONDO_AVX2 void multiply_tile(const std::int32_t* left, Packed::Layout layout,
                                                const __m256i* right, std::size_t pairs,
                                                __m256i* result) {
  __m256i sums[kKernelRows * kKernelVectors]{};
#pragma GCC unroll 4
  for (; pairs > 0; --pairs, left += layout.pair, right += kKernelVectors) {
#pragma GCC unroll 3
    for (std::size_t i = 0; i < kKernelRows; ++i) {
      multiply_add(_mm256_set1_epi32(left[i * layout.run]), right[0], right[1], right,
                   sums + i * kKernelVectors);
    }
  }
#pragma GCC unroll 12
  for (std::size_t i = 0; i < std::size(sums); ++i) result[i] = sums[i];
}

/// One panel of the result. All but the last are whole.
template <bool IsWhole>
RONDO_AVX2 void multiply_panel(const Step& step, std::size_t column) {
  const MatrixView<float> result = step.result.slice_columns({column, step.result.columns});
  const std::size_t width = IsWhole ? kPanel : result.columns;
  const float* const left_scales = step.left.scales.data();
  const float* const right_scales = &step.right.scales[column];
  const __m256i* const panel = &vector_at(step.right, step.right.layout.place(column, 0));
  const __m256 floor = _mm256_set1_ps(step.relu ? 0 : -std::numeric_limits<float>::infinity());
  // What the products are added to: the bias in every row, or the sums so far.
  std::array<float, kPanel> bias{};
  if (step.bias != nullptr) std::copy_n(step.bias + column, width, bias.begin());
  const MatrixView<float> before =
      step.is_first ? MatrixView<float>{bias.data(), 1, width, 0} : result;

  __m256i sums[kKernelRows * kKernelVectors];
  for (std::size_t first = 0; first < result.rows; first += kKernelRows) {
    multiply_tile(&step.left.pairs[first * step.left.layout.run], step.left.layout, panel,
                  ceil_div(step.depth, 2), sums);
    for (std::size_t row = first; row < std::min(first + kKernelRows, result.rows); ++row) {
      const __m256 scale = _mm256_set1_ps(left_scales[row]);
#pragma GCC unroll 4
      for (std::size_t j = 0; j < width; j += kLanes) {
        const __m256i inside = lanes_below(width - j);
        const __m256 sum = _mm256_cvtepi32_ps(sums[(row - first) * kKernelVectors + j / kLanes]);
        __m256 x = IsWhole ? _mm256_loadu_ps(&before(row, j))
                           : _mm256_maskload_ps(&before(row, j), inside);
        x = _mm256_fmadd_ps(sum * _mm256_load_ps(right_scales + j), scale, x);
        x = _mm256_max_ps(floor, x);  // In this order, NaN passes.
        IsWhole ? _mm256_storeu_ps(&result(row, j), x)
                : _mm256_maskstore_ps(&result(row, j), inside, x);
      }
    }
  }
}

void multiply(const Step& step) {
  std::size_t column = 0;
  for (; column + kPanel <= step.result.columns; column += kPanel)
    multiply_panel<true>(step, column);
  if (column < step.result.columns) multiply_panel<false>(step, column);
}

void run_rows(const Product& product, Range rows, FixedMultiplier::Workspace& space) {
  const Factor a = product.a.as<const BFloat16>();
  const Factor b = product.b.as<const BFloat16>();
  const std::size_t depth = product.transpose_a ? a.rows : a.columns;
  const std::size_t runs = ceil_div(depth, kRun);
  const std::size_t tiles = ceil_div(rows.size(), kRowsAtOnce);
  for (std::size_t index = 0; index < runs; ++index) {
    const Range run = Range{index * kRun, (index + 1) * kRun}.intersection({0, depth});
    if (product.transpose_b) {
      pack_rows(b.slice_columns(run), space.unturned);
      turn(space.unturned, ceil_div(run.size(), 2), space.right);
    } else {
      pack_columns(b.slice_rows(run), /*in_panels=*/true, space.right);
    }
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      const Range some = rows.share(tile, tiles);
      const Step step{space.left,
                      space.right,
                      run.size(),
                      product.c.as<float>().slice_rows(some),
                      index == 0,
                      static_cast<const float*>(product.bias.data),
                      product.relu && index + 1 == runs};
      if (product.transpose_a) {
        pack_columns(a.slice_rows(run).slice_columns(some), /*in_panels=*/false, space.left);
      } else {
        pack_rows(a.slice_rows(some).slice_columns(run), space.left);
      }
      multiply(step);
    }
  }
}

}  // namespace

void FixedMultiplier::run(const Product& product) {
  const std::size_t threads = std::min(thread_count(), ceil_div(product.c.rows, kPanel));
  if (workspaces_.size() < threads) workspaces_.resize(threads);
  on_threads(threads, [&](std::size_t thread) {
    run_rows(product, Range{0, product.c.rows}.share(thread, threads), workspaces_[thread]);
  });
}

}  // namespace rondo::kernels
// NOLINTEND(modernize-avoid-c-arrays)

#else

void rondo::kernels::FixedMultiplier::run(const Product&) {}

#endif
