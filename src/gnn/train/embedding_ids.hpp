// Carries learned embeddings over to another graph. A model stores the hash of each embedded node's
// id, and a node that it has not seen gets the mean of all embeddings.
#pragma once

#include "gnn/graph/graph_file.hpp"
#include "store/sharded_table.hpp"

namespace rondo::gnn {

/// Writes the hashes of a type's ids, unless those are the nodes' numbers. Call it on rank 0.
void save_embedding_ids(const GraphFile& file, std::size_t type, io::ArraySink& sink);

/// Collective. Fills `table`, which has a row for each of the graph's nodes of a type, from a model
/// that describes that type as `trained`. It logs how many of the nodes are new.
void load_embeddings_by_id(io::ArraySource& model, const NodeType& trained, const GraphFile& file,
                           std::size_t type, store::ShardedTable& table);

}  // namespace rondo::gnn
