// Declares the options of `rondo gnn train`.
#include <algorithm>
#include <charconv>

#include "gnn/model/models.hpp"
#include "gnn/storage/features.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/examples.hpp"
#include "gnn/train/recipe.hpp"
#include "gnn/train/trainer.hpp"

namespace rondo::gnn {
namespace {

using options::Condition;
using options::OptionSet;

/// A run that does not stop early makes this many passes over a full batch, of one step each.
constexpr std::size_t kFullBatchPasses = 200;

std::size_t parse_fanout(std::string_view flag, std::string_view text) {
  if (to_lower(text) == "all" || text == "-1") return kAllNeighbours;
  std::size_t fanout = 0;
  const char* const last = text.data() + text.size();
  if (std::from_chars(text.data(), last, fanout).ptr == last && fanout > 0) return fanout;
  throw bad_input("{}: {} is neither a positive whole number nor all", flag, quote(text));
}

bool takes_all(const BatchOptions& batches) {
  return std::ranges::count(batches.fanouts, kAllNeighbours) == std::ssize(batches.fanouts);
}

void parse_fanouts(TrainOptions& training) {
  BatchOptions& batches = training.batches;
  if (training.fanouts.size() > kMaxLayers)
    throw bad_input("--fanouts takes at most {} layers", kMaxLayers);
  training.model.layers = training.fanouts.size();
  batches.fanouts.clear();
  batches.relation_fanouts.clear();
  for (const std::string& text : training.fanouts)
    batches.fanouts.push_back(parse_fanout("--fanouts", text));
  if (!training.model.name.empty() && !model_named(training.model.name).has_layers()) {
    training.model.layers = 0;
    batches.fanouts.clear();
  }
  // "clicks=10,5" has been split at its comma.
  for (std::string_view text : training.relation_fanouts) {
    if (const std::size_t sign = text.rfind('='); sign != std::string_view::npos) {
      batches.relation_fanouts.push_back({std::string(text.substr(0, sign)), {}});
      text.remove_prefix(sign + 1);
    }
    if (batches.relation_fanouts.empty())
      throw bad_input("--relation-fanouts takes a relation's name first, as in clicks=10,5");
    batches.relation_fanouts.back().fanouts.push_back(parse_fanout("--relation-fanouts", text));
  }
}

/// Returns the condition that the model has none of these traits. The default model depends on the
/// graph, so it does not hold before that is open.
Condition lacks(const TrainOptions& training, unsigned traits) {
  const std::string& name = training.model.name;
  return {[&, traits] { return training.schema && (model_named(name).traits & traits) == 0; },
          "on {}", &name};
}

/// Returns the condition that all of the graph's node types have features, or that none has.
Condition all_types(const TrainOptions& training, bool have_features) {
  const auto is_so = [=](const NodeType& type) {
    return (type.features > 0) == have_features || (type.holds_edges && type.features == 0);
  };
  return {
      [&, is_so] { return training.schema && std::ranges::all_of(training.schema->types, is_so); },
      have_features ? "where all nodes have features" : "without features"};
}

/// Returns the condition that the task is, or is not, this one. It does not hold before that is
/// known.
Condition task_is(const TrainOptions& training, Task task, bool is_so = true) {
  return {[&, task, is_so] { return training.schema && (training.model.task == task) == is_so; },
          fmt::format("{} --task {}", is_so ? "with" : "without", name_of(task))};
}

void declare_task(OptionSet& options, TrainOptions& training) {
  ModelSpec& spec = training.model;
  options.group("Task");
  options
      .choice("task", training.task,
              {{"auto", std::nullopt},
               {"nodes", Task::nodes},
               {"links", Task::links},
               {"edges", Task::edges}},
              "What to predict; auto is the labels of nodes, or else those of edges, or else links")
      .common()
      .fixed([&] { return name_of(spec.task); });
  options
      .words("class-weights", training.class_weights,
             "Weight the loss by class: balanced, or as in fraud=10")
      .fixed()
      .ineffective(task_is(training, Task::links));
  options
      .path("warm-start", training.warm_start_path,
            "Go on from this model on a new graph; embeddings are matched by node id")
      .common()
      .ineffective(options.with("dry-run"));
  options.group("Link prediction (the graph decides the defaults)");
  options
      .words("target-relations", training.target_relations,
             "The relations to predict (default: all)")
      .fixed();
  options
      .choice(
          "decoder", spec.decoder,
          {{"dot", Decoder::dot}, {"distmult", Decoder::distmult}, {"complex", Decoder::complex}},
          "How two embeddings give a link's score")
      .fixed();
  options
      .number("negatives", training.batches.negatives, {1, 1U << 16U},
              "The random nodes that each training link competes with")
      .fixed();
  options
      .number("temperature", spec.temperature, {0.0, 100.0},
              "Scale embeddings to unit length, and divide scores by this; 0 does neither")
      .fixed();
  options
      .number("link-penalty", training.link_penalty, {0.0, 100.0},
              "The penalty on the cubed values of each training link's embeddings")
      .fixed();
  for (const char* name :
       {"target-relations", "decoder", "negatives", "temperature", "link-penalty"})
    options[name].ineffective(task_is(training, Task::links, /*is_so=*/false));
}

void declare_model(OptionSet& options, TrainOptions& training) {
  constexpr options::Bounds<double> rates{0, 0.999};
  ModelSpec& spec = training.model;
  Dropouts& dropouts = training.dropouts;
  const Condition one_layer{[&] { return training.schema && spec.layers == 1; }, "with one layer"};
  const auto is_one_layer_for = [&, one_layer](Task task) {
    return one_layer.holds() && spec.task == task;
  };
  options.group("Model");
  options
      .choice(
          "model", spec.name, models(),
          "The architecture; without it, the graph decides this and the defaults of other flags")
      .common()
      .fixed();
  options
      .words("fanouts", training.fanouts,
             "Neighbours to sample for each layer, outward from the batch, or all; this also sets "
             "the number of layers")
      .common()
      .fixed([&] { return describe_fanouts(training.schema.value(), training.batches); });
  options.number("hidden", spec.hidden, {1, kMaxWidth}, "The width of the hidden layers")
      .common()
      .fixed()
      .ineffective(
          {[&, is_one_layer_for] { return is_one_layer_for(Task::nodes) && !spec.projects_inputs; },
           one_layer.text});
  options.number("dropout", dropouts.hidden, rates, "The dropout rate of the hidden layers")
      .common()
      .fixed()
      .ineffective({[&, one_layer] {
                      return one_layer.holds() && spec.task != Task::edges && dropouts.hidden > 0;
                    },
                    one_layer.text});
  options.number("input-dropout", dropouts.input, rates, "The dropout rate of the features")
      .fixed();
  options
      .number("attention-dropout", dropouts.attention, rates,
              "For gat: the dropout rate of the attention coefficients")
      .fixed()
      .ineffective(lacks(training, Model::attention));
  options
      .number("heads", spec.heads, {1, kMaxWidth}, "For gat: the heads that share a layer's width")
      .fixed()
      .ineffective(lacks(training, Model::attention))
      .ineffective(one_layer);
  options
      .choice("norm", training.norm,
              {{"both", Norm::both},
               {"right", Norm::right},
               {"left", Norm::left},
               {"none", Norm::none}},
              "How degrees scale an edge, as in DGL (default: right for rgcn, and else both)")
      .fixed([&] { return name_of(spec.norm); })
      .ineffective(lacks(training, Model::norm));
  options
      .toggle("no-self-loops", training.lacks_self,
              "Add no self-loops in gcn and gat, and no self term in rgcn")
      .fixed()
      .ineffective(lacks(training, Model::loops | Model::self_term));
  options.toggle("layer-norm", spec.layer_norm, "Add layer normalisation before each ReLU")
      .fixed()
      .ineffective(one_layer);
  options.toggle("residual", spec.residual, "Add a residual connection to each layer").fixed();
  options
      .toggle("project-inputs", spec.projects_inputs,
              "Begin with a linear layer for each node type")
      .fixed();
  options
      .toggle("normalize-features", spec.normalizes_features,
              "Divide each node's features by their L1 norm")
      .fixed()
      .ineffective(all_types(training, /*have_features=*/false));
  options
      .number("embedding-size", spec.embedding_size, {1, kMaxWidth},
              "The width of the embeddings that nodes without features learn")
      .fixed();

  const auto on_model = [&](auto holds) {
    return Condition{[&, holds] { return training.schema && holds(model_named(spec.name)); },
                     "on {}", &spec.name};
  };
  for (const char* name : {"hidden", "layer-norm", "residual", "project-inputs"})
    options[name].ineffective(
        on_model([](const Model& model) { return model.has(Model::embeddings); }));
  options["dropout"].ineffective(on_model([&](const Model& model) {
    return model.has(Model::embeddings) && spec.task != Task::edges;
  }));
  options["input-dropout"].ineffective(on_model(
      [](const Model& model) { return model.has(Model::embeddings) && model.has_layers(); }));
  options["fanouts"].ineffective(on_model([](const Model& model) { return !model.has_layers(); }));
}

void declare_sampling(OptionSet& options, TrainOptions& training) {
  BatchOptions& batches = training.batches;
  const auto is_plain_mean = [&] {
    return lacks(training, Model::loops).holds() && training.model.norm == Norm::right;
  };
  const auto labor_takes_all = [&] {
    return batches.sampling == Sampling::labor && batches.relation_fanouts.empty() &&
           takes_all(batches);
  };
  options.group("Sampling");
  options
      .toggle("full-batch", training.full_batch,
              "Train on all nodes with all neighbours in each step")
      .common();
  options.words("relation-fanouts", training.relation_fanouts,
                "Other fan-outs for some relations, as in clicks=10,5 follows=all,all");
  options
      .choice("sampler", batches.sampling,
              {{"uniform", Sampling::uniform},
               {"labor", Sampling::labor},
               {"expansion-aware", Sampling::expansion_aware}},
              "labor samples fewer distinct nodes; expansion-aware, an approximation, limits only "
              "the edges between hosts")
      .fixed();
  options
      .toggle("block-degrees", batches.uses_block_degrees,
              "Normalise by the degrees within each sampled block, as DGL does")
      .fixed();
  options.toggle("no-shuffle", batches.keeps_order, "Train on the nodes in their order").fixed();
  options.toggle("drop-last", batches.drops_last, "Leave out a pass's last batch if it is short")
      .fixed();
  options
      .toggle("reuse-samples", batches.reuses_samples,
              "An approximation: repeat the first pass's samples, and keep their packed features")
      .fixed();
  for (const char* name :
       {"relation-fanouts", "sampler", "block-degrees", "no-shuffle", "drop-last", "reuse-samples"})
    options[name].ineffective(options.with("full-batch"));
  for (const char* name : {"no-shuffle", "drop-last"})
    options[name].ineffective(task_is(training, Task::links));
  options["sampler"].ineffective({labor_takes_all, "when all neighbours are taken"});
  options["block-degrees"]
      .ineffective(lacks(training, Model::norm))
      .ineffective({is_plain_mean, "on {} with --norm right, which is a mean either way",
                    &training.model.name});
}

/// Declares the options for partitioned graphs. Whether one is refused as ineffective must not
/// depend on the hosts, since a run may resume on others.
void declare_partitions(OptionSet& options, TrainOptions& training) {
  ReplicaOptions& replicas = training.replicas;
  const Condition whole_graph{[&] { return training.schema && !training.is_partitioned; },
                              "on a graph that is not partitioned"};
  options.group("Partitioned graphs");
  options.number("replication", replicas.replication, {0.0, double{kMaxParts}},
                 "The size of a host's cache of other hosts' features, as a share of its own");
  options.choice("cache-policy", replicas.policy, cache_policies(),
                 "How that cache ranks nodes; vip goes by the chance of being sampled");
  options.number("halo", replicas.halo_hops, {0, kMaxLayers},
                 "Each host preloads all nodes within N hops of its training nodes");
  options.toggle("replicate-topology", replicas.replicates_topology,
                 "Each host holds all edges, and so samples without messages");
  for (const char* name : {"replication", "cache-policy", "halo", "replicate-topology"})
    options[name].ineffective(whole_graph).ineffective(options.with("full-batch"));
  options["cache-policy"].ineffective(
      {[&] { return replicas.replication == 0; }, "with --replication 0"});
  options["replicate-topology"].ineffective(
      {[&] { return training.batches.sampling == Sampling::expansion_aware; },
       "with this --sampler"});
  options
      .choice(
          "exchange", training.full.exchange,
          {{"exact", Exchange::exact}, {"delayed", Exchange::delayed}, {"none", Exchange::none}},
          "How ranks exchange activations in a full batch; all but exact are approximations")
      .ineffective(options.without("full-batch"));
  options
      .number("delay", training.full.delay, {1, 1000},
              "The number of steps in which a delayed exchange sends each activation once")
      .ineffective({[&] { return training.full.exchange != Exchange::delayed; },
                    "without --exchange delayed"});
  options.toggle("dry-run", training.is_dry_run,
                 "Print each rank's expected memory and traffic, and do not train");
  options
      .number("dry-run-ranks", training.dry_run_ranks, {1, 1U << 20U},
              "The number of ranks to forecast for (default: this job's, or one for each part)")
      .ineffective(options.without("dry-run"));
}

/// Parses the fan-outs, and throws if modes are combined that do not work together.
void check_modes(const OptionSet& options, TrainOptions& training) {
  if (training.full_batch && !options.has("fanouts")) std::ranges::fill(training.fanouts, "all");
  if (training.full_batch && !options.has("num-passes")) training.loop.passes = kFullBatchPasses;
  training.model.has_self = !training.lacks_self;
  parse_fanouts(training);
  const BatchOptions& batches = training.batches;
  const ReplicaOptions& replicas = training.replicas;
  if (training.full_batch && !takes_all(batches))
    throw bad_input("--full-batch takes all neighbours; give its depth as in --fanouts all,all");
  if (training.storage.memory_budget > 0 &&
      (training.full_batch || replicas.replicates_topology || replicas.halo_hops > 1)) {
    throw bad_input(
        "--memory-budget does not go with --full-batch, --replicate-topology or a --halo above 1, "
        "which keep their edges in memory");
  }
}

/// Throws if the options ask for a mode that exists only for the labels of nodes.
void check_task(const TrainOptions& training, const Examples& examples) {
  const ModelSpec& spec = training.model;
  if (training.full_batch && model_named(spec.name).has(Model::embeddings))
    throw bad_input("--full-batch does not go with --model {}", spec.name);
  if (spec.task == Task::nodes) return;
  const std::map<std::string_view, bool> modes{
      {"--full-batch", training.full_batch},
      {"--block-degrees", training.batches.uses_block_degrees},
      {"--sampler expansion-aware", training.batches.sampling == Sampling::expansion_aware},
      {"--halo", training.replicas.halo_hops > 0},
      {"--dry-run", training.is_dry_run}};
  for (const auto& [flag, is_on] : modes) {
    if (is_on)
      throw bad_input("{} is for the labels of nodes, and this run predicts {}", flag,
                      name_of(spec.task));
  }
  const LinkSplit* const links = examples.links();
  if (links == nullptr || spec.layers == 0 || links->training_sizes().size() > 1 ||
      training.loop.batch_size < links->size_of(Split::train))
    return;
  throw bad_input(
      "a batch's links carry no messages, so --batch-size must be well below the {} to train on",
      count_of(links->size_of(Split::train), "link"));
}

}  // namespace

void declare(OptionSet& options, TrainOptions& training) {
  options.group("Data");
  options.path("graph", training.graph_path, "A file from import, or a folder from partition")
      .required()
      .common();
  declare_task(options, training);
  declare_model(options, training);
  declare_sampling(options, training);
  declare_partitions(options, training);
  // A resumed run has inherited its device by the time that the graph is open.
  declare(options, training.storage, [&] {
    return training.loop.device == train::DeviceKind::cpu &&
           (!training.loop.resume || training.schema);
  });
  options["features"].ineffective(all_types(training, /*have_features=*/false));
  options["memory-budget"].common().ineffective(
      {options.with("dry-run").holds, "with --dry-run, which forecasts a run in memory"});
  options.add_check([&] { check_modes(options, training); });

  train::declare(options, training.loop);
  options["num-passes"].help =
      "The most passes (epochs) to make; if it is not given, a run with validation goes on while "
      "it improves";
  options["patience"].help +=
      "; without --num-passes and --max-steps, the graph decides the default";
  options["batch-size"].ineffective(options.with("full-batch"));
  options["patience"].ineffective({[&] { return training.schema && !training.has_validation; },
                                   "without validation nodes or links"});
  for (const char* name : {"embedding-size", "embedding-deviation", "embedding-l2", "table-update"})
    options[name].ineffective(all_types(training, /*have_features=*/true));
  options.add_check([&] {
    if (training.loop.has_sites && (training.full_batch || training.is_dry_run))
      throw bad_input("--full-batch and --dry-run are for one site");
    if (training.loop.device == train::DeviceKind::cpu) return;
    if (training.full_batch)
      throw bad_input("--device cuda trains on sampled minibatches, and not with --full-batch");
    if (training.is_dry_run)
      throw bad_input("--dry-run forecasts a run on the CPU, and not --device cuda");
  });
}

void adapt_to_graph(OptionSet& options, TrainOptions& training, GraphFile& file,
                    const Examples& examples, const WarmStart* start) {
  training.has_validation = examples.size_of(Split::valid) > 0;
  training.is_partitioned = file.placement().is_partitioned();
  if (training.full_batch) training.loop.batch_size = file.schema().size_of(Split::train);
  if (start != nullptr) start->suggest_options(options);
  choose_recipe(options, training, file, examples, start != nullptr);
  parse_fanouts(training);
  ModelSpec& spec = training.model;
  spec.norm = training.norm.value_or(model_named(spec.name).default_norm);
  spec.has_self = !training.lacks_self;
  if (start != nullptr) {
    start->require_same(spec);
  } else if (model_named(spec.name).has(Model::embeddings)) {
    remove_node_features(file);
  } else if (spec.normalizes_features) {
    remove_scales(file);
  }
  training.schema = file.schema();
  options.refuse_ineffective();
  check_task(training, examples);
  if (training.batches.sampling == Sampling::expansion_aware) {
    if (!training.is_partitioned)
      throw bad_input("--sampler expansion-aware has no effect on a graph that is not partitioned");
    if (training.batches.uses_block_degrees)
      throw bad_input("--sampler expansion-aware does not go with --block-degrees");
  }
  if (training.replicas.halo_hops > spec.layers)
    throw bad_input("--halo reaches further than the model's {} layers", spec.layers);
  // This throws on all ranks if the fan-outs are wrong.
  plan_hops(file.schema(), training.batches);
}

}  // namespace rondo::gnn
