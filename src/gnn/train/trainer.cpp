#include "gnn/train/trainer.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/model/models.hpp"
#include "gnn/storage/memory_plan.hpp"
#include "gnn/train/dry_run.hpp"
#include "gnn/train/examples.hpp"
#include "gnn/train/label_task.hpp"
#include "gnn/train/links/link_evaluation.hpp"
#include "gnn/train/links/link_task.hpp"
#include "gnn/train/precision.hpp"
#include "io/text_output.hpp"

namespace rondo::gnn {
namespace {

void log_graph(const GraphFile& file, const Graph& graph) {
  const Schema& schema = graph.schema;
  std::size_t edges = 0;
  std::size_t unreached = 0;
  for (std::size_t r = 0; r < schema.edge_relations(); ++r) edges += schema.relations[r].edges;
  for (std::size_t type = 0; type < schema.node_types(); ++type) {
    std::vector<NodeId> targets = graph.nodes_in(Split::train, type);
    for (const InEdges* relation : graph.relations_into(type))
      std::erase_if(targets, [&](NodeId node) { return relation->degree(node) > 0; });
    unreached += targets.size();
  }
  const std::size_t training = schema.size_of(Split::train);
  log::info("{}: {}, {}{}", file.name(),
            count_of(schema.first_nodes()[schema.node_types()], "node"), count_of(edges, "edge"),
            training > 0 ? fmt::format("; {} to train on", fmt::group_digits(training)) : "");
  warn_if_few_in_edges(schema, unreached, training, "training nodes");
  if (!graph.selection.periods.empty())
    log::info("each example sees only the edges from before its period of time");
}

void log_placement(const Placement& placement, int hosts) {
  if (!placement.is_partitioned()) return;
  log::info("{} on {}{}", count_of(placement.ranks.size(), "part"), count_of(hosts, "host"),
            placement.is_spread ? "" : ", which holds the whole graph");
}

void log_sampling(const TrainOptions& options, const Graph& graph) {
  if (options.model.layers > 0)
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
std::size_t planned_steps(std::size_t steps_per_pass, const TrainOptions& options) {
  const std::size_t steps = options.loop.passes * steps_per_pass;
  return steps == 0 || options.loop.max_steps == 0 ? steps + options.loop.max_steps
                                                   : std::min(steps, options.loop.max_steps);
}

/// Throws if the sampler cannot do what the options ask for on this graph.
void require_suitable_sampling(const TrainOptions& options, const Graph& graph) {
  const bool has_periods = !graph.selection.periods.empty();
  const bool has_rows = graph.schema.types.size() > graph.schema.node_types();
  if (options.full_batch && (has_periods || has_rows))
    throw bad_input("--full-batch does not go with {}",
                    has_periods ? "times" : "the features of edges");
  if (std::ranges::all_of(graph.edges,
                          [](const InEdges& edges) { return edges.layout.is_plain(); }))
    return;
  if (options.batches.uses_block_degrees || options.batches.sampling == Sampling::expansion_aware) {
    throw bad_input(
        "{} does not go with edges that have weights or times; --weight-column none imports them "
        "without weights",
        options.batches.uses_block_degrees ? "--block-degrees" : "--sampler expansion-aware");
  }
}

/// Returns what a run needs for its links, beside its model and its batches.
std::size_t bytes_for_links(const LinkSplit& links, const Schema& schema,
                            const TrainOptions& options, std::size_t ranks) {
  const std::size_t width = embedding_width(options.model);
  // The loss has up to ten rows for each link and negative, in its copies and their gradients.
  const std::size_t rows =
      10 * (options.loop.batch_size / ranks + thread_count() * options.batches.negatives);
  return LinkOrder::bytes(links, options.loop.batch_size, ranks) + sizeof(float) * width * rows +
         LinkEvaluation::bytes(schema, width, links.size_of(Split::valid),
                               LinkEvaluation::Purpose::validation);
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
  std::optional<WarmStart> warm;
  if (!options.warm_start_path.empty())
    warm.emplace(cluster.world, options.warm_start_path, options.loop.output_dir);
  const WarmStart* const start = warm ? &*warm : nullptr;
  train::require_same_start(job, warm ? &warm->file() : nullptr, options.loop.output_dir);
  GraphFile file(sites.here, options.graph_path);
  const Examples examples(file, options, job.earlier_run(), start);
  adapt_to_graph(declared, options, file, examples, start);
  TrainingNodes training_nodes(file);
  if (warm) training_nodes.add_earlier(warm->file(), file);

  Storage storage(file, options.storage, *device);
  Graph graph =
      storage.load_graph(with_needs_of(options.model, file.schema(), examples.selection()));
  require_suitable_sampling(options, graph);
  log_graph(file, graph);
  log_placement(graph.placement, sites.here.hosts);
  const Precision precision = choose_precision(file, *device, options.loop.precision);
  TrainingSetup training{options.dropouts, options.loop.optimizer, Random(options.loop.seed)};
  training.has_halos =
      options.full_batch && options.full.exchange != Exchange::none && cluster.world.size() > 1;
  training.embeddings = options.loop.embeddings;
  training.has_sites = sites.count() > 1;
  training.start = warm ? &warm->schema() : nullptr;
  Workload workload{options.batches, options.loop.batch_size, 0,
                    training.random, sites.portion(),         examples.links()};
  workload.steps =
      planned_steps(BatchSampler(sites.here, graph, workload, true).steps_per_pass(), options);
  if (graph.placement.is_spread && !options.full_batch) {
    training.cached_nodes = replicate(file, graph, workload, options.replicas);
  }
  if (storage.is_limited()) {
    const bool validates = !options.loop.skips_validation && examples.size_of(Split::valid) > 0;
    const Footprint footprint(options.model, options.dropouts, graph.schema, precision);
    MemoryDemands demands{&workload, validates, training.cached_nodes};
    if (sites.count() > 1)
      demands.other_bytes = static_cast<std::size_t>(
          footprint.exchange_bytes(sites.are_separate_jobs ? 2 : sites.count(),
                                   sites.here.world.size(), !options.loop.link.is_exact()));
    if (const LinkSplit* links = examples.links())
      demands.other_bytes +=
          bytes_for_links(*links, graph.schema, options, sites.here.world.size());
    demands.averages_weights = options.loop.averages_weights;
    plan_memory(storage, graph, footprint, demands);
  }
  GraphModel model(storage, options.model, precision, training);
  log_sampling(options, graph);
  const std::unique_ptr<Batches> batches = options.full_batch
                                               ? full_batch(model, graph, options.full)
                                               : sampled_batches(model, graph, workload);
  const GraphTask::Parts parts{
      model, graph, *batches, !options.loop.skips_validation, examples.held_out(), start};
  const std::unique_ptr<GraphTask> task =
      examples.links() != nullptr
          ? make_link_task(parts, *examples.links(), options.link_penalty)
          : make_label_task(parts, std::move(training_nodes), options.class_weights);
  return job.run(*task, sites.portion().fraction());
}

void Trainer::dry_run(const comm::Cluster& cluster) {
  options::OptionSet& declared = options();
  TrainOptions& options = values_;
  const std::size_t ranks = options.dry_run_ranks;
  std::vector<int> rank_hosts = comm::all_gather(cluster.world, cluster.host_index);
  const comm::Cluster alone = cluster.alone();
  comm::on_root(cluster.world, [&] {
    GraphFile file(alone, options.graph_path);
    const Examples examples(file, options, std::nullopt, nullptr);
    adapt_to_graph(declared, options, file, examples, nullptr);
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
