// A factorisation machine (Rendle, 2010).
#pragma once

#include "rondo/clicks/models.hpp"
#include "rondo/nn/linear.hpp"

namespace rondo::clicks {

inline nn::Value& fm(const Wiring& w) {
  nn::Value& linear = w.first_order();
  return nn::add(w.network, linear, w.second_order(w.features()));
}

inline constexpr Model kFm{"fm", fm, Model::first_order | Model::embeddings};

}  // namespace rondo::clicks
