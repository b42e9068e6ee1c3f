// All-reduce of floats, by an algorithm that suits the buffer's size and the hosts
// (docs/scaling.md).
//
// It runs in two phases. The reduce-scatter leaves each rank with the sums of its own segment of
// the buffer, and the all-gather copies every segment to all ranks. In between, a rank may turn its
// sums into something else, such as new weights. The order of the additions is fixed, and all ranks
// end with the same bits.
//
// These words have one meaning each, here and in src/sync:
//   bucket   a slice of the dense gradients that is all-reduced as one buffer
//   segment  the part of a buffer whose sums one rank holds after the reduce-scatter
//   chunk    the part of a buffer that travels at once, in one message or one round
//   shard    the rows of an embedding table that one rank owns
#pragma once

#include <string>

#include "comm/cluster.hpp"
#include "core/bfloat16.hpp"
#include "core/range.hpp"

namespace rondo::comm {

enum class Phase { reduce_scatter, all_gather };

/// A reusable plan to all-reduce buffers of one length. All ranks start the same phases of their
/// reductions in the same order, and then advance them between other work, in any order. A buffer
/// must stay untouched until its phase is complete.
class Reduction {
 public:
  Reduction(std::string name, std::size_t count, Range segment)
      : name_(std::move(name)), count_(count), segment_(segment) {}
  virtual ~Reduction() = default;

  /// Returns the algorithms that it uses, such as "shm+ring".
  const std::string& name() const { return name_; }
  /// Returns the number of elements in a buffer.
  std::size_t count() const { return count_; }
  /// Returns this rank's segment. It may be empty, and several ranks may have the same one.
  Range segment() const { return segment_; }

  /// Collective. Starts a phase on a buffer of `count` elements. A reduce-scatter takes floats, and
  /// leaves partial sums outside this rank's segment. An all-gather takes elements of any size.
  virtual void start(Phase phase, std::span<std::byte> buffer) = 0;
  /// Does what can be done without waiting. Returns true if no phase is in progress any more.
  virtual bool advance() = 0;

 protected:
  /// Returns the bytes of a range of elements in `buffer`, whose own size gives theirs.
  std::span<std::byte> bytes_of(Range elements, std::span<std::byte> buffer) const {
    const std::size_t size = count_ == 0 ? 0 : buffer.size() / count_;
    return buffer.subspan(elements.begin * size, elements.size() * size);
  }

 private:
  std::string name_;
  std::size_t count_;
  Range segment_;
};

/// `ring`, `halving` and `doubling` are described in reduce/schedule.hpp. `automatic` uses shared
/// memory inside a host and one of those three between hosts. `library` is `MPI_Iallreduce`.
enum class Algorithm { automatic, ring, halving, doubling, library };

struct ReduceOptions {
  Algorithm algorithm = Algorithm::automatic;
  /// The precision in which the ring and halving send partial sums. They are always added in fp32.
  Precision wire = Precision::fp32;
};

/// Plans and runs reductions over the ranks of a cluster, which must outlive it.
class Reducer {
 public:
  /// Collective.
  explicit Reducer(const Cluster& cluster, ReduceOptions options = {});

  /// Returns the cluster's ranks, renumbered so that those of one host are neighbours.
  const Communicator& comm() const { return by_host_; }

  /// Collective. Chooses the algorithm for buffers of `count` floats, and allocates what it needs.
  std::unique_ptr<Reduction> plan(std::size_t count);
  /// Collective. Starts one phase of `reduction`, and waits until it is complete.
  void run(Reduction& reduction, Phase phase, std::span<float> values) const;
  /// Collective. Runs both phases, and so replaces each value with its sum over the ranks.
  void all_reduce(Reduction& reduction, std::span<float> values) const;

 private:
  std::unique_ptr<Reduction> by_messages(const Communicator& comm, Algorithm algorithm,
                                         std::size_t count);

  const Cluster& cluster_;
  ReduceOptions options_;
  Communicator by_host_;
  Communicator lane_;
  std::size_t most_lanes_;  // The number of ranks on the smallest host.
  bool shares_memory_;
  int next_tag_ = 0;
};

}  // namespace rondo::comm
