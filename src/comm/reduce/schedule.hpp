// All-reduce algorithms, each as the list of messages that one rank sends and receives. These
// functions only do arithmetic, so a test can check any number of ranks in one process.
// scheduled.cpp runs the lists. Below, N is the number of ranks and `count` that of elements.
#pragma once

#include <vector>

#include "core/range.hpp"

namespace rondo::comm {

/// A send and a receive that start together, like `MPI_Sendrecv`. The ranges are elements of the
/// buffer, and either may be empty.
struct Hop {
  int to = 0;
  Range sent;
  int from = 0;
  Range received;
};

/// One rank's part in an all-reduce.
struct Schedule {
  const char* name = "";
  Range segment;                      ///< The rank holds these sums between the two phases.
  std::vector<Hop> reduce_scatter{};  ///< What these hops receive is added to the buffer.
  std::vector<Hop> all_gather{};      ///< What these hops receive is copied into it.
  /// This many consecutive hops may be in flight, because none of them sends what another receives.
  std::size_t depth = 1;
  /// Whether each sum is computed on one rank only. If so, partial sums may be rounded on the wire,
  /// and all ranks still end with the same bits.
  bool has_sole_owners = true;
};

/// Returns the ring of Patarasuk and Yuan (2009). The buffer is cut into one segment for each rank.
/// Partial sums pass round the ring until each rank holds those of its own segment, and then the
/// finished segments pass round. That takes 2(N - 1) rounds, in which a rank sends 2(N - 1) / N of
/// the buffer, the least that is possible. Segments travel in chunks of at most `chunk` elements,
/// so that adding overlaps sending.
Schedule ring_schedule(int rank, int ranks, std::size_t count, std::size_t chunk);

/// Returns recursive halving followed by recursive doubling (Rabenseifner, 2004). It sends as few
/// bytes as the ring in only 2 log₂ N rounds, but between distant ranks. If N is no power of two,
/// each extra rank first hands its buffer to a neighbour, and gets the result from it at the end.
Schedule halving_schedule(int rank, int ranks, std::size_t count);

/// Returns recursive doubling, in which pairs of ranks swap and add their whole buffers, in log₂ N
/// rounds. Extra ranks take part as in halving.
Schedule doubling_schedule(int rank, int ranks, std::size_t count);

}  // namespace rondo::comm
