// Loads node features from the graph file into the kind of `RowStore` that the partition and the
// memory plan call for, or into a sparse matrix.
#pragma once

#include "gnn/model/model_spec.hpp"
#include "gnn/storage/storage.hpp"
#include "nn/graph/node_value.hpp"

namespace rondo::gnn {

/// Collective. Returns a store of one type's features. With a partition, a host keeps those of its
/// own nodes and of the `copied` ones, and fetches the rest when they are gathered.
std::unique_ptr<store::RowStore> load_features(Storage& storage, std::size_t type,
                                               Precision precision, bool normalizes,
                                               std::span<const NodeId> copied);

/// Collective. Takes the scales of numbers out of the graph's encodings, for --normalize-features,
/// which is defined on the numbers that the user gave.
void remove_scales(GraphFile& file);

/// Collective. Leaves out the features of nodes, for a model that learns embeddings instead.
void remove_node_features(GraphFile& file);

/// Returns the function that tells a `store::SpreadRows` which rank serves a node of this type.
inline auto owners_in(const Placement& placement, std::size_t type) {
  return [&placement, type](NodeId node) { return placement.rank_of(type, node); };
}

/// Collective. Returns a type's features without their zeros, as each rank's own copy, if the model
/// is faster on those. Otherwise it returns null. The host must hold all nodes.
std::unique_ptr<nn::SparseFeatures> load_sparse_features(GraphFile& file, std::size_t type,
                                                         const ModelSpec& spec,
                                                         Precision precision);

/// The store of features that exist only in sparse form. A gather gives the rows' places in that,
/// and a table that has a shape but no values.
class SparseRows final : public store::RowStore {
 public:
  explicit SparseRows(const store::RowsShape& shape) : shape_(shape) {}

  IndexedRows gather(std::span<const RowId> ids) override {
    return {shape_.at(nullptr, shape_.rows), ids.data(), ids.size()};
  }

 private:
  store::RowsShape shape_;
};

}  // namespace rondo::gnn
