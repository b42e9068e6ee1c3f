// All-reduce of floats, by a route that suits the buffer's size and the machine (docs/scaling.md).
//
// It comes in two halves. The first leaves each rank with the sums of its own part of the buffer,
// and the second spreads the parts to all ranks; in between, a rank may turn its sums into anything
// else. The order of the additions is fixed, and all ranks end with the same bits.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "comm/cluster.hpp"
#include "core/bfloat16.hpp"
#include "core/range.hpp"

namespace rondo::comm {

/// For buffers of one length. All ranks start the same halves in the same order, and then advance
/// them between other work, in any order. A buffer must stay untouched until its half is complete.
class Reduction {
 public:
  virtual ~Reduction() = default;

  /// This rank's part. It may be empty, or shared with other ranks.
  virtual Range own() const = 0;
  /// "shm+ring"
  virtual std::string name() const = 0;

  /// Leaves the sums in this rank's part, and partial sums in the rest.
  virtual void start_sum(std::span<float> values) = 0;
  /// The elements may be of any type.
  virtual void start_spread(std::span<std::byte> elements) = 0;
  /// Does what can be done without waiting. True once the half is complete.
  virtual bool advance() = 0;
};

enum class Algorithm {
  automatic,  ///< Shared memory inside a host, and by size one of the next three between hosts.
  ring,
  halving,
  doubling,
  library  ///< `MPI_Iallreduce`.
};

struct ReduceOptions {
  Algorithm algorithm = Algorithm::automatic;
  /// Of the partial sums that the ring and halving send. They are added in fp32.
  Precision wire = Precision::fp32;
};

/// Makes and runs reductions over a cluster's ranks. Every member function is collective.
class Reducer {
 public:
  explicit Reducer(const Cluster& cluster, ReduceOptions options = {});

  const Communicator& comm() const { return by_host_; }

  std::unique_ptr<Reduction> plan(std::size_t count);

  /// Waits for the half that has been started.
  void finish(Reduction& reduction) const;
  /// Both halves.
  void all_reduce(Reduction& reduction, std::span<float> values) const;

 private:
  std::unique_ptr<Reduction> by_messages(const Communicator& comm, Algorithm algorithm,
                                         std::size_t count);

  const Cluster& cluster_;
  ReduceOptions options_;
  Communicator by_host_;
  Communicator lane_;
  std::size_t most_lanes_;
  bool shares_memory_;
  int next_tag_ = 0;
};

}  // namespace rondo::comm
