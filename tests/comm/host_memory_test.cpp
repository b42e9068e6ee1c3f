// Tests memory that is shared between the ranks of a host.
#include "comm/host_memory.hpp"

#include <algorithm>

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

}  // namespace rondo::test
