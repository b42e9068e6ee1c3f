// Declares the options of the commands that use a trained graph model, and of the memory budget.
#include "gnn/train/commands.hpp"
#include "train/options.hpp"

namespace rondo::gnn {
namespace {

void declare_scoring(options::OptionSet& options, ScoreOptions& scoring) {
  options.path("model-path", scoring.model_path, "A run's folder, a checkpoint or a frozen model")
      .required();
  options.path("graph", scoring.graph_path, "A file from import, or a folder from partition")
      .required();
  train::declare(options, scoring.device);
  train::declare(options, scoring.precision);
}

}  // namespace

void declare(options::OptionSet& options, StorageOptions& storage,
             std::function<bool()> is_on_cpu) {
  using enum store::DiskMode;
  const options::Condition in_memory = options.without("memory-budget");
  options.group("Graphs larger than memory");
  options.bytes("memory-budget", storage.memory_budget,
                "The most memory for each rank, as in 2GiB; the rest is read from disk");
  options
      .path("scratch-dir", storage.scratch_dir,
            "A folder on an SSD for what does not fit (default: the graph's folder)")
      .per_rank()
      .ineffective(in_memory);
  options
      .bytes("disk-budget", storage.disk_budget,
             "The most space there for each rank's packed features (default: a share of what is "
             "free)")
      .ineffective(in_memory)
      .ineffective({[&] { return storage.mode == scattered || storage.mode == synchronous; },
                    "with this --disk-mode"});
  options
      .choice("disk-mode", storage.mode,
              {{"auto", automatic},
               {"packed", packed},
               {"scattered", scattered},
               {"synchronous", synchronous}},
              "How features are read; all but auto put them on disk even if they fit in memory")
      .ineffective(in_memory);
  options
      .choice("io-engine", storage.engine,
              {{"auto", io::Engine::automatic},
               {"uring", io::Engine::uring},
               {"threads", io::Engine::threads}},
              "auto is io_uring where the system offers it, and otherwise threads")
      .ineffective(in_memory);
  // It depends on the machine and never changes the model, so settings.toml leaves it out.
  options
      .choice("features", storage.features,
              {{"auto", FeatureMode::automatic},
               {"device", FeatureMode::device},
               {"pinned", FeatureMode::pinned},
               {"cached", FeatureMode::cached}},
              "Whether features lie on the GPU, in pinned host memory, or the most used ones on "
              "the GPU; auto goes by what fits")
      .unsaved()
      .ineffective({std::move(is_on_cpu), "without --device cuda"});
}

void declare(options::OptionSet& options, TestOptions& test) {
  declare_scoring(options, test);
  std::map<std::string, Split> splits;
  for (const Split split : kSplits) splits.emplace(name_of(split), split);
  options.choice("split", test.split, splits, "The nodes, links or edges to measure on");
  options.output("summary", test.output_path, io::FileKind::summary,
                 "Write the loss, the accuracy and more as JSON");
  declare(options, test.storage, [&] { return test.device == train::DeviceKind::cpu; });
}

void declare(options::OptionSet& options, InferOptions& infer) {
  declare_scoring(options, infer);
  options.choice("print", infer.output,
                 {{"predictions", Output::predictions},
                  {"probabilities", Output::probabilities},
                  {"embeddings", Output::embeddings}},
                 "What to print after each id; embeddings are the last hidden layer");
  options.path("nodes", infer.nodes_path,
               "The nodes' ids, one on each line or in a table (default: all nodes)");
  options.text("node-type", infer.node_type, "The nodes' type (default: all that have labels)");
  options.path("pairs", infer.pairs_path, "For links: a table of pairs of nodes to score")
      .ineffective(options.with("top-k"));
  options.number("top-k", infer.top_k, {1, 100'000},
                 "For links: write each node's best new links, this many");
  options
      .text("relation", infer.relation,
            "The relation of those links (default: all that the model predicts)")
      .ineffective({[&] { return infer.pairs_path.empty() && infer.top_k == 0; },
                    "without --pairs or --top-k"});
  for (const char* name : {"print", "node-type"})
    options[name].ineffective(options.with("pairs")).ineffective(options.with("top-k"));
  options["nodes"].ineffective(options.with("pairs"));
  options.output(
      "output", infer.output_path, io::FileKind::table,
      "The file to write; .csv, .parquet and .npy give those formats (default: standard output)");
  declare(options, infer.storage, [&] { return infer.device == train::DeviceKind::cpu; });
}

}  // namespace rondo::gnn
