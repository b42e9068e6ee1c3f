#include "gnn/train/scores.hpp"

#include "io/cells.hpp"

namespace rondo::gnn {
namespace {

static_assert(kMaxClasses <= 1U << 16U, "the confusion matrix records a class in 16 bits");

/// Returns the model's number for each of the classes that the graph has.
std::vector<std::uint32_t> match_classes(const NodeType& model, const NodeType& given,
                                         const std::string& graph_name) {
  if (given.quantity.has_value() != model.quantity.has_value()) {
    throw bad_input("{}: the model predicts {} for type {}; import the graph with --objective {}",
                    graph_name, model.quantity ? "a quantity" : "classes", quote(given.name),
                    model.quantity ? "regression" : "multiclass");
  }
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

/// Parses entries NAME=WEIGHT.
std::map<std::string, float> parse_class_weights(const std::vector<std::string>& entries) {
  std::map<std::string, float> weights;
  for (const std::string& entry : entries) {
    const std::size_t sign = entry.rfind('=');
    const std::string number = sign == std::string::npos ? "" : entry.substr(sign + 1);
    const double weight = io::is_number(number) ? io::parse_number(number).value : 0;
    if (!(weight >= 1e-9 && weight <= 1e9) ||
        !weights.emplace(entry.substr(0, sign), weight).second) {
      throw bad_input(
          "--class-weights takes balanced, or one positive weight for each of some classes, as in "
          "fraud=10; it has {}",
          quote(entry));
    }
  }
  return weights;
}

}  // namespace

std::unique_ptr<nn::Objective> objective_of(const Schema& model, std::size_t type,
                                            std::vector<std::size_t> class_sizes) {
  const NodeType& nodes = model.types[type];
  const std::string examples = nodes.holds_edges        ? "edges"
                               : model.node_types() > 1 ? "nodes of type " + quote(nodes.name)
                                                        : "nodes";
  if (const std::optional<Quantity>& quantity = nodes.quantity)
    return nn::make_objective("regression",
                              {nodes.name, examples, {}, {}, quantity->mean, quantity->deviation});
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

void Scores::weight_classes(const std::vector<std::string>& wanted) {
  const bool is_balanced = wanted == std::vector<std::string>{"balanced"};
  const auto named = is_balanced ? std::map<std::string, float>() : parse_class_weights(wanted);
  auto unused = named;
  for (auto& [type, predicted] : types_) {
    const NodeType& kind = model_.types[type];
    if (kind.quantity || kind.multi_label)
      throw bad_input(
          "--class-weights needs one class for each example, but the labels of {} are {}",
          quote(kind.name), kind.quantity ? "quantities" : "sets of classes");
    std::vector<double> sizes(kind.classes.size());
    for (const NodeId node : graph_.nodes_in(Split::train, type))
      ++sizes[predicted.model_class[graph_.labels[type].classes[node]]];
    double total = 0;
    for (std::size_t c = 0; c < sizes.size(); ++c) {
      const auto found = named.find(kind.classes[c]);
      unused.erase(kind.classes[c]);
      const double weight = is_balanced            ? 1 / std::max(sizes[c], 1.0)
                            : found != named.end() ? found->second
                                                   : 1;
      total += sizes[c] * predicted.class_weights.emplace_back(weight);
    }
    for (float& weight : predicted.class_weights)
      weight *= static_cast<float>(double(graph_.schema.types[type].size_of(Split::train)) / total);
  }
  if (!unused.empty())
    throw bad_input("--class-weights: the graph has no class {}", quote(unused.begin()->first));
}

nn::Labels Scores::labels_of(std::size_t type, std::span<const NodeId> nodes) {
  const Labels& labels = graph_.labels[type];
  const auto& [model_class, objective, evaluator, class_weights] = types_.at(type);
  const MatrixView<float> values = matrix_in(labels_, nodes.size(), objective->label_columns());
  std::ranges::fill(labels_, 0.0F);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (model_.types[type].quantity) {
      values(i, 0) = labels.values[nodes[i]];
    } else if (!model_.types[type].multi_label) {
      values(i, 0) = static_cast<float>(model_class[labels.classes[nodes[i]]]);
    } else if (labels.flags.empty()) {
      values(i, model_class[labels.classes[nodes[i]]]) = 1;
    } else {
      for (std::size_t c = 0; c < model_class.size(); ++c)
        values(i, model_class[c]) = labels.flags[nodes[i] * model_class.size() + c] == 1 ? 1 : 0;
    }
  }
  weights_.resize(class_weights.empty() ? 0 : nodes.size());
  for (std::size_t i = 0; i < weights_.size(); ++i)
    weights_[i] = class_weights[static_cast<std::size_t>(values(i, 0))];
  return {values, weights_};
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
