#include "binding/job.hpp"

#include <algorithm>
#include <cstdio>
#include <limits>

#include "comm/collectives.hpp"

namespace rondo::binding {
namespace {

/// The process ends right after such an error, so a listener would have no time to show it.
void report(const Error& error) { std::fprintf(stderr, "error: %s\n", error.what()); }

}  // namespace

std::unique_ptr<Job> Job::join() {
  auto session = comm::Session::start(report, comm::Session::Commands::many);
  return session ? std::make_unique<Job>(std::move(session)) : nullptr;
}

Job::~Job() {
  // Each meeting with ranks that want to go on makes their call fail, until they leave too.
  try {
    while (session_->is_running() && std::ranges::count(meet(/*is_leaving=*/true), 0) > 0) continue;
  } catch (const Error& error) {
    report(error);
  }
}

std::vector<int> Job::meet(bool is_leaving) const {
  const comm::Limits patient{.timeout_seconds = std::numeric_limits<double>::infinity()};
  return comm::all_gather(world().with(patient), is_leaving ? 1 : 0);
}

void Job::require_all_ranks() const {
  const std::vector<int> leaving = meet(/*is_leaving=*/false);
  if (const auto gone = std::ranges::find(leaving, 1); gone != leaving.end()) {
    throw failure("the script has ended on rank {}; all ranks must call `train` together",
                  gone - leaving.begin());
  }
}

void Job::run(const comm::Work& work) {
  require_all_ranks();
  session_->run(work);
}

void Job::broadcast(std::span<std::byte> bytes) {
  require_all_ranks();
  world().broadcast(bytes);
}

}  // namespace rondo::binding
