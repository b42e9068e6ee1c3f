// The batch that a graph network reads, and the references with which its operations do so.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "core/id_set.hpp"
#include "kernels/host_access.hpp"
#include "nn/graph/edges.hpp"
#include "nn/op.hpp"

namespace rondo::nn {

/// The nodes and edges of one stage, which is one hop of message passing. DGL calls this a block.
struct StageBatch {
  explicit StageBatch(Device& device = kernels::cpu()) : device_(&device) {}

  /// Sets `device_targets` from `targets`.
  void upload_targets() {
    while (target_copies_.size() < targets.size()) target_copies_.emplace_back(*device_);
    device_targets.resize(targets.size());
    for (std::size_t type = 0; type < targets.size(); ++type)
      device_targets[type] = target_copies_[type].to_device(targets[type]);
  }
  // These two add the edges if they are missing.
  Edges& own_rows_of(std::size_t type) {
    return own_rows.try_emplace(type, *device_).first->second;
  }
  Edges& neighbours_in(std::size_t relation) {
    return neighbours.try_emplace(relation, *device_).first->second;
  }

  /// For each node type, the ids of the nodes that the stage computes rows for. These are views of
  /// the host's memory.
  std::vector<std::span<const RowId>> targets;
  /// The same ids on the device, where they key the dropout masks.
  std::vector<std::span<const RowId>> device_targets;
  std::map<std::size_t, Edges> own_rows;    ///< By node type: each target's edge from itself.
  std::map<std::size_t, Edges> neighbours;  ///< By relation: the targets' weighted in-edges.

 private:
  Device* device_;
  std::vector<kernels::Mirror> target_copies_;
};

struct GraphBatch : Batch {
  GraphBatch(std::size_t stage_count, Device& device) {
    while (stages.size() < stage_count) stages.emplace_back(device);
  }

  std::deque<StageBatch> stages;
  /// The gathered rows that the network starts from, by the model's number for each input.
  std::map<std::size_t, IndexedRows> inputs;
  std::size_t step = 0;
  std::size_t examples_in_step = 0;  ///< This counts the training nodes of all ranks.
};

/// Names the targets of one type in one stage of any batch.
struct NodeSet {
  std::span<const RowId> in(const GraphBatch& batch) const {
    return batch.stages[stage].device_targets[type];
  }

  std::size_t stage = 0;
  std::size_t type = 0;
};

/// Names one set of edges in one stage of any batch.
struct EdgeSet {
  const Edges& in(const GraphBatch& batch) const {
    return (is_own_rows ? batch.stages[stage].own_rows : batch.stages[stage].neighbours).at(index);
  }

  std::size_t stage = 0;
  std::size_t index = 0;  ///< This is a relation, or with `is_own_rows` a node type.
  bool is_own_rows = false;
};

}  // namespace rondo::nn
