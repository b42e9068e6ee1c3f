#include <algorithm>
#include <cmath>

#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/ctr/commands.hpp"
#include "rondo/ctr/scoring.hpp"
#include "rondo/io/text_output.hpp"
#include "rondo/train/model_files.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kTestLogEvery = 100;

ClickModel load_model(const comm::Communicator& world, const ScoreOptions& options) {
  const Precision precision = train::choose_precision(world, options.precision);
  const auto file = train::open_model(world, options.model_path);
  comm::on_root(world, [&] {
    io::refuse_to_overwrite(options.output_path, options.data_paths);
    train::check_report_path(options.output_path, {file->origin()});
  });
  return {world, *file, precision};
}

}  // namespace

void test(const comm::Cluster& cluster, const ScoreOptions& options) {
  const Stopwatch watch;
  const comm::Communicator& world = cluster.world;
  ClickModel model = load_model(world, options);
  PhaseTimer timer;
  timer.enter("index");
  const ClickLog data(
      world, InputFiles::open(comm::Sites::one(cluster), options.data_paths, options.read.files),
      model.transform().schema(), options.read);
  timer.enter("score");
  const Evaluation result = evaluate(model, data, options.batch_size, kTestLogEvery);
  timer.stop();
  if (!std::isfinite(result.loss)) throw failure("{}: the loss is not finite", data.name());

  train::Summary summary{result.steps, data.counts().rows, timer.totals(), {}, {}};
  summary.figures["loss"] = result.loss;
  summary.counts["skipped_rows"] = data.counts().bad_rows;
  if (std::isnan(result.auc)) {
    log::warning("{}: all labels are alike, so there is no AUC", data.name());
  } else {
    summary.figures["auc"] = result.auc;
  }
  comm::on_root(world, [&] { io::write_text("-", test_line(result) + '\n'); });
  summary.write(world, options.output_path, watch.seconds());
}

void infer(const comm::Cluster& cluster, const ScoreOptions& options) {
  const comm::Communicator& world = cluster.world;
  ClickModel model = load_model(world, options);
  timeline::enter("score");
  if (!std::ranges::all_of(options.data_paths, InputFiles::is_shared)) {
    throw bad_input("infer keeps the order of its input, so all ranks must read the same files");
  }
  ReadOptions read = options.read;
  read.layout.needs_label = false;
  read.numbers_bad_rows = true;
  const ClickLog data(
      world, InputFiles::open(comm::Sites::one(cluster), options.data_paths, options.read.files),
      model.transform().schema(), read);

  if (data.counts().blank_lines > 0) log::warning("empty lines get no line of output");

  std::optional<io::TextOutput> output;
  comm::on_root(world, [&] { output.emplace(options.output_path); });
  write_predictions(model, data, options.batch_size,
                    [&](std::string_view text) { output.value().write(text); });
  comm::on_root(world, [&] { output.value().commit(); });
}

}  // namespace rondo::ctr
