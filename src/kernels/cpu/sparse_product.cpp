#include "kernels/cpu/sparse_product.hpp"

#ifdef __x86_64__

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"

namespace rondo::kernels {
namespace {

using Workspace = SparseMultiplier::Workspace;
using Columns = std::span<const std::uint32_t>;

constexpr std::size_t kTileRows = 512;        // Whose sums stay in the L2 cache.
constexpr std::size_t kMaxDepth = 1U << 14U;  // Bounds the workspace.
constexpr double kLiveShareWorthFinding = 0.7;

double ratio(std::size_t a, std::size_t b) { return double(a) / double(b); }

/// Counts the non-zeros of each column in every `step`-th row.
RONDO_AVX2 void count_non_zeros(MatrixView<const float> matrix, std::size_t step,
                                std::uint32_t* __restrict counts) {
  for (std::size_t i = 0; i < matrix.rows; i += step) {
    const float* __restrict row = matrix.row(i);
    for (std::size_t j = 0; j < matrix.columns; ++j) counts[j] += row[j] != 0 ? 1 : 0;
  }
}

/// What a few rows say about a matrix.
struct Sample {
  explicit Sample(MatrixView<const float> matrix) {
    const std::size_t step = ceil_div(matrix.rows, 16);
    std::vector<std::uint32_t> counts(matrix.columns);
    count_non_zeros(matrix, step, counts.data());
    density = ratio(std::reduce(counts.begin(), counts.end()),
                    ceil_div(matrix.rows, step) * matrix.columns);
    live_columns = 1 - ratio(std::ranges::count(counts, 0), matrix.columns);
  }

  double density;
  double live_columns;
};

/// result = activation(sparse · dense + bias), in the `live` columns; the others become zero.
struct Job {
  PanelSize size;
  Operand sparse;
  Operand dense;
  Operand result;
  const float* bias = nullptr;
  bool relu = false;
  /// A matrix whose empty columns need no computing, if any.
  Operand guide{};
  std::vector<std::uint32_t> live{};
};

/// The time that a job should take, as a share of the dense product's. Forgets a useless guide.
double plan(Job& job) {
  auto columns = static_cast<double>(job.dense.columns());
  const bool can_guide = job.guide.stored.data != nullptr && !job.guide.is_transposed;
  const double live = can_guide ? Sample(job.guide.stored).live_columns : 1;
  if (live < kLiveShareWorthFinding) {
    columns *= live;
  } else {
    job.guide = {};
  }
  // Fitted to timings on Zen 3. With fewer than 8 vectors of sums, each FMA waits for the last.
  const double width = std::max(columns, 8.0 * static_cast<double>(job.size.lanes)) /
                       static_cast<double>(job.dense.columns());
  const double packing = ratio(12 * thread_count(), job.sparse.rows());
  return width * (1.15 * Sample(job.sparse.stored).density + 0.2 + packing);
}

void find_live_columns(Job& job) {
  const MatrixView<float> guide = job.guide.stored;
  const std::size_t threads = guide.data != nullptr ? thread_count() : 0;
  std::vector<std::vector<std::uint32_t>> counts(threads);
  on_threads(threads, [&](std::size_t thread) {
    counts[thread].resize(guide.columns);
    const Range rows = Range{0, guide.rows}.share(thread, threads);
    count_non_zeros(guide.slice_rows(rows), 1, counts[thread].data());
  });
  // Column 0 always counts, so that the panels cover all columns.
  for (std::uint32_t column = 0; column < job.dense.columns(); ++column) {
    const auto has_it = [&](const auto& theirs) { return theirs[column] > 0; };
    if (column == 0 || counts.empty() || std::ranges::any_of(counts, has_it)) {
      job.live.push_back(column);
    }
  }
}

/// The live columns that are computed together.
struct Panel {
  Panel(const Job& job, std::size_t index) {
    const std::size_t lanes = job.size.lanes;
    const Range vectors = Range{0, ceil_div(job.live.size(), lanes)}.share(index, count(job));
    const Range chosen{vectors.begin * lanes, std::min(job.live.size(), vectors.end * lanes)};
    live = chosen.of(Columns(job.live));
    width = vectors.size() * lanes;
    covered = {live.front(),
               chosen.end < job.live.size() ? job.live[chosen.end] : job.dense.columns()};
  }

  static std::size_t count(const Job& job) {
    return ceil_div(job.live.size(), job.size.most_vectors * job.size.lanes);
  }
  bool has_gaps() const { return covered.size() > live.size(); }

  Columns live;
  Range covered;      // From its first column to the next panel's.
  std::size_t width;  // In whole vectors.
};

void pack(const Operand& source, const Panel& panel, MatrixView<float> target, Workspace& space) {
  if (!panel.has_gaps()) return copy(source, {target});
  MatrixView<float> wide = source.stored;
  if (source.is_transposed) {
    wide = matrix_in(space.with_gaps, source.rows(), source.columns());
    copy(source, {wide});
  }
  for (std::size_t i = 0; i < wide.rows; ++i) {
    const float* from = wide.row(i);
#pragma GCC unroll 8
    for (std::size_t j = 0; j < panel.live.size(); ++j) {
      target(i, j) = from[panel.live[j] - panel.covered.begin];
    }
  }
}

void unpack(MatrixView<float> sums, const Panel& panel, const Operand& target, Workspace& space) {
  if (!panel.has_gaps()) return copy({sums.slice_columns({0, panel.live.size()})}, target);
  const MatrixView<float> wide = matrix_in(space.with_gaps, 2 * kLanes, target.columns());
  std::ranges::fill(space.with_gaps, 0.0F);
  for (std::size_t first = 0; first < sums.rows; first += wide.rows) {
    const Range rows{first, std::min(sums.rows, first + wide.rows)};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float* from = sums.row(first + i);
#pragma GCC unroll 8
      for (std::size_t j = 0; j < panel.live.size(); ++j) {
        wide(i, panel.live[j] - panel.covered.begin) = from[j];
      }
    }
    copy({wide.slice_rows({0, rows.size()})}, target.part(rows, {0, wide.columns}));
  }
}

/// A job with a bias or a ReLU has no gaps, and its result is not transposed.
RONDO_AVX2 void activate(MatrixView<float> sums, const float* bias, bool relu,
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

void run_tile(const Job& job, Range rows, Workspace& space) {
  const std::size_t depth = job.sparse.columns();
  const std::size_t blocks = ceil_div(depth, job.size.depth);
  const std::size_t panels = Panel::count(job);
  // The dense factor's parts, numbered in the order in which they are used.
  const auto dense_part = [&](std::size_t number) {
    if (number == panels * blocks) return Operand{};
    const Range block = Range{0, job.size.depth}.moved_by(number % blocks * job.size.depth);
    return job.dense.part(block.intersection({0, depth}), Panel(job, number / blocks).covered);
  };

  space.rows.compress(job.sparse.part(rows, {0, depth}));
  for (std::size_t index = 0; index < panels; ++index) {
    const Panel panel(job, index);
    const MatrixView<float> packed = matrix_in(space.panel, job.size.depth, panel.width);
    const MatrixView<float> sums = matrix_in(space.sums, rows.size(), panel.width);
    std::ranges::fill(space.panel, 0.0F);
    std::ranges::fill(space.sums, 0.0F);
    for (std::size_t block = 0; block < blocks; ++block) {
      pack(dense_part(index * blocks + block), panel, packed, space);
      const Operand some_results = job.result.part(rows.share(block, blocks), panel.covered);
      space.rows.accumulate(block, packed, sums,
                            {dense_part(index * blocks + block + 1).stored, some_results.stored});
    }
    const Operand result = job.result.part(rows, panel.covered);
    if (job.bias != nullptr || job.relu) {
      activate(sums, job.bias != nullptr ? job.bias + panel.covered.begin : nullptr, job.relu,
               result.stored);
    } else {
      unpack(sums, panel, result, space);
    }
  }
}

}  // namespace

bool SparseMultiplier::try_run(const Product& product) {
  const Operand a{product.a.as<float>(), product.transpose_a};
  const Operand b{product.b.as<float>(), product.transpose_b};
  const Operand c{product.c.as<float>()};
  if (a.columns() > kMaxDepth) return false;

  Job job{size_, a, b, c, static_cast<const float*>(product.bias.data), product.relu};
  const bool is_plain = job.bias == nullptr && !job.relu;
  if (is_plain) job.guide = product.mask.data != nullptr ? Operand{product.mask.as<float>()} : b;
  double cost = plan(job);
  if (is_plain) {
    // The other factor may be the sparse one: cᵀ = bᵀ · aᵀ.
    Job mirrored{size_,   b.transposed(), a.transposed(), c.transposed(),
                 nullptr, false,          a.transposed()};
    const double mirrored_cost = plan(mirrored);
    if (mirrored_cost < cost) job = mirrored;
    cost = std::min(cost, mirrored_cost);
  }
  if (cost >= 1) return false;

  find_live_columns(job);
  const std::size_t threads = thread_count();
  while (workspaces_.size() < threads) workspaces_.push_back({SparseRows(size_)});
  on_threads(threads, [&](std::size_t thread) {
    const Range rows = Range{0, job.result.rows()}.share(thread, threads);
    const std::size_t tiles = ceil_div(rows.size(), kTileRows);
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      run_tile(job, rows.share(tile, tiles), workspaces_[thread]);
    }
  });
  return true;
}

}  // namespace rondo::kernels

#else

bool rondo::kernels::SparseMultiplier::try_run(const Product&) { return false; }

#endif
