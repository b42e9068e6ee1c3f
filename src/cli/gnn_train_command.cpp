#include <algorithm>
#include <charconv>

#include "cli/common_flags.hpp"
#include "cli/gnn_flags.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/model/models.hpp"
#include "gnn/train/commands.hpp"

namespace rondo::cli {
namespace {

/// A pass of a full batch is a single step.
constexpr std::size_t kFullBatchPasses = 200;

/// The options, and the flags that do not map to one directly.
struct GraphTraining {
  gnn::TrainOptions options;
  Values fanouts{"15", "10", "5"};
  Values relation_fanouts;
  std::optional<gnn::Norm> norm;
  bool lacks_self = false;
  bool is_dry_run = false;
  std::size_t dry_run_ranks = 0;
};

std::size_t parse_fanout(std::string_view flag, std::string_view text) {
  if (to_lower(text) == "all" || text == "-1") return gnn::kAllNeighbours;
  std::size_t fanout = 0;
  const char* const last = text.data() + text.size();
  if (std::from_chars(text.data(), last, fanout).ptr == last && fanout > 0) return fanout;
  throw bad_input("{}: {} is neither a positive whole number nor all", flag, quote(text));
}

void parse_fanouts(const GraphTraining& flags, gnn::BatchOptions& batches) {
  if (flags.fanouts.size() > gnn::kMaxLayers) {
    throw bad_input("--fanouts takes at most {} layers", gnn::kMaxLayers);
  }
  batches.fanouts.clear();
  for (const std::string& text : flags.fanouts) {
    batches.fanouts.push_back(parse_fanout("--fanouts", text));
  }
  // "clicks=10,5" has been split at its comma.
  for (std::string_view text : flags.relation_fanouts) {
    if (const std::size_t sign = text.rfind('='); sign != std::string_view::npos) {
      batches.relation_fanouts.push_back({std::string(text.substr(0, sign)), {}});
      text.remove_prefix(sign + 1);
    }
    if (batches.relation_fanouts.empty()) {
      throw bad_input("--relation-fanouts takes a relation's name first, as in clicks=10,5");
    }
    batches.relation_fanouts.back().fanouts.push_back(parse_fanout("--relation-fanouts", text));
  }
}

void add_graph_model_flags(Command& command, GraphTraining& flags) {
  using gnn::Norm;
  gnn::ModelSpec& spec = flags.options.model;
  command.choice("model", spec.name, names_in(gnn::models()),
                 "The network (default: sage; rgcn on a heterograph)");
  command.words("fanouts", flags.fanouts,
                "Neighbours to sample, or all: one value a layer, outward from the batch");
  command.number("hidden", spec.hidden, {1, gnn::kMaxWidth}, "The width of the hidden layers");
  command.number("heads", spec.heads, {1, gnn::kMaxWidth}, "gat: the heads that share that width");
  command.choice(
      "norm", flags.norm,
      {{"both", Norm::both}, {"right", Norm::right}, {"left", Norm::left}, {"none", Norm::none}},
      "How degrees scale an edge (default: both for gcn, right for rgcn)");
  command.toggle("no-self-loops", flags.lacks_self,
                 "gcn and gat add no loop to each node; rgcn has no self term");
  command.toggle("layer-norm", spec.layer_norm, "Normalise each hidden layer before its ReLU");
  command.toggle("residual", spec.residual, "Add each layer's input to its sum");
  command.toggle("project-inputs", spec.projects_inputs,
                 "Begin with a linear layer for each node type");
  command.toggle("normalize-features", spec.normalizes_features,
                 "Divide each node's features by the sum of their magnitudes");
  command.number("embedding-size", spec.embedding_size, {1, gnn::kMaxWidth},
                 "The learned features of a node that has none");

  constexpr Bounds<double> rates{0, 0.999};
  gnn::Dropouts& dropouts = flags.options.dropouts;
  command.number("dropout", dropouts.hidden, rates, "After each hidden layer");
  command.number("input-dropout", dropouts.input, rates, "Of the features");
  command.number("attention-dropout", dropouts.attention, rates, "gat: of the edges' shares");
  command.number("weight-decay", flags.options.loop.weight_decay, {0.0, 1e6},
                 "So much of each weight is added to its gradient");
}

void add_batch_flags(Command& command, GraphTraining& flags) {
  gnn::BatchOptions& batches = flags.options.batches;
  command.words("relation-fanouts", flags.relation_fanouts,
                "Other fan-outs for some relations, as in clicks=10,5 follows=all,all");
  command.choice("sampler", batches.sampling,
                 {{"uniform", gnn::Sampling::uniform},
                  {"labor", gnn::Sampling::labor},
                  {"expansion-aware", gnn::Sampling::expansion_aware}},
                 "labor makes blocks smaller; expansion-aware, an approximation, limits only edges "
                 "between hosts");
  command.toggle("block-degrees", batches.uses_block_degrees,
                 "Train with the degrees within each block, as DGL does");
  command.toggle("no-shuffle", batches.keeps_order, "Train in the order of the nodes");
  command.toggle("drop-last", batches.drops_last,
                 "Leave out each pass's last batch if it is short");
  command.toggle("reuse-samples", batches.reuses_samples,
                 "An approximation: repeat the first pass's samples, and keep their packed rows");
}

void check_training_budget(const Command& command, const gnn::TrainOptions& options) {
  check_storage_flags(command, options.storage);
  command.refuse_if(command.has("dry-run"), "memory-budget",
                    "with --dry-run, which forecasts a run in memory");
  if (options.storage.memory_budget == 0) return;
  if (options.full_batch || options.replicas.replicates_topology ||
      options.replicas.halo_hops > 1) {
    throw bad_input(
        "--memory-budget does not go with --full-batch, --replicate-topology or a --halo above 1, "
        "which keep their edges in memory");
  }
}

void add_partition_flags(Command& command, GraphTraining& flags) {
  using gnn::Exchange;
  gnn::ReplicaOptions& replicas = flags.options.replicas;
  command.number("replication", replicas.replication, {0.0, double{gnn::kMaxParts}},
                 "A host caches this share of its own features' size from other hosts");
  command.choice("cache-policy", replicas.policy, names_in(gnn::cache_policies()),
                 "What the cache ranks nodes by; vip is the chance of being sampled");
  command.number("halo", replicas.halo_hops, {0, gnn::kMaxLayers},
                 "A host preloads all within so many hops of its training nodes");
  command.toggle("replicate-topology", replicas.replicates_topology,
                 "Each host holds all edges, and samples without messages");
  command.toggle("full-batch", flags.options.full_batch,
                 "Each step takes all training nodes, with all neighbours (default: 200 passes)");
  command.choice(
      "exchange", flags.options.full.exchange,
      {{"exact", Exchange::exact}, {"delayed", Exchange::delayed}, {"none", Exchange::none}},
      "Of a full batch's rows between ranks; all but exact are approximations");
  command.number("delay", flags.options.full.delay, {1, 1000},
                 "The steps in which a delayed exchange sends each row once");
  command.toggle("dry-run", flags.is_dry_run,
                 "Print each rank's expected memory and traffic, and do not train");
  command.number("dry-run-ranks", flags.dry_run_ranks, {1, 1U << 20U},
                 "The ranks to forecast for (default: this job's, or one a part)");
}

/// A flag counts as futile only by what stays the same when a run moves to other hosts.
void check_partition_flags(const Command& command, const GraphTraining& flags,
                           bool is_partitioned) {
  const gnn::TrainOptions& options = flags.options;
  for (const char* name : {"replication", "cache-policy", "halo", "replicate-topology"}) {
    command.refuse_if(!is_partitioned, name, "on a graph that is not partitioned");
    command.refuse_if(options.full_batch, name, "with --full-batch");
  }
  for (const char* name : {"batch-size", "relation-fanouts", "sampler", "block-degrees",
                           "no-shuffle", "drop-last", "reuse-samples"}) {
    command.refuse_if(options.full_batch, name, "with --full-batch");
  }
  const bool is_expansion_aware = options.batches.sampling == gnn::Sampling::expansion_aware;
  if (is_expansion_aware && !is_partitioned)
    throw bad_input("--sampler expansion-aware has no effect on a graph that is not partitioned");
  command.refuse_if(is_expansion_aware, "replicate-topology", "with this --sampler");
  if (is_expansion_aware && options.batches.uses_block_degrees) {
    throw bad_input("--sampler expansion-aware does not go with --block-degrees");
  }
  command.refuse_if(options.replicas.replication == 0, "cache-policy", "with --replication 0");
  command.refuse_if(!options.full_batch, "exchange", "without --full-batch");
  command.refuse_if(options.full.exchange != gnn::Exchange::delayed, "delay",
                    "without --exchange delayed");
  command.refuse_if(!flags.is_dry_run, "dry-run-ranks", "without --dry-run");
  if (options.replicas.halo_hops > options.model.layers)
    throw bad_input("--halo reaches further than the model's {} layers", options.model.layers);
}

void refuse_other_models_flags(const Command& command, const gnn::ModelSpec& spec) {
  using gnn::Model;
  const Model& model = gnn::model_named(spec.name);
  const std::string on_model = "on " + spec.name;
  for (const char* name : {"heads", "attention-dropout"}) {
    command.refuse_if(!model.has(Model::attention), name, on_model);
  }
  for (const char* name : {"norm", "block-degrees"}) {
    command.refuse_if(!model.has(Model::norm), name, on_model);
  }
  command.refuse_if(!model.has(Model::loops) && spec.norm == gnn::Norm::right, "block-degrees",
                    on_model + " with --norm right, which is a mean either way");
  command.refuse_if(!model.has(Model::loops) && !model.has(Model::self_term), "no-self-loops",
                    on_model);
}

void refuse_futile_flags(const Command& command, const gnn::TrainOptions& options,
                         const gnn::Schema& schema) {
  const gnn::ModelSpec& spec = options.model;
  command.refuse_if(spec.layers == 1 && !spec.projects_inputs, "hidden", "with one layer");
  command.refuse_if(spec.layers == 1 && options.dropouts.hidden > 0, "dropout", "with one layer");
  for (const char* name : {"heads", "layer-norm"}) {
    command.refuse_if(spec.layers == 1, name, "with one layer");
  }
  const std::size_t bare = std::ranges::count(schema.types, 0, &gnn::NodeType::features);
  command.refuse_if(bare == 0, "embedding-size", "where all nodes have features");
  command.refuse_if(bare == schema.types.size(), "normalize-features", "without features");
  const gnn::BatchOptions& batches = options.batches;
  const bool takes_all =
      batches.relation_fanouts.empty() && std::ranges::min(batches.fanouts) == gnn::kAllNeighbours;
  command.refuse_if(takes_all && batches.sampling == gnn::Sampling::labor, "sampler",
                    "when all neighbours are taken");
}

}  // namespace

void add_graph_train(Command& command) {
  const auto flags = std::make_shared<GraphTraining>();
  command.path("graph", flags->options.graph_path, "A file from import, or a folder from partition")
      .is_required = true;
  add_graph_model_flags(command, *flags);
  add_batch_flags(command, *flags);
  add_partition_flags(command, *flags);
  add_storage_flags(command, flags->options.storage);
  add_training_flags(command, flags->options.loop);

  const auto check = [&command, flags] {
    if (flags->options.full_batch && !command.has("fanouts"))
      std::ranges::fill(flags->fanouts, "all");
    parse_fanouts(*flags, flags->options.batches);
    if (flags->options.full_batch &&
        std::ranges::min(flags->options.batches.fanouts) != gnn::kAllNeighbours) {
      throw bad_input("--full-batch takes all neighbours; give its depth as in --fanouts all,all");
    }
    if (flags->options.full_batch && !command.has("num-passes"))
      flags->options.loop.passes = kFullBatchPasses;
    flags->options.model.layers = flags->fanouts.size();
    flags->options.model.has_self = !flags->lacks_self;
    check_training_budget(command, flags->options);
    if (names_sites(command) && (flags->options.full_batch || flags->is_dry_run))
      throw bad_input("--full-batch and --dry-run are for one site");
    settle_training_flags(command, flags->options.loop);
  };
  const auto settle = [&command, flags](const gnn::GraphFile& file, gnn::TrainOptions& options) {
    const gnn::Schema& schema = file.schema();
    check_partition_flags(command, *flags, file.placement().is_partitioned());
    gnn::ModelSpec& spec = options.model;
    if (spec.name.empty()) spec.name = gnn::default_model(schema).name;
    spec.norm = flags->norm.value_or(gnn::model_named(spec.name).default_norm);
    refuse_other_models_flags(command, spec);
    refuse_futile_flags(command, options, schema);
    command.refuse_if(schema.size_of(gnn::Split::valid) == 0, "patience",
                      "without validation nodes");
  };
  run_on_cluster(command, check, [flags, settle](const comm::Cluster& cluster) {
    if (flags->is_dry_run)
      return gnn::dry_run(cluster, flags->options, settle, flags->dry_run_ranks);
    gnn::train(cluster, flags->options, settle);
  });
}

}  // namespace rondo::cli
