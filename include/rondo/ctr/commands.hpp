// The `rondo ctr` commands as functions. All are collective. docs/commands.md explains the options.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rondo/clicks/models.hpp"
#include "rondo/clicks/synthetic.hpp"
#include "rondo/clicks/transform.hpp"
#include "rondo/ctr/click_log.hpp"
#include "rondo/ctr/click_model.hpp"
#include "rondo/io/outputs.hpp"
#include "rondo/train/job.hpp"

namespace rondo::ctr {

struct PreprocessOptions {
  std::vector<std::string> data_paths;
  ReadOptions read;
  io::Path output_dir;
  double valid_share = 0.1;
  std::size_t shards = 0;
  bool overwrite = false;

  io::Path schema_path;
  // Without one, for the schema that is proposed:
  std::string label_column;
  std::size_t min_count = 10;
  std::optional<clicks::NumberEncoding::Rule> number_rule;
};

/// The files that `preprocess` would replace or remove. This one is not collective.
std::vector<io::Output> outputs_of(const PreprocessOptions& options);
void preprocess(const comm::Cluster& cluster, const PreprocessOptions& options);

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

  clicks::ModelSpec model;
  Regime regime;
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

void generate(const comm::Cluster& cluster, const clicks::SyntheticLog& log, std::size_t rows,
              const io::Path& output_path);

}  // namespace rondo::ctr
