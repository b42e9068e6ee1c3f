// Implements the 16-bit integer product that product.hpp describes, for any width of vector. For
// each run of the depth it packs both factors as integers, multiplies them a register tile at a
// time, and adds the rescaled sums to the result.
//
// A template cannot vary its instruction set, so the source file of each set includes this one,
// after it has defined the following in the namespace RONDO_FIXED_ISA:
//
//     RONDO_FIXED_TARGET     the attribute that enables the instruction set in a function
//     Floats, Words          vectors of kWidth lanes of 32 bits
//     kRun, kTileRows        the longest run, and the rows whose sums the kernel keeps in registers
//     load, store            move up to `count` values; the lanes beyond them load as zero
//     maximum                returns a NaN if its second argument is one
//     multiply_add<Vectors>  does sums[v] += *x · y[v], as dot products of pairs of 16-bit integers
//     interleave             alternates the lanes of two vectors, and writes two vectors
//     fmadd, square_root, sum_of_lanes

#include <algorithm>
#include <limits>

#include "kernels/cpu/fixed/product.hpp"
#include "kernels/cpu/operand.hpp"
#include "kernels/elementwise.hpp"

// std::array drops a vector type's attributes, and each inclusion has its own namespace.
// NOLINTBEGIN(modernize-avoid-c-arrays, misc-definitions-in-headers)
namespace rondo::kernels::fixed::RONDO_FIXED_ISA {
namespace {

using Factor = MatrixView<const BFloat16>;
using Signed [[gnu::vector_size(sizeof(Words))]] = std::int32_t;

constexpr float kLength = 32'000;           // A scaled run's Euclidean length is at most this.
constexpr std::size_t kChunk = 2 * kWidth;  // A vector holds this many bf16 values.
constexpr std::size_t kPanel = Packed::kPanel;
constexpr std::size_t kPanelVectors = kPanel / kWidth;
constexpr std::size_t kRowsAtOnce = 512;  // Their integers stay in the L2 cache.

/// Rounds up to an odd number of cache lines, so that rows this far apart use all the cache's sets.
constexpr std::size_t odd_stride(std::size_t words) { return round_up(words, 16) | 16U; }
constexpr std::size_t kRowStride = odd_stride(kRun / 2);

RONDO_FIXED_TARGET inline Floats broadcast(float x) { return x - Floats{}; }

// These widen the bf16 values at the even and at the odd positions of a vector to floats.
RONDO_FIXED_TARGET inline Floats evens(Words x) { return Floats(x << 16U); }
RONDO_FIXED_TARGET inline Floats odds(Words x) { return Floats(x & 0xFFFF'0000U); }

/// Scales two vectors by `factor`, rounds them to 16-bit integers, and pairs them lane by lane.
RONDO_FIXED_TARGET inline Words to_pairs(Floats first, Floats second, Floats factor) {
  // Adding this constant rounds a float, and leaves the integer in the lowest bits.
  const Floats rounder = broadcast(0x1.8p23F);
  return (Words(fmadd(first, factor, rounder)) & 0xFFFFU) | Words(fmadd(second, factor, rounder))
                                                                << 16U;
}

/// Returns each run's scale from its sum of squares: the next power of two above the scale that
/// would give it the length `kLength`. A sum that is not finite gives a NaN, which reaches the
/// result.
RONDO_FIXED_TARGET inline Floats scales_of(Floats squares) {
  constexpr std::uint32_t exponent_bits = 0x7F80'0000U;
  const Floats twice = square_root(squares + 1e-37F) * (2 / kLength);
  return fmadd(twice, Floats{}, Floats(Words(twice) & exponent_bits));
}

RONDO_FIXED_TARGET inline Words* words_at(const Packed& packed, std::size_t place) {
  return reinterpret_cast<Words*>(&packed.pairs[place]);
}

/// Packs each row of `runs` as one run, whose pairs are contiguous.
RONDO_FIXED_TARGET void pack_rows(const Factor runs, Packed& packed) {
  const std::size_t height = round_up(runs.rows + kTileRows, kPanel);
  packed.layout = {kPanel * kRowStride, kRowStride, 1};
  packed.pairs.reset(height * kRowStride);
  packed.scales.reset(height);
  std::fill(&packed.scales[runs.rows], packed.scales.end(), 0.0F);
  // It takes kWidth rows at a time. They share one vector square root, and stay in the L1 cache
  // between the sweep that measures them and the sweep that rounds them.
  for (std::size_t first = 0; first < runs.rows; first += kWidth) {
    const std::size_t count = std::min(kWidth, runs.rows - first);
    for (std::size_t i = first; i < first + count; ++i) {
      Floats squares[2]{};
      for (std::size_t k = 0; k < runs.columns; k += kChunk) {
        const Words x = load(runs.row(i) + k, runs.columns - k);
        squares[0] = fmadd(evens(x), evens(x), squares[0]);
        squares[1] = fmadd(odds(x), odds(x), squares[1]);
      }
      packed.scales[i] = sum_of_lanes(squares[0] + squares[1]);
    }
    const Floats scales = scales_of(load(&packed.scales[first], kWidth));
    store(scales, &packed.scales[first], kWidth);
    const Floats factors = 1 / scales;
    for (std::size_t i = first; i < first + count; ++i) {
      const Floats factor = broadcast(factors[i - first]);
      Words* pairs = words_at(packed, i * kRowStride);
      for (std::size_t k = 0; k < runs.columns; k += kChunk) {
        const Words x = load(runs.row(i) + k, runs.columns - k);
        *pairs++ = to_pairs(evens(x), odds(x), factor);
      }
    }
  }
}

void lay_out_panels(std::size_t runs, std::size_t pairs, Packed& packed) {
  packed.layout = {odd_stride(pairs * kPanel), 1, kPanel};
  packed.pairs.reset(ceil_div(runs, kPanel) * packed.layout.panel);
}

/// Sets `sums` to the sums of squares of each chunk's even columns, and then of its odd ones.
RONDO_FIXED_TARGET void sum_column_squares(const Factor runs, Floats* sums) {
  for (std::size_t k = 0; k < runs.rows; k += 2) {
    const std::size_t below = k + 1 < runs.rows ? 1 : 0;
    for (std::size_t first = 0; first < runs.columns; first += kChunk) {
      const std::size_t count = runs.columns - first;
      const Words upper = load(runs.row(k) + first, count);
      const Words lower = load(runs.row(k + below) + first, below * count);
      Floats* sum = sums + first / kWidth;
      sum[0] = fmadd(evens(upper), evens(upper), fmadd(evens(lower), evens(lower), sum[0]));
      sum[1] = fmadd(odds(upper), odds(upper), fmadd(odds(lower), odds(lower), sum[1]));
    }
  }
}

/// Packs each column of `runs` as one run. The runs' first pairs lie side by side, then their
/// second pairs, and so on: within each panel if `in_panels`, and otherwise across all runs.
RONDO_FIXED_TARGET void pack_columns(const Factor runs, bool in_panels, Packed& packed) {
  const std::size_t pairs = ceil_div(runs.rows, 2);
  const std::size_t width = round_up(runs.columns + (in_panels ? 0 : kTileRows), kPanel);
  if (in_panels) {
    lay_out_panels(width, pairs, packed);
  } else {
    packed.layout = {kPanel, 1, odd_stride(width)};
    packed.pairs.reset(pairs * packed.layout.pair);
  }
  packed.scales.reset(2 * width);
  std::ranges::fill(packed.scales, 0.0F);
  auto* const factors = reinterpret_cast<Floats*>(&packed.scales[width]);
  sum_column_squares(runs, factors);
  for (std::size_t v = 0; v < width / kWidth; v += 2) {
    const Floats scales[2]{scales_of(factors[v]), scales_of(factors[v + 1])};
    interleave(Words(scales[0]), Words(scales[1]),
               reinterpret_cast<Words*>(&packed.scales[v * kWidth]));
    factors[v] = 1 / scales[0];
    factors[v + 1] = 1 / scales[1];
  }
  const Packed::Layout layout = packed.layout;
  std::int32_t* const words = packed.pairs.data();
  for (std::size_t k = 0; k < runs.rows; k += 2) {
    const std::size_t below = k + 1 < runs.rows ? 1 : 0;
    for (std::size_t first = 0; first < runs.columns; first += kChunk) {
      const std::size_t count = runs.columns - first;
      const Words upper = load(runs.row(k) + first, count);
      const Words lower = load(runs.row(k + below) + first, below * count);
      const Floats* factor = factors + first / kWidth;
      interleave(to_pairs(evens(upper), evens(lower), factor[0]),
                 to_pairs(odds(upper), odds(lower), factor[1]),
                 reinterpret_cast<Words*>(words + layout.place(first, k / 2)));
    }
  }
}

/// Converts the layout of `pack_rows` to panels. The words are transposed as if they were floats.
void transpose_to_panels(Packed& rows, std::size_t runs, std::size_t pairs, Packed& panels) {
  const std::size_t whole = round_up(pairs, kLanes);
  lay_out_panels(runs, whole, panels);
  for (std::size_t run = 0; run < runs; run += kPanel) {
    const auto floats = [&](Packed& packed) {
      return reinterpret_cast<float*>(&packed.pairs[packed.layout.place(run, 0)]);
    };
    copy({{floats(rows), kPanel, whole, kRowStride}, /*is_transposed=*/true},
         {{floats(panels), whole, kPanel}});
  }
  std::swap(rows.scales, panels.scales);
}

/// Describes result = activation(addend + left · right), for one run of the depth and some rows.
struct Step {
  const Packed& left;
  const Packed& right;
  std::size_t pairs;
  MatrixView<const float> addend;  ///< Holds the bias in every row, or the earlier runs' sums.
  Tensor result;
  bool relu;
};

/// Sets result[kTileRows × Vectors] to the integer products of kTileRows runs of the left factor,
/// which lie `RunStride` words apart, with one panel of the right factor. Runs beyond the left
/// factor's last one are uninitialised, and their sums are never used.
template <std::size_t Vectors, std::size_t RunStride>
[[gnu::noinline]] RONDO_FIXED_TARGET void multiply_tile(const std::int32_t* left,
                                                        std::size_t pair_stride, const Words* right,
                                                        std::size_t pairs, Words* result) {
  Words sums[kTileRows * Vectors]{};
  if (RunStride > 1) pair_stride = 1;
#pragma GCC unroll 2
  for (; pairs > 0; --pairs, left += pair_stride, right += kPanelVectors) {
    if (RunStride == 1) __builtin_prefetch(left + 8 * pair_stride + kTileRows - 1);
    if (RunStride == 1) __builtin_prefetch(left + 8 * pair_stride);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kTileRows; ++i)
      multiply_add<Vectors>(left + i * RunStride, right, sums + i * Vectors);
  }
#pragma GCC unroll 32
  for (std::size_t i = 0; i < kTileRows * Vectors; ++i) result[i] = sums[i];
}

/// Rounds to the nearest bf16, with ties to even. A NaN here has no low bits, so it stays a NaN.
RONDO_FIXED_TARGET inline void store(Floats x, BFloat16* values, std::size_t count) {
  store((Words(x) + 0x7FFFU + (Words(x) >> 16U & 1U)) >> 16U, values, count);
}

/// Computes the panel of the result that starts at `column` and is `Vectors` vectors wide.
template <std::size_t Vectors, class T>
RONDO_FIXED_TARGET void multiply_panel(const Step& step, std::size_t column) {
  const MatrixView<T> result = step.result.as<T>().slice_columns({column, step.result.columns});
  const MatrixView<const float> addend = step.addend.slice_columns({column, step.result.columns});
  const Packed::Layout layout = step.left.layout;
  const auto multiply =
      layout.run == 1 ? multiply_tile<Vectors, 1> : multiply_tile<Vectors, kRowStride>;
  const float* const left_scales = step.left.scales.data();
  const auto* const right_scales = reinterpret_cast<const Floats*>(&step.right.scales[column]);
  const Floats floor = broadcast(step.relu ? 0 : -std::numeric_limits<float>::infinity());

  Words sums[kTileRows * Vectors];
  for (std::size_t first = 0; first < result.rows; first += kTileRows) {
    const std::size_t last = std::min(first + kTileRows, result.rows);
    for (std::size_t row = first; row < last; ++row) {
      for (std::size_t j = 0; j <= kPanel; j += 64 / sizeof(T))
        __builtin_prefetch(result.row(row) + std::min(j, kPanel - 1), 1);
    }
    multiply(&step.left.pairs[first * layout.run], layout.pair,
             words_at(step.right, step.right.layout.place(column, 0)), step.pairs, sums);
    for (std::size_t row = first; row < last; ++row) {
      const Floats scale = broadcast(left_scales[row]);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v) {
        const std::size_t j = v * kWidth;
        if (j >= result.columns) break;
        const Floats sum =
            __builtin_convertvector(Signed(sums[(row - first) * Vectors + v]), Floats);
        const Floats x =
            fmadd(sum * right_scales[v], scale, load(addend.row(row) + j, result.columns - j));
        store(maximum(floor, x), result.row(row) + j, result.columns - j);
      }
    }
  }
}

void multiply(const Step& step) {
  step.result.visit([&]<class T>(MatrixView<T> result) {
    for (std::size_t column = 0; column < result.columns; column += kPanel) {
      const bool is_half = result.columns - column <= kPanel / 2;
      (is_half ? multiply_panel<kPanelVectors / 2, T> : multiply_panel<kPanelVectors, T>)(step,
                                                                                          column);
    }
  });
}

/// Packs the part `run` of the right factor's depth into the panels of `space.right`.
void pack_right(const Product& product, Range run, Workspace& space) {
  const Factor b = product.b.as<const BFloat16>();
  if (!product.transpose_b) return pack_columns(b.slice_rows(run), /*in_panels=*/true, space.right);
  pack_rows(b.slice_columns(run), space.right_by_rows);
  transpose_to_panels(space.right_by_rows, b.rows, ceil_div(run.size(), 2), space.right);
}

}  // namespace

void multiply_rows(const Product& product, Range rows, Workspace& space) {
  const Factor a = product.transpose_a ? product.a.as<const BFloat16>().slice_columns(rows)
                                       : product.a.as<const BFloat16>().slice_rows(rows);
  const Tensor c = product.c.slice_rows(rows);
  const std::size_t depth = product.transpose_a ? a.rows : a.columns;
  const std::size_t runs = ceil_div(depth, kRun);
  const std::size_t tiles = ceil_div(c.rows, kRowsAtOnce);

  const Tensor bias = Tensor::of(matrix_in(space.bias, 1, c.columns));
  product.bias.data != nullptr ? convert(product.bias, bias) : fill_zero(bias);
  // The sums stay in fp32 until the last run, so that a bf16 result is rounded only once.
  const Tensor partial = c.precision == Precision::fp32 || runs == 1
                             ? c
                             : Tensor::of(matrix_in(space.partial_sums, c.rows, c.columns));

  for (std::size_t index = 0; index < runs; ++index) {
    const Range run = Range{0, depth}.share(index, runs);
    const bool is_last = index + 1 == runs;
    pack_right(product, run, space);
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      const Range some = Range{0, c.rows}.share(tile, tiles);
      if (product.transpose_a) {
        pack_columns(a.slice_rows(run).slice_columns(some), /*in_panels=*/false, space.left);
      } else {
        pack_rows(a.slice_rows(some).slice_columns(run), space.left);
      }
      const MatrixView<const float> addend =
          index == 0 && !product.adds ? MatrixView<const float>{space.bias.data(), 1, c.columns, 0}
                                      : partial.as<const float>().slice_rows(some);
      multiply({space.left, space.right, ceil_div(run.size(), 2), addend,
                (is_last ? c : partial).slice_rows(some), product.relu && is_last});
    }
  }
}

}  // namespace rondo::kernels::fixed::RONDO_FIXED_ISA
// NOLINTEND(modernize-avoid-c-arrays, misc-definitions-in-headers)

#undef RONDO_FIXED_ISA
#undef RONDO_FIXED_TARGET
