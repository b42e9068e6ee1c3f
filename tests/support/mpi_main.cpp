#define CATCH_CONFIG_RUNNER
#include "rondo/comm/session.hpp"
#include "rondo/core/log.hpp"

#include "support/catch.hpp"
#include "support/world.hpp"

namespace {
const rondo::comm::Cluster* joined = nullptr;
}  // namespace

const rondo::comm::Cluster& rondo::test::cluster() { return *joined; }

int main(int argc, char** argv) {
  const rondo::comm::Session session;
  rondo::log::set_enabled(false);
  const int threads = session.world().size() == 1 ? 2 : 1;
  const auto cluster = rondo::comm::Cluster::join(
      session.world(),
      {.threads = threads, .ranks_per_host = 2, .limits = {.timeout_seconds = 60}});
  joined = &cluster;
  const int status = Catch::Session().run(argc, argv);
  joined = nullptr;
  return status;
}
