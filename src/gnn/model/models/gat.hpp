// Veličković et al., 2018. The last layer has one head.
#pragma once

#include "core/error.hpp"
#include "gnn/model/models.hpp"

namespace rondo::gnn {

inline Terms gat(const Layer& layer) {
  Wiring& wiring = layer.wiring;
  const std::size_t heads = layer.is_last ? 1 : layer.spec.heads;
  if (layer.widths[0] % heads != 0) {
    throw bad_input("{} heads cannot share --hidden {} evenly", heads, layer.spec.hidden);
  }
  Activation* projected =
      wiring.convolve(0, layer.widths[0],
                      {.name = layer.name + "/attention",
                       .terms = {wiring.own_row(layer.inputs[0], "projection")}});
  wiring.begin_hop({Norm::none, layer.spec.has_self});
  Activation* sums = wiring.attend(0, projected,
                                   {.name = layer.name,
                                    .heads = heads,
                                    .dropout = static_cast<float>(layer.dropouts.attention)});
  return {{wiring.own_row(sums)}};
}

inline constexpr Model kGat{"gat", gat, Model::loops | Model::attention | Model::projection};

}  // namespace rondo::gnn
