#include "rondo/comm/ring.hpp"

#include "rondo/core/vectorize.hpp"

namespace rondo::comm {
namespace {

RONDO_VECTORIZED void add(const float* __restrict terms, float* __restrict sums,
                          std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += terms[i];
}

}  // namespace

Range own_segment(const Communicator& comm, Range elements) {
  return elements.share(comm.rank(), comm.size());
}

void Ring::start_reduce_scatter(std::span<float> values) {
  start(std::as_writable_bytes(values), sizeof(float), true);
}

void Ring::start_all_gather(std::span<std::byte> bytes, std::size_t element_size) {
  start(bytes, element_size, false);
}

void Ring::start(std::span<std::byte> bytes, std::size_t element_size, bool reducing) {
  bytes_ = bytes;
  element_size_ = element_size;
  reducing_ = reducing;
  hop_ = 0;
  hops_ = transfers_.comm().size() - 1;
  post_hop();
}

std::span<std::byte> Ring::segment(int distance) const {
  const int ranks = transfers_.comm().size();
  const int owner = (transfers_.comm().rank() + ranks - distance) % ranks;
  const Range range = Range{0, bytes_.size() / element_size_}.share(owner, ranks);
  return bytes_.subspan(range.begin * element_size_, range.size() * element_size_);
}

void Ring::post_hop() {
  if (hop_ == hops_) return;
  const Communicator& comm = transfers_.comm();
  // Each hop sends on what the last one brought. A gather starts with the rank's own segment; a
  // reduction starts one further back, so as to end with it.
  const int distance = reducing_ ? hop_ + 1 : hop_;
  std::span<std::byte> destination = segment(distance + 1);
  if (reducing_) {
    incoming_.reset(destination.size() / sizeof(float));
    destination = std::as_writable_bytes(incoming_.span());
  }
  transfers_.receive(destination, (comm.rank() + comm.size() - 1) % comm.size(), tag_);
  transfers_.send(segment(distance), (comm.rank() + 1) % comm.size(), tag_);
}

void Ring::add_incoming() {
  add(incoming_.data(), reinterpret_cast<float*>(segment(hop_ + 2).data()), incoming_.size());
}

bool Ring::advance() {
  while (hop_ < hops_ && transfers_.done()) {
    if (reducing_) add_incoming();
    ++hop_;
    post_hop();
  }
  return hop_ == hops_;
}

void Ring::wait() {
  while (!advance()) transfers_.wait();
}

void ring_reduce_scatter(const Communicator& comm, std::span<float> values) {
  Ring ring(comm);
  ring.start_reduce_scatter(values);
  ring.wait();
}

void ring_all_gather(const Communicator& comm, std::span<float> values) {
  Ring ring(comm);
  ring.start_all_gather(std::as_writable_bytes(values), sizeof(float));
  ring.wait();
}

void ring_all_reduce(const Communicator& comm, std::span<float> values) {
  ring_reduce_scatter(comm, values);
  ring_all_gather(comm, values);
}

}  // namespace rondo::comm
