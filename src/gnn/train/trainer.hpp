// `rondo gnn train`, which trains a graph model to predict labels or links.
#pragma once

#include "gnn/storage/replicas.hpp"
#include "gnn/train/batches.hpp"
#include "gnn/train/warm_start.hpp"
#include "train/trainer.hpp"

namespace rondo::gnn {

class Examples;

/// `declare` says what each member means.
struct TrainOptions {
  io::Path graph_path;
  io::Path warm_start_path;
  ModelSpec model;
  Dropouts dropouts{.hidden = 0.5};
  options::Values class_weights;
  double link_penalty = 0;
  BatchOptions batches;
  ReplicaOptions replicas;
  bool full_batch = false;
  FullBatchOptions full;
  StorageOptions storage;
  bool is_dry_run = false;
  std::size_t dry_run_ranks = 0;
  train::Options loop{.batch_size = 1024, .passes = 20, .learning_rate = 3e-3};

  // These hold options as the user gives them, and go into `batches` and `model`.
  options::Values fanouts{"15", "10", "5"};
  options::Values relation_fanouts;
  std::optional<Task> task;
  options::Values target_relations;
  std::optional<Norm> norm;
  bool lacks_self = false;

  // These describe the graph once it is open. The checks that depend on it apply from then on.
  std::optional<Schema> schema;
  bool is_partitioned = false;
  bool has_validation = false;
};

void declare(options::OptionSet& options, TrainOptions& training);

/// Collective. Fills in the defaults that depend on the graph or on the model that a warm `start`
/// has, and throws if an option does not suit them. The graph's features then are the model's.
void adapt_to_graph(options::OptionSet& options, TrainOptions& training, GraphFile& file,
                    const Examples& examples, const WarmStart* start);

class Trainer final : public train::Trainer {
 public:
  Trainer() : train::Trainer("gnn train") {
    declare(options(), values_);
    declare_cluster_options();
  }

 private:
  train::Result train(const comm::Cluster& cluster) override;
  /// Collective. Prints a forecast of the memory and traffic of training on the current ranks. If
  /// there is one rank and the graph is partitioned, it assumes one rank for each part instead, and
  /// --dry-run-ranks overrides both. Each assumed rank has its own host, unless the cluster sets
  /// `ranks_per_host`.
  void dry_run(const comm::Cluster& cluster);

  TrainOptions values_;
};

}  // namespace rondo::gnn
