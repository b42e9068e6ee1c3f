#include "comm/memory_limit.hpp"

#include <algorithm>
#include <vector>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"

namespace rondo::comm {
namespace {

/// Collective. Gathers `value` from the ranks of the host that are under this rank's memory limit.
template <class T>
std::vector<T> gather_under_limit(const Communicator& host, const T& value) {
  struct Entry {
    std::uint64_t group;
    T value;
  };
  const std::uint64_t group = machine::memory_limit().group;
  std::vector<T> values;
  for (const Entry& entry : all_gather(host, Entry{group, value})) {
    // Group 0 is the whole machine, which holds the ranks of all cgroups.
    if (group == 0 || entry.group == group) values.push_back(entry.value);
  }
  return values;
}

}  // namespace

void require_memory(const Communicator& all, const Communicator& host, std::size_t bytes,
                    std::string_view purpose, std::string_view remedy) {
  struct Use {
    std::size_t wanted;
    machine::HeldMemory held;
  };
  std::size_t wanted = 0;
  std::size_t own = 0;
  std::size_t shared = 0;  // The ranks map the same segments, so these count once.
  for (const Use& use : gather_under_limit(host, Use{bytes, machine::held_memory()})) {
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
  // The rest is left for the kernel's page tables and buffers, and for the launcher.
  constexpr double usable = 0.95;
  const std::size_t ranks = gather_under_limit(all.split_by_host(), 0).size();
  const double mine =
      usable * static_cast<double>(machine::memory_bytes()) / static_cast<double>(ranks);
  const auto share = static_cast<std::size_t>(-max(all, -mine));
  if (budget <= share) return budget;
  log::info("--memory-budget is lowered to {} MiB, a rank's share of the memory that it may use",
            share >> 20U);
  return share;
}

}  // namespace rondo::comm
