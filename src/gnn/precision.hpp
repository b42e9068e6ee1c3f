#pragma once

#include <optional>

#include "rondo/core/bfloat16.hpp"
#include "rondo/graph/graph_file.hpp"

namespace rondo::gnn {

/// Collective. As `train::choose_precision`, but features that 16 bits would blur call for fp32: a
/// year, or a flag beside an income.
Precision choose_precision(graph::GraphFile& file, std::optional<Precision> wanted);

}  // namespace rondo::gnn
