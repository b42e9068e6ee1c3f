// The matrix products that `Multiplier` prefers to oneDNN's when the operands suit them. The source
// file of each explains its method. Products in 16-bit integers are in fixed/product.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/buffer.hpp"
#include "kernels/matmul.hpp"

namespace rondo::kernels {

/// A product with up to this many rows reads the right factor once for each, instead of packing it.
inline constexpr std::size_t kThinRows = 8;

/// Computes an fp32 product without transposes, a row at a time, on the calling thread.
void multiply_thin(const Product& product);

/// The scratch memory of one thread in `try_multiply_sparse`.
struct SparseWorkspace {
  // These three hold a tile of the sparse factor in compressed sparse row (CSR) form. Its columns
  // are cut into blocks as deep as a panel, and the entries are ordered by block, then by row.
  Buffer<float> values;
  Buffer<std::uint8_t> columns;  ///< Each is counted from the start of its block.
  Buffer<std::uint32_t> starts;

  Buffer<float> untransposed;  ///< Holds a piece of a transposed factor while it is compressed.
  Buffer<float> panel;         ///< [panel depth × panel width], copied from the dense factor.
  Buffer<float> with_gaps;     ///< Holds a piece of a panel that still has its empty columns.
  Buffer<float> sums;          ///< [tile rows × panel width]
};

/// Computes an fp32 product on the calling thread's OpenMP team and returns true, if a factor has
/// enough zeros to beat the dense product. The choice depends only on the operands and the thread
/// count, so results repeat. It grows `workspaces` to one for each thread. Needs AVX2 and FMA.
bool try_multiply_sparse(const Product& product, bool use_avx512,
                         std::vector<SparseWorkspace>& workspaces);

/// The scratch memory of `multiply_pruned`, for its smaller copies of the three matrices.
struct PrunedWorkspace {
  Buffer<std::byte> a, b, c;
};

/// Computes a bf16 product by calling `multiply`, either with the product itself or with a smaller
/// one that lacks its all-zero columns. Needs AVX-512.
void multiply_pruned(const Product& product, PrunedWorkspace& space,
                     const std::function<void(const Product&)>& multiply);

}  // namespace rondo::kernels
