// The installed all-reduce library. It wraps `comm::Reducer` around the caller's communicator,
// keeps the plans for the most recently used buffer sizes, and turns every error into a standard
// one.
#include "rondo/all_reduce.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "comm/collectives.hpp"
#include "comm/mpi_group.hpp"
#include "comm/reduction.hpp"
#include "core/run_context.hpp"

namespace rondo {
namespace {

/// Each plan may hold a System V shared memory object, and a host allows only so many of those.
constexpr std::size_t kMostPlans = 64;

/// Runs `work`, and rethrows any error as a `std::runtime_error` that names this library and none
/// of the trainer's flags.
template <class Work>
auto with_standard_errors(const Work& work) {
  try {
    return work();
  } catch (const comm::Timeout&) {
    throw std::runtime_error(
        "rondo::AllReduce: timed out; a rank is missing, or has made another call");
  } catch (const std::exception& exception) {
    throw std::runtime_error(fmt::format("rondo::AllReduce: {}", as_error(exception).what()));
  }
}

/// Collective. Throws on all ranks unless they have all passed the same value. `what` names it.
void require_equal(const comm::Communicator& world, std::size_t mine, std::string_view what) {
  const std::vector<std::size_t> all = comm::all_gather(world, mine);
  const auto other = std::ranges::find_if(all, [&](std::size_t value) { return value != all[0]; });
  if (other == all.end()) return;
  throw bad_input("rank {} has {} {}, and rank 0 has {}", other - all.begin(), what, *other,
                  all[0]);
}

}  // namespace

class AllReduce::Impl {
 public:
  Impl(const comm::Communicator& world, Route route)
      : cluster_(comm::Cluster::of(world, world.split_by_host())),
        reducer_(cluster_,
                 {route == Route::ring ? comm::Algorithm::ring : comm::Algorithm::automatic}) {
    require_equal(world, static_cast<std::size_t>(route), "route");
  }

  void sum(float* values, std::size_t count) {
    const RunContext::Scope scope(silent_);
    if (has_failed_) throw failure("an earlier call has failed");
    has_failed_ = true;  // It stays set if anything below throws.
    if (values == nullptr && count > 0) throw bad_input("the buffer is null");
    reducer_.all_reduce(plan_for(count), {values, count});
    has_failed_ = false;
  }

 private:
  /// Collective. Returns the plan for `count` floats, and makes it if it is not cached. All ranks
  /// see the same counts, so they keep and evict the same plans.
  comm::Reduction& plan_for(std::size_t count) {
    const auto found =
        std::ranges::find(plans_, count, [](const auto& plan) { return plan->count(); });
    if (found != plans_.end()) {
      std::rotate(found, found + 1, plans_.end());
    } else {
      require_equal(cluster_.world, count, "count");
      if (plans_.size() == kMostPlans) plans_.erase(plans_.begin());
      plans_.push_back(reducer_.plan(count));
    }
    return *plans_.back();
  }

  Listener deaf_;  // The library prints nothing.
  RunContext silent_{&deaf_};
  comm::Cluster cluster_;
  comm::Reducer reducer_;
  std::vector<std::unique_ptr<comm::Reduction>> plans_;  // The most recently used plan is last.
  bool has_failed_ = false;
};

AllReduce::AllReduce(MPI_Comm comm, Route route, double timeout_seconds)
    : impl_(with_standard_errors([&] {
        if (!(timeout_seconds > 0)) throw bad_input("the timeout must be positive");
        return std::make_unique<Impl>(comm::borrow_communicator(comm, {timeout_seconds}), route);
      })) {}

AllReduce::AllReduce(AllReduce&& other) noexcept = default;
AllReduce& AllReduce::operator=(AllReduce&& other) noexcept = default;
AllReduce::~AllReduce() = default;

void AllReduce::sum(float* values, std::size_t count) {
  with_standard_errors([&] {
    if (!impl_) throw bad_input("this object has been moved from");
    impl_->sum(values, count);
  });
}

}  // namespace rondo
