#include "sync/hub/client.hpp"

#include <csignal>
#include <random>

#include <sys/eventfd.h>

#include "core/log.hpp"
#include "core/run_context.hpp"

namespace rondo::sync::hub {
namespace {

// The pause between attempts to connect grows from the first of these to the second.
constexpr double kShortestPause = 0.05;
constexpr double kLongestPause = 2;

std::uint64_t draw_number() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

/// Makes a write to a closed socket fail on this thread, whatever the process does with SIGPIPE.
void block_broken_pipes() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Client::Client(net::Address address, const net::Key& key, Hello hello)
    : address_(std::move(address)),
      key_(key),
      hello_(std::move(hello)),
      wake_up_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd") {
  if (wake_up_.descriptor() < 0) throw io::system_failure("create", wake_up_.path());
  hello_.job = draw_number();
  status_.run = hello_.run;
  thread_ = std::jthread([this, &context = RunContext::current()](const std::stop_token& stop) {
    const RunContext::Scope scope(context);
    block_broken_pipes();
    try {
      keep_connected(stop);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      refusal_ = as_error(error);
      changed_.notify_all();
    }
  });
}

Client::~Client() {
  thread_.request_stop();
  eventfd_write(wake_up_.descriptor(), 1);
}

template <class Take>
auto Client::await(double seconds, const Take& take) {
  std::unique_lock lock(mutex_);
  decltype(take()) result;
  changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                    [&] { return (result = take()) || refusal_; });
  if (!result && refusal_) throw Error(*refusal_);
  return result;
}

void Client::queue(Bytes message) {
  if (status_.since_lost) return;
  outgoing_.push_back(std::move(message));
  eventfd_write(wake_up_.descriptor(), 1);
}

void Client::ask(const ToHub& request) {
  const std::scoped_lock lock(mutex_);
  is_leaving_ = std::holds_alternative<Goodbye>(request);
  queue(request_.emplace(wire::encode(request)));
}

std::optional<ToSite> Client::await_reply(double seconds) {
  return await(seconds, [&] { return std::exchange(reply_, std::nullopt); });
}

void Client::follow(std::size_t round) {
  const std::scoped_lock lock(mutex_);
  position_ = {round, 0};
  queue(wire::encode(ToHub(Follow{round})));
}

std::optional<History> Client::await_history(double seconds) {
  return await(seconds, [&] { return history_; });
}

void Client::post(Post post) {
  const std::size_t round = post.round;
  Bytes message = wire::encode(ToHub(std::move(post)));
  const std::scoped_lock lock(mutex_);
  if (round >= status_.front.rounds) queue(post_.emplace(std::move(message)));
}

std::optional<Closed> Client::await_round(double seconds) {
  return await(seconds, [&]() -> std::optional<Closed> {
    if (rounds_.empty()) return std::nullopt;
    Closed round = std::move(rounds_.front());
    rounds_.pop_front();
    post_.reset();
    ++position_.value().applied;
    queue(wire::encode(ToHub(*position_)));
    return round;
  });
}

void Client::set_saved(std::size_t round) {
  const std::scoped_lock lock(mutex_);
  position_.value().saved = round;
  queue(wire::encode(ToHub(*position_)));
}

Client::Status Client::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Client::keep_connected(const std::stop_token& stop) {
  std::string last_cause;
  for (double pause = kShortestPause; !stop.stop_requested();
       pause = std::min(2 * pause, kLongestPause)) {
    try {
      net::Connection connection(net::connect_to(address_, stop), key_,
                                 net::Connection::Role::client);
      return talk(connection, stop);
    } catch (const net::ConnectionError& error) {
      // Once the key has worked, whoever answers with another is not the hub, and may go away.
      if (!has_joined_ && dynamic_cast<const net::WrongKey*>(&error) != nullptr)
        throw bad_input("the hub at {} has another key than this site's --key", address_.text());
      const std::scoped_lock lock(mutex_);
      const bool was_connected = !status_.since_lost;
      if (was_connected) pause = kShortestPause;
      if (was_connected) status_.since_lost.emplace();
      if (was_connected || (!has_joined_ && last_cause != error.what() && !stop.stop_requested())) {
        log::info("{} the hub at {}: {}; trying again", was_connected ? "lost" : "cannot reach",
                  address_.text(), error.what());
      }
      last_cause = error.what();
    }
    pollfd wanted{wake_up_.descriptor(), POLLIN, 0};
    eventfd_t ignored = 0;
    eventfd_read(wake_up_.descriptor(), &ignored);
    if (!stop.stop_requested()) poll(&wanted, 1, static_cast<int>(1000 * pause));
  }
}

void Client::talk(net::Connection& connection, const std::stop_token& stop) {
  connection.send(wire::encode(ToHub(hello_)));
  while (!stop.stop_requested()) {
    while (const std::optional<Bytes> bytes = connection.receive()) {
      auto message = wire::decode<ToSite>(*bytes);
      const bool is_echo = std::holds_alternative<Echo>(message);
      const std::scoped_lock lock(mutex_);
      status_.received_bytes += bytes->size();
      accept(std::move(message));
      changed_.notify_all();
      // The hub has nothing more to say to a site that has finished.
      if (is_echo && is_leaving_) return;
    }
    {
      const std::scoped_lock lock(mutex_);
      if (outgoing_.empty() && connection.seconds_since_sent() > deadline_seconds_ / 6)
        outgoing_.push_back(wire::encode(ToHub(Heartbeat{})));
      for (const Bytes& message : std::exchange(outgoing_, {})) {
        if (status_.since_lost) break;
        connection.send(message);
        status_.sent_bytes += message.size();
      }
    }
    connection.flush();
    if (connection.seconds_since_received() > deadline_seconds_)
      throw net::ConnectionError(failure("it has been silent for {} s", deadline_seconds_));
    std::array wanted{connection.interest(), pollfd{wake_up_.descriptor(), POLLIN, 0}};
    poll(wanted.data(), wanted.size(), 100);
    eventfd_t ignored = 0;
    eventfd_read(wake_up_.descriptor(), &ignored);
  }
}

void Client::accept(ToSite message) {
  if (const auto* refusal = std::get_if<Refusal>(&message)) {
    if (refusal->may_return) throw stopped("{}; repeat the command with --resume", refusal->reason);
    throw bad_input("the hub has refused this site: {}", refusal->reason);
  }
  if (const auto* welcome = std::get_if<Welcome>(&message)) {
    log::info("{} the hub at {}", std::exchange(has_joined_, true) ? "back at" : "joined",
              address_.text());
    status_.run = welcome->run;
    deadline_seconds_ = welcome->deadline_seconds;
    status_.since_lost.reset();
    repeat_unanswered();
  } else if (const auto* waiting = std::get_if<Waiting>(&message)) {
    status_.awaited = waiting->text;
  } else if (auto* history = std::get_if<History>(&message)) {
    status_.front = history->front;
    history_ = std::move(*history);
  } else if (auto* closed = std::get_if<Closed>(&message)) {
    wire::require_well_formed(position_ && closed->round == position_->applied + rounds_.size());
    status_.front = closed->front;
    status_.awaited.clear();
    rounds_.push_back(std::move(*closed));
  } else if (!std::holds_alternative<Heartbeat>(message)) {
    // The site belongs to the hub's run once it has had an answer.
    hello_.run = status_.run;
    status_.awaited.clear();
    request_.reset();
    reply_ = std::move(message);
  }
}

void Client::repeat_unanswered() {
  outgoing_.clear();
  rounds_.clear();
  if (position_) {
    queue(wire::encode(ToHub(Follow{position_->applied})));
    queue(wire::encode(ToHub(*position_)));
  }
  if (post_) queue(*post_);
  if (request_) queue(*request_);
}

}  // namespace rondo::sync::hub
