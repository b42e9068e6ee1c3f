#include <cmath>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/train/trained.hpp"
#include "io/text_output.hpp"

namespace rondo::gnn {

void test(const comm::Cluster& cluster, const ScoreOptions& options, Split split) {
  const Stopwatch watch;
  Trained trained(cluster, options, /*printed=*/nullptr,
                  split == Split::train ? std::nullopt : std::optional(split));
  const std::string& name = trained.file.name();
  const SplitNodes nodes(trained.model, trained.graph, split);
  if (nodes.size() == 0 && trained.left_out > 0) {
    throw bad_input("{}: the model was trained on every node of its {} split", name,
                    name_of(split));
  }
  if (trained.left_out > 0) {
    log::warning("{}: the scores leave out {} of its {} split that the model was trained on", name,
                 count_of(trained.left_out, "node"), name_of(split));
  }
  if (nodes.size() == 0) {
    throw bad_input("{}: its {} split has no node that the model predicts", name, name_of(split));
  }
  Scores scores(trained.model.schema(), trained.graph, name);
  PhaseTimer timer;
  timer.enter("score");
  const Metrics metrics = evaluate(trained.model, trained.graph, nodes, scores);
  timer.stop();
  if (!std::isfinite(metrics.loss)) throw failure("{}: the loss is not finite", name);
  if (!metrics.flaw.empty()) log::warning("the model {}", metrics.flaw);

  train::Summary summary{1, metrics.nodes, timer.totals(), metrics.scores,
                         trained.storage.finish()};
  summary.figures["loss"] = metrics.loss;
  summary.figures["balanced_score"] = metrics.balanced_score;
  summary.counts["left_out_training_nodes"] = trained.left_out;
  summary.names = {{"model", options.model_path},
                   {"data", fmt::format("{}, {} split", name, name_of(split))}};
  if (!metrics.positive_class.empty()) summary.names["positive_class"] = metrics.positive_class;
  if (!metrics.flaw.empty()) summary.names["flaw"] = metrics.flaw;
  summary.diagnosis = scores.diagnose(cluster.world);
  summary.diagnosis.roc = metrics.roc;
  std::string line = fmt::format("TEST --> nodes: {} loss: {:.4f}", metrics.nodes, metrics.loss);
  for (const char* metric : {"accuracy", "macro_f1", "micro_f1", "auc", "average_precision"}) {
    if (!metrics.scores.contains(metric)) continue;
    line += fmt::format(" {}: {:.4f}", metric, metrics.scores.at(metric));
  }
  comm::on_root(cluster.world, [&] { io::write_text("-", line + '\n'); });
  summary.write(cluster.world, options.output_path, watch.seconds());
}

}  // namespace rondo::gnn
