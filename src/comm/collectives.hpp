// Typed collectives, and exchanges in which ranks send different amounts. All are collective.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "comm/transfers.hpp"
#include "core/range.hpp"

namespace rondo::comm {

/// Runs `work`, which must not communicate. If it throws on any rank, every rank throws the error
/// of the lowest such rank. This is how a local fault ends the job with one message. It
/// is also where the ranks agree to give up what is `stop::Abandonable`.
void together(const Communicator& comm, const std::function<void()>& work);

/// `together`, with work for rank 0 alone.
void on_root(const Communicator& comm, const std::function<void()>& work);

/// `together` without work: a place at which a long sweep can be abandoned.
void check_for_stop(const Communicator& comm);

template <class T>
T sum(const Communicator& comm, T value) {
  comm.sum(std::span(&value, 1));
  return value;
}

/// Whole numbers must be below 2⁵³.
template <class T>
T max(const Communicator& comm, T value) {
  auto wide = static_cast<double>(value);
  comm.max(std::span(&wide, 1));
  return static_cast<T>(wide);
}

/// The root's `value`, which is trivially copyable.
template <class T>
T broadcast(const Communicator& comm, T value, int root = 0) {
  comm.broadcast(std::as_writable_bytes(std::span(&value, 1)), root);
  return value;
}

/// Makes a string or a vector equal to the root's.
template <class Container>
void broadcast_all(const Communicator& comm, Container& values, int root = 0) {
  values.resize(broadcast(comm, values.size(), root));
  comm.broadcast(std::as_writable_bytes(std::span(values)), root);
}

/// Each rank's `value`, in rank order.
template <class T>
std::vector<T> all_gather(const Communicator& comm, const T& value) {
  std::vector<T> values(comm.size());
  comm.all_gather(std::as_bytes(std::span(&value, 1)), std::as_writable_bytes(std::span(values)));
  return values;
}

/// The name of each rank's host.
std::vector<std::string> host_names(const Communicator& comm);

/// How a buffer is cut into one consecutive piece a rank.
class Pieces {
 public:
  Pieces() = default;
  explicit Pieces(std::span<const std::uint64_t> counts);

  Range operator[](std::size_t rank) const { return {starts_[rank], starts_[rank + 1]}; }
  std::size_t total() const { return starts_.back(); }

 private:
  std::vector<std::size_t> starts_{0};
};

/// The plan of an all-to-all exchange: how many items go to each rank and come from it.
struct Routes {
  Pieces outgoing;
  Pieces incoming;

  /// Learns the incoming counts from the other ranks.
  static Routes agree(const Communicator& comm, std::span<const std::uint64_t> outgoing_counts);
};

/// Starts to send piece r of `source` to rank r, and to receive piece r of `target` from it.
void start_exchange(Transfers& transfers, const std::byte* source, const Pieces& source_pieces,
                    std::byte* target, const Pieces& target_pieces, std::size_t item_bytes);

/// The same to its end, for items of `width` values each. `meanwhile` is that of `Transfers::wait`.
template <class T>
void exchange(Transfers& transfers, const T* source, const Pieces& source_pieces, T* target,
              const Pieces& target_pieces, std::size_t width = 1,
              const std::function<void()>& meanwhile = {}) {
  start_exchange(transfers, reinterpret_cast<const std::byte*>(source), source_pieces,
                 reinterpret_cast<std::byte*>(target), target_pieces, width * sizeof(T));
  transfers.wait(meanwhile);
}

/// Sends each item to the rank that `destination(item)` names. Returns what came, by source rank.
template <class T, class Destination>
std::vector<T> route(const Communicator& comm, std::vector<T> items,
                     const Destination& destination) {
  std::vector<std::uint64_t> counts(comm.size());
  for (const T& item : items) ++counts[destination(item)];
  const Routes routes = Routes::agree(comm, counts);

  std::vector<T> sorted(items.size());
  std::ranges::fill(counts, 0);
  for (const T& item : items) {
    const std::size_t rank = destination(item);
    sorted[routes.outgoing[rank].begin + counts[rank]++] = item;
  }
  items.resize(routes.incoming.total());
  Transfers transfers(comm);
  exchange(transfers, sorted.data(), routes.outgoing, items.data(), routes.incoming);
  return items;
}

/// Calls `consume(bytes)` on rank 0 with each rank's bytes in turn, so that it holds one at a time.
/// If `consume` throws, every rank does.
void stream_to_root(const Communicator& comm, std::span<const std::byte> mine,
                    const std::function<void(std::span<const std::byte>)>& consume);

/// The same for text.
void stream_to_root(const Communicator& comm, std::string_view mine,
                    const std::function<void(std::string_view)>& consume);

/// All ranks' values, joined in rank order, on every rank.
template <class T>
std::vector<T> concatenate(const Communicator& comm, const std::vector<T>& mine) {
  std::vector<T> all;
  stream_to_root(comm, std::as_bytes(std::span(mine)), [&](std::span<const std::byte> bytes) {
    const std::size_t before = all.size();
    all.resize(before + bytes.size() / sizeof(T));
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(all).subspan(before)).begin());
  });
  broadcast_all(comm, all);
  return all;
}

}  // namespace rondo::comm
