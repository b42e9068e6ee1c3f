// The `rondo gnn` commands that use a model, as functions. All are collective. docs/graphs.md
// explains the options.
#pragma once

#include <functional>

#include "gnn/storage/replicas.hpp"
#include "gnn/train/batches.hpp"
#include "train/job.hpp"

namespace rondo::gnn {

struct TrainOptions {
  io::Path graph_path;
  ModelSpec model;
  Dropouts dropouts{.hidden = 0.5};
  BatchOptions batches;
  ReplicaOptions replicas;
  bool full_batch = false;
  FullBatchOptions full;
  StorageOptions storage;
  train::Options loop{.batch_size = 1024, .passes = 20, .learning_rate = 3e-3};
};

/// May check and complete the options, once the graph has been opened.
using Settle = std::function<void(const GraphFile&, TrainOptions&)>;

void train(const comm::Cluster& cluster, TrainOptions options, const Settle& settle);

/// Prints what `train` would take. It describes the job that it runs as, unless that has one rank
/// and `ranks` is given or the graph is partitioned: then so many ranks, or one for each part. Each
/// then has a host of its own, or the cluster's `ranks_per_host`.
void dry_run(const comm::Cluster& cluster, TrainOptions options, const Settle& settle,
             std::size_t ranks);

struct ScoreOptions {
  io::Path model_path;
  io::Path graph_path;
  std::optional<Precision> precision = Precision::fp32;
  StorageOptions storage;
  io::Path output_path;  ///< The summary of `test`, or the lines of `infer`.
};

void test(const comm::Cluster& cluster, const ScoreOptions& options, Split split);

enum class Output { predictions, probabilities, embeddings };

struct InferOptions {
  Output output = Output::predictions;
  std::string node_type;  ///< None means all that the model predicts.
  io::Path nodes_path;    ///< None means all nodes.
};

void infer(const comm::Cluster& cluster, const ScoreOptions& options, const InferOptions& wanted);

}  // namespace rondo::gnn
