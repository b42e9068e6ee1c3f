// Carries small messages between the ranks' watchdog threads, by non-blocking MPI calls. No call
// waits for another rank or throws, since these messages matter most when the job is broken.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <vector>

#include "comm/mpi_group.hpp"
#include "core/stop.hpp"

namespace rondo::comm {

struct ControlMessage {
  enum class Kind {
    heartbeat,     ///< It tells the next rank in the ring that the sender is alive.
    status_query,  ///< A rank that is about to abort the job sends it to all others.
    status_reply,
    shutdown,  ///< It follows the sender's last heartbeat, when the job ends normally.
  };

  Kind kind;
  int from;
  stop::Cause stop;            ///< Why the sender was asked to stop, if it was.
  bool is_busy;                ///< Whether it is working, and so neither waiting nor aborting.
  std::array<char, 32> phase;  ///< Its phase on the timeline, ended by a null character.
};

class ControlChannel {
 public:
  /// Nothing else may use `group`.
  explicit ControlChannel(MPI_Comm group) : group_(group) {}

  /// Queues a message for the next `exchange` to send.
  void post(const ControlMessage& message, int to) { outbox_.push_back({message, to}); }
  /// Sends the queued messages, and returns those that have arrived. Returns `nullopt` if it cannot
  /// use MPI, because the main thread is inside a blocking MPI call.
  std::optional<std::vector<ControlMessage>> exchange();
  bool has_sent_all() const { return outbox_.empty(); }

 private:
  struct PendingSend {
    ControlMessage message;
    int to;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm group_;
  std::list<PendingSend> outbox_;
};

}  // namespace rondo::comm
