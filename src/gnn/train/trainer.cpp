#include "gnn/train/trainer.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"
#include "gnn/storage/features.hpp"
#include "gnn/storage/memory_plan.hpp"
#include "gnn/train/dry_run.hpp"
#include "gnn/train/graph_task.hpp"
#include "gnn/train/precision.hpp"
#include "io/text_output.hpp"

namespace rondo::gnn {
namespace {

void require_something_to_learn(const GraphFile& file) {
  const Schema& schema = file.schema();
  if (schema.size_of(Split::train) == 0) {
    throw bad_input("{}: has no training node; import it with labels", file.name());
  }
  for (const NodeType& type : schema.types) {
    if (type.size_of(Split::train) == 0 || type.multi_label || type.classes.size() > 1) continue;
    throw bad_input("{}: type {} has one class only, so there is nothing to learn", file.name(),
                    quote(type.name));
  }
}

/// Returns a tenth, or for a small graph up to a fifth, so as to hold out 200 nodes.
double share_to_hold_out(std::size_t training_nodes) {
  return std::clamp(200 / double(training_nodes), 0.1, 0.2);
}

std::size_t count_validation_nodes(const Schema& schema) {
  std::size_t count = 0;
  for (const NodeType& type : schema.types) {
    if (type.size_of(Split::train) > 0) count += type.size_of(Split::valid);
  }
  return count;
}

/// Collective. If the graph has no validation nodes and the options allow it, this turns some
/// training nodes, chosen by their ids, into validation nodes. A resumed run holds nodes out
/// exactly if `earlier_run` did. Returns the number of those nodes.
std::size_t hold_out_if_needed(GraphFile& file, const TrainOptions& options,
                               const std::optional<train::Settings>& earlier_run) {
  const bool is_wanted = options.loop.resume && earlier_run ? earlier_run->contains(kHeldOutSetting)
                                                            : options.loop.may_hold_out;
  if (!is_wanted || count_validation_nodes(file.schema()) > 0) return 0;

  for (std::size_t type = 0; type < file.schema().types.size(); ++type) {
    const NodeType& kind = file.schema().types[type];
    if (kind.size_of(Split::train) == 0) continue;
    const double share = share_to_hold_out(kind.size_of(Split::train));
    const Labels labels = Labels::load(file, type);
    file.edit_split(type, [&](std::span<Split> splits) {
      draw_split(hash_nodes_in(file, type, labels, Split::train), kind, labels,
                 {{1 - share, share, 0}}, Random(options.loop.seed).fork("hold-out"), splits);
    });
  }
  const std::size_t count = count_validation_nodes(file.schema());
  if (count == 0) {
    throw bad_input(
        "{}: has no validation nodes, and too few training nodes to hold any out; choose the "
        "length of the run with --num-passes",
        file.name());
  }
  log::info("{} has no validation nodes, so the best pass is chosen on {} held out from training",
            file.name(), count_of(count, "node"));
  return count;
}

void log_graph(const GraphFile& file, const Graph& graph) {
  const Schema& schema = graph.schema;
  std::size_t nodes = 0;
  std::size_t edges = 0;
  std::size_t unreached = 0;
  for (const Relation& relation : schema.relations) edges += relation.edges;
  for (std::size_t type = 0; type < schema.types.size(); ++type) {
    nodes += schema.types[type].nodes;
    std::vector<NodeId> targets = graph.nodes_in(Split::train, type);
    for (std::size_t r = 0; r < schema.relations.size(); ++r) {
      if (schema.relations[r].target != type) continue;
      std::erase_if(targets, [&](NodeId node) { return graph.edges[r].degree(node) > 0; });
    }
    unreached += targets.size();
  }
  const std::size_t training = schema.size_of(Split::train);
  log::info("{}: {}, {}; {} to train on", file.name(), count_of(nodes, "node"),
            count_of(edges, "edge"), fmt::group_digits(training));
  warn_if_few_in_edges(schema, unreached, training, "training nodes");
}

void log_placement(const Placement& placement, int hosts) {
  if (!placement.is_partitioned()) return;
  log::info("{} on {}{}", count_of(placement.ranks.size(), "part"), count_of(hosts, "host"),
            placement.is_spread ? "" : ", which holds the whole graph");
}

void log_sampling(const TrainOptions& options, const Graph& graph) {
  log::info("fan-outs {}", describe_fanouts(graph.schema, options.batches));
  const bool is_expansion_aware = options.batches.sampling == Sampling::expansion_aware;
  if (is_expansion_aware || options.full.exchange != Exchange::exact)
    log::info("this mode is an approximation: the model depends on the partition and the ranks");
  if (options.batches.reuses_samples)
    log::info("this mode is an approximation: every pass repeats the samples of the first");
  if (is_expansion_aware && !graph.placement.is_spread)
    log::warning(
        "on one host, expansion-aware sampling takes all neighbours, whatever --fanouts says");
}

/// Returns the number of steps that the run takes unless it stops early.
std::size_t planned_steps(const Schema& schema, const TrainOptions& options) {
  const std::size_t steps =
      options.loop.passes * ceil_div(schema.size_of(Split::train), options.loop.batch_size);
  return steps == 0 || options.loop.max_steps == 0 ? steps + options.loop.max_steps
                                                   : std::min(steps, options.loop.max_steps);
}

}  // namespace

train::Result Trainer::train(const comm::Cluster& cluster) {
  if (values_.is_dry_run) {
    dry_run(cluster);
    return {};
  }
  options::OptionSet& declared = options();
  TrainOptions& options = values_;
  train::Job job(cluster, options.loop, declared);
  train::RankDevice device(cluster.world, options.loop.device);
  device.connect(options.loop.reduce);
  const comm::Sites& sites = job.sites();
  GraphFile file(sites.here, options.graph_path);
  require_something_to_learn(file);
  const std::size_t held_out = hold_out_if_needed(file, options, job.earlier_run());
  adapt_to_graph(declared, options, file);
  if (options.model.normalizes_features) remove_scales(file);
  const TrainingNodes training_nodes(file);
  Storage storage(file, options.storage, *device);
  Graph graph = storage.load_graph();
  log_graph(file, graph);
  log_placement(graph.placement, sites.here.hosts);

  const Precision precision = choose_precision(file, *device, options.loop.precision);
  TrainingSetup training{options.dropouts, options.loop.optimizer, Random(options.loop.seed)};
  training.has_halos =
      options.full_batch && options.full.exchange != Exchange::none && cluster.world.size() > 1;
  training.embeddings = options.loop.embeddings;
  training.has_sites = sites.count() > 1;
  const Workload workload{options.batches, options.loop.batch_size,
                          planned_steps(graph.schema, options), training.random, sites.portion()};
  if (graph.placement.is_spread && !options.full_batch) {
    training.cached_nodes = replicate(file, graph, workload, options.replicas);
  }
  if (storage.is_limited()) {
    const bool validates = !options.loop.skips_validation && graph.schema.size_of(Split::valid) > 0;
    const Footprint footprint(options.model, options.dropouts, graph.schema, precision);
    MemoryDemands demands{&workload, validates, training.cached_nodes};
    if (sites.count() > 1)
      demands.other_bytes = static_cast<std::size_t>(footprint.exchange_bytes(
          sites.count(), sites.here.world.size(), !options.loop.link.is_exact()));
    demands.averages_weights = options.loop.averages_weights;
    plan_memory(storage, graph, footprint, demands);
  }
  GraphModel model(storage, options.model, precision, training);
  log_sampling(options, graph);
  const std::unique_ptr<Batches> batches = options.full_batch
                                               ? full_batch(model, graph, options.full)
                                               : sampled_batches(model, graph, workload);
  GraphTask task(model, file, graph, *batches,
                 {training_nodes, !options.loop.skips_validation, held_out});
  return job.run(task, sites.portion().fraction());
}

void Trainer::dry_run(const comm::Cluster& cluster) {
  options::OptionSet& declared = options();
  TrainOptions& options = values_;
  const std::size_t ranks = options.dry_run_ranks;
  std::vector<int> rank_hosts = comm::all_gather(cluster.world, cluster.host_index);
  const comm::Cluster alone = cluster.alone();
  comm::on_root(cluster.world, [&] {
    GraphFile file(alone, options.graph_path);
    require_something_to_learn(file);
    hold_out_if_needed(file, options, std::nullopt);
    adapt_to_graph(declared, options, file);
    if (options.model.normalizes_features) remove_scales(file);
    const std::size_t parts = file.placement().ranks.size();
    if (ranks > 0 || (rank_hosts.size() == 1 && parts > 0)) {
      rank_hosts.resize(ranks > 0 ? ranks : parts);
      for (int rank = 0; int& host : rank_hosts)
        host = rank++ / std::max(cluster.ranks_per_host, 1);
    }
    if (parts > 0) file.require_parts_for(rank_hosts.size());
    if (parts == 0 && options.full_batch && rank_hosts.size() > 1) {
      throw bad_input("--dry-run needs a partition to forecast a full batch on several ranks");
    }
    io::write_text(
        "-", forecast(file, options, choose_precision(file, kernels::cpu(), options.loop.precision),
                      rank_hosts));
  });
}

}  // namespace rondo::gnn
