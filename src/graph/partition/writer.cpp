#include "writer.hpp"

#include <deque>

#include <nlohmann/json.hpp>

#include "folder.hpp"

namespace rondo::graph {
namespace {

namespace fs = std::filesystem;

/// The parts' files, with a small buffer for each.
class PartWriters {
 public:
  PartWriters(const io::Path& folder, std::size_t parts, const std::string& graph_digest)
      : buffers_(parts) {
    for (std::size_t part = 0; part < parts; ++part) {
      files_.emplace_back(part_path(folder, part), io::kPartFormat).metadata()["part"] = {
          {"number", part}, {"graph_digest", graph_digest}};
    }
  }

  /// `shape` has the rows of no part yet.
  void begin(const std::string& array, io::ArrayShape shape, const std::vector<std::size_t>& rows) {
    for (std::size_t part = 0; part < files_.size(); ++part) {
      flush(part);
      shape.dimensions.front() = rows[part];
      files_[part].begin(array, shape);
    }
  }

  void append(std::size_t part, std::span<const std::byte> rows) {
    constexpr std::size_t buffer_bytes = 64U << 10U;
    buffers_[part].insert(buffers_[part].end(), rows.begin(), rows.end());
    if (buffers_[part].size() >= buffer_bytes) flush(part);
  }

  /// Returns the digests.
  std::vector<std::string> close() {
    std::vector<std::string> digests;
    for (std::size_t part = 0; part < files_.size(); ++part) {
      flush(part);
      digests.push_back(files_[part].close());
    }
    return digests;
  }

  void commit() { std::ranges::for_each(files_, &io::ArrayFileWriter::commit); }

 private:
  void flush(std::size_t part) {
    if (!buffers_[part].empty()) files_[part].append(buffers_[part]);
    buffers_[part].clear();
  }

  std::deque<io::ArrayFileWriter> files_;
  std::vector<std::vector<std::byte>> buffers_;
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

void check_partition_folder(const io::Path& folder, bool overwrite) {
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) throw bad_input("{}: is a file, not a folder", folder.string());
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name != "index.h5" && !(name.starts_with("part-") && name.ends_with(".h5"))) continue;
    if (!overwrite)
      throw bad_input("{}: holds a partition already; pass --overwrite to replace it",
                      folder.string());
    if (!io::has_format(entry.path(), io::kPartitionFormat) &&
        !io::has_format(entry.path(), io::kPartFormat)) {
      throw bad_input("{}: is no file of a partition, which would replace it; move it away",
                      entry.path().string());
    }
  }
}

void write_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                     const std::string& method, const io::Path& folder) {
  const std::size_t parts = placement.ranks.size();
  PartWriters writers(folder, parts, file.digest());
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type) {
    if (graph.schema.types[type].features > 0) deal_features(file, type, placement, writers);
  }
  for (std::size_t r = 0; r < graph.edges.size(); ++r)
    deal_lists(file, graph, r, placement, writers);

  io::ArrayFileWriter index(index_path(folder), io::kPartitionFormat);
  index.metadata() = file.source().metadata();
  PartitionInfo{method, file.digest(), writers.close()}.save(index);
  for (const auto& [name, shape] : file.source().arrays()) {
    if (is_bulk_array(name)) continue;
    index.begin(name, shape);
    file.source().for_each_chunk(name, [&](std::size_t, auto rows) { index.append(rows); });
  }
  for (std::size_t type = 0; type < placement.parts.size(); ++type) {
    index.write(node_array(type, "part"), placement.parts[type], {placement.parts[type].size()});
  }
  index.close();
  writers.commit();
  index.commit();
  for (std::size_t stale = parts; stale < kMaxParts; ++stale) fs::remove(part_path(folder, stale));
}

}  // namespace rondo::graph
