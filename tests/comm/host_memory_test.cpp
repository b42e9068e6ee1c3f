// Tests memory that is shared between the ranks of a host.
#include "comm/host_memory.hpp"

#include <algorithm>

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/catch.hpp"
#include "support/world.hpp"

namespace rondo::test {

TEST_CASE("a host's ranks see one memory, and other hosts another", "[comm]") {
  const comm::Communicator& host = cluster().host;
  const comm::HostMemory memory(cluster(), host.size() * sizeof(int), "a test");
  memory.as<int>()[host.rank()] = 100 + cluster().host_index;
  world().barrier();
  CHECK(std::ranges::count(memory.as<int>(), 100 + cluster().host_index) == host.size());
  CHECK_THROWS_WITH(comm::HostMemory(cluster(), std::size_t{1} << 60U, "too much"),
                    says("too much"));
}

TEST_CASE("shared memory is spread over the NUMA nodes", "[comm]") {
  const comm::HostMemory memory(cluster(), 1U << 20U, "a test");
  int policy = MPOL_DEFAULT;
  // A kernel may lack NUMA, and a container may forbid the call.
  const bool is_known =
      syscall(SYS_get_mempolicy, &policy, nullptr, 0, memory.as().data(), MPOL_F_ADDR) == 0;
  if (is_known && cluster().host.size() > 1) CHECK(policy == MPOL_INTERLEAVE);
}

}  // namespace rondo::test
