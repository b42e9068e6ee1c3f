#include <cmath>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/io/text_output.hpp"

#include "trained.hpp"

namespace rondo::gnn {

void test(const comm::Cluster& cluster, const ScoreOptions& options, graph::Split split) {
  const Stopwatch watch;
  Trained trained(cluster, options, /*printed=*/nullptr);
  const std::string& name = trained.file.name();
  const SplitNodes nodes(trained.model, trained.graph, split);
  if (nodes.size() == 0) {
    throw bad_input("{}: its {} split has no node that the model predicts", name, name_of(split));
  }
  Scores scores(trained.model.schema(), trained.graph, name);
  PhaseTimer timer;
  timer.enter("score");
  const Metrics metrics = evaluate(trained.model, trained.graph, nodes, scores);
  timer.stop();
  if (!std::isfinite(metrics.loss)) throw failure("{}: the loss is not finite", name);

  train::Summary summary{1, metrics.nodes, timer.totals(), metrics.scores,
                         trained.storage.finish()};
  summary.figures["loss"] = metrics.loss;
  summary.names = {{"model", options.model_path},
                   {"data", fmt::format("{}, {} split", name, name_of(split))}};
  summary.diagnosis = scores.diagnose(cluster.world);
  std::string line = fmt::format("TEST --> nodes: {} loss: {:.4f}", metrics.nodes, metrics.loss);
  for (const auto& [metric, score] : metrics.scores)
    line += fmt::format(" {}: {:.4f}", metric, score);
  comm::on_root(cluster.world, [&] { io::write_text("-", line + '\n'); });
  summary.write(cluster.world, options.output_path, watch.seconds());
}

}  // namespace rondo::gnn
