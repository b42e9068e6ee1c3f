// Runs a schedule on point-to-point messages.
#include <vector>

#include "comm/reduce/stages.hpp"
#include "comm/transfers.hpp"
#include "core/buffer.hpp"
#include "core/vectorize.hpp"

namespace rondo::comm {
namespace {

template <class Term>
RONDO_VECTORIZED void add_terms(const Term* __restrict terms, float* __restrict sums,
                                std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += static_cast<float>(terms[i]);
}

RONDO_VECTORIZED void round_terms(std::span<const float> terms, BFloat16* __restrict rounded) {
  for (std::size_t i = 0; i < terms.size(); ++i) rounded[i] = BFloat16(terms[i]);
}

class Scheduled final : public Reduction {
 public:
  Scheduled(const Communicator& comm, int tag, Schedule schedule, std::size_t count, Precision wire)
      : tag_(tag),
        schedule_(std::move(schedule)),
        count_(count),
        wire_(schedule_.has_sole_owners ? wire : Precision::fp32) {
    while (slots_.size() < schedule_.depth) slots_.push_back({Transfers(comm), {}, {}});
  }

  Range own() const override { return schedule_.own; }
  std::string name() const override { return schedule_.name; }

  void start_sum(std::span<float> values) override {
    start(schedule_.sum, std::as_writable_bytes(values));
  }
  void start_spread(std::span<std::byte> elements) override { start(schedule_.spread, elements); }

  bool advance() override {
    for (; finished_ < hops_.size(); ++finished_) {
      for (; posted_ < std::min(hops_.size(), finished_ + slots_.size()); ++posted_) {
        post(hops_[posted_], slots_[posted_ % slots_.size()]);
      }
      Slot& slot = slots_[finished_ % slots_.size()];
      if (!slot.transfers.done()) return false;
      if (hops_[finished_].adds) absorb(hops_[finished_], slot);
    }
    return true;
  }

 private:
  /// For one hop in flight.
  struct Slot {
    Transfers transfers;
    Buffer<std::byte> incoming;
    Buffer<BFloat16> outgoing;
  };

  std::span<float> values() const { return {reinterpret_cast<float*>(buffer_.data()), count_}; }

  void start(std::span<const Hop> hops, std::span<std::byte> buffer) {
    hops_ = hops;
    buffer_ = buffer;
    posted_ = finished_ = 0;
    advance();
  }

  void post(const Hop& hop, Slot& slot) const {
    std::span<std::byte> target = bytes_of(hop.received, buffer_, count_);
    std::span<const std::byte> source = bytes_of(hop.sent, buffer_, count_);
    if (hop.adds) {
      slot.incoming.reset(hop.received.size() * size_of(wire_));
      target = slot.incoming.span();
    }
    if (hop.adds && wire_ == Precision::bf16) {
      slot.outgoing.reset(hop.sent.size());
      round_terms(hop.sent.of(values()), slot.outgoing.data());
      source = std::as_bytes(slot.outgoing.span());
    }
    slot.transfers.receive(target, hop.from, tag_);
    slot.transfers.send(source, hop.to, tag_);
  }

  void absorb(const Hop& hop, const Slot& slot) const {
    const std::span<float> sums = hop.received.of(values());
    if (wire_ == Precision::bf16) {
      add_terms(reinterpret_cast<const BFloat16*>(slot.incoming.data()), sums.data(), sums.size());
    } else {
      add_terms(reinterpret_cast<const float*>(slot.incoming.data()), sums.data(), sums.size());
    }
  }

  int tag_;
  Schedule schedule_;
  std::size_t count_;
  Precision wire_;
  std::vector<Slot> slots_;

  // The half at hand.
  std::span<const Hop> hops_;
  std::span<std::byte> buffer_;
  std::size_t posted_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

void add(std::span<const float> terms, float* sums) { add_terms(terms.data(), sums, terms.size()); }

std::unique_ptr<Reduction> by_schedule(const Communicator& comm, int tag, Schedule schedule,
                                       std::size_t count, Precision wire) {
  return std::make_unique<Scheduled>(comm, tag, std::move(schedule), count, wire);
}

}  // namespace rondo::comm
