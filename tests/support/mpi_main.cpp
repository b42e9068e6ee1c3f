// Runs the tests on all ranks of an MPI session.
#define CATCH_CONFIG_RUNNER
#include "comm/session.hpp"
#include "core/log.hpp"
#include "support/catch.hpp"
#include "support/world.hpp"

namespace {
const rondo::comm::Cluster* joined = nullptr;
}  // namespace

const rondo::comm::Cluster& rondo::test::cluster() { return *joined; }

int main(int argc, char** argv) {
  using namespace rondo;
  const auto report = [](const Error& error) { log::from_any_rank(error.what()); };
  log::set_enabled(false);
  int status = 1;
  comm::run_session(report, [&](const comm::Communicator& world) {
    const auto cluster = comm::Cluster::join(world, {.threads = world.size() == 1 ? 2 : 1,
                                                     .ranks_per_host = 2,
                                                     .limits = {.timeout_seconds = 60}});
    joined = &cluster;
    status = Catch::Session().run(argc, argv);
    joined = nullptr;
  });
  return status;
}
