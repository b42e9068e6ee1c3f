// Operations that multiply an example's features with each other.
#pragma once

#include <string>

#include "nn/network.hpp"

namespace rondo::nn {

/// A logit: the dot products of all pairs among the input's first `fields` vectors of `width`
/// values, summed.
Value& second_order(Network& network, Value& input, std::size_t fields, std::size_t width);

/// `lead`, and then the dot product of each pair among it and the vectors in `fields`, which have
/// its width.
Value& pair_dots(Network& network, Value& lead, Value& fields);

/// So many layers of x ← input ⊙ (x · weight + bias) + x, from x = input. They are called `name`1
/// and so on.
Value& cross(Network& network, const std::string& name, Value& input, std::size_t layers);

}  // namespace rondo::nn
