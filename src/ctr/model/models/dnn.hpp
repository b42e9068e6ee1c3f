// The deep half of DeepFM, as in PaddlePaddle's click example.
#pragma once

#include "ctr/model/models.hpp"

namespace rondo::ctr {

inline nn::Value& dnn(const Wiring& w) { return w.deep(w.features()); }

inline constexpr Model kDnn{"dnn", dnn, Model::embeddings | Model::hidden};

}  // namespace rondo::ctr
