#pragma once

#include <optional>

#include "core/bfloat16.hpp"
#include "gnn/graph/graph_file.hpp"

namespace rondo::gnn {

/// Collective. As `train::choose_precision`, but features that 16 bits would blur call for fp32: a
/// year, or a flag beside an income.
Precision choose_precision(GraphFile& file, std::optional<Precision> wanted);

}  // namespace rondo::gnn
