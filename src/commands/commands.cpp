#include "commands/commands.hpp"

#include <unistd.h>

#include "bench/allreduce.hpp"
#include "bench/matmul.hpp"
#include "comm/collectives.hpp"
#include "comm/session.hpp"
#include "core/log.hpp"
#include "ctr/data/commands.hpp"
#include "ctr/model/onnx.hpp"
#include "ctr/model/quantized_table.hpp"
#include "ctr/train/commands.hpp"
#include "ctr/train/trainer.hpp"
#include "gnn/analyze/analyze.hpp"
#include "gnn/graph/options.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/trainer.hpp"
#include "io/text_output.hpp"
#include "net/key.hpp"
#include "options/call.hpp"
#include "report/report.hpp"
#include "sync/hub/protocol.hpp"
#include "sync/hub/server.hpp"
#include "train/freeze.hpp"
#include "train/model_files.hpp"

namespace rondo::commands {
namespace {

using comm::Cluster;
using options::call;
using options::OptionSet;

// The small tools declare their options here. All other commands do so in their own modules.

struct InspectOptions {
  io::Path path;
};

void declare(OptionSet& options, InspectOptions& inspect) {
  options.path("path", inspect.path, "A checkpoint, a model, a transform, a graph or their folder")
      .required()
      .positional();
}

struct KeyOptions {
  std::string path;
};

void declare(OptionSet& options, KeyOptions& key) {
  options.text("output", key.path, "The file to write, which must not exist")
      .required()
      .placeholder = "PATH";
}

// These have the options of modules that declare none themselves.
struct ReportOptions : report::Options {};
struct HubOptions : sync::hub::ServerOptions {};
struct MatmulOptions : bench::MatmulOptions {};
struct AllReduceOptions : bench::AllReduceOptions {};

void declare(OptionSet& options, ReportOptions& report) {
  options.paths("runs", report.runs, "The folders that `train` wrote")
      .required()
      .positional()
      .placeholder = "RUN_DIR";
  options.paths("tests", report.tests, "Files from `test --summary`, to show as well");
  options.output("output", report.output, io::FileKind::report, "The HTML file to write")
      .required();
}

void declare(OptionSet& options, HubOptions& hub) {
  options.text("listen", hub.address, "The one address and port on which sites can reach the hub")
      .required()
      .placeholder = "ADDRESS:PORT";
  options.path("key", hub.key_path, "The file from `rondo site key`").required();
  options.number("sites", hub.sites, {2, sync::hub::kMaxSites}, "How many sites take part")
      .required();
  options.path("state-dir", hub.state_dir,
               "The folder from which the hub goes on if it is started again");
  options.number("deadline", hub.deadline_seconds, {1.0, 86'400.0},
                 "Seconds of silence after which the others go on without a site");
}

void declare(OptionSet& options, MatmulOptions& matmul) {
  options.numbers("widths", matmul.widths, {1, 65536}, "The input's width, then each layer's");
  options.number("batch-size", matmul.batch_size, options::kBatchSizes,
                 "Rows in a step, over all ranks");
  train::declare(options, matmul.precision);
  options.number("seconds", matmul.seconds, {0.001, 3600.0}, "How long to measure");
}

void declare(OptionSet& options, AllReduceOptions& reduce) {
  constexpr options::Bounds<std::size_t> sizes{sizeof(float), std::size_t{1} << 34U};
  options.number("min-bytes", reduce.min_bytes, sizes, "The first size; each later one is doubled");
  options.number("max-bytes", reduce.max_bytes, sizes, "The last size");
  options.number("seconds", reduce.seconds, {0.001, 3600.0}, "How long to measure each size");
  train::declare(options, reduce.reduce);
  options.output("summary", reduce.summary_path, io::FileKind::summary,
                 "Write the table as JSON, with each rank's traffic");
}

// Under mpirun or srun, a rank's standard output is a pipe to the launcher, which passes it on. If
// that fails, as it does on a full disk, mpirun says nothing and exits with 0. The next functions
// guard against that.

/// Returns whether a process's standard output is known to be a file, which a full disk can cut
/// short.
bool prints_to_storage(pid_t process) {
  const io::Path stream = fmt::format("/proc/{}/fd/{}", process, STDOUT_FILENO);
  std::error_code is_unknown;
  return std::filesystem::is_regular_file(stream, is_unknown) ||
         std::filesystem::read_symlink(stream, is_unknown) == "/dev/full";
}

/// Collective. Checks a command that prints its predictions or rows unless `path` is set. It throws
/// if a launcher is writing them to a file, and warns if one might be.
void check_rows_output(const comm::Communicator& world, const io::Path& path) {
  comm::on_root(world, [&] {
    if (!path.empty() || !comm::is_launched() || prints_to_storage(getpid())) return;
    if (prints_to_storage(getppid())) {
      throw bad_input(
          "standard output goes to a file through the launcher, which would not report a full "
          "disk; name the file with --output");
    }
    log::warning("a launcher may not report a failed write to standard output; --output is safer");
  });
}

/// Warns if a launcher is writing a test's scores to a file. They are quick to compute again, and
/// Slurm jobs print them, so that is no error.
void check_scores_output(const comm::Communicator& world, const io::Path& summary_path) {
  if (!world.is_root() || !summary_path.empty() || !comm::is_launched()) return;
  if (!prints_to_storage(getpid()) && prints_to_storage(getppid()))
    log::warning("a launcher may not report a failed write to standard output; --summary is safer");
}

/// Collective. Calls `text` on rank 0, and prints the result there.
void print_on_root(const Cluster& cluster, const std::function<std::string()>& text) {
  comm::on_root(cluster.world, [&] { io::write_text("-", text()); });
}

void add_click_commands(std::vector<Entry>& all) {
  const auto generate = [](const Cluster& cluster, const ctr::GenerateOptions& options) {
    check_rows_output(cluster.world, options.output_path);
    ctr::generate(cluster, options.log, options.rows, options.output_path);
  };
  const auto test = [](const Cluster& cluster, const ctr::TestOptions& options) {
    check_scores_output(cluster.world, options.output_path);
    ctr::test(cluster, options);
  };
  const auto infer = [](const Cluster& cluster, const ctr::InferOptions& options) {
    check_rows_output(cluster.world, options.output_path);
    ctr::infer(cluster, options);
  };
  all.push_back({call<ctr::GenerateOptions>("ctr generate", generate),
                 "Write a synthetic log in Criteo's form",
                 "--rows 20000 --max-tokens 50 --output clicks.txt"});
  all.push_back({call<ctr::PreprocessOptions>("ctr preprocess", ctr::preprocess),
                 "Split a log, and fit a transform to it",
                 "--data-path clicks.txt --output-dir data"});
  all.push_back({std::make_unique<ctr::Trainer>(), "Train a click model",
                 "--train-data-path data/train.txt --valid-data-path data/valid.txt \\\n"
                 "      --transform data/transform.h5 --model-output-dir models"});
  all.push_back({call<ctr::NetworkOptions>("ctr network", ctr::print_network),
                 "Print a model as a network file, to edit and train",
                 "--model deepfm --hidden 64,32 --output network.toml"});
  all.push_back({call<ctr::TestOptions>("ctr test", test), "Measure a model's loss and scores",
                 "--model-path models --data-path test.txt"});
  all.push_back({call<train::FreezeOptions>("ctr freeze", train::freeze_model,
                                            train::FreezeOptions{ctr::export_onnx, ctr::quantized}),
                 "Copy a model without its optimiser state, for prediction",
                 "--model-input-dir models --model-output-dir infer_model"});
  all.push_back({call<ctr::InferOptions>("ctr infer", infer),
                 "Print a model's predictions for each row",
                 "--model-path infer_model --data-path new.txt --output predictions.txt"});
  all.push_back({call<ctr::EncodeOptions>("ctr encode", ctr::encode),
                 "Turn rows into the input of model.onnx",
                 "--model-path infer_model --data-path new.txt --output-dir encoded"});
}

void add_graph_commands(std::vector<Entry>& all) {
  const auto generate = [](const Cluster& cluster, const gnn::GenerateOptions& options) {
    print_on_root(cluster, [&] { return gnn::generate_graph(options.shape, options.write); });
  };
  const auto import = [](const Cluster& cluster, const gnn::ImportCommandOptions& options) {
    print_on_root(cluster, [&] { return gnn::import_graph(options); });
  };
  const auto partition = [](const Cluster& cluster, const gnn::PartitionOptions& options) {
    const Cluster alone = cluster.alone();
    print_on_root(cluster, [&] { return gnn::partition_graph(alone, options); });
  };
  const auto test = [](const Cluster& cluster, const gnn::TestOptions& options) {
    check_scores_output(cluster.world, options.output_path);
    gnn::test(cluster, options);
  };
  const auto infer = [](const Cluster& cluster, const gnn::InferOptions& options) {
    check_rows_output(cluster.world, options.output_path);
    gnn::infer(cluster, options);
  };
  const auto analyze = [](const Cluster& cluster, const gnn::AnalyzeOptions& options) {
    check_rows_output(cluster.world, options.output_path);
    gnn::analyze(cluster, options);
  };
  all.push_back({call<gnn::GenerateOptions>("gnn generate", generate),
                 "Write a synthetic graph file",
                 "--nodes 5000 --edges 40000 --output synthetic.h5"});
  all.push_back({call<gnn::ImportCommandOptions>("gnn import", import),
                 "Turn a folder or tables into a graph file",
                 "--edges edges.csv --nodes nodes.csv --output graph.h5"});
  all.push_back({call<gnn::PartitionOptions>("gnn partition", partition),
                 "Split a graph file for several hosts",
                 "--graph graph.h5 --parts 4 --output parts"});
  all.push_back({std::make_unique<gnn::Trainer>(), "Train a model of nodes, links or edges",
                 "--graph graph.h5 --model sage --fanouts 15,10 --model-output-dir graph_models"});
  all.push_back({call<gnn::TestOptions>("gnn test", test),
                 "Measure a model on held-out nodes, links or edges",
                 "--model-path graph_models --graph graph.h5"});
  all.push_back({call<train::FreezeOptions>("gnn freeze", train::freeze_model),
                 "Copy a model without its optimiser state, for prediction",
                 "--model-input-dir graph_models --model-output-dir graph_model"});
  all.push_back({call<gnn::InferOptions>("gnn infer", infer),
                 "Print predictions, new links or embeddings",
                 "--model-path graph_model --graph graph.h5 --output labels.tsv"});
  all.push_back({call<gnn::AnalyzeOptions>("gnn analyze", analyze),
                 "Compute PageRank, components, hops, triangles or cores",
                 "pagerank --graph graph.h5 --output pagerank.csv"});
}

void add_site_commands(std::vector<Entry>& all) {
  const auto key = [](const KeyOptions& options) {
    net::Key::write_new(options.path);
    log::info("wrote {}; copy it to the hub and to each site, and keep it secret", options.path);
  };
  const auto hub = [](const HubOptions& options) { sync::hub::serve(options); };
  all.push_back({call<KeyOptions>("site key", key), "Write a secret for a hub and its sites",
                 "--output site.key"});
  all.push_back({call<HubOptions>("site hub", hub),
                 "Merge the changes of sites that are separate jobs",
                 "--listen 127.0.0.1:7500 --key site.key --sites 2"});
}

void add_tools(std::vector<Entry>& all) {
  const auto inspect = [](const InspectOptions& options) {
    io::write_text("-", train::inspect(options.path));
  };
  const auto report = [](const ReportOptions& options) {
    io::write_text(options.output, report::make_page(options));
  };
  const auto matmul = [](const Cluster& cluster, const MatmulOptions& options) {
    bench::matmul(cluster.world, options);
  };
  const auto all_reduce = [](const Cluster& cluster, const AllReduceOptions& options) {
    bench::all_reduce(cluster, options);
  };
  all.push_back({call<InspectOptions>("inspect", inspect), "Verify a file, and show what it holds",
                 "infer_model"});
  all.push_back({call<ReportOptions>("report", report), "Draw runs on one HTML page",
                 "models graph_models --output report.html"});
  all.push_back({call<AllReduceOptions>("bench allreduce", all_reduce),
                 "Time the all-reduce beside MPI_Allreduce", "--max-bytes 1048576"});
  all.push_back({call<MatmulOptions>("bench matmul", matmul),
                 "Time a network's matrix products alone",
                 "--widths 273,400,400 --batch-size 1000"});
}

}  // namespace

std::vector<Entry> make_all() {
  std::vector<Entry> all;
  add_click_commands(all);
  add_graph_commands(all);
  add_site_commands(all);
  add_tools(all);
  return all;
}

}  // namespace rondo::commands
