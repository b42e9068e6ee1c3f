// Kipf and Welling, 2017.
#pragma once

#include "gnn/model/models.hpp"

namespace rondo::gnn {

inline Terms gcn(const Layer& layer) {
  layer.wiring.begin_hop({layer.spec.norm, layer.spec.has_self});
  return {{layer.wiring.neighbours(0, layer.inputs[0], "neighbours")}};
}

inline constexpr Model kGcn{"gcn", gcn, Model::norm | Model::loops, Norm::both};

}  // namespace rondo::gnn
