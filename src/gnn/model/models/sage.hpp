// Hamilton, Ying and Leskovec, 2017, with the mean.
#pragma once

#include "gnn/model/models.hpp"

namespace rondo::gnn {

inline Terms sage(const Layer& layer) {
  layer.wiring.begin_hop({Norm::right});
  return {{layer.wiring.own_row(layer.inputs[0], "self"),
           layer.wiring.neighbours(0, layer.inputs[0], "neighbours")}};
}

inline constexpr Model kSage{"sage", sage};

}  // namespace rondo::gnn
