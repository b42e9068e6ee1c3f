// `rondo ctr train`, which trains a click model.
#pragma once

#include <array>

#include "ctr/data/schema_choice.hpp"
#include "ctr/model/model_spec.hpp"
#include "train/trainer.hpp"

namespace rondo::ctr {

/// These flags shape the transform of rows in Criteo's form.
inline constexpr std::array kHashingFlags{"sparse-feature-dim", "numeric-min", "numeric-max"};
/// These ask for a transform that is fitted to the rows, whatever their form.
inline constexpr std::array kSchemaFlags{"schema",    "label-column",     "keep-columns",
                                         "min-count", "numeric-encoding", "sequence-column"};

/// `declare` says what each member means.
struct TrainOptions {
  std::vector<std::string> train_paths;
  std::vector<std::string> valid_paths;
  ReadOptions read;
  std::size_t shuffle_window = 131072;
  bool keeps_order = false;

  SchemaOptions schema;
  /// This identifies the schema, if the run has fitted its own transform.
  std::string schema_digest;
  io::Path transform_path;
  std::size_t table_rows = 1'000'001;
  std::vector<double> numeric_min;
  std::vector<double> numeric_max;

  io::Path warm_start_path;
  std::size_t forget_after = 14;
  double consolidation = 0;
  ModelOptions model;
  io::Path network_path;
  std::string network_digest;  ///< This identifies the network of that file.
  std::vector<double> target_weights;
  double dropout = 0;
  double token_dropout = 0;
  train::Options loop{.patience = 2, .waits_for_all_classes = false};
};

void declare(options::OptionSet& options, TrainOptions& training);

class Trainer final : public train::Trainer {
 public:
  Trainer() : train::Trainer("ctr train") {
    declare(options(), values_);
    declare_cluster_options();
  }

 private:
  train::Result train(const comm::Cluster& cluster) override;

  TrainOptions values_;
};

}  // namespace rondo::ctr
