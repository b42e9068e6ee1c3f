// A factorisation machine (Rendle, 2010).
#pragma once

#include "ctr/model/models.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

inline nn::Value& fm(const Wiring& w) {
  nn::Value& linear = w.first_order();
  return nn::add(w.network, linear, w.second_order(w.features()));
}

inline constexpr Model kFm{"fm", fm, Model::first_order | Model::embeddings};

}  // namespace rondo::ctr
