// Collectives on typed values, on errors, and on buffers whose sizes differ between ranks, all
// built on `Communicator` and `Transfers`. Values travel as bytes, so they must be trivially
// copyable.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "comm/transfers.hpp"
#include "core/range.hpp"

namespace rondo::comm {

/// Collective. Runs `work`, which must not communicate. If it throws on any rank, every rank throws
/// the error of the lowest such rank. This is how a local fault ends the job with one message. It
/// is also where the ranks agree to give up what is `stop::Interruptible`.
void together(const Communicator& comm, const std::function<void()>& work);

/// Collective. Runs `work` on rank 0 only. If it throws, every rank does, as in `together`.
void on_root(const Communicator& comm, const std::function<void()>& work);

/// Collective. Throws on all ranks if one of them has been asked to stop and the current work may
/// be abandoned. A long loop calls it from time to time.
void check_for_stop(const Communicator& comm);

/// Collective. Returns the sum of all ranks' `value`, which is a `double` or a `std::uint64_t`.
template <class T>
T sum(const Communicator& comm, T value) {
  comm.sum(std::span(&value, 1));
  return value;
}

/// Collective. Returns the largest of all ranks' `value`. It travels as a `double`, so an integer
/// must be below 2⁵³.
template <class T>
T max(const Communicator& comm, T value) {
  auto wide = static_cast<double>(value);
  comm.max(std::span(&wide, 1));
  return static_cast<T>(wide);
}

/// Collective. Returns the `value` that rank `root` has passed.
template <class T>
T broadcast(const Communicator& comm, T value, int root = 0) {
  comm.broadcast(std::as_writable_bytes(std::span(&value, 1)), root);
  return value;
}

/// Collective. Makes a string or a vector equal to that of rank `root`, in size and contents.
template <class Container>
void broadcast_all(const Communicator& comm, Container& values, int root = 0) {
  values.resize(broadcast(comm, values.size(), root));
  comm.broadcast(std::as_writable_bytes(std::span(values)), root);
}

/// Collective over `world`, of which `group` is a part. Throws on all ranks if some rank's `digest`
/// differs from that of its group's first rank. `make_error` is called on such a rank.
template <class MakeError>
void require_same(const Communicator& world, const Communicator& group, std::uint64_t digest,
                  const MakeError& make_error) {
  const std::uint64_t first = broadcast(group, digest);
  together(world, [&] {
    if (digest != first) throw make_error();
  });
}

/// Collective. Returns each rank's `value`, in rank order.
template <class T>
std::vector<T> all_gather(const Communicator& comm, const T& value) {
  std::vector<T> values(comm.size());
  comm.all_gather(std::as_bytes(std::span(&value, 1)), std::as_writable_bytes(std::span(values)));
  return values;
}

/// Collective. Returns the name of each rank's host, in rank order.
std::vector<std::string> host_names(const Communicator& comm);

/// Cuts a buffer into consecutive pieces, one for each rank, like the counts and displacements of
/// `MPI_Alltoallv`.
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

  /// Collective. Tells each rank how many items it will get, and learns the incoming counts.
  static Routes from_counts(const Communicator& comm, std::span<const std::uint64_t> outgoing);
  /// Does the same with messages to the `targets` and from the `sources` alone. Each of those must
  /// name this rank in turn, and all other counts must be 0.
  static Routes among(Transfers& transfers, std::span<const std::uint64_t> outgoing,
                      std::span<const int> targets, std::span<const int> sources);
};

/// Collective. Starts to send piece r of `source` to rank r, and to receive piece r of `target`
/// from it, like `MPI_Ialltoallv`. The pieces count items of `item_bytes` each.
void start_exchange(Transfers& transfers, const std::byte* source, const Pieces& source_pieces,
                    std::byte* target, const Pieces& target_pieces, std::size_t item_bytes);

/// Collective. Runs `start_exchange` for items of `width` values each, and waits for its end. It
/// keeps calling `meanwhile`, if given, while it waits.
template <class T>
void exchange(Transfers& transfers, const T* source, const Pieces& source_pieces, T* target,
              const Pieces& target_pieces, std::size_t width = 1,
              const std::function<void()>& meanwhile = {}) {
  start_exchange(transfers, reinterpret_cast<const std::byte*>(source), source_pieces,
                 reinterpret_cast<std::byte*>(target), target_pieces, width * sizeof(T));
  transfers.wait(meanwhile);
}

/// Collective. Sends each item to rank `destination(item)`. Returns the items that arrive, ordered
/// by their source rank and then as that rank had them.
template <class T, class Destination>
std::vector<T> route(const Communicator& comm, std::vector<T> items,
                     const Destination& destination) {
  std::vector<std::uint64_t> counts(comm.size());
  for (const T& item : items) ++counts[destination(item)];
  const Routes routes = Routes::from_counts(comm, counts);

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

/// Collective. Calls `consume(bytes)` on rank 0 with each rank's bytes in turn, so that rank 0
/// holds only one rank's at a time. If `consume` throws, every rank does.
void stream_to_root(const Communicator& comm, std::span<const std::byte> mine,
                    const std::function<void(std::span<const std::byte>)>& consume);

/// Collective. Streams each rank's text to rank 0 in the same way.
void stream_to_root(const Communicator& comm, std::string_view mine,
                    const std::function<void(std::string_view)>& consume);

/// Collective. Returns all ranks' values, joined in rank order, like `MPI_Allgatherv`.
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
