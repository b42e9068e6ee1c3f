// `rondo bench matmul` times the dense matrix products of a network's training step, and nothing
// else. Their rate is the limit that the speed of training is compared with.
#pragma once

#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "core/bfloat16.hpp"

namespace rondo::bench {

struct MatmulOptions {
  std::vector<std::size_t> widths{273, 400, 400, 400};  ///< The input's width comes first.
  std::size_t batch_size = 1000;                        ///< Counts all ranks' examples.
  std::optional<Precision> precision;                   ///< If absent, it is chosen as in training.
  double seconds = 2;
};

/// Collective. Repeats the three products that each layer takes in a training step, on all ranks at
/// once, and prints the rate as JSON.
void matmul(const comm::Communicator& comm, const MatmulOptions& options);

}  // namespace rondo::bench
