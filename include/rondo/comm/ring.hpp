// Ring all-reduce (Patarasuk and Yuan, 2009) on point-to-point messages.
//
// A buffer is cut into one segment a rank. Reduce-scatter passes partial sums round the ring until
// each rank holds the total of its own segment; all-gather passes the finished segments round. Each
// half takes N - 1 hops, and a rank sends (N - 1) / N of the buffer in it, however large N is.
// A segment is summed in one fixed order and then copied, so all ranks end with the same bits.
#pragma once

#include <cstddef>
#include <span>

#include "rondo/comm/transfers.hpp"
#include "rondo/core/buffer.hpp"
#include "rondo/core/range.hpp"

namespace rondo::comm {

/// The part of a buffer's elements that this rank holds between the two halves.
Range own_segment(const Communicator& comm, Range elements);

/// One half at a time, without blocking: `start` it on every rank, then `advance` it between other
/// work. Rings that run at once on one communicator need different tags.
class Ring {
 public:
  explicit Ring(Communicator comm, int tag = 0) : transfers_(std::move(comm)), tag_(tag) {}

  /// Leaves the sum over ranks in this rank's segment, and partial sums in the rest.
  void start_reduce_scatter(std::span<float> values);
  /// Copies each rank's segment to all others.
  void start_all_gather(std::span<std::byte> bytes, std::size_t element_size);

  /// Takes every hop whose data has come. True once the half is complete.
  bool advance();
  void wait();

 private:
  void start(std::span<std::byte> bytes, std::size_t element_size, bool reducing);
  void post_hop();
  void add_incoming();
  /// The segment `distance` ranks behind this rank's own.
  std::span<std::byte> segment(int distance) const;

  Transfers transfers_;
  int tag_;
  std::span<std::byte> bytes_;
  std::size_t element_size_ = 1;
  bool reducing_ = false;
  int hop_ = 0;
  int hops_ = 0;
  Buffer<float> incoming_;
};

// Collective and blocking.
void ring_reduce_scatter(const Communicator& comm, std::span<float> values);
void ring_all_gather(const Communicator& comm, std::span<float> values);
void ring_all_reduce(const Communicator& comm, std::span<float> values);

}  // namespace rondo::comm
