#include "comm/control_channel.hpp"

#include <chrono>

namespace rondo::comm {

std::optional<std::vector<ControlMessage>> ControlChannel::exchange() {
  const std::unique_lock lock(mpi_mutex, std::chrono::milliseconds(100));
  if (!lock) return std::nullopt;
  outbox_.remove_if([&](PendingSend& send) {
    if (send.request == MPI_REQUEST_NULL) {
      MPI_Isend(&send.message, sizeof(ControlMessage), MPI_BYTE, send.to, 0, group_, &send.request);
    }
    int complete = 0;
    return MPI_Test(&send.request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete != 0;
  });

  // MPI makes progress only inside its calls, so a message may take several probes to appear.
  constexpr int probes = 8;
  std::vector<ControlMessage> messages;
  for (int misses = 0; misses < probes;) {
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Improbe(MPI_ANY_SOURCE, 0, group_, &found, &matched, MPI_STATUS_IGNORE);
    ControlMessage message{};
    if (found != 0 &&
        MPI_Mrecv(&message, sizeof message, MPI_BYTE, &matched, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
      messages.push_back(message);
    } else {
      ++misses;
    }
  }
  return messages;
}

}  // namespace rondo::comm
