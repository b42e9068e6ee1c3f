// The speed limit of a network: its matrix products alone, dense, at oneDNN's rate.
#pragma once

#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "core/bfloat16.hpp"

namespace rondo::bench {

struct MatmulOptions {
  std::vector<std::size_t> widths{273, 400, 400, 400};  ///< The input's, then each layer's.
  std::size_t batch_size = 1000;                        ///< Over all ranks.
  std::optional<Precision> precision;
  double seconds = 2;
};

/// Collective. Repeats the three products that each layer takes in a training step, on all ranks at
/// once, and prints the rate as JSON.
void matmul(const comm::Communicator& comm, const MatmulOptions& options);

}  // namespace rondo::bench
