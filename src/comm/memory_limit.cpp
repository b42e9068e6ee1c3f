#include "comm/memory_limit.hpp"

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"

namespace rondo::comm {
namespace {

/// Describes one rank's use of memory.
struct Use {
  std::size_t wanted = 0;  ///< The rank is about to allocate this many bytes.
  machine::HeldMemory held = machine::held_memory();
  std::uint64_t cgroup = machine::memory_limit().group;  ///< It sets the limit; 0 is the machine.
};

/// Collective. Returns the uses of those ranks of the host that are under this rank's memory limit.
std::vector<Use> gather_under_limit(const Communicator& host, const Use& mine) {
  std::vector<Use> uses = all_gather(host, mine);
  std::erase_if(uses,
                [&](const Use& use) { return mine.cgroup != 0 && use.cgroup != mine.cgroup; });
  return uses;
}

}  // namespace

void require_memory(const Communicator& all, const Communicator& host, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy) {
  std::size_t wanted = 0;
  std::size_t own = 0;
  std::size_t shared = 0;  // All ranks map the same shared memory, so it counts only once.
  for (const Use& use : gather_under_limit(host, {bytes})) {
    wanted += use.wanted;
    own += use.held.own_bytes;
    shared = std::max(shared, use.held.shared_bytes);
  }
  together(all, [&] {
    if (wanted + own + shared <= machine::memory_bytes()) return;
    throw bad_input("{} would take {} MiB on this host, beside {} MiB in use, and {}; {}", purpose,
                    wanted >> 20U, (own + shared) >> 20U, machine::describe_memory(), remedy);
  });
}

std::size_t fit_memory_budget(const Communicator& all, std::size_t budget) {
  // The rest of the memory is left for the kernel's page tables and buffers, and for the launcher.
  constexpr double usable = 0.95;
  const std::size_t ranks = gather_under_limit(all.split_by_host(), {}).size();
  const double mine =
      usable * static_cast<double>(machine::memory_bytes()) / static_cast<double>(ranks);
  const auto share = static_cast<std::size_t>(-max(all, -mine));  // This is the minimum.
  if (budget <= share) return budget;
  log::info("--memory-budget is lowered to {} MiB, a rank's share of the memory that it may use",
            share >> 20U);
  return share;
}

}  // namespace rondo::comm
