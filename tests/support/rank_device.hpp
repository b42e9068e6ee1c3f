// The device of this rank, for the tests with the tag [device] that run on several.
#pragma once

#include "support/device.hpp"
#include "support/world.hpp"
#include "train/device.hpp"

namespace rondo::test {

/// Collective. Returns a GPU if TEST_DEVICE is cuda, and otherwise the CPU.
inline Device& rank_device() {
  static Device& device = []() -> Device& {
    // It stays open until the process ends.
    auto& opened = *new train::RankDevice(
        world(), is_gpu_wanted() ? train::DeviceKind::cuda : train::DeviceKind::cpu);
    opened.connect({});
    return *opened;
  }();
  return device;
}

}  // namespace rondo::test
