// Graph models. Each is a function that begins a layer's hop, and returns the terms that the layer
// sums for each node type. What follows the sum is the same for all.
#include <algorithm>
#include <array>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"
#include "rondo/gnn/wiring.hpp"

namespace rondo::gnn {
namespace {

using Terms = std::vector<std::vector<nn::Term>>;

struct Layer {
  Wiring& wiring;
  const ModelSpec& spec;
  const Dropouts& dropouts;
  const graph::Schema& schema;
  std::string name;
  bool is_last;
  Signals inputs;
  std::vector<std::size_t> widths;  // Of the outputs, by type; 0 where none is needed.
};

/// Kipf and Welling, 2017.
Terms gcn(const Layer& layer) {
  layer.wiring.begin_hop({layer.spec.norm, layer.spec.has_self});
  return {{layer.wiring.neighbours(0, layer.inputs[0], "neighbours")}};
}

/// Hamilton, Ying and Leskovec, 2017, with the mean.
Terms sage(const Layer& layer) {
  layer.wiring.begin_hop({Norm::right});
  return {{layer.wiring.own_row(layer.inputs[0], "self"),
           layer.wiring.neighbours(0, layer.inputs[0], "neighbours")}};
}

/// Veličković et al., 2018. The last layer has one head.
Terms gat(const Layer& layer) {
  Wiring& wiring = layer.wiring;
  const std::size_t heads = layer.is_last ? 1 : layer.spec.heads;
  if (layer.widths[0] % heads != 0) {
    throw bad_input("{} heads cannot share --hidden {} evenly", heads, layer.spec.hidden);
  }
  Signal* projected = wiring.convolve(0, layer.widths[0],
                                      {.name = layer.name + "/attention",
                                       .terms = {wiring.own_row(layer.inputs[0], "projection")}});
  wiring.begin_hop({Norm::none, layer.spec.has_self});
  Signal* sums = wiring.attend(0, projected,
                               {.name = layer.name,
                                .heads = heads,
                                .dropout = static_cast<float>(layer.dropouts.attention)});
  return {{wiring.own_row(sums)}};
}

/// Schlichtkrull et al., 2018, with a full weight for each relation, not shared bases.
Terms rgcn(const Layer& layer) {
  layer.wiring.begin_hop({layer.spec.norm});
  Terms terms(layer.widths.size());
  for (std::size_t type = 0; type < terms.size(); ++type) {
    if (layer.widths[type] == 0 || !layer.spec.has_self) continue;
    terms[type].push_back(layer.wiring.own_row(layer.inputs[type], "self"));
  }
  for (std::size_t r = 0; r < layer.schema.relations.size(); ++r) {
    const graph::Relation& relation = layer.schema.relations[r];
    if (layer.widths[relation.target] == 0) continue;
    terms[relation.target].push_back(
        layer.wiring.neighbours(r, layer.inputs[relation.source], fmt::format("relation{}", r)));
  }
  return terms;
}

struct Model {
  std::string_view name;
  Terms (*terms)(const Layer&);
  bool takes_heterographs;
};
constexpr std::array<Model, 4> kModels{
    {{"gcn", gcn, false}, {"sage", sage, false}, {"gat", gat, false}, {"rgcn", rgcn, true}}};

std::string name_for(const graph::Schema& schema, const std::string& layer, std::size_t type) {
  return schema.types.size() == 1 ? layer : fmt::format("{}/type{}", layer, type);
}

/// Adds any residual, and makes the layer's output for one type.
Signal* finish(const Layer& layer, std::size_t type, std::vector<nn::Term> terms) {
  Signal* input = layer.inputs[type];
  if (layer.spec.residual && input->value.columns() == layer.widths[type]) {
    terms.push_back(layer.wiring.own_row(input));
  } else if (layer.spec.residual && std::ranges::count(terms, "self", &nn::Term::name) == 0) {
    terms.push_back(layer.wiring.own_row(input, "residual"));
  }
  return layer.wiring.convolve(
      type, layer.widths[type],
      {.name = name_for(layer.schema, layer.name, type),
       .terms = std::move(terms),
       .bias = true,
       .layer_norm = layer.spec.layer_norm && !layer.is_last,
       .relu = !layer.is_last,
       .dropout = layer.is_last ? 0 : static_cast<float>(layer.dropouts.hidden)},
      /*is_wide=*/layer.is_last);
}

/// For the input and each layer, the types whose rows can reach a node to predict.
std::vector<std::vector<bool>> needed_types(const graph::Schema& schema, std::size_t layers) {
  std::vector<std::vector<bool>> needed(layers + 1);
  for (const graph::NodeType& type : schema.types) {
    needed[layers].push_back(type.has_labels() && type.size_of(graph::Split::train) > 0);
  }
  for (std::size_t layer = layers; layer > 0; --layer) {
    needed[layer - 1] = needed[layer];
    for (const graph::Relation& relation : schema.relations) {
      if (needed[layer][relation.target]) needed[layer - 1][relation.source] = true;
    }
  }
  return needed;
}

Signal* prepare_input(Wiring& wiring, const ModelSpec& spec, const Dropouts& dropouts,
                      const std::string& name, Signal* input, const FindSparse& find_sparse) {
  // A halo appends to rows, so those of a store are copied first.
  const bool meets_halo = wiring.has_halos() && !spec.projects_inputs && spec.name != "gat";
  // A halo and a residual would read the rows without a weight.
  const bool needs_rows = meets_halo || (spec.residual && !spec.projects_inputs);
  if (auto sparse = find_sparse && !needs_rows ? find_sparse(input->type) : nullptr) {
    sparse->dropout = static_cast<float>(dropouts.input);
    sparse->name = name + "/dropout";
    input->value.set_sparse(std::move(sparse));
  } else if (dropouts.input > 0 || meets_halo) {
    input = wiring.convolve(input->type, input->value.columns(),
                            {.name = name + "/dropout",
                             .terms = {wiring.own_row(input)},
                             .dropout = static_cast<float>(dropouts.input)});
  }
  if (!spec.projects_inputs) return input;
  return wiring.convolve(input->type, spec.hidden,
                         {.name = name, .terms = {wiring.own_row(input, "self")}, .bias = true});
}

const Model& find_model(const std::string& name, const graph::Schema& schema) {
  const auto* model = std::ranges::find(kModels, name, &Model::name);
  if (model == kModels.end()) throw bad_input("this Rondo has no model {}", quote(name));
  if (!model->takes_heterographs && !schema.is_homogeneous()) {
    throw bad_input(
        "{} takes one node type and one relation, and the graph has {} and {}; use rgcn", name,
        schema.types.size(), schema.relations.size());
  }
  return *model;
}

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names(kModels.size());
  std::ranges::transform(kModels, names.begin(), &Model::name);
  return names;
}

Ports wire_model(Wiring& wiring, const ModelSpec& spec, const Dropouts& dropouts,
                 const graph::Schema& schema, const FindSparse& find_sparse) {
  const Model& model = find_model(spec.name, schema);
  const std::size_t types = schema.types.size();
  const std::vector<std::vector<bool>> needed = needed_types(schema, spec.layers);
  Ports ports{Signals(types), {}, Signals(types)};
  Signals& current = ports.logits;
  for (std::size_t type = 0; type < types; ++type) {
    if (!needed[0][type]) continue;
    const std::size_t features = schema.types[type].features;
    ports.inputs[type] =
        wiring.input(type, features > 0 ? features : spec.embedding_size, features == 0);
    current[type] = prepare_input(wiring, spec, dropouts, name_for(schema, "input", type),
                                  ports.inputs[type], find_sparse);
  }
  for (std::size_t number = 1; number <= spec.layers; ++number) {
    const bool is_last = number == spec.layers;
    Layer layer{wiring,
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
    ports.hidden = layer.inputs;
  }
  return ports;
}

}  // namespace rondo::gnn
