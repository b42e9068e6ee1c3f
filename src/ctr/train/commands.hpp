// The `rondo ctr` commands as functions. All are collective. docs/commands.md explains the options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctr/data/click_log.hpp"
#include "ctr/model/model_spec.hpp"
#include "ctr/train/click_model.hpp"
#include "io/outputs.hpp"
#include "table/transform.hpp"
#include "train/job.hpp"

namespace rondo::ctr {

struct TrainOptions {
  std::vector<std::string> train_paths;  ///< None means the built-in sample.
  std::vector<std::string> valid_paths;
  ReadOptions read;
  std::size_t shuffle_window = 131072;
  bool keeps_order = false;

  io::Path transform_path;
  // Without a stored transform:
  std::size_t table_rows = 1'000'001;
  std::vector<double> numeric_min;  ///< None means log1p.
  std::vector<double> numeric_max;

  /// A model to start from. It brings its own spec and transform, whose vocabularies
  /// `transform_path` extends.
  io::Path warm_start_path;
  /// The names, among those of `model.settings()`, that a warm start must agree with.
  std::vector<std::string> stated_settings;

  ModelOptions model;
  TrainingOptions training;
  train::Options loop{.patience = 2};
};

void train(const comm::Cluster& cluster, TrainOptions options);

struct ScoreOptions {
  io::Path model_path;
  std::vector<std::string> data_paths;
  ReadOptions read;
  std::size_t batch_size = 1000;
  std::optional<Precision> precision = Precision::fp32;
  io::Path output_path;  ///< The summary of `test`, or the predictions of `infer`.

  std::string group_column;  ///< For `test`.
  // For `infer`: the column to print first, or else whether to print the schema's id.
  std::string id_column;
  bool prints_schema_id = false;
};

void test(const comm::Cluster& cluster, const ScoreOptions& options);
void infer(const comm::Cluster& cluster, const ScoreOptions& options);

struct EncodeOptions {
  io::Path model_path;
  std::vector<std::string> data_paths;
  ReadOptions read;
  io::Path output_dir;
};

/// The files that `encode` would replace. This one is not collective.
std::vector<io::Output> outputs_of(const EncodeOptions& options);
void encode(const comm::Cluster& cluster, const EncodeOptions& options);

}  // namespace rondo::ctr
