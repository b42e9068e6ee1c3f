// Opens the device that `--device` names, for the commands that run a model.
#pragma once

#include <memory>

#include "comm/reduction.hpp"
#include "kernels/gpu.hpp"

namespace rondo::train {

enum class DeviceKind { cpu, cuda };

/// A rank's device, which must outlive all that lies in its memory.
class RankDevice {
 public:
  /// Collective. For CUDA, it gives each rank a GPU by its number on its machine, and logs that.
  /// All ranks throw if one of them gets none.
  RankDevice(const comm::Communicator& world, DeviceKind kind);

  /// Collective. Connects the ranks' GPUs by NCCL, unless it is missing, ranks share a GPU, or the
  /// options ask for one of the hosts' own algorithms. Ranks then exchange through their hosts.
  void connect(const comm::ReduceOptions& options);

  kernels::Device& operator*() const { return gpu_ ? *gpu_ : kernels::cpu(); }

 private:
  const comm::Communicator& world_;
  std::unique_ptr<kernels::Gpu> gpu_;
  bool is_shared_ = false;  // It says whether any two ranks have the same GPU.
};

}  // namespace rondo::train
