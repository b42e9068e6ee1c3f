// A stored model together with the graph that it predicts on, for `gnn test` and `gnn infer`.
#pragma once

#include "gnn/graph/link_split.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/graph_model.hpp"

namespace rondo::gnn {

struct LoadedModel {
  /// Collective. For a test, the examples of its split are kept apart from what the model has been
  /// trained on and from what it sees.
  LoadedModel(const comm::Cluster& cluster, kernels::Device& device, io::ArraySource& source,
              const TestOptions& options)
      : file(cluster, options.graph_path),
        storage(file, options.storage, device),
        model(load(source, options, nullptr, options.split)) {}
  LoadedModel(const comm::Cluster& cluster, kernels::Device& device, io::ArraySource& source,
              const InferOptions& options)
      : file(cluster, options.graph_path),
        storage(file, options.storage, device),
        model(load(source, options, &options, Split::none)) {}

  /// Collective. Returns the nodes of a type that the file `list` names, or all if there is no
  /// file.
  std::vector<NodeId> choose_nodes(const io::Path& list, std::size_t type) const;

  GraphFile file;
  Storage storage;
  std::optional<LinkSplit> links;  ///< A test of links has this.
  Graph graph;
  std::map<std::size_t, NodeNames> names;  ///< The node ids of each type that may be printed.
  std::size_t left_out = 0;  ///< The number of trained nodes that were removed from the split.
  GraphModel model;

 private:
  /// Fills in the members before `model`, plans any memory budget, and returns the model.
  GraphModel load(io::ArraySource& source, const ScoreOptions& options, const InferOptions* printed,
                  Split tested);
  /// Loads `names`, and returns the memory that printing needs besides.
  std::size_t load_names(const ModelSpec& spec, const Schema& trained, const InferOptions& options);
};

}  // namespace rondo::gnn
