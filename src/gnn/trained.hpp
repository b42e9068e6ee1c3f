#pragma once

#include "rondo/comm/collectives.hpp"
#include "rondo/gnn/commands.hpp"
#include "rondo/gnn/layerwise.hpp"
#include "rondo/train/model_files.hpp"

#include "precision.hpp"

namespace rondo::gnn {

/// A stored model on a graph, as `test` and `infer` need it.
struct Trained {
  /// Collective.
  Trained(const comm::Cluster& cluster, const ScoreOptions& options)
      : Trained(cluster, options, *open_checked(cluster.world, options)) {}

  graph::GraphFile file;
  GraphModel model;
  graph::Graph graph;

 private:
  Trained(const comm::Cluster& cluster, const ScoreOptions& options, io::ArraySource& source)
      : file(cluster, options.graph_path),
        model(file, source, choose_precision(file, options.precision)),
        graph(graph::Graph::load(file)) {}

  static std::unique_ptr<train::RootReader> open_checked(const comm::Communicator& world,
                                                         const ScoreOptions& options) {
    auto source = train::open_model(world, options.model_path);
    comm::on_root(world, [&] {
      train::check_report_path(options.output_path, {options.graph_path, source->origin()});
    });
    return source;
  }
};

}  // namespace rondo::gnn
