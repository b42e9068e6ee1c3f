// All-reduce algorithms as lists of messages. These functions only do arithmetic.
#pragma once

#include <cstddef>
#include <vector>

#include "core/range.hpp"

namespace rondo::comm {

/// A send and a receive that go together. Either range of elements may be empty.
struct Hop {
  int to = 0;
  Range sent;
  int from = 0;
  Range received;
  bool adds = false;  ///< What is received is added to the buffer, not copied into it.
};

/// One rank's part in an all-reduce.
struct Schedule {
  const char* name = "";
  Range own;
  std::vector<Hop> sum;
  std::vector<Hop> spread;
  /// So many consecutive hops may be in flight: none of them sends what another receives.
  std::size_t depth = 1;
  /// Each sum is made on one rank, so that ranks agree however its terms were rounded on the way.
  bool has_sole_owners = true;
};

/// The ring of Patarasuk and Yuan (2009). The buffer is cut into one segment a rank. Partial sums
/// pass round until each rank holds its own segment's, and then the finished segments do. That
/// takes 2(N - 1) rounds, in which a rank sends 2(N - 1) / N of the buffer, the least that is
/// possible. Segments travel in chunks of at most `chunk` elements, so that adding overlaps
/// sending.
Schedule ring_schedule(int rank, int ranks, std::size_t count, std::size_t chunk);

/// Recursive halving and then doubling (Rabenseifner, 2004): as few bytes in 2 log₂ N rounds, but
/// between distant ranks. Ranks beyond a power of two hand their buffer to a neighbour first, and
/// get the result from it.
Schedule halving_schedule(int rank, int ranks, std::size_t count);

/// Recursive doubling: pairs of ranks swap and add their whole buffers, in log₂ N rounds. Ranks
/// beyond a power of two take part as in halving.
Schedule doubling_schedule(int rank, int ranks, std::size_t count);

}  // namespace rondo::comm
