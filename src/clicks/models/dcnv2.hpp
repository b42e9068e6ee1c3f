// Wang et al., 2021, in its parallel form and at full rank.
#pragma once

#include "rondo/clicks/models.hpp"
#include "rondo/nn/interactions.hpp"
#include "rondo/nn/linear.hpp"

namespace rondo::clicks {

inline nn::Value& dcnv2(const Wiring& w) {
  nn::Value& features = w.features();
  nn::Value& crossed = nn::cross(w.network, "cross", features, w.spec.cross_layers);
  nn::Value& shallow = nn::logit(w.network, "cross_output", crossed);
  return nn::add(w.network, shallow, w.deep(features));
}

inline constexpr Model kDcnv2{"dcnv2", dcnv2, Model::embeddings | Model::hidden | Model::cross};

}  // namespace rondo::clicks
