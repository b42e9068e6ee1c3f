// Wang et al., 2021, in its parallel form and at full rank.
#pragma once

#include "ctr/model/models.hpp"
#include "nn/dense/interactions.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

inline nn::Value& dcnv2(const Wiring& w) {
  nn::Value& features = w.features();
  nn::Value& crossed = nn::cross(w.network, "cross", features, w.spec.cross_layers);
  nn::Value& shallow = nn::logit(w.network, "cross_output", crossed);
  return nn::add(w.network, shallow, w.deep(features));
}

inline constexpr Model kDcnv2{"dcnv2", dcnv2, Model::embeddings | Model::hidden | Model::cross};

}  // namespace rondo::ctr
