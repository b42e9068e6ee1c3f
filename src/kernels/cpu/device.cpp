// The CPU as a device.
#include "kernels/device.hpp"

namespace rondo::kernels {
namespace {

class HashDeduplicator final : public Deduplicator {
 public:
  std::span<const RowId> run(std::span<const RowId> ids, std::span<std::uint32_t> places) override {
    set_.assign(ids, places);
    return set_.distinct();
  }

 private:
  IdSet set_;
};

class Cpu final : public Device {
 public:
#define RONDO_ENTRY(name) kernels::name,
  Cpu() : Device({RONDO_FOR_EACH_KERNEL(RONDO_ENTRY)}) {}
#undef RONDO_ENTRY

  void* allocate(std::size_t bytes) override { return allocate_aligned(bytes); }
  void release(void* data) noexcept override { std::free(data); }

  std::unique_ptr<Multiplier> make_multiplier() override {
    return std::make_unique<CpuMultiplier>();
  }
  std::unique_ptr<Deduplicator> make_deduplicator() override {
    return std::make_unique<HashDeduplicator>();
  }
};

}  // namespace

Device& cpu() {
  // It is never destroyed, since buffers in other static objects may outlive any order of exit.
  static Device& instance = *new Cpu;
  return instance;
}

}  // namespace rondo::kernels
