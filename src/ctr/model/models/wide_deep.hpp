// Cheng et al., 2016, with the fields themselves as the wide part.
#pragma once

#include "ctr/model/models.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

inline nn::Value& wide_deep(const Wiring& w) {
  nn::Value& wide = w.first_order();
  return nn::add(w.network, wide, w.deep(w.features()));
}

inline constexpr Model kWideDeep{"wide-deep", wide_deep,
                                 Model::first_order | Model::embeddings | Model::hidden};

}  // namespace rondo::ctr
