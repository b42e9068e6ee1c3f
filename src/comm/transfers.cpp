#include "comm/transfers.hpp"

#include <chrono>
#include <thread>

#include "comm/group.hpp"

namespace rondo::comm {
namespace {

Traffic sent_so_far;

}  // namespace

struct Transfers::State {
  /// Ends the background thread, if there is one, so that the caller may use the requests.
  Requests& take_over() {
    poller = {};
    return *requests;
  }

  std::unique_ptr<Requests> requests;
  std::exception_ptr pollers_error{};
  std::jthread poller{};  // This comes last, so that the thread ends before the requests go.
};

Transfers::Transfers(Communicator comm)
    : comm_(std::move(comm)),
      state_(std::make_unique<State>(State{comm_.group_->make_requests()})) {}

Transfers::Transfers(Transfers&&) noexcept = default;

Transfers::~Transfers() = default;

Traffic Transfers::sent() { return sent_so_far; }

void Transfers::send(std::span<const std::byte> bytes, int to, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](std::span<const std::byte> piece) {
    state_->take_over().send(piece, to, tag);
    sent_so_far = sent_so_far + Traffic{1, piece.size()};
  });
}

void Transfers::receive(std::span<std::byte> bytes, int from, int tag) {
  for_each_chunk(bytes, comm_.limits(), [&](std::span<std::byte> piece) {
    state_->take_over().receive(piece, from, tag);
  });
}

void Transfers::sum(std::span<float> values) {
  for_each_chunk(values, comm_.limits(),
                 [&](std::span<float> piece) { state_->take_over().sum(piece); });
}

bool Transfers::done() {
  Requests& requests = state_->take_over();
  if (state_->pollers_error) std::rethrow_exception(state_->pollers_error);
  return requests.poll();
}

void Transfers::continue_in_background() {
  if (done()) return;
  state_->poller = std::jthread([state = state_.get()](const std::stop_token& recalled) {
    try {
      while (!recalled.stop_requested() && !state->requests->poll())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    } catch (const Error&) {
      state->pollers_error = std::current_exception();
    }
  });
}

void Transfers::drain() noexcept {
  constexpr double patience_seconds = 10;
  try {
    comm_.with({std::uncaught_exceptions() > 0 ? patience_seconds : comm_.limits().timeout_seconds})
        .wait_until([&] { return done(); });
  } catch (const std::exception&) {
    // The job is failing already, or its next wait will say so.
  }
}

void Transfers::wait(const std::function<void()>& meanwhile) {
  comm_.wait_until([&] {
    if (meanwhile) meanwhile();
    return done();
  });
}

}  // namespace rondo::comm
