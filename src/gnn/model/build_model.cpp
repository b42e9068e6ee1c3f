// Builds the parts that all graph models share: the inputs, the chain of layers, the bias,
// residual, normalisation and activation that follow each layer's sum, and the head for the task.
#include <algorithm>

#include "core/error.hpp"
#include "gnn/model/link_scorer.hpp"
#include "gnn/model/models.hpp"

namespace rondo::gnn {
namespace {

std::string name_for(const Schema& schema, const std::string& layer, std::size_t type) {
  return type == 0 && schema.node_types() == 1 ? layer : fmt::format("{}/type{}", layer, type);
}

/// Adds a node's own input to its terms. If the widths differ, that takes a weight, unless a term
/// has one for it already.
void add_residual(const Layer& layer, std::size_t type, std::vector<nn::Term>& terms) {
  Activation* input = layer.inputs[type];
  if (input->value.columns() == layer.widths[type]) {
    terms.push_back(layer.builder.own_row(input));
  } else if (std::ranges::count(terms, "self", &nn::Term::name) == 0) {
    terms.push_back(layer.builder.own_row(input, "residual"));
  }
}

/// Makes the layer's output for one type.
Activation* finish(const Layer& layer, std::size_t type, std::vector<nn::Term> terms) {
  const std::string name = name_for(layer.schema, layer.name, type);
  if (model_named(layer.spec.name).has(Model::embeddings))
    return layer.builder.convolve(type, layer.widths[type],
                                  {.name = name, .terms = std::move(terms)}, layer.is_last);
  return layer.builder.convolve(
      type, layer.widths[type],
      {.name = name,
       .terms = std::move(terms),
       .bias = true,
       .layer_norm = layer.spec.layer_norm && !layer.is_last,
       .relu = !layer.is_last,
       .dropout = layer.is_last ? 0 : static_cast<float>(layer.dropouts.hidden)},
      /*keeps_fp32=*/layer.is_last);
}

/// Returns which node types the last layer computes.
std::vector<bool> output_types(const ModelSpec& spec, const Schema& schema) {
  std::vector<bool> outputs(schema.types.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (!schema.types[type].is_predicted()) continue;
    for (const std::size_t end :
         schema.types[type].holds_edges ? schema.ends_of(type) : std::array{type, type})
      outputs[end] = true;
  }
  for (const std::size_t r : spec.relations)
    outputs[schema.relations[r].source] = outputs[schema.relations[r].target] = true;
  return outputs;
}

/// Returns, for the input and for each layer, which node types can influence a prediction.
std::vector<std::vector<bool>> needed_types(const ModelSpec& spec, const Schema& schema) {
  std::vector<std::vector<bool>> needed(spec.layers + 1, output_types(spec, schema));
  for (std::size_t layer = spec.layers; layer > 0; --layer) {
    needed[layer - 1] = needed[layer];
    for (const Relation& relation : schema.relations) {
      if (relation.role == Role::edges && needed[layer][relation.target])
        needed[layer - 1][relation.source] = true;
    }
  }
  return needed;
}

Activation* prepare_input(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
                          const std::string& name, Activation* input,
                          const FindSparse& find_sparse) {
  // A halo exchange appends to the rows, so rows that belong to a feature store are copied first.
  const bool feeds_halo = builder.has_halos() && !spec.projects_inputs &&
                          !model_named(spec.name).has(Model::projection);
  // Sparse features can only be multiplied by a weight, but a halo and a residual need dense rows.
  const bool needs_rows = feeds_halo || (spec.residual && !spec.projects_inputs);
  if (auto sparse = find_sparse && !needs_rows ? find_sparse(input->type) : nullptr) {
    sparse->dropout = static_cast<float>(dropouts.input);
    sparse->name = name + "/dropout";
    input->value.set_sparse(std::move(sparse));
  } else if (dropouts.input > 0 || feeds_halo) {
    input = builder.convolve(input->type, input->value.columns(),
                             {.name = name + "/dropout",
                              .terms = {builder.own_row(input)},
                              .dropout = static_cast<float>(dropouts.input)});
  }
  if (!spec.projects_inputs) return input;
  return builder.convolve(input->type, spec.hidden,
                          {.name = name, .terms = {builder.own_row(input, "self")}, .bias = true});
}

void require_suitable(const Model& model, const Schema& schema) {
  if (model.has(Model::heterographs) || schema.is_homogeneous()) return;
  throw bad_input("{} takes one node type and one relation, and the graph has {} and {}; use {}",
                  model.name, schema.node_types(), schema.edge_relations(),
                  default_model(schema).name);
}

class ModelBuilder {
 public:
  ModelBuilder(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
               const Schema& schema)
      : builder_(builder), spec_(spec), dropouts_(dropouts), schema_(schema) {}

  Endpoints build(const FindSparse& find_sparse) && {
    require_suitable(model_, schema_);
    add_inputs(find_sparse);
    const Activations first_inputs = current_;
    for (std::size_t number = 1; number <= spec_.layers; ++number) add_layer(number, first_inputs);
    if (ends_in_logits()) {
      endpoints_.logits = current_;
      return endpoints_;
    }
    endpoints_.hidden = current_;
    if (spec_.task == Task::edges) builder_.begin_hop({});
    for (std::size_t type = 0; type < types_; ++type) {
      if (!schema_.types[type].is_predicted()) continue;
      Activation* input = spec_.task == Task::edges ? compare_ends(type) : current_[type];
      endpoints_.logits[type] = builder_.convolve(type, schema_.types[type].outputs(),
                                                  {.name = name_for(schema_, "output", type),
                                                   .terms = {builder_.own_row(input, "self")},
                                                   .bias = true},
                                                  /*keeps_fp32=*/true);
    }
    if (spec_.task != Task::links) return endpoints_;
    if (std::optional<nn::Parameter> vectors = LinkScorer(spec_, schema_).describe_vectors())
      endpoints_.relation_vectors = builder_.add_free_parameter(std::move(*vectors));
    return endpoints_;
  }

 private:
  /// Returns whether the last layer gives the logits, so that there is no head.
  bool ends_in_logits() const {
    return spec_.task == Task::nodes && !model_.has(Model::embeddings);
  }

  void add_inputs(const FindSparse& find_sparse) {
    for (std::size_t type = 0; type < types_; ++type) {
      if (!needed_[0][type]) continue;
      const std::size_t features = schema_.types[type].features;
      Activation* input =
          builder_.input(type, features > 0 ? features : spec_.embedding_size, features == 0);
      endpoints_.inputs[type] = input;
      const std::string name = name_for(schema_, "input", type);
      if (spec_.layers == 0) {
        // The table's rows are copied, since an output needs rows of its own.
        current_[type] = builder_.convolve(type, spec_.embedding_size,
                                           {.name = name,
                                            .terms = {builder_.own_row(input)},
                                            .dropout = static_cast<float>(dropouts_.input)},
                                           /*keeps_fp32=*/true);
      } else {
        current_[type] = prepare_input(builder_, spec_, dropouts_, name, input, find_sparse);
      }
    }
  }

  /// Returns the features of a type of edge rows, or null if it has none.
  Activation* edge_features(std::size_t type) {
    const std::size_t features = schema_.types[type].features;
    if (features > 0 && endpoints_.inputs[type] == nullptr)
      endpoints_.inputs[type] = builder_.input(type, features, /*is_trained=*/false);
    return endpoints_.inputs[type];
  }

  /// Gives each node the mean features of the edges that it starts, and of those that it ends.
  void add_edge_terms(Terms& terms) {
    for (std::size_t r = schema_.edge_relations(); r < schema_.relations.size(); ++r) {
      const Relation& relation = schema_.relations[r];
      if (!relation.leads_from_rows() || !needed_[1][relation.target]) continue;
      if (Activation* features = edge_features(relation.source))
        terms[relation.target].push_back(
            builder_.neighbours(r, features, fmt::format("edges{}", r)));
    }
  }

  void add_layer(std::size_t number, const Activations& first_inputs) {
    const bool is_last = number == spec_.layers;
    Layer layer{builder_,
                spec_,
                dropouts_,
                schema_,
                fmt::format("layer{}", number),
                is_last,
                current_,
                std::vector<std::size_t>(types_),
                first_inputs};
    for (std::size_t type = 0; type < types_; ++type) {
      if (!needed_[number][type]) continue;
      layer.widths[type] =
          is_last && ends_in_logits() ? schema_.types[type].outputs() : embedding_width(spec_);
    }
    Terms terms = model_.terms(layer);
    terms.resize(types_);
    if (number == 1 && !model_.has(Model::embeddings)) add_edge_terms(terms);
    std::vector<NetworkBuilder::PlannedTerm> planned;
    for (std::size_t type = 0; type < types_; ++type) {
      if (needed_[number][type] && spec_.residual && !model_.has(Model::embeddings))
        add_residual(layer, type, terms[type]);
      for (nn::Term& term : terms[type])
        planned.push_back({&term, name_for(schema_, layer.name, type), layer.widths[type]});
    }
    builder_.multiply_first(planned);
    for (std::size_t type = 0; type < types_; ++type)
      current_[type] =
          needed_[number][type] ? finish(layer, type, std::move(terms[type])) : nullptr;
    endpoints_.hidden = layer.inputs;
  }

  /// Adds a hidden layer over each edge row's features, the embeddings of its two ends, and the
  /// product of those.
  Activation* compare_ends(std::size_t type) {
    const std::string name = name_for(schema_, "edge", type);
    std::vector<Activation*> ends;
    for (std::size_t r = 0; r < schema_.relations.size(); ++r) {
      const Relation& relation = schema_.relations[r];
      if (!relation.leads_to_rows() || relation.target != type) continue;
      ends.push_back(builder_.convolve(
          type, embedding_width(spec_),
          {.name = name, .terms = {builder_.neighbours(r, current_[relation.source], "")}},
          /*keeps_fp32=*/true));
    }
    std::vector terms{builder_.own_row(ends[0], "source"), builder_.own_row(ends[1], "target"),
                      builder_.own_row(builder_.multiply(ends[0], ends[1]), "product")};
    if (Activation* features = edge_features(type))
      terms.push_back(builder_.own_row(features, "features"));
    return builder_.convolve(type, embedding_width(spec_),
                             {.name = name,
                              .terms = std::move(terms),
                              .bias = true,
                              .relu = true,
                              .dropout = static_cast<float>(dropouts_.hidden)});
  }

  NetworkBuilder& builder_;
  const ModelSpec& spec_;
  const Dropouts& dropouts_;
  const Schema& schema_;
  const Model& model_ = model_named(spec_.name);
  std::size_t types_ = schema_.types.size();
  std::vector<std::vector<bool>> needed_ = needed_types(spec_, schema_);
  Activations current_ = Activations(types_);
  Endpoints endpoints_{Activations(types_), {}, Activations(types_)};
};

}  // namespace

Endpoints build_model(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
                      const Schema& schema, const FindSparse& find_sparse) {
  return ModelBuilder(builder, spec, dropouts, schema).build(find_sparse);
}

EdgeSelection with_needs_of(const ModelSpec& spec, const Schema& schema, EdgeSelection selection) {
  nn::Network network(Precision::fp32);
  NetworkBuilder builder(network, schema.types.size(), Use::training);
  build_model(builder, spec, {}, schema);
  selection.needs_out_weights = std::ranges::any_of(
      builder.stages(), [](const Stage& stage) { return stage.weighting.reads_out_degrees(); });
  return selection;
}

}  // namespace rondo::gnn
