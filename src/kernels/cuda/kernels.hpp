// Declares the GPU's kernels. Each queues its work on the current stream, and does what the CPU's
// function of the same name in kernels/ does.
#pragma once

#include "kernels/device.hpp"

namespace rondo::cuda {

using kernels::Adjacency, kernels::AdjacencyArrays, kernels::Attention, kernels::Bags,
    kernels::ColumnAffine, kernels::Dropout, kernels::History, kernels::SelfMask, kernels::Update;

// NOLINTNEXTLINE(bugprone-macro-parentheses): The argument is the name of a function.
#define RONDO_DECLARE(name) decltype(kernels::name) name;
RONDO_FOR_EACH_KERNEL(RONDO_DECLARE)
#undef RONDO_DECLARE

/// Sets result = relu(sums + bias), which ends a product. The bias and the ReLU are optional, and
/// `result` may be `sums`.
void finish_product(const Tensor& sums, const Tensor& bias, bool relu, const Tensor& result);

/// Sets `places` as `kernels::Deduplicator` does, writes the distinct ids in ascending order to the
/// start of distinct[ids.size()], and returns their number. It waits for the stream.
std::size_t find_distinct(std::span<const RowId> ids, std::span<std::uint32_t> places,
                          std::span<RowId> distinct);

}  // namespace rondo::cuda
