// The `rondo ctr` commands that use or show a model. `declare` says what each option means.
#pragma once

#include <optional>

#include "core/bfloat16.hpp"
#include "ctr/data/log_scanner.hpp"
#include "ctr/model/model_spec.hpp"
#include "options/option_set.hpp"
#include "train/device.hpp"

namespace rondo::ctr {

struct ModelAndData {
  io::Path model_path;
  std::vector<std::string> data_paths;
  ReadOptions read;
};

struct ScoreOptions : ModelAndData {
  std::size_t batch_size = 1000;
  train::DeviceKind device = train::DeviceKind::cpu;
  std::optional<Precision> precision = Precision::fp32;
  io::Path output_path;  ///< This receives the summary of `test`, or the predictions of `infer`.
};

struct TestOptions : ScoreOptions {
  std::string group_column;
  bool wants_importance = false;
};

struct InferOptions : ScoreOptions {
  std::vector<std::string> id_columns;
  bool prints_schema_id = false;
};

struct EncodeOptions : ModelAndData {
  io::Path output_dir;
};

struct NetworkOptions {
  ModelOptions model{"deepfm"};
  std::size_t targets = 2;
  io::Path model_path;
  io::Path output_path;
};

void declare(options::OptionSet& options, NetworkOptions& network);
void declare(options::OptionSet& options, TestOptions& test);
void declare(options::OptionSet& options, InferOptions& infer);
void declare(options::OptionSet& options, EncodeOptions& encode);

/// Returns the files that `encode` would replace.
std::vector<io::Output> outputs_of(const EncodeOptions& options);

void print_network(const NetworkOptions& options);

// These commands are collective.
void test(const comm::Cluster& cluster, const TestOptions& options);
void infer(const comm::Cluster& cluster, const InferOptions& options);
void encode(const comm::Cluster& cluster, const EncodeOptions& options);

}  // namespace rondo::ctr
