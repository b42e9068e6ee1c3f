// The transport of a process that works alone, without MPI. A collective leaves its one input as it
// is, and a message, which can only go to the process itself, is a copy.
#include <list>

#include "comm/group.hpp"

namespace rondo::comm {
namespace {

/// A send, which has a `source`, or a receive, which has a `target`, that waits for its match.
struct Unmatched {
  const Requests* owner;
  int tag;
  std::span<const std::byte> source;
  std::span<std::byte> target;
};

class LocalRequests final : public Requests {
 public:
  explicit LocalRequests(std::list<Unmatched>& queue) : queue_(queue) {}
  ~LocalRequests() override {
    queue_.remove_if([&](const Unmatched& entry) { return entry.owner == this; });
  }

  void send(std::span<const std::byte> bytes, int, int tag) override { match(tag, bytes, {}); }
  void receive(std::span<std::byte> bytes, int, int tag) override { match(tag, {}, bytes); }

  void barrier() override {}
  void broadcast(std::span<std::byte>, int) override {}
  void all_reduce(Numbers, ReduceOp) override {}
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    std::ranges::copy(mine, all.begin());
  }
  void all_to_all(const std::uint64_t* outgoing, std::uint64_t* incoming) override {
    *incoming = *outgoing;
  }

  bool poll() override { return std::ranges::count(queue_, this, &Unmatched::owner) == 0; }

 private:
  /// Completes a send or a receive with the oldest counterpart that has its tag, as MPI does,
  /// whichever requests that belongs to. Without a counterpart, it joins the queue.
  void match(int tag, std::span<const std::byte> source, std::span<std::byte> target) {
    const auto other = std::ranges::find_if(queue_, [&](const Unmatched& entry) {
      return entry.tag == tag && entry.source.empty() != source.empty();
    });
    if (other == queue_.end()) return queue_.push_back({this, tag, source, target});
    if (source.empty()) source = other->source;
    if (target.empty()) target = other->target;
    if (source.size() > target.size()) {
      throw failure("a message of {} bytes was sent to a buffer of {}", source.size(),
                    target.size());
    }
    std::ranges::copy(source, target.begin());
    queue_.erase(other);
  }

  std::list<Unmatched>& queue_;
};

class SingleRank final : public Group {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::shared_ptr<Group> split(int, int) override { return std::make_shared<SingleRank>(); }
  std::shared_ptr<Group> split_by_host() override { return std::make_shared<SingleRank>(); }
  void blocking_sum(std::span<float>) override {}
  std::unique_ptr<Requests> make_requests() override {
    return std::make_unique<LocalRequests>(queue_);
  }
  void make_progress() override {}

 private:
  std::list<Unmatched> queue_;
};

}  // namespace

Communicator Communicator::alone(const Limits& limits) {
  return {std::make_shared<SingleRank>(), limits};
}

}  // namespace rondo::comm
