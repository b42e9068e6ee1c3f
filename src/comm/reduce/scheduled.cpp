// Runs a `Schedule` on point-to-point messages. Up to `depth` hops are in flight at once, so one
// chunk is added while the next ones travel. Hops are completed in order, which fixes the order of
// the additions.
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

RONDO_VECTORIZED void round_terms(const float* terms, BFloat16* __restrict rounded,
                                  std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) rounded[i] = BFloat16(terms[i]);
}

class Scheduled final : public Reduction {
 public:
  Scheduled(const Communicator& comm, int tag, Schedule schedule, std::size_t count, Precision wire)
      : Reduction(schedule.name, count, schedule.segment),
        tag_(tag),
        schedule_(std::move(schedule)),
        wire_(schedule_.has_sole_owners ? wire : Precision::fp32) {
    while (slots_.size() < schedule_.depth) slots_.push_back({Transfers(comm), {}, {}});
  }

  void start(Phase phase, std::span<std::byte> buffer) override {
    buffer_ = buffer;
    adds_ = phase == Phase::reduce_scatter;
    hops_ = adds_ ? schedule_.reduce_scatter : schedule_.all_gather;
    posted_ = finished_ = 0;
    advance();
  }

  bool advance() override {
    for (; finished_ < hops_.size(); ++finished_) {
      for (; posted_ < std::min(hops_.size(), finished_ + slots_.size()); ++posted_) {
        post(hops_[posted_], slots_[posted_ % slots_.size()]);
      }
      Slot& slot = slots_[finished_ % slots_.size()];
      if (!slot.transfers.done()) return false;
      if (adds_)
        accumulate(slot.incoming.data(), wire_, bytes_of(hops_[finished_].received, buffer_));
    }
    return true;
  }

 private:
  /// Holds the messages and the scratch space of one hop in flight.
  struct Slot {
    Transfers transfers;
    Buffer<std::byte> incoming;
    Buffer<BFloat16> outgoing;
  };

  /// Starts a hop. An all-gather receives straight into the buffer, and a reduce-scatter into the
  /// slot, from where `advance` adds it.
  void post(const Hop& hop, Slot& slot) const {
    std::span<const std::byte> source = bytes_of(hop.sent, buffer_);
    if (adds_) slot.incoming.reset(hop.received.size() * size_of(wire_));
    if (adds_ && wire_ == Precision::bf16) {
      slot.outgoing.reset(hop.sent.size());
      round_terms(reinterpret_cast<const float*>(source.data()), slot.outgoing.data(),
                  hop.sent.size());
      source = std::as_bytes(slot.outgoing.span());
    }
    const std::span target = adds_ ? slot.incoming.span() : bytes_of(hop.received, buffer_);
    slot.transfers.receive(target, hop.from, tag_);
    slot.transfers.send(source, hop.to, tag_);
  }

  int tag_;
  Schedule schedule_;
  Precision wire_;
  std::vector<Slot> slots_;

  // These describe the phase in progress.
  std::span<const Hop> hops_;
  std::span<std::byte> buffer_;
  bool adds_ = false;         // The phase is the reduce-scatter.
  std::size_t posted_ = 0;    // This many hops have been started,
  std::size_t finished_ = 0;  // and this many are complete.
};

}  // namespace

void accumulate(const std::byte* terms, Precision precision, std::span<std::byte> sums) {
  auto* const floats = reinterpret_cast<float*>(sums.data());
  const std::size_t count = sums.size() / sizeof(float);
  if (precision == Precision::bf16) {
    add_terms(reinterpret_cast<const BFloat16*>(terms), floats, count);
  } else {
    add_terms(reinterpret_cast<const float*>(terms), floats, count);
  }
}

std::unique_ptr<Reduction> by_schedule(const Communicator& comm, int tag, Schedule schedule,
                                       std::size_t count, Precision wire) {
  return std::make_unique<Scheduled>(comm, tag, std::move(schedule), count, wire);
}

}  // namespace rondo::comm
