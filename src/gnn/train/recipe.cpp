#include "gnn/train/recipe.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "gnn/model/models.hpp"
#include "gnn/train/graph_measures.hpp"

namespace rondo::gnn {
namespace {

/// Below this many nodes, a batch's sample soon covers the graph, so a further layer costs little.
constexpr std::size_t kLargeGraphNodes = 100'000;
/// This many features are words or an embedding, of which no single one is indispensable.
constexpr std::size_t kManyFeatures = 500;
constexpr std::size_t kFewLabelsPerClass = 50;
constexpr double kLeastHomophily = 0.4;

class Recipe {
 public:
  Recipe(options::OptionSet& declared, TrainOptions& training, GraphFile& file,
         const Examples& examples)
      : declared_(declared),
        training_(training),
        file_(file),
        schema_(file.schema()),
        examples_(examples) {}

  /// Collective. Returns the flags that it has set.
  std::string choose(bool is_warm) && {
    const bool is_links = training_.model.task == Task::links;
    if (declared_.is_open("model") && !is_warm) is_links ? choose_encoder() : choose_network();
    if (is_links && !is_warm) choose_link_settings();
    if (is_links) choose_link_batch();
    choose_length();
    return flags_;
  }

 private:
  bool is_large() const { return schema_.first_nodes()[schema_.node_types()] >= kLargeGraphNodes; }
  std::size_t labels() const { return examples_.size_of(Split::train); }
  std::size_t steps_per_pass() const { return ceil_div(labels(), training_.loop.batch_size); }

  void choose_network() {
    // The options' own defaults are the usual network for the large graphs of OGB.
    if (is_large()) return suggest("model", default_model(schema_).name);
    if (suits_gcn()) {
      choose_gcn();
    } else {
      choose_residual_network();
    }
    suggest("hidden", 64);
    suggest("learning-rate", 0.01);
    // A short last batch would be a noisy step just before each validation.
    if (!training_.full_batch && steps_per_pass() > 1 && !training_.batches.drops_last)
      suggest("batch-size", ceil_div(labels(), steps_per_pass()));
  }

  /// Collective. GCN mixes a node's row with its neighbours', which is right if they share its
  /// class. That pays where a weight for the node's own row would only memorise the labels: with
  /// learned embeddings, or with many words and few labels.
  bool suits_gcn() {
    if (!schema_.is_homogeneous() || training_.model.task != Task::nodes) return false;
    const NodeType& type = schema_.types[0];
    const bool would_memorise =
        type.features == 0 ||
        (type.features >= kManyFeatures && labels() <= kFewLabelsPerClass * type.classes.size() &&
         is_bag_of_words(file_, 0));
    return would_memorise && adjusted_homophily(file_).value_or(1) >= kLeastHomophily;
  }

  /// This is the recipe of Kipf and Welling (2017).
  void choose_gcn() {
    suggest("model", "gcn");
    suggest_fanouts({"15", "10"});
    // Embeddings start so small that weight decay would hold them at zero.
    if (schema_.types[0].features == 0) return;
    suggest("normalize-features", true);
    suggest("input-dropout", 0.7);
    suggest("weight-decay", 5e-4);
  }

  /// With residuals and layer normalisation, GraphSAGE also does well where neighbours differ
  /// (Platonov et al., 2023). It needs depth where the features say little, and regularisation
  /// where they are many.
  void choose_residual_network() {
    const bool has_many_features = std::ranges::any_of(schema_.types, [](const NodeType& type) {
      return type.size_of(Split::train) > 0 && type.features >= kManyFeatures;
    });
    suggest("model", default_model(schema_).name);
    if (schema_.is_homogeneous() && !has_many_features && training_.model.task == Task::nodes) {
      suggest_fanouts({"10", "10", "10", "10"});
    } else {
      suggest_fanouts({"15", "10"});
    }
    for (const char* name : {"project-inputs", "residual", "layer-norm"}) suggest(name, true);
    if (!has_many_features) return suggest("dropout", 0.2);
    suggest("input-dropout", 0.5);
    suggest("weight-decay", fmt::format("{:.1g}", weight_decay()));
  }

  /// Returns a penalty that grows with the number of features for each label.
  double weight_decay() const {
    constexpr double most = 0.03;
    std::size_t features = 0;
    std::size_t outputs = 1;  // A multi-label loss is a mean over this many classes.
    for (const NodeType& type : schema_.types) {
      features += type.features;
      if (type.multi_label) outputs = std::max(outputs, type.classes.size());
    }
    return std::min(double(features) / double(300 * labels()), most) / double(outputs);
  }

  std::span<const NodeType> node_types() const {
    return {schema_.types.data(), schema_.node_types()};
  }
  bool is_knowledge_graph() const {
    return schema_.node_types() == 1 && training_.model.relations.size() > 1;
  }

  /// Chooses the model that gives nodes their embeddings, for links. A few features cannot tell
  /// nodes apart, so they are only worth reading if the edges are too few to do that.
  void choose_encoder() {
    constexpr std::size_t telling_features = 32;
    constexpr std::size_t telling_links = 5;
    const std::size_t features = std::ranges::min(node_types(), {}, &NodeType::features).features;
    const bool reads_features = features >= telling_features ||
                                (features > 0 && labels() < telling_links * schema_.total_nodes());
    // With many links for each node, embeddings alone do as well, in a fraction of the time.
    const bool has_many_links = labels() >= 500'000 && labels() >= 10 * schema_.total_nodes();
    if (schema_.edge_relations() > 32 ||
        (!reads_features && (is_knowledge_graph() || has_many_links)))
      return suggest("model", "none");
    suggest("model", !reads_features ? "lightgcn" : schema_.is_homogeneous() ? "gcn" : "rgcn");
    suggest_fanouts({"10", "10"});
    if (!reads_features) return;
    suggest("hidden", 128);
    suggest("dropout", 0.2);
    if (features >= kManyFeatures) suggest("input-dropout", 0.5);
  }

  void choose_link_settings() {
    const ModelSpec& spec = training_.model;
    const auto is_directed = [&](std::size_t r) {
      return schema_.relations[r].source == schema_.relations[r].target && !schema_.is_symmetric();
    };
    suggest("decoder", std::ranges::any_of(spec.relations, is_directed) ? "complex"
                       : spec.relations.size() > 1                      ? "distmult"
                                                                        : "dot");
    const Model& model = model_named(spec.name);
    if (spec.decoder != Decoder::dot && !model.has_layers()) {
      // These are the usual settings for knowledge graphs (Lacroix, Usunier and Obozinski, 2018).
      suggest("embedding-size", is_large() ? 64 : 256);
      suggest("negatives", 1024);
      suggest("optimizer", "adagrad");
      if (training_.loop.optimizer == kernels::Optimizer::adagrad) suggest("learning-rate", 0.1);
      return suggest("link-penalty", 0.05);
    }
    if (!model.has(Model::embeddings)) return suggest("temperature", 0.2);
    if (model.has_layers()) return suggest("learning-rate", 0.01);
    suggest("embedding-size", is_large() ? 64 : 128);
    suggest("embedding-deviation", 0.1);
    suggest("temperature", 0.1);
    suggest("negatives", 1024);
    suggest("learning-rate", 0.05);
  }

  /// A batch's links are hidden from it, so it takes at most an eighth of them. LightGCN's sample
  /// soon covers a small graph, and a larger batch then costs little more.
  void choose_link_batch() {
    const Model& model = model_named(training_.model.name);
    const bool is_plain = training_.model.decoder == Decoder::dot;
    const std::size_t most = !model.has(Model::embeddings) ? 1024
                             : model.has_layers()          ? 16'384
                             : is_plain                    ? 4096
                                                           : 1024;
    suggest("batch-size", std::clamp<std::size_t>(labels() / 8, 1, most));
  }

  /// Stops early, with a patience that is counted in steps, since a pass may be a single one.
  void choose_length() {
    constexpr std::size_t least_patience = 5;
    constexpr std::size_t patiences_in_limit = 20;
    train::Options& loop = training_.loop;
    const bool may_stop = declared_.is_open("patience") || loop.patience > 0;
    if (loop.has_set_length || loop.skips_validation || examples_.size_of(Split::valid) == 0 ||
        !may_stop)
      return;
    const std::size_t steps = is_large() ? 50 : 150;
    const std::size_t patience = std::max(least_patience, ceil_div(steps, steps_per_pass()));
    // A class that is too rare ever to be predicted must not keep the run going to its limit.
    loop.waits_for_all_classes = !declared_.is_open("patience");
    suggest("patience", patience);
    suggest("num-passes", patiences_in_limit * patience);
  }

  void suggest_fanouts(options::Values fanouts) {
    // The lists of --relation-fanouts must be as long as those of --fanouts.
    if (declared_.has("relation-fanouts")) return;
    if (training_.full_batch) std::ranges::fill(fanouts, "all");
    suggest("fanouts", fmt::format("{}", fmt::join(fanouts, ",")));
  }

  void suggest(const std::string& name, const auto& value) {
    flags_ += declared_.suggest(name, fmt::to_string(value));
  }

  options::OptionSet& declared_;
  TrainOptions& training_;
  GraphFile& file_;
  const Schema& schema_;
  const Examples& examples_;
  std::string flags_;
};

}  // namespace

void choose_recipe(options::OptionSet& declared, TrainOptions& training, GraphFile& file,
                   const Examples& examples, bool is_warm) {
  const std::string flags = Recipe(declared, training, file, examples).choose(is_warm);
  if (!flags.empty()) log::info("chosen for this graph:{}", flags);
}

}  // namespace rondo::gnn
