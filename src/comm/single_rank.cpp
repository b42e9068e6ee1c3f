// The group of a process that works alone. A collective leaves its one input as it is, and a
// message, which can only go to the process itself, is a copy.
#include <algorithm>
#include <list>

#include "comm/group.hpp"

namespace rondo::comm {
namespace {

/// A send or a receive that has not met its counterpart yet.
template <class Byte>
struct Unmatched {
  const Requests* owner;
  int tag;
  std::span<Byte> bytes;
};

/// As in MPI, a receive takes the oldest send with its tag, whichever requests they belong to.
struct Mailbox {
  void deliver(int tag) {
    const auto send = std::ranges::find(sends, tag, &Unmatched<const std::byte>::tag);
    const auto receive = std::ranges::find(receives, tag, &Unmatched<std::byte>::tag);
    if (send == sends.end() || receive == receives.end()) return;
    if (send->bytes.size() > receive->bytes.size()) {
      throw failure("a message of {} bytes was sent to a buffer of {}", send->bytes.size(),
                    receive->bytes.size());
    }
    std::ranges::copy(send->bytes, receive->bytes.begin());
    sends.erase(send);
    receives.erase(receive);
  }

  std::list<Unmatched<const std::byte>> sends;
  std::list<Unmatched<std::byte>> receives;
};

class LocalRequests final : public Requests {
 public:
  explicit LocalRequests(Mailbox& mailbox) : mailbox_(mailbox) {}
  ~LocalRequests() override {
    const auto is_mine = [&](const auto& entry) { return entry.owner == this; };
    mailbox_.sends.remove_if(is_mine);
    mailbox_.receives.remove_if(is_mine);
  }

  void send(std::span<const std::byte> bytes, int, int tag) override {
    mailbox_.sends.push_back({this, tag, bytes});
    mailbox_.deliver(tag);
  }
  void receive(std::span<std::byte> bytes, int, int tag) override {
    mailbox_.receives.push_back({this, tag, bytes});
    mailbox_.deliver(tag);
  }
  void sum(std::span<float>) override {}

  bool poll() override {
    const auto is_mine = [&](const auto& entry) { return entry.owner == this; };
    return std::ranges::none_of(mailbox_.sends, is_mine) &&
           std::ranges::none_of(mailbox_.receives, is_mine);
  }

 private:
  Mailbox& mailbox_;
};

class SingleRank final : public Group {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  std::shared_ptr<Group> split(int, int) override { return std::make_shared<SingleRank>(); }
  std::shared_ptr<Group> split_by_host() override { return std::make_shared<SingleRank>(); }

  void barrier(const Communicator&) override {}
  void broadcast(const Communicator&, std::span<std::byte>, int) override {}
  void sum(const Communicator&, std::span<double>) override {}
  void sum(const Communicator&, std::span<std::uint64_t>) override {}
  void max(const Communicator&, std::span<double>) override {}
  void bit_or(const Communicator&, std::span<std::uint64_t>) override {}
  void all_gather(const Communicator&, std::span<const std::byte> mine,
                  std::span<std::byte> all) override {
    std::ranges::copy(mine, all.begin());
  }
  void all_to_all(const Communicator&, std::span<const std::uint64_t> outgoing,
                  std::span<std::uint64_t> incoming) override {
    incoming[0] = outgoing[0];
  }
  void blocking_sum(const Communicator&, std::span<float>) override {}

  std::unique_ptr<Requests> make_requests() override {
    return std::make_unique<LocalRequests>(mailbox_);
  }
  void make_progress() override {}

 private:
  Mailbox mailbox_;
};

}  // namespace

Communicator Communicator::alone(const Limits& limits) {
  return {std::make_shared<SingleRank>(), limits};
}

}  // namespace rondo::comm
