// Tests what `--wan auto` chooses for a fast, a slow and a very slow link.
#include "sync/sites/choice.hpp"

#include "support/catch.hpp"

namespace rondo::test {

TEST_CASE("the automatic choice follows the link", "[sync]") {
  const auto choice = [](double latency, double bits_per_second) {
    sync::LinkOptions options{.is_automatic = true};
    sync::choose_for({latency, bits_per_second / 8}, {0.012, 430'000, 44'000}, options);
    return options.describe();
  };
  CHECK(choice(1e-4, 1e10) == "--sync-every 8 --sync-overlap 4 --codec bf16");
  CHECK(choice(0.025, 1e8) == "--sync-every 32 --sync-overlap 32 --codec topk --top-share 0.03");
  CHECK(choice(0.3, 1e6) == "--sync-every 1024 --sync-overlap 1024 --codec topk --top-share 0.03");
}

}  // namespace rondo::test
