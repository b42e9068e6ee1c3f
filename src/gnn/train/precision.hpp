// Chooses between fp32 and bf16 for a graph, by its size and by the ranges of its features.
#pragma once

#include <optional>

#include "core/bfloat16.hpp"
#include "gnn/graph/graph_file.hpp"
#include "kernels/device.hpp"

namespace rondo::gnn {

/// Collective. Does what `train::choose_precision` does, but prefers fp32 if bf16 would round away
/// the variation of a feature, such as a year, or a 0/1 flag next to an income.
Precision choose_precision(GraphFile& file, kernels::Device& device,
                           std::optional<Precision> wanted);

}  // namespace rondo::gnn
