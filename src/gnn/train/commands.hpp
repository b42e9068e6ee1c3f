// The `rondo gnn` commands that use a trained model. `declare` says what each option means.
#pragma once

#include "gnn/storage/storage.hpp"
#include "options/option_set.hpp"
#include "train/device.hpp"

namespace rondo::gnn {

struct ScoreOptions {
  io::Path model_path;
  io::Path graph_path;
  train::DeviceKind device = train::DeviceKind::cpu;
  std::optional<Precision> precision;
  StorageOptions storage;
  io::Path output_path;  ///< This receives the summary of `test`, or the rows of `infer`.
};

struct TestOptions : ScoreOptions {
  Split split = Split::test;
};

enum class Output { predictions, probabilities, embeddings };

struct InferOptions : ScoreOptions {
  Output output = Output::predictions;
  std::string node_type;
  io::Path nodes_path;
  // These apply to a model of links.
  io::Path pairs_path;
  std::size_t top_k = 0;
  std::string relation;
};

/// `is_on_cpu` says whether the command is known to run without a GPU.
void declare(options::OptionSet& options, StorageOptions& storage, std::function<bool()> is_on_cpu);
void declare(options::OptionSet& options, TestOptions& test);
void declare(options::OptionSet& options, InferOptions& infer);

// The commands are collective.
void test(const comm::Cluster& cluster, const TestOptions& options);
void infer(const comm::Cluster& cluster, const InferOptions& options);

}  // namespace rondo::gnn
