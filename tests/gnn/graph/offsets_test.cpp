// Tests that the compact CSR offsets recover their high bits when the low 32 bits wrap around.
#include "gnn/graph/offsets.hpp"

#include "support/catch.hpp"

namespace rondo::test {

TEST_CASE("four bytes a node give offsets beyond 32 bits", "[graph]") {
  const std::vector<std::size_t> lengths{5,           0, 0xFFFF'FFFB, 0, 0x7FFF'FFFF,
                                         0x7FFF'FFFF, 9, 0xFFFF'FFFF, 1};
  std::vector<std::uint64_t> starts{0};
  for (const std::size_t length : lengths) starts.push_back(starts.back() + length);
  const std::vector<std::uint32_t> low(starts.begin(), starts.end());
  const gnn::Offsets offsets = gnn::Offsets::from_low(low);
  for (std::size_t node = 0; node < lengths.size(); ++node) {
    CHECK(offsets.start(node) == starts[node]);
    CHECK(offsets.length(node) == lengths[node]);
  }
  CHECK(offsets.total() == starts.back());
}

}  // namespace rondo::test
