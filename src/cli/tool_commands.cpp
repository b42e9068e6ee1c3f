#include "bench/allreduce.hpp"
#include "bench/matmul.hpp"
#include "cli/common_flags.hpp"
#include "comm/collectives.hpp"
#include "io/text_output.hpp"
#include "report/report.hpp"
#include "train/model_files.hpp"

namespace rondo::cli {
namespace {

void add_inspect(Command& command) {
  const auto path = std::make_shared<io::Path>();
  Flag& flag =
      command.path("path", *path, "A checkpoint, a model, a transform, a graph or their folder");
  flag.is_required = flag.is_positional = true;
  command.action = [path](const comm::Communicator& world) {
    comm::on_root(world, [&] { io::write_text("-", train::inspect(*path)); });
  };
}

void add_report(Command& command) {
  const auto options = std::make_shared<report::Options>();
  Flag& runs = command.paths("runs", options->runs, "The folders that `train` wrote");
  runs.is_required = runs.is_positional = true;
  runs.placeholder = "RUN_DIR";
  command.paths("tests", options->tests, "Files from `test --summary`, to show as well");
  command.output("output", options->output, io::FileKind::report, "The HTML file to write")
      .is_required = true;
  command.action = [options](const comm::Communicator& world) {
    comm::on_root(world, [&] { io::write_text(options->output, report::make_page(*options)); });
  };
}

void add_bench_matmul(Command& command) {
  const auto options = std::make_shared<bench::MatmulOptions>();
  command.numbers("widths", options->widths, {1, 65536}, "The input's width, then each layer's");
  command.number("batch-size", options->batch_size, kBatchSizes, "Rows in a step, over all ranks");
  add_precision_flag(command, options->precision);
  command.number("seconds", options->seconds, {0.001, 3600.0}, "How long to measure");
  run_on_cluster(command, {}, [options](const comm::Cluster& cluster) {
    bench::matmul(cluster.world, *options);
  });
}

void add_bench_all_reduce(Command& command) {
  constexpr Bounds<std::size_t> sizes{sizeof(float), std::size_t{1} << 34U};
  const auto options = std::make_shared<bench::AllReduceOptions>();
  command.number("min-bytes", options->min_bytes, sizes, "The first size; each next one is double");
  command.number("max-bytes", options->max_bytes, sizes, "The last size");
  command.number("seconds", options->seconds, {0.001, 3600.0}, "How long to measure each size");
  add_reduce_flags(command, options->reduce);
  command.output("summary", options->summary_path, io::FileKind::summary,
                 "Write the table as JSON, with each rank's traffic");
  run_on_cluster(
      command, [&command, options] { check_reduce_flags(command, options->reduce); },
      [options](const comm::Cluster& cluster) { bench::all_reduce(cluster, *options); });
}

}  // namespace

void add_tool_commands(Commands& commands) {
  add_inspect(commands.emplace_back("", "inspect", "Verify a file, and show what it holds"));
  add_report(commands.emplace_back("", "report", "Draw runs on one HTML page"));
  add_bench_all_reduce(
      commands.emplace_back("bench", "allreduce", "Time the all-reduce beside MPI_Allreduce"));
  add_bench_matmul(
      commands.emplace_back("bench", "matmul", "Time a network's matrix products alone"));
}

}  // namespace rondo::cli
