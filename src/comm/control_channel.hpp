// Short notes between the ranks' watchdog threads. No call waits for another rank, or throws: these
// notes matter most when the job is broken.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <vector>

#include "comm/mpi_group.hpp"
#include "core/stop.hpp"

namespace rondo::comm {

struct Note {
  enum class Kind { heartbeat, roll_call, answer, farewell };

  Kind kind;
  int from;
  stop::Cause stop;
  bool is_busy;
  std::array<char, 32> phase;
};

class ControlChannel {
 public:
  /// Nothing else may use `group`.
  explicit ControlChannel(MPI_Comm group) : group_(group) {}

  void post(const Note& note, int to) { outbox_.push_back({note, to}); }
  /// Sends what was posted, and returns what has come; or nothing, while the main thread is in a
  /// call to MPI that blocks.
  std::optional<std::vector<Note>> exchange();
  bool has_sent_all() const { return outbox_.empty(); }

 private:
  struct Letter {
    Note note;
    int to;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm group_;
  std::list<Letter> outbox_;
};

}  // namespace rondo::comm
