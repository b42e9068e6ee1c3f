#include "comm/collectives.hpp"

#include <array>
#include <exception>
#include <numeric>
#include <optional>

#include "core/buffer.hpp"
#include "core/machine.hpp"
#include "core/stop.hpp"

namespace rondo::comm {

void together(const Communicator& comm, const std::function<void()>& work) {
  std::optional<Error> error;
  try {
    stop::check();
    work();
  } catch (const std::exception& exception) {
    error = as_error(exception);
  }
  // The lowest rank that has failed is the one furthest from the end. Zero means that none has.
  const int distance_from_end = max(comm, error ? comm.size() - comm.rank() : 0);
  if (distance_from_end == 0) return;
  const int reporter = comm.size() - distance_from_end;
  std::string message = error ? error->what() : "";
  std::string host_of_root = machine::host_name();
  broadcast_all(comm, host_of_root);
  // A file may be missing on just one host, so name the host unless it is that of rank 0.
  const std::string place = " on " + machine::host_name();
  if (machine::host_name() != host_of_root && message.find(place) == std::string::npos) {
    message += fmt::format(" (rank {}{})", comm.rank(), place);
  }
  broadcast_all(comm, message, reporter);
  throw Error(broadcast(comm, error ? error->code() : ExitCode::failed, reporter), message);
}

void on_root(const Communicator& comm, const std::function<void()>& work) {
  together(comm, [&] {
    if (comm.is_root()) work();
  });
}

void check_for_stop(const Communicator& comm) {
  together(comm, [] {});
}

std::vector<std::string> host_names(const Communicator& comm) {
  std::array<char, 65> mine{};  // Linux allows 64 bytes in a host name.
  machine::host_name().copy(mine.data(), mine.size() - 1);
  std::vector<std::string> names;
  for (const auto& name : all_gather(comm, mine)) names.emplace_back(name.data());
  return names;
}

Pieces::Pieces(std::span<const std::uint64_t> counts) : starts_(counts.size() + 1) {
  std::partial_sum(counts.begin(), counts.end(), starts_.begin() + 1);
}

Routes Routes::from_counts(const Communicator& comm, std::span<const std::uint64_t> outgoing) {
  std::vector<std::uint64_t> incoming(comm.size());
  comm.all_to_all(outgoing, incoming);
  return {Pieces(outgoing), Pieces(incoming)};
}

Routes Routes::among(Transfers& transfers, std::span<const std::uint64_t> outgoing,
                     std::span<const int> targets, std::span<const int> sources) {
  const int self = transfers.comm().rank();
  std::vector<std::uint64_t> incoming(outgoing.size());
  incoming[self] = outgoing[self];
  for (const int from : sources) {
    if (from != self)
      transfers.receive(std::as_writable_bytes(std::span(&incoming[from], 1)), from);
  }
  for (const int to : targets) {
    if (to != self) transfers.send(std::as_bytes(outgoing.subspan(to, 1)), to);
  }
  transfers.wait();
  return {Pieces(outgoing), Pieces(incoming)};
}

void start_exchange(Transfers& transfers, const std::byte* source, const Pieces& source_pieces,
                    std::byte* target, const Pieces& target_pieces, std::size_t item_bytes) {
  const int self = transfers.comm().rank();
  const int ranks = transfers.comm().size();
  const auto piece = [&](auto* data, Range range) {
    return std::span(data + range.begin * item_bytes, range.size() * item_bytes);
  };
  // Each rank starts with its neighbour, so that they do not all send to rank 0 first.
  for (int offset = 1; offset < ranks; ++offset) {
    const int from = (self + ranks - offset) % ranks;
    const int to = (self + offset) % ranks;
    transfers.receive(piece(target, target_pieces[from]), from);
    transfers.send(piece(source, source_pieces[to]), to);
  }
  std::ranges::copy(piece(source, source_pieces[self]), piece(target, target_pieces[self]).begin());
}

void stream_to_root(const Communicator& comm, std::span<const std::byte> mine,
                    const std::function<void(std::span<const std::byte>)>& consume) {
  const std::vector<std::size_t> sizes = all_gather(comm, mine.size());
  Transfers transfers(comm);
  if (!comm.is_root()) transfers.send(mine, 0);
  transfers.wait();

  std::exception_ptr error;
  Buffer<std::byte> bytes;
  for (int rank = 0; comm.is_root() && rank < comm.size(); ++rank) {
    bytes.reset(rank == 0 ? 0 : sizes[rank]);
    transfers.receive(bytes.span(), rank);
    transfers.wait();
    try {
      if (!error) consume(rank == 0 ? mine : bytes.span());
    } catch (const std::exception&) {
      error = std::current_exception();  // Keep receiving, or the senders would wait for ever.
    }
  }
  together(comm, [&] {
    if (error) std::rethrow_exception(error);
  });
}

void stream_to_root(const Communicator& comm, std::string_view mine,
                    const std::function<void(std::string_view)>& consume) {
  stream_to_root(comm, std::as_bytes(std::span(mine)), [&](std::span<const std::byte> bytes) {
    consume({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  });
}

}  // namespace rondo::comm
