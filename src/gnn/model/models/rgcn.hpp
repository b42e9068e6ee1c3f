// Schlichtkrull et al., 2018, with a full weight for each relation, not shared bases.
#pragma once

#include <fmt/format.h>

#include "gnn/model/models.hpp"

namespace rondo::gnn {

inline Terms rgcn(const Layer& layer) {
  layer.wiring.begin_hop({layer.spec.norm});
  Terms terms(layer.widths.size());
  for (std::size_t type = 0; type < terms.size(); ++type) {
    if (layer.widths[type] == 0 || !layer.spec.has_self) continue;
    terms[type].push_back(layer.wiring.own_row(layer.inputs[type], "self"));
  }
  for (std::size_t r = 0; r < layer.schema.relations.size(); ++r) {
    const Relation& relation = layer.schema.relations[r];
    if (layer.widths[relation.target] == 0) continue;
    terms[relation.target].push_back(
        layer.wiring.neighbours(r, layer.inputs[relation.source], fmt::format("relation{}", r)));
  }
  return terms;
}

inline constexpr Model kRgcn{"rgcn", rgcn, Model::heterographs | Model::norm | Model::self_term};

}  // namespace rondo::gnn
