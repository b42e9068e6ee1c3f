// The built-in graph models (docs/extending.md).
#include "gnn/model/models.hpp"

#include <map>

namespace rondo::gnn {
namespace {

/// Returns the relations that end at a type whose output the layer needs.
std::vector<std::size_t> needed_relations(const Layer& layer) {
  std::vector<std::size_t> needed;
  for (std::size_t r = 0; r < layer.schema.edge_relations(); ++r) {
    if (layer.widths[layer.schema.relations[r].target] > 0) needed.push_back(r);
  }
  return needed;
}

/// Returns, for each type, the term that weights a node's own row if the model has one. On a
/// heterograph it stands in for self-loops, which a relation between two types cannot have.
Terms self_terms(const Layer& layer) {
  Terms terms(layer.widths.size());
  for (std::size_t type = 0; type < terms.size(); ++type) {
    if (layer.widths[type] == 0 || !layer.spec.has_self) continue;
    terms[type].push_back(layer.builder.own_row(layer.inputs[type], "self"));
  }
  return terms;
}

/// Sums a convolution for each relation, as DGL's HeteroGraphConv does.
Terms relational(const Layer& layer, Norm norm) {
  layer.builder.begin_hop({norm});
  Terms terms = self_terms(layer);
  for (const std::size_t r : needed_relations(layer)) {
    const Relation& relation = layer.schema.relations[r];
    terms[relation.target].push_back(
        layer.builder.neighbours(r, layer.inputs[relation.source], fmt::format("relation{}", r)));
  }
  return terms;
}

/// GCN (Kipf and Welling, 2017).
Terms gcn(const Layer& layer) {
  if (!layer.schema.is_homogeneous()) return relational(layer, layer.spec.norm);
  layer.builder.begin_hop({layer.spec.norm, layer.spec.has_self});
  return {{layer.builder.neighbours(0, layer.inputs[0], "neighbours")}};
}

const Registration<Model> kGcn{
    {"gcn", gcn, Model::heterographs | Model::norm | Model::loops, Norm::both}};

/// GraphSAGE (Hamilton, Ying and Leskovec, 2017), with the mean aggregator. The self weights of a
/// heterograph's relations would only be added up, so each type has one.
Terms sage(const Layer& layer) {
  if (!layer.schema.is_homogeneous()) return relational(layer, Norm::right);
  layer.builder.begin_hop({Norm::right});
  return {{layer.builder.own_row(layer.inputs[0], "self"),
           layer.builder.neighbours(0, layer.inputs[0], "neighbours")}};
}

const Registration<Model> kSage{{"sage", sage, Model::heterographs}};

/// Returns the attention of a layer, with parameters under `name`. The last layer has one head.
nn::Attention attention_of(const Layer& layer, std::string name) {
  const std::size_t heads = layer.is_last ? 1 : layer.spec.heads;
  if (layer.spec.hidden % heads != 0) {
    throw bad_input("{} heads cannot share --hidden {} evenly", heads, layer.spec.hidden);
  }
  return {.name = std::move(name),
          .heads = heads,
          .dropout = static_cast<float>(layer.dropouts.attention)};
}

/// Multiplies the input rows of a type by the weight `term` of the attention that has this name.
Activation* project(const Layer& layer, std::size_t type, std::size_t width,
                    const std::string& name, std::string term) {
  return layer.builder.convolve(
      type, width,
      {.name = name + "/attention",
       .terms = {layer.builder.own_row(layer.inputs[type], std::move(term))}});
}

/// Sums an attention for each relation. As in DGL's GATConv on a bipartite graph, a relation's
/// sources and targets each have a projection of their own.
Terms relational_gat(const Layer& layer) {
  NetworkBuilder& builder = layer.builder;
  const auto name_of_relation = [&](std::size_t r) {
    return fmt::format("{}/relation{}", layer.name, r);
  };
  std::map<std::size_t, Activation*> projected;
  for (const std::size_t r : needed_relations(layer)) {
    const Relation& relation = layer.schema.relations[r];
    projected[r] = project(layer, relation.source, layer.widths[relation.target],
                           name_of_relation(r), "projection");
  }
  builder.begin_hop({Norm::none});
  Terms terms = self_terms(layer);
  for (const auto& [r, sources] : projected) {
    const std::size_t type = layer.schema.relations[r].target;
    const std::string name = name_of_relation(r);
    Activation* targets = project(layer, type, layer.widths[type], name, "target_projection");
    terms[type].push_back(
        builder.own_row(builder.attend(r, sources, targets, attention_of(layer, name))));
  }
  return terms;
}

/// GAT (Veličković et al., 2018).
Terms gat(const Layer& layer) {
  if (!layer.schema.is_homogeneous()) return relational_gat(layer);
  NetworkBuilder& builder = layer.builder;
  Activation* rows = project(layer, 0, layer.widths[0], layer.name, "projection");
  builder.begin_hop({Norm::none, layer.spec.has_self});
  return {{builder.own_row(builder.attend(0, rows, rows, attention_of(layer, layer.name)))}};
}

const Registration<Model> kGat{
    {"gat", gat, Model::heterographs | Model::loops | Model::attention | Model::projection}};

/// R-GCN (Schlichtkrull et al., 2018), with a full weight for each relation, not shared bases.
Terms rgcn(const Layer& layer) { return relational(layer, layer.spec.norm); }

const Registration<Model> kRgcn{
    {"rgcn", rgcn, Model::heterographs | Model::norm | Model::self_term}};

/// LightGCN (He et al., 2020) sums the embeddings x after 0, 1, 2 and more hops A. Each layer
/// computes x + A·z from its input z, which gives that sum by Horner's rule.
Terms lightgcn(const Layer& layer) {
  layer.builder.begin_hop({layer.spec.norm});
  Terms terms(layer.widths.size());
  for (std::size_t type = 0; type < terms.size(); ++type) {
    if (layer.widths[type] > 0)
      terms[type].push_back(layer.builder.own_row(layer.first_inputs[type]));
  }
  for (const std::size_t r : needed_relations(layer)) {
    const Relation& relation = layer.schema.relations[r];
    terms[relation.target].push_back(
        layer.builder.neighbours(r, layer.inputs[relation.source], ""));
  }
  return terms;
}
const Registration<Model> kLightGcn{
    {"lightgcn", lightgcn, Model::heterographs | Model::norm | Model::embeddings, Norm::both}};

/// Embeddings alone, as in matrix factorisation.
const Registration<Model> kNone{{"none", nullptr, Model::heterographs | Model::embeddings}};

}  // namespace

std::span<const Model> models() { return Registration<Model>::all(); }

const Model& model_named(std::string_view name) { return find_named(models(), name, "model"); }

const Model& default_model(const Schema& schema) {
  return model_named(schema.is_homogeneous() ? "sage" : "rgcn");
}

}  // namespace rondo::gnn
