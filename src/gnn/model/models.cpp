// The built-in graph models (docs/extending.md).
#include "gnn/model/models.hpp"

namespace rondo::gnn {
namespace {

/// GCN (Kipf and Welling, 2017).
Terms gcn(const Layer& layer) {
  layer.builder.begin_hop({layer.spec.norm, layer.spec.has_self});
  return {{layer.builder.neighbours(0, layer.inputs[0], "neighbours")}};
}

const Registration<Model> kGcn{{"gcn", gcn, Model::norm | Model::loops, Norm::both}};

/// GraphSAGE (Hamilton, Ying and Leskovec, 2017), with the mean aggregator.
Terms sage(const Layer& layer) {
  layer.builder.begin_hop({Norm::right});
  return {{layer.builder.own_row(layer.inputs[0], "self"),
           layer.builder.neighbours(0, layer.inputs[0], "neighbours")}};
}

const Registration<Model> kSage{{"sage", sage}};

/// GAT (Veličković et al., 2018). The last layer has one head.
Terms gat(const Layer& layer) {
  NetworkBuilder& builder = layer.builder;
  const std::size_t heads = layer.is_last ? 1 : layer.spec.heads;
  if (layer.widths[0] % heads != 0) {
    throw bad_input("{} heads cannot share --hidden {} evenly", heads, layer.spec.hidden);
  }
  Activation* projected =
      builder.convolve(0, layer.widths[0],
                       {.name = layer.name + "/attention",
                        .terms = {builder.own_row(layer.inputs[0], "projection")}});
  builder.begin_hop({Norm::none, layer.spec.has_self});
  Activation* sums = builder.attend(0, projected,
                                    {.name = layer.name,
                                     .heads = heads,
                                     .dropout = static_cast<float>(layer.dropouts.attention)});
  return {{builder.own_row(sums)}};
}

const Registration<Model> kGat{{"gat", gat, Model::loops | Model::attention | Model::projection}};

/// R-GCN (Schlichtkrull et al., 2018), with a full weight for each relation, not shared bases.
Terms rgcn(const Layer& layer) {
  layer.builder.begin_hop({layer.spec.norm});
  Terms terms(layer.widths.size());
  for (std::size_t type = 0; type < terms.size(); ++type) {
    if (layer.widths[type] == 0 || !layer.spec.has_self) continue;
    terms[type].push_back(layer.builder.own_row(layer.inputs[type], "self"));
  }
  for (std::size_t r = 0; r < layer.schema.relations.size(); ++r) {
    const Relation& relation = layer.schema.relations[r];
    if (layer.widths[relation.target] == 0) continue;
    terms[relation.target].push_back(
        layer.builder.neighbours(r, layer.inputs[relation.source], fmt::format("relation{}", r)));
  }
  return terms;
}

const Registration<Model> kRgcn{
    {"rgcn", rgcn, Model::heterographs | Model::norm | Model::self_term}};

}  // namespace

std::span<const Model> models() { return Registration<Model>::all(); }

const Model& model_named(std::string_view name) { return find_named(models(), name, "model"); }

const Model& default_model(const Schema& schema) {
  return model_named(schema.is_homogeneous() ? "sage" : "rgcn");
}

}  // namespace rondo::gnn
