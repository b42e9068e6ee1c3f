#include "comm/control_channel.hpp"

#include <chrono>

namespace rondo::comm {

std::optional<std::vector<Note>> ControlChannel::exchange() {
  const std::unique_lock turn(mpi_mutex, std::chrono::milliseconds(100));
  if (!turn) return std::nullopt;
  outbox_.remove_if([&](Letter& letter) {
    if (letter.request == MPI_REQUEST_NULL) {
      MPI_Isend(&letter.note, sizeof(Note), MPI_BYTE, letter.to, 0, group_, &letter.request);
    }
    int complete = 0;
    return MPI_Test(&letter.request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete != 0;
  });

  // A note surfaces only after some probes, each of which moves MPI one step.
  constexpr int probes = 8;
  std::vector<Note> notes;
  for (int misses = 0; misses < probes;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Improbe(MPI_ANY_SOURCE, 0, group_, &found, &message, MPI_STATUS_IGNORE);
    Note note{};
    if (found != 0 &&
        MPI_Mrecv(&note, sizeof note, MPI_BYTE, &message, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
      notes.push_back(note);
    } else {
      ++misses;
    }
  }
  return notes;
}

}  // namespace rondo::comm
