#include "report/sites_section.hpp"

#include <fmt/ranges.h>

namespace rondo::report {
namespace {

/// Longer tables are cut, to keep the page small. The log has all rounds.
constexpr std::size_t kMostStretches = 1000;

/// Joins consecutive entries that have the same sites.
std::vector<Run::Rounds> stretches_of(std::span<const Run::Rounds> all) {
  std::vector<Run::Rounds> stretches;
  for (const Run::Rounds& rounds : all) {
    if (stretches.empty() || stretches.back().sites != rounds.sites ||
        stretches.back().last + 1 != rounds.first) {
      stretches.push_back(rounds);
      continue;
    }
    Run::Rounds& stretch = stretches.back();
    stretch.last = rounds.last;
    stretch.step = rounds.step;
    stretch.sent_bytes += rounds.sent_bytes;
    stretch.received_bytes += rounds.received_bytes;
  }
  return stretches;
}

Html rounds_table(const Run& run) {
  const auto list = [](const std::vector<std::string>& names) {
    return names.empty() ? "–" : shorten(fmt::to_string(fmt::join(names, ", ")), 300);
  };
  Table table{{"Rounds", "Until step", "Took part", "Absent", "Bytes sent", "Bytes received"}};
  double sent = 0;
  double received = 0;
  for (const Run::Rounds& rounds : stretches_of(run.rounds)) {
    sent += rounds.sent_bytes;
    received += rounds.received_bytes;
    if (table.rows.size() == kMostStretches) table.rows.push_back({"…", "", "", "", "", ""});
    if (table.rows.size() > kMostStretches) continue;
    const std::string numbers =
        as_count(rounds.first) + (rounds.last > rounds.first ? "–" + as_count(rounds.last) : "");
    table.rows.push_back({numbers, as_count(rounds.step), list(rounds.sites), list(rounds.absent),
                          as_count(rounds.sent_bytes), as_count(rounds.received_bytes)});
  }
  table.rows.push_back({"All", "", "", "", as_count(sent), as_count(received)});
  return table.html();
}

}  // namespace

Html sites_section(std::span<const Run> runs) {
  Html cards;
  for (const Run& run : runs) {
    if (run.rounds.empty()) continue;
    cards += card(runs.size() > 1 ? "Rounds: " + run.name : "Rounds",
                  "The bytes are those of the site that wrote this log.", rounds_table(run),
                  Width::full);
  }
  return section("Sites", cards);
}

}  // namespace rondo::report
