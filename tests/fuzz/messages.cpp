// Fuzz targets whose input is what sites and their hub send each other.
#include "sync/hub/coordinator.hpp"
#include "sync/sites/layout.hpp"
#include "targets.hpp"

namespace rondo::fuzz {

/// The updates of a round, in each codec.
void run_messages(std::string_view input) {
  static store::ShardedTable narrow(cluster().world, {"narrow", 300, 1}, std::nullopt);
  static store::ShardedTable wide(cluster().world, {"wide", 5, 3}, std::nullopt);
  const sync::Layout layout{40, {&narrow, &wide}};
  const auto bytes = std::as_bytes(std::span(input));
  for (const sync::Codec& codec : sync::codecs()) {
    const sync::RoundKind kind{"exchange", 1,   layout.parts(), std::string(codec.name), 0.5,
                               true,       true};
    const std::vector both(2, sync::Contribution{kind, 0.5, {}, Bytes(bytes.begin(), bytes.end())});
    accepts([&] {
      const sync::LocalUpdate mean = layout.decode(sync::merge_round(both).updates, codec);
      for (std::size_t t = 0; t < mean.tables.size(); ++t)
        mean.tables[t].add_to(*layout.tables[t], 1);
    });
  }
}

/// A hub's conversations. The input is a sequence of records: a byte whose lowest two bits choose a
/// connection, a byte for the length, and a message. An empty message ends its connection, and lets
/// time pass. The hub must never throw, and a site must be able to read all that it sends.
void run_hub(std::string_view input) {
  using sync::hub::Coordinator;
  const test::TempFolder folder;
  sync::hub::Journal journal(folder.path());
  Coordinator hub(journal, 2, 30, [](Coordinator::PeerId, const Bytes& message, bool) {
    wire::decode<sync::hub::ToSite>(message);
  });
  double seconds = 0;
  for (auto rest = std::as_bytes(std::span(input)); rest.size() >= 2;) {
    const Coordinator::PeerId peer = std::to_integer<unsigned>(rest[0]) % 4;
    const auto message =
        rest.subspan(2, std::min(std::to_integer<std::size_t>(rest[1]), rest.size() - 2));
    rest = rest.subspan(2 + message.size());
    accepts([&] { wire::decode<sync::hub::ToSite>(message); });
    if (message.empty()) {
      hub.remove(peer, "it has closed the connection");
      hub.set_time(seconds += 400);
    } else {
      hub.receive(peer, message);
    }
  }
}

}  // namespace rondo::fuzz
