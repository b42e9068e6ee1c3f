#include "rondo/all_reduce.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "comm/borrowed.hpp"
#include "comm/collectives.hpp"
#include "comm/reduction.hpp"
#include "core/log.hpp"

namespace rondo {
namespace {

/// A plan may hold a segment of shared memory, and a host has few of those.
constexpr std::size_t kMostPlans = 64;

/// Runs `work`, and puts its errors in the caller's terms.
template <class Work>
auto for_caller(const Work& work) {
  try {
    return work();
  } catch (const comm::Timeout&) {
    throw std::runtime_error(
        "rondo::AllReduce: timed out; a rank is missing, or has made another call");
  } catch (const std::exception& exception) {
    throw std::runtime_error(fmt::format("rondo::AllReduce: {}", as_error(exception).what()));
  }
}

/// Collective.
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
    if (has_failed_) throw failure("an earlier call has failed");
    has_failed_ = true;
    if (values == nullptr && count > 0) throw bad_input("the buffer is null");
    reducer_.all_reduce(plan_for(count), {values, count});
    has_failed_ = false;
  }

 private:
  struct Plan {
    std::size_t count;
    std::unique_ptr<comm::Reduction> reduction;
  };

  /// Collective. All ranks see the same counts, and so keep and drop the same plans.
  comm::Reduction& plan_for(std::size_t count) {
    const auto found = std::ranges::find(plans_, count, &Plan::count);
    if (found != plans_.end()) {
      std::rotate(found, found + 1, plans_.end());
    } else {
      require_equal(cluster_.world, count, "count");
      if (plans_.size() == kMostPlans) plans_.erase(plans_.begin());
      plans_.push_back({count, reducer_.plan(count)});
    }
    return *plans_.back().reduction;
  }

  comm::Cluster cluster_;
  comm::Reducer reducer_;
  std::vector<Plan> plans_;  // In the order of their last use.
  bool has_failed_ = false;
};

AllReduce::AllReduce(MPI_Comm comm, Route route, double timeout_seconds)
    : impl_(for_caller([&] {
        if (!(timeout_seconds > 0)) throw bad_input("the timeout must be positive");
        log::set_enabled(false);  // This library has a log of its own.
        return std::make_unique<Impl>(comm::borrow_communicator(comm, {timeout_seconds}), route);
      })) {}

AllReduce::AllReduce(AllReduce&& other) noexcept = default;
AllReduce& AllReduce::operator=(AllReduce&& other) noexcept = default;
AllReduce::~AllReduce() = default;

void AllReduce::sum(float* values, std::size_t count) {
  for_caller([&] {
    if (!impl_) throw bad_input("this object has been moved from");
    impl_->sum(values, count);
  });
}

}  // namespace rondo
