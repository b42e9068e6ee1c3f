// Turns a partition of the nodes into a partition of the edges, for full-batch training. An edge
// between two ranks is summed by one of them: either its source is copied to the target's rank, or
// the source's rank makes a partial sum for the target. Such a copy or partial sum is a ghost row.
// The endpoint with more such edges gets the ghost, as in the vertex cuts of PowerGraph and
// DistGNN, so that few rows travel.
#pragma once

#include "gnn/model/halo.hpp"
#include "gnn/model/stage.hpp"
#include "gnn/train/full_batch/row_order.hpp"

namespace rondo::gnn {

/// Collective. Rewrites the edges in `batch`, which are those of `block` for stage number
/// `index`, so that they point at this rank's rows and at ghosts. Returns the plan of the halo
/// exchange for each source type.
std::map<std::size_t, HaloPlan> cut_vertices(const comm::Communicator& world, const Schema& schema,
                                             const RowOrder& order, std::size_t index,
                                             const Block& block, const Stage& stage,
                                             nn::StageBatch& batch);

/// Rewrites the edges without ghosts, for a run that exchanges nothing. Edges from other ranks are
/// dropped, and the weights of the rest are scaled up as in a sample.
void keep_own_edges(int rank, const Schema& schema, const RowOrder& order, const Block& block,
                    const Stage& stage, nn::StageBatch& batch);

}  // namespace rondo::gnn
