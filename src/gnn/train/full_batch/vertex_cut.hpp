// From a partition of the nodes to one of the edges. An edge between two ranks is summed by one of
// them, and its endpoint on the other is split: either the source is copied to the target's rank,
// or the source's rank makes a partial sum for the target. The endpoint with more such edges is the
// one that is split, as in the vertex cuts of PowerGraph and DistGNN, so that few rows travel.
#pragma once

#include "gnn/model/halo.hpp"
#include "gnn/model/stage.hpp"
#include "gnn/train/full_batch/row_order.hpp"

namespace rondo::gnn {

/// `stage` is number `index`, and has the edges of `block`. These two make its edges point at this
/// rank's rows.

/// Collective. Edges from other ranks then point at ghosts. Returns the plan for each type's halo.
std::map<std::size_t, HaloPlan> cut_vertices(const comm::Communicator& world, const Schema& schema,
                                             const RowOrder& order, std::size_t index,
                                             const Block& block, Stage& stage);

/// Edges from other ranks are left out, and the rest are scaled up as a sample is.
void keep_own_edges(int rank, const Schema& schema, const RowOrder& order, const Block& block,
                    Stage& stage);

}  // namespace rondo::gnn
