// Products in which one factor is mostly zeros, as a ReLU's output and its gradient are.
//
// A dense fp32 product runs near the processor's peak, so the only way to be faster is to multiply
// less. A tile of the sparse factor's rows is compressed to its non-zeros. The dense factor is cut
// into panels that fit the L1 cache, and each non-zero scales one row of a panel. Nothing is
// approximated. Each multiplication takes a load, so this pays only below about 65% non-zeros.
//
// Dead ReLU units leave whole columns that would be zero, or that a mask says nobody will read. The
// panels hold only the other columns, which are called live.
#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <immintrin.h>

#include "core/parallel.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/cpu/operand.hpp"
#include "kernels/cpu/special_products.hpp"
#include "kernels/switches.hpp"

namespace rondo::kernels {
namespace {

constexpr std::size_t kTileRows = 512;        // The sums of a tile stay in the L2 cache.
constexpr std::size_t kMaxDepth = 1U << 14U;  // This bounds the workspace.

/// The size of a panel, which must stay in the L1 cache.
struct PanelSize {
  std::size_t lanes;        ///< The floats in a vector.
  std::size_t max_vectors;  ///< The width. A row's sums must fit in registers.
  std::size_t depth;        ///< The rows.
};
constexpr PanelSize kAvx2Panels{8, 10, 80};
constexpr PanelSize kAvx512Panels{16, 9, 56};

/// Describes result = activation(sparse · dense + bias) in the live columns. The others become 0.
struct Job {
  PanelSize size;
  Operand sparse;
  Operand dense;
  Operand result;
  const float* bias = nullptr;
  bool relu = false;
  Operand guide{};  ///< If it is set, its all-zero columns need not be computed in the result.
  std::vector<std::uint32_t> live{};
};

double ratio(std::size_t a, std::size_t b) { return double(a) / double(b); }

/// Adds the number of non-zeros in each column of every `step`-th row to `counts`.
RONDO_AVX2 void count_non_zeros(MatrixView<const float> matrix, std::size_t step,
                                std::uint32_t* __restrict counts) {
  for (std::size_t i = 0; i < matrix.rows; i += step) {
    const float* __restrict row = matrix.row(i);
    for (std::size_t j = 0; j < matrix.columns; ++j) counts[j] += row[j] != 0 ? 1 : 0;
  }
}

/// Estimates the shares of a matrix's values and columns that are not zero, from up to 16 rows.
struct Density {
  explicit Density(MatrixView<const float> matrix) {
    const std::size_t step = ceil_div(matrix.rows, 16);
    std::vector<std::uint32_t> counts(matrix.columns);
    count_non_zeros(matrix, step, counts.data());
    of_values = ratio(std::reduce(counts.begin(), counts.end()),
                      ceil_div(matrix.rows, step) * matrix.columns);
    of_columns = 1 - ratio(std::ranges::count(counts, 0), matrix.columns);
  }

  double of_values;
  double of_columns;
};

/// Predicts the time of a job as a share of the dense product's time, and drops its guide if that
/// would save too little. The constants were fitted to timings on Zen 3.
double plan(Job& job) {
  constexpr double live_share_worth_finding = 0.7;
  auto columns = static_cast<double>(job.dense.columns());
  const bool can_guide = job.guide.stored.data != nullptr && !job.guide.is_transposed &&
                         is_enabled(Special::sparse_columns);
  const double live = can_guide ? Density(job.guide.stored).of_columns : 1;
  if (live < live_share_worth_finding) {
    columns *= live;
  } else {
    job.guide = {};
  }
  // With fewer than 8 vectors of sums, each FMA waits for the one before it.
  const double width = std::max(columns, 8.0 * static_cast<double>(job.size.lanes)) /
                       static_cast<double>(job.dense.columns());
  const double packing = ratio(12 * thread_count(), job.sparse.rows());
  return width * (1.15 * Density(job.sparse.stored).of_values + 0.2 + packing);
}

/// Lists the columns in which the guide has a non-zero, or all of them if there is no guide.
void find_live_columns(Job& job) {
  const MatrixView<float> guide = job.guide.stored;
  const std::size_t threads = guide.data != nullptr ? thread_count() : 0;
  std::vector<std::vector<std::uint32_t>> counts(threads);
  on_threads(threads, [&](std::size_t thread) {
    counts[thread].resize(guide.columns);
    const Range rows = Range{0, guide.rows}.share(thread, threads);
    count_non_zeros(guide.slice_rows(rows), 1, counts[thread].data());
  });
  // Column 0 always counts as live, so that the panels cover all columns.
  for (std::uint32_t column = 0; column < job.dense.columns(); ++column) {
    const auto has_it = [&](const auto& theirs) { return theirs[column] > 0; };
    if (column == 0 || counts.empty() || std::ranges::any_of(counts, has_it))
      job.live.push_back(column);
  }
}

/// The live columns that one panel holds.
struct PanelColumns {
  PanelColumns(const Job& job, std::size_t index) {
    const std::size_t lanes = job.size.lanes;
    const Range vectors = Range{0, ceil_div(job.live.size(), lanes)}.share(index, panels(job));
    const Range chosen{vectors.begin * lanes, std::min(job.live.size(), vectors.end * lanes)};
    live = chosen.of(std::span(job.live));
    width = vectors.size() * lanes;
    covered = {live.front(),
               chosen.end < job.live.size() ? job.live[chosen.end] : job.dense.columns()};
  }

  static std::size_t panels(const Job& job) {
    return ceil_div(job.live.size(), job.size.max_vectors * job.size.lanes);
  }
  bool has_gaps() const { return covered.size() > live.size(); }

  std::span<const std::uint32_t> live;
  Range covered;      ///< This runs from its first column to the next panel's first.
  std::size_t width;  ///< This is the number of live columns, rounded up to whole vectors.
};

/// Copies the live columns of `source`, which has the covered ones, into `panel`.
void pack(const Operand& source, const PanelColumns& columns, MatrixView<float> panel,
          SparseWorkspace& space) {
  if (!columns.has_gaps()) return copy(source, {panel});
  MatrixView<float> wide = source.stored;
  if (source.is_transposed) {
    wide = matrix_in(space.with_gaps, source.rows(), source.columns());
    copy(source, {wide});
  }
  for (std::size_t i = 0; i < wide.rows; ++i) {
    const float* from = wide.row(i);
#pragma GCC unroll 8
    for (std::size_t j = 0; j < columns.live.size(); ++j)
      panel(i, j) = from[columns.live[j] - columns.covered.begin];
  }
}

/// Copies `sums` into the live columns of `target`, and zeroes its other columns.
void unpack(MatrixView<float> sums, const PanelColumns& columns, const Operand& target,
            SparseWorkspace& space) {
  if (!columns.has_gaps()) return copy({sums.slice_columns({0, columns.live.size()})}, target);
  const MatrixView<float> wide = matrix_in(space.with_gaps, 2 * kLanes, target.columns());
  std::ranges::fill(space.with_gaps, 0.0F);
  for (std::size_t first = 0; first < sums.rows; first += wide.rows) {
    const Range rows{first, std::min(sums.rows, first + wide.rows)};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float* from = sums.row(first + i);
#pragma GCC unroll 8
      for (std::size_t j = 0; j < columns.live.size(); ++j)
        wide(i, columns.live[j] - columns.covered.begin) = from[j];
    }
    copy({wide.slice_rows({0, rows.size()})}, target.part(rows, {0, wide.columns}));
  }
}

/// Entry m lists the positions of the set bits of the 8-bit mask m, one in each byte.
constexpr auto kSetBits = [] {
  std::array<std::uint64_t, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t bit = kLanes; bit-- > 0;) {
      if ((mask >> bit & 1U) != 0) table[mask] = table[mask] << 8U | bit;
    }
  }
  return table;
}();

/// Appends the non-zeros of row[size] to the `count` entries in `values` and `columns`, and returns
/// the new count. It may write up to one vector beyond the last entry.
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

/// Appends the non-zeros of each row after entry starts[0], and sets starts[i + 1] to row i's end.
RONDO_AVX2 void compress_rows(MatrixView<const float> rows, float* values, std::uint8_t* columns,
                              std::uint32_t* starts) {
  std::size_t count = starts[0];
  for (std::size_t i = 0; i < rows.rows; ++i) {
    if (i + kLanes < rows.rows) prefetch_row(rows.row(i + kLanes), rows.columns);
    count = compress_row(rows.row(i), rows.columns, values, columns, count);
    starts[i + 1] = static_cast<std::uint32_t>(count);
  }
}

/// Compresses `matrix` into the workspace, in blocks of `block_depth` columns.
void compress(const Operand& matrix, std::size_t block_depth, SparseWorkspace& space) {
  const std::size_t rows = matrix.rows();
  const std::size_t depth = matrix.columns();
  space.values.reset(rows * depth + kLanes);
  space.columns.reset(rows * depth + kLanes);
  space.starts.reset(rows * ceil_div(depth, block_depth) + 1);
  space.starts[0] = 0;
  std::uint32_t* starts = space.starts.data();
  const std::size_t rows_at_once = matrix.is_transposed ? block_depth : rows;
  for (std::size_t k = 0; k < depth; k += block_depth) {
    for (std::size_t i = 0; i < rows; i += rows_at_once) {
      const Operand part =
          matrix.part({i, std::min(rows, i + rows_at_once)}, {k, std::min(depth, k + block_depth)});
      MatrixView<float> row_major = part.stored;
      if (part.is_transposed) {
        row_major = matrix_in(space.untransposed, part.rows(), block_depth)
                        .slice_columns({0, part.columns()});
        copy(part, {row_major});
      }
      compress_rows(row_major, space.values.data(), space.columns.data(), starts);
      starts += row_major.rows;
    }
  }
}

/// Prefetches a matrix into the L2 cache, one cache line with each call.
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

/// Describes sums += block · panel, for one block of the compressed tile. The panel and the sums
/// are contiguous, aligned, and the same whole number of vectors wide.
struct Block {
  const float* values;
  const std::uint8_t* columns;
  std::span<const std::uint32_t> starts;
  const float* panel;
  float* sums;
  /// These are prefetched meanwhile. Their strided rows defeat the processor's own prefetcher, and
  /// the multiplications leave the memory system idle.
  std::array<MatrixView<float>, 2> upcoming;
};

/// Multiplies a block by a panel that is `Count` vectors wide. A row's sums stay in registers.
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

/// Returns accumulate_rows for each panel width from one vector up, with AVX2 and with AVX-512.
template <std::size_t... Less>
constexpr auto kernels_by_width(std::index_sequence<Less...>) {
  return std::array{
      std::pair(&accumulate_with_avx2<Less + 1>, &accumulate_with_avx512<Less + 1>)...};
}

constexpr auto kKernelsByWidth =
    kernels_by_width(std::make_index_sequence<kAvx2Panels.max_vectors>());

/// Sets result = activation(sums + bias). A job with a bias or a ReLU has no gaps, and is never
/// transposed.
RONDO_AVX2 void store_activated(MatrixView<float> sums, const float* bias, bool relu,
                                MatrixView<float> result) {
  for (std::size_t i = 0; i < result.rows; ++i) {
    const float* __restrict from = sums.row(i);
    float* __restrict to = result.row(i);
    for (std::size_t j = 0; j < result.columns; ++j) {
      const float sum = bias != nullptr ? from[j] + bias[j] : from[j];
      to[j] = relu && sum < 0 ? 0 : sum;
    }
  }
}

/// Computes `rows` of the result, one panel's width after another.
void run_tile(const Job& job, Range rows, SparseWorkspace& space) {
  const std::size_t depth = job.sparse.columns();
  const std::size_t blocks = ceil_div(depth, job.size.depth);
  const std::size_t panels = PanelColumns::panels(job);
  // The dense factor's parts are numbered in the order in which they are used.
  const auto dense_part = [&](std::size_t number) {
    if (number == panels * blocks) return Operand{};
    const Range block = Range{0, job.size.depth}.moved_by(number % blocks * job.size.depth);
    return job.dense.part(block.intersection({0, depth}),
                          PanelColumns(job, number / blocks).covered);
  };

  compress(job.sparse.part(rows, {0, depth}), job.size.depth, space);
  for (std::size_t index = 0; index < panels; ++index) {
    const PanelColumns columns(job, index);
    const std::size_t width = columns.width;
    const MatrixView<float> panel = matrix_in(space.panel, job.size.depth, width);
    const MatrixView<float> sums = matrix_in(space.sums, rows.size(), width);
    std::ranges::fill(space.panel, 0.0F);
    std::ranges::fill(space.sums, 0.0F);
    const auto [with_avx2, with_avx512] = kKernelsByWidth.at(width / job.size.lanes - 1);
    const auto accumulate = job.size.lanes == kLanes ? with_avx2 : with_avx512;
    for (std::size_t block = 0; block < blocks; ++block) {
      pack(dense_part(index * blocks + block), columns, panel, space);
      const Operand some_results = job.result.part(rows.share(block, blocks), columns.covered);
      const auto starts = space.starts.span().subspan(block * rows.size(), rows.size() + 1);
      accumulate({space.values.data(),
                  space.columns.data(),
                  starts,
                  panel.data,
                  sums.data,
                  {dense_part(index * blocks + block + 1).stored, some_results.stored}});
    }
    const Operand result = job.result.part(rows, columns.covered);
    if (job.bias != nullptr || job.relu) {
      store_activated(sums, job.bias != nullptr ? job.bias + columns.covered.begin : nullptr,
                      job.relu, result.stored);
    } else {
      unpack(sums, columns, result, space);
    }
  }
}

}  // namespace

bool try_multiply_sparse(const Product& product, bool use_avx512,
                         std::vector<SparseWorkspace>& workspaces) {
  const Operand a{product.a.as<float>(), product.transpose_a};
  const Operand b{product.b.as<float>(), product.transpose_b};
  const Operand c{product.c.as<float>()};
  if (a.columns() > kMaxDepth) return false;

  const PanelSize size = use_avx512 ? kAvx512Panels : kAvx2Panels;
  Job job{size, a, b, c, static_cast<const float*>(product.bias.data), product.relu};
  const bool is_plain = job.bias == nullptr && !job.relu;
  if (is_plain) job.guide = product.mask.data != nullptr ? Operand{product.mask.as<float>()} : b;
  double cost = plan(job);
  if (is_plain) {
    // The right factor may be the sparser one, and cᵀ = bᵀ · aᵀ puts it on the left.
    Job transposed{size, b.transposed(), a.transposed(), c.transposed()};
    transposed.guide = a.transposed();
    const double transposed_cost = plan(transposed);
    if (transposed_cost < cost) job = transposed;
    cost = std::min(cost, transposed_cost);
  }
  if (cost >= 1) return false;

  find_live_columns(job);
  const std::size_t threads = thread_count();
  if (workspaces.size() < threads) workspaces.resize(threads);
  on_threads(threads, [&](std::size_t thread) {
    const Range rows = Range{0, job.result.rows()}.share(thread, threads);
    const std::size_t tiles = ceil_div(rows.size(), kTileRows);
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      run_tile(job, rows.share(tile, tiles), workspaces[thread]);
    }
  });
  return true;
}

}  // namespace rondo::kernels

#endif
