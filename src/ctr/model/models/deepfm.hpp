// Guo et al., 2017.
#pragma once

#include "ctr/model/models.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

inline nn::Value& deepfm(const Wiring& w) {
  nn::Value& linear = w.first_order();
  nn::Value& features = w.features();
  nn::Value& shallow = nn::add(w.network, linear, w.second_order(features));
  return nn::add(w.network, shallow, w.deep(features));
}

inline constexpr Model kDeepfm{"deepfm", deepfm,
                               Model::first_order | Model::embeddings | Model::hidden};

}  // namespace rondo::ctr
