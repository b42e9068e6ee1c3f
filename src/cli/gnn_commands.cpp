// The commands that use a graph model, and the flags that they share with training.
#include "cli/common_flags.hpp"
#include "cli/gnn_flags.hpp"
#include "gnn/train/commands.hpp"

namespace rondo::cli {

void add_storage_flags(Command& command, gnn::StorageOptions& options) {
  using store::DiskMode;
  command.bytes("memory-budget", options.memory_budget,
                "What a rank may hold, as in 2GiB; the rest of the graph is read from disk");
  command
      .path("scratch-dir", options.scratch_dir,
            "A folder on an SSD for that (default: the graph's folder)")
      .is_local = true;
  command.bytes("disk-budget", options.disk_budget,
                "What a rank's packed rows may take there (default: a share of the free space)");
  command.choice("disk-mode", options.mode,
                 {{"auto", DiskMode::automatic},
                  {"packed", DiskMode::packed},
                  {"scattered", DiskMode::scattered},
                  {"synchronous", DiskMode::synchronous}},
                 "How rows are read; all but auto put the features on disk even if they fit");
  command.choice("io-engine", options.engine,
                 {{"auto", io::Engine::automatic},
                  {"uring", io::Engine::uring},
                  {"threads", io::Engine::threads}},
                 "auto is io_uring where the system offers it");
}

void check_storage_flags(const Command& command, const gnn::StorageOptions& options) {
  for (const char* name : {"scratch-dir", "disk-budget", "disk-mode", "io-engine"}) {
    command.refuse_if(options.memory_budget == 0, name, "without --memory-budget");
  }
  command.refuse_if(
      options.mode == store::DiskMode::scattered || options.mode == store::DiskMode::synchronous,
      "disk-budget", "with this --disk-mode");
}

namespace {

std::shared_ptr<gnn::ScoreOptions> add_graph_scoring_flags(Command& command) {
  auto options = std::make_shared<gnn::ScoreOptions>();
  command.path("model-path", options->model_path, "A run's folder, a checkpoint or a frozen model")
      .is_required = true;
  command.path("graph", options->graph_path, "A file from import, or a folder from partition")
      .is_required = true;
  add_precision_flag(command, options->precision);
  add_storage_flags(command, options->storage);
  return options;
}

void add_graph_test(Command& command) {
  const auto options = add_graph_scoring_flags(command);
  const auto split = std::make_shared<gnn::Split>(gnn::Split::test);
  std::map<std::string, gnn::Split> splits;
  for (const gnn::Split one : gnn::kSplits) splits.emplace(name_of(one), one);
  command.choice("split", *split, splits, "The nodes to measure on");
  command.output("summary", options->output_path, io::FileKind::summary,
                 "Write the loss, the accuracy and more as JSON");
  run_on_cluster(
      command, [&command, options] { check_storage_flags(command, options->storage); },
      [options, split](const auto& cluster) {
        check_scores_output(cluster.world, options->output_path);
        gnn::test(cluster, *options, *split);
      });
}

void add_graph_infer(Command& command) {
  using gnn::Output;
  const auto options = add_graph_scoring_flags(command);
  const auto wanted = std::make_shared<gnn::InferOptions>();
  command.choice("print", wanted->output,
                 {{"predictions", Output::predictions},
                  {"probabilities", Output::probabilities},
                  {"embeddings", Output::embeddings}},
                 "What follows each id; embeddings are the last hidden layer");
  command.path("nodes", wanted->nodes_path, "One id a line (default: all nodes)");
  command.text("node-type", wanted->node_type, "The nodes' type (default: all that have labels)");
  add_rows_output(command, options->output_path);
  run_on_cluster(
      command, [&command, options] { check_storage_flags(command, options->storage); },
      [options, wanted](const auto& cluster) {
        check_rows_output(cluster.world, options->output_path);
        gnn::infer(cluster, *options, *wanted);
      });
}

}  // namespace

void add_gnn_commands(Commands& commands) {
  add_graph_train(commands.emplace_back("gnn", "train", "Train a model to classify nodes"));
  add_graph_test(
      commands.emplace_back("gnn", "test", "Measure a model's loss, accuracy, F1 and AUC"));
  add_freeze(commands, "gnn");
  add_graph_infer(
      commands.emplace_back("gnn", "infer", "Print nodes' labels, probabilities or embeddings"));
}

}  // namespace rondo::cli
