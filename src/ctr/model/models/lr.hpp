// Logistic regression.
#pragma once

#include "ctr/model/models.hpp"

namespace rondo::ctr {

inline nn::Value& lr(const Wiring& w) { return w.first_order(); }

inline constexpr Model kLr{"lr", lr, Model::first_order};

}  // namespace rondo::ctr
