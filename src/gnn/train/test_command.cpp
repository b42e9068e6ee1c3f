#include <cmath>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/train/trained.hpp"
#include "io/text_output.hpp"
#include "train/summary.hpp"

namespace rondo::gnn {

void test(const comm::Cluster& cluster, const TestOptions& options) {
  const Split split = options.split;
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
  PhaseTimer timer;
  timer.enter("score");
  const nn::Evaluation metrics = evaluate(trained.model, trained.graph, name, nodes);
  timer.stop();
  if (!std::isfinite(metrics.loss)) throw failure("{}: the loss is not finite", name);
  if (!metrics.flaw.empty()) log::warning("the model {}", metrics.flaw);

  train::Summary summary{1, metrics.examples, timer.totals(), {}, trained.storage.finish()};
  summary.counts["left_out_training_nodes"] = trained.left_out;
  summary.names = {{"model", options.model_path},
                   {"data", fmt::format("{}, {} split", name, name_of(split))}};
  summary.add(metrics);
  comm::on_root(cluster.world, [&] {
    io::write_text("-", fmt::format("TEST --> nodes: {} loss: {:.4f}{}\n", metrics.examples,
                                    metrics.loss, metrics.format(metrics.printed)));
  });
  summary.write(cluster.world, options.output_path, watch.seconds());
}

}  // namespace rondo::gnn
