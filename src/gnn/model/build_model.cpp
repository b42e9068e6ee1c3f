// Builds the parts that all graph models share: the inputs, the chain of layers, and the bias,
// residual, normalisation and activation that follow each layer's sum.
#include <algorithm>

#include "core/error.hpp"
#include "gnn/model/models.hpp"

namespace rondo::gnn {
namespace {

std::string name_for(const Schema& schema, const std::string& layer, std::size_t type) {
  return schema.types.size() == 1 ? layer : fmt::format("{}/type{}", layer, type);
}

/// Adds any residual, and makes the layer's output for one type.
Activation* finish(const Layer& layer, std::size_t type, std::vector<nn::Term> terms) {
  Activation* input = layer.inputs[type];
  if (layer.spec.residual && input->value.columns() == layer.widths[type]) {
    terms.push_back(layer.builder.own_row(input));
  } else if (layer.spec.residual && std::ranges::count(terms, "self", &nn::Term::name) == 0) {
    terms.push_back(layer.builder.own_row(input, "residual"));
  }
  return layer.builder.convolve(
      type, layer.widths[type],
      {.name = name_for(layer.schema, layer.name, type),
       .terms = std::move(terms),
       .bias = true,
       .layer_norm = layer.spec.layer_norm && !layer.is_last,
       .relu = !layer.is_last,
       .dropout = layer.is_last ? 0 : static_cast<float>(layer.dropouts.hidden)},
      /*keeps_fp32=*/layer.is_last);
}

/// Returns, for the input and for each layer, which node types can influence a predicted node.
std::vector<std::vector<bool>> needed_types(const Schema& schema, std::size_t layers) {
  std::vector<std::vector<bool>> needed(layers + 1);
  for (const NodeType& type : schema.types) {
    needed[layers].push_back(type.has_labels() && type.size_of(Split::train) > 0);
  }
  for (std::size_t layer = layers; layer > 0; --layer) {
    needed[layer - 1] = needed[layer];
    for (const Relation& relation : schema.relations) {
      if (needed[layer][relation.target]) needed[layer - 1][relation.source] = true;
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
                  model.name, schema.types.size(), schema.relations.size(),
                  default_model(schema).name);
}

}  // namespace

Endpoints build_model(NetworkBuilder& builder, const ModelSpec& spec, const Dropouts& dropouts,
                      const Schema& schema, const FindSparse& find_sparse) {
  const Model& model = model_named(spec.name);
  require_suitable(model, schema);
  const std::size_t types = schema.types.size();
  const std::vector<std::vector<bool>> needed = needed_types(schema, spec.layers);
  Endpoints endpoints{Activations(types), {}, Activations(types)};
  Activations& current = endpoints.logits;
  for (std::size_t type = 0; type < types; ++type) {
    if (!needed[0][type]) continue;
    const std::size_t features = schema.types[type].features;
    endpoints.inputs[type] =
        builder.input(type, features > 0 ? features : spec.embedding_size, features == 0);
    current[type] = prepare_input(builder, spec, dropouts, name_for(schema, "input", type),
                                  endpoints.inputs[type], find_sparse);
  }
  for (std::size_t number = 1; number <= spec.layers; ++number) {
    const bool is_last = number == spec.layers;
    Layer layer{builder,
                spec,
                dropouts,
                schema,
                fmt::format("layer{}", number),
                is_last,
                current,
                std::vector<std::size_t>(types)};
    for (std::size_t type = 0; type < types; ++type) {
      if (!needed[number][type]) continue;
      layer.widths[type] = is_last ? schema.types[type].classes.size() : spec.hidden;
    }
    Terms terms = model.terms(layer);
    for (std::size_t type = 0; type < types; ++type) {
      current[type] = needed[number][type] ? finish(layer, type, std::move(terms[type])) : nullptr;
    }
    endpoints.hidden = layer.inputs;
  }
  return endpoints;
}

}  // namespace rondo::gnn
