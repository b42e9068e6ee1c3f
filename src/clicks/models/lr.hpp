// Logistic regression.
#pragma once

#include "rondo/clicks/models.hpp"

namespace rondo::clicks {

inline nn::Value& lr(const Wiring& w) { return w.first_order(); }

inline constexpr Model kLr{"lr", lr, Model::first_order};

}  // namespace rondo::clicks
