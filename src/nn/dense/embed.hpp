// The operations that read a batch. Together they must cover each column of the table once.
#pragma once

#include <string>

#include "nn/dense/examples.hpp"
#include "nn/network.hpp"

namespace rondo::nn {

enum class Numbers { appended, left_out };

/// For each example: the first `width` columns of its fields' rows, side by side, and then its
/// numbers.
Value& embed(Network& network, const Examples& examples, std::size_t width,
             Numbers numbers = Numbers::appended);

/// The numbers alone, or a column of ones if there are none.
Value& numbers_of(Network& network, const Examples& examples);

/// A logit that is linear in the input: the sum of one `column` of the fields' rows, a weight for
/// each number, and a bias.
Value& first_order(Network& network, const std::string& name, const Examples& examples,
                   std::size_t column);

}  // namespace rondo::nn
