#include "gnn/graph/partition/writer.hpp"

#include <deque>

#include <nlohmann/json.hpp>

#include "gnn/graph/partition/folder.hpp"

namespace rondo::gnn {
namespace {

namespace fs = std::filesystem;

/// The parts' files. An open HDF5 file takes half a megabyte and a descriptor, so they are written
/// one group at a time, and the graph is read once for each group.
class PartWriters {
 public:
  static constexpr std::size_t kGroupSize = 128;

  PartWriters(io::Path folder, std::string graph_digest)
      : folder_(std::move(folder)), graph_digest_(std::move(graph_digest)) {}

  /// Creates the files of the next `count` parts. `begin` and `append` ignore all other parts.
  void open_group(std::size_t count) {
    group_ = Range{0, count}.moved_by(files_.size());
    buffers_.resize(count);
    for (std::size_t part = group_.begin; part < group_.end; ++part) {
      files_.emplace_back(part_path(folder_, part), io::kPartFormat).metadata()["part"] = {
          {"number", part}, {"graph_digest", graph_digest_}};
    }
  }

  /// Starts an array in each part. It has `shape`, but with as many rows as `rows` gives the part.
  void begin(const std::string& array, io::ArrayShape shape, const std::vector<std::size_t>& rows) {
    for (std::size_t part = group_.begin; part < group_.end; ++part) {
      flush(part);
      shape.dimensions.front() = rows[part];
      files_[part].begin(array, shape);
    }
  }

  void append(std::size_t part, std::span<const std::byte> rows) {
    constexpr std::size_t buffer_bytes = 64U << 10U;
    if (!group_.contains(part)) return;
    std::vector<std::byte>& buffer = buffers_[part - group_.begin];
    buffer.insert(buffer.end(), rows.begin(), rows.end());
    if (buffer.size() >= buffer_bytes) flush(part);
  }

  void close_group() {
    for (std::size_t part = group_.begin; part < group_.end; ++part) {
      flush(part);
      digests_.push_back(files_[part].close());
    }
  }

  /// One for each part that has been closed.
  const std::vector<std::string>& digests() const { return digests_; }

  void commit() { std::ranges::for_each(files_, &io::ArrayFileWriter::commit); }

 private:
  void flush(std::size_t part) {
    std::vector<std::byte>& buffer = buffers_[part - group_.begin];
    if (!buffer.empty()) files_[part].append(buffer);
    buffer.clear();
  }

  io::Path folder_;
  std::string graph_digest_;
  std::deque<io::ArrayFileWriter> files_;
  std::vector<std::string> digests_;
  Range group_;
  std::vector<std::vector<std::byte>> buffers_;  // One for each part of the group.
};

void deal_features(GraphFile& file, std::size_t type, const Placement& placement,
                   PartWriters& writers) {
  const std::span<const PartId> parts = placement.parts[type];
  std::vector<std::size_t> rows(placement.ranks.size());
  for (const PartId part : parts) ++rows[part];
  writers.begin(node_array(type, "features"),
                {io::ElementType::float32, {0, file.schema().types[type].features}}, rows);
  file.read_features(type, [&](std::span<const NodeId> nodes, MatrixView<float> features) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      writers.append(parts[nodes[i]], std::as_bytes(std::span(features.row(i), features.columns)));
    }
  });
}

void deal_lists(GraphFile& file, const Graph& graph, std::size_t relation,
                const Placement& placement, PartWriters& writers) {
  const std::span<const PartId> parts = placement.parts[graph.schema.relations[relation].target];
  std::vector<std::size_t> rows(placement.ranks.size());
  for (NodeId node = 0; node < parts.size(); ++node)
    rows[parts[node]] += graph.edges[relation].degree(node);
  writers.begin(edge_array(relation, "sources"), {io::ElementType::uint32, {0}}, rows);
  file.read_lists(relation, graph.edges[relation].offsets,
                  [&](NodeId node, std::span<const NodeId> sources) {
                    writers.append(parts[node], std::as_bytes(sources));
                  });
}

}  // namespace

void write_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                     const std::string& method, const io::Path& folder) {
  const std::size_t parts = placement.ranks.size();
  PartWriters writers(folder, file.digest());
  for (std::size_t first = 0; first < parts; first += PartWriters::kGroupSize) {
    writers.open_group(std::min(PartWriters::kGroupSize, parts - first));
    for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
      if (graph.schema.types[type].features > 0) deal_features(file, type, placement, writers);
    }
    for (std::size_t r = 0; r < graph.edges.size(); ++r)
      deal_lists(file, graph, r, placement, writers);
    writers.close_group();
  }

  io::ArrayFileWriter index(index_path(folder), io::kPartitionFormat);
  index.metadata() = file.source().metadata();
  PartitionInfo{method, file.digest(), writers.digests()}.save(index);
  for (const auto& [name, shape] : file.source().arrays()) {
    if (is_bulk_array(name)) continue;
    index.begin(name, shape);
    file.source().for_each_chunk(name, [&](std::size_t, auto rows) { index.append(rows); });
  }
  for (std::size_t type = 0; type < placement.parts.size(); ++type) {
    index.write(node_array(type, "part"), placement.parts[type], {placement.parts[type].size()});
  }
  index.close();
  const termination::Postponement until_complete;
  writers.commit();
  index.commit();
  for (std::size_t stale = parts; stale < kMaxParts; ++stale) fs::remove(part_path(folder, stale));
}

}  // namespace rondo::gnn
