#include "gnn/graph/features/drift.hpp"

#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/features/encoder.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kDriftCells = std::size_t{1} << 19U;
constexpr std::size_t kMostDriftWarnings = 20;

/// Whether a graph's own statistics are the model's, as those of its training graph are.
bool have_equal_statistics(const FeatureColumns& trained, const FeatureColumns& stored) {
  return std::ranges::equal(
      trained.all, stored.all, [](const FeatureColumn& a, const FeatureColumn& b) {
        return !a.statistics || (a.name == b.name && b.statistics &&
                                 a.statistics->to_json() == b.statistics->to_json());
      });
}

/// Collective. Returns a row for each sampled node of any host: the node, and then the digests of
/// its cells in the `watched` columns.
std::vector<std::uint64_t> sample_digests(const FeatureColumns& trained,
                                          std::span<const std::size_t> watched, GraphFile& file,
                                          std::size_t type) {
  const std::size_t total = file.schema().types[type].nodes;
  const std::size_t wanted = std::min(kDriftCells / watched.size(), kStatisticsRows);
  // Unless the graph is spread over the hosts, each of them has all nodes.
  const bool takes_part = file.placement().is_spread || file.cluster().world.is_root();
  std::vector<std::uint64_t> digests;
  CellReader reader;
  const auto add_row = [&](const StoredRows& rows, std::size_t row) {
    const Encoder& encoder = file.encoder(type);
    for (const std::size_t i : watched) {
      try {
        digests.push_back(
            reader.digest(encoder.columns().all[i].encoding, rows.cell(row, encoder.place_of(i))));
      } catch (BadCell& error) {
        error.row = row;
        error.column = trained.all[i].describe(i);
        throw;
      }
    }
  };
  const auto add_rows = [&](std::span<const NodeId> nodes, const StoredRows& rows) {
    for (std::size_t row = 0; row < nodes.size(); ++row) {
      if (!is_sampled(nodes[row], wanted, total)) continue;
      digests.push_back(nodes[row]);
      add_row(rows, row);
    }
  };
  file.read_stored(type, add_rows, [&] { return !takes_part; });
  return comm::concatenate(file.cluster().world, digests);
}

}  // namespace

void warn_of_drift(const FeatureColumns& trained, GraphFile& file, std::size_t type) {
  std::vector<std::size_t> watched;
  for (std::size_t i = 0; i < trained.all.size(); ++i) {
    if (trained.all[i].statistics && trained.all[i].encoding.width() > 0) watched.push_back(i);
  }
  const comm::Communicator& world = file.cluster().world;
  if (watched.empty() ||
      comm::broadcast(world, world.is_root() && have_equal_statistics(trained, file.columns(type))))
    return;
  const std::vector<std::uint64_t> sample = sample_digests(trained, watched, file, type);
  if (!world.is_root() || sample.empty()) return;

  const MatrixView<const std::uint64_t> rows{sample.data(), sample.size() / (watched.size() + 1),
                                             watched.size() + 1};
  std::vector<std::size_t> order(rows.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t row) { return rows(row, 0); });
  const std::string of_type =
      file.schema().types.size() > 1 ? " of type " + quote(file.schema().types[type].name) : "";
  std::size_t drifted = 0;
  std::vector<std::uint64_t> digests(rows.rows);
  for (std::size_t k = 0; k < watched.size(); ++k) {
    const FeatureColumn& column = trained.all[watched[k]];
    std::ranges::transform(order, digests.begin(),
                           [&](std::size_t row) { return rows(row, k + 1); });
    const std::string change =
        table::describe_drift(column.statistics.value(), summarize(column.encoding, digests));
    if (!change.empty() && ++drifted <= kMostDriftWarnings)
      log::warning("{}: {}{} {}", file.name(), column.describe(watched[k]), of_type, change);
  }
  if (drifted > kMostDriftWarnings)
    log::warning("{}: {} have drifted too", file.name(),
                 count_of(drifted - kMostDriftWarnings, "more column"));
}

}  // namespace rondo::gnn
