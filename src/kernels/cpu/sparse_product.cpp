#include "kernels/cpu/sparse_product.hpp"

#ifdef __x86_64__

#include <algorithm>

#include "core/parallel.hpp"

namespace rondo::kernels {
namespace {

using Workspace = SparseMultiplier::Workspace;

constexpr std::size_t kTileRows = 512;        // Whose sums stay in the L2 cache.
constexpr std::size_t kMaxDepth = 1U << 14U;  // Bounds the workspace.

double ratio(std::size_t a, std::size_t b) { return double(a) / double(b); }

/// Estimates the share of a matrix that is not zero from up to 16 evenly spaced rows.
RONDO_AVX2 double sample_density(MatrixView<const float> matrix) {
  const std::size_t step = ceil_div(matrix.rows, 16);
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < matrix.rows; i += step) {
    for (std::size_t j = 0; j < matrix.columns; ++j) count += matrix(i, j) != 0 ? 1 : 0;
  }
  return ratio(count, ceil_div(matrix.rows, step) * matrix.columns);
}

/// Describes result = activation(sparse · dense + bias).
struct Job {
  PanelSize size;
  Operand sparse;
  Operand dense;
  Operand result;
  const float* bias = nullptr;
  bool relu = false;
};

/// Predicts the time of a job as a share of the dense product's time. The constants were fitted to
/// timings on Zen 3.
double relative_cost(const Job& job) {
  // With fewer than 8 vectors of sums, each FMA waits for the one before it.
  const std::size_t columns = job.dense.columns();
  const double width = ratio(std::max(columns, 8 * job.size.lanes), columns);
  const double packing = ratio(12 * thread_count(), job.sparse.rows());
  return width * (1.15 * sample_density(job.sparse.stored) + 0.2 + packing);
}

/// A job with a bias or a ReLU never has a transposed result.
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
  const Range all_columns{0, job.dense.columns()};
  const Range vectors{0, ceil_div(all_columns.size(), job.size.lanes)};
  const std::size_t panels = ceil_div(vectors.size(), job.size.most_vectors);
  const auto columns_of = [&](std::size_t panel) {
    const Range some = vectors.share(panel, panels);
    return all_columns.intersection({some.begin * job.size.lanes, some.end * job.size.lanes});
  };
  // The dense factor's parts are numbered in the order in which they are used.
  const auto dense_part = [&](std::size_t number) {
    if (number == panels * blocks) return Operand{};
    const Range block = Range{0, job.size.depth}.moved_by(number % blocks * job.size.depth);
    return job.dense.part(block.intersection({0, depth}), columns_of(number / blocks));
  };

  space.rows.compress(job.sparse.part(rows, {0, depth}));
  for (std::size_t index = 0; index < panels; ++index) {
    const Range columns = columns_of(index);
    const std::size_t width = round_up(columns.size(), job.size.lanes);
    const MatrixView<float> panel = matrix_in(space.panel, job.size.depth, width);
    const MatrixView<float> sums = matrix_in(space.sums, rows.size(), width);
    std::ranges::fill(space.panel, 0.0F);
    std::ranges::fill(space.sums, 0.0F);
    for (std::size_t block = 0; block < blocks; ++block) {
      copy(dense_part(index * blocks + block), {panel});
      const Operand some_results = job.result.part(rows.share(block, blocks), columns);
      space.rows.accumulate(block, panel, sums,
                            {dense_part(index * blocks + block + 1).stored, some_results.stored});
    }
    const Operand result = job.result.part(rows, columns);
    if (job.bias != nullptr || job.relu) {
      activate(sums, job.bias != nullptr ? job.bias + columns.begin : nullptr, job.relu,
               result.stored);
    } else {
      copy({sums.slice_columns({0, columns.size()})}, result);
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
  double cost = relative_cost(job);
  if (job.bias == nullptr && !job.relu) {
    // The right factor may be the sparser one, and cᵀ = bᵀ · aᵀ puts it on the left.
    const Job transposed{size_, b.transposed(), a.transposed(), c.transposed()};
    const double transposed_cost = relative_cost(transposed);
    if (transposed_cost < cost) job = transposed;
    cost = std::min(cost, transposed_cost);
  }
  if (cost >= 1) return false;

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
