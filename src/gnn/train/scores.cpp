#include "gnn/train/scores.hpp"

namespace rondo::gnn {
namespace {

static_assert(kMaxClasses <= 1U << 16U, "the confusion matrix records a class in 16 bits");

/// Returns the model's number for each of the classes that the graph has.
std::vector<std::uint32_t> match_classes(const NodeType& model, const NodeType& given,
                                         const std::string& graph_name) {
  if (given.multi_label && !model.multi_label) {
    throw bad_input("{}: a node of type {} has several labels, but the model predicts one",
                    graph_name, quote(given.name));
  }
  std::map<std::string_view, std::uint32_t> numbers;
  for (const std::string& name : model.classes) numbers.emplace(name, numbers.size());
  std::vector<std::uint32_t> matches;
  for (const std::string& name : spell_classes_as_in(model, given)) {
    if (!numbers.contains(name)) {
      throw bad_input("{}: type {} has class {}, which the model does not know", graph_name,
                      quote(given.name), quote(name));
    }
    matches.push_back(numbers.at(name));
  }
  return matches;
}

}  // namespace

std::unique_ptr<nn::Objective> objective_of(const Schema& model, std::size_t type,
                                            std::vector<std::size_t> class_sizes) {
  const NodeType& nodes = model.types[type];
  const std::string examples =
      model.types.size() > 1 ? "nodes of type " + quote(nodes.name) : "nodes";
  return nn::make_objective(nodes.multi_label ? "multilabel" : "multiclass",
                            {nodes.name, examples, nodes.classes, std::move(class_sizes)});
}

Scores::Scores(const Schema& model, const Graph& graph, const std::string& graph_name,
               nn::MetricsMode mode)
    : model_(model), graph_(graph) {
  for (std::size_t type = 0; type < model.types.size(); ++type) {
    const NodeType& given = graph.schema.types[type];
    if (model.types[type].size_of(Split::train) == 0 || !given.has_labels()) continue;
    std::vector<std::uint32_t> model_class = match_classes(model.types[type], given, graph_name);
    std::vector<std::size_t> class_sizes(model.types[type].classes.size());
    for (const std::uint32_t label : graph.labels[type].classes) {
      if (label < model_class.size()) ++class_sizes[model_class[label]];
    }
    std::unique_ptr<nn::Objective> objective = objective_of(model, type, std::move(class_sizes));
    nn::Evaluator evaluator(*objective, mode);
    types_.emplace(
        type, PredictedType{std::move(model_class), std::move(objective), std::move(evaluator)});
  }
}

nn::Labels Scores::labels_of(std::size_t type, std::span<const NodeId> nodes) {
  const Labels& labels = graph_.labels[type];
  const auto& [model_class, objective, evaluator] = types_.at(type);
  const MatrixView<float> values = matrix_in(labels_, nodes.size(), objective->label_columns());
  std::ranges::fill(labels_, 0.0F);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!model_.types[type].multi_label) {
      values(i, 0) = static_cast<float>(model_class[labels.classes[nodes[i]]]);
    } else if (labels.flags.empty()) {
      values(i, model_class[labels.classes[nodes[i]]]) = 1;
    } else {
      for (std::size_t c = 0; c < model_class.size(); ++c)
        values(i, model_class[c]) = labels.flags[nodes[i] * model_class.size() + c] == 1 ? 1 : 0;
    }
  }
  return {values};
}

double Scores::add(std::size_t type, std::span<const NodeId> nodes, MatrixView<const float> logits,
                   MatrixView<float> gradient, float scale) {
  if (!types_.contains(type)) return 0;  // The graph has no labelled node of this type.
  return types_.at(type).evaluator.add(logits, labels_of(type, nodes), gradient, scale);
}

nn::Evaluation Scores::finish(const comm::Communicator& comm) {
  std::vector<nn::Evaluation> by_type;
  for (auto& entry : types_) by_type.push_back(entry.second.evaluator.finish(comm));
  return nn::pool(std::move(by_type));
}

}  // namespace rondo::gnn
