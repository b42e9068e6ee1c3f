#include "gnn/graph/partition/folder.hpp"

#include <deque>
#include <numeric>

#include <nlohmann/json.hpp>

#include "gnn/graph/features/columns.hpp"

namespace rondo::gnn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PartitionInfo, method, graph_digest, part_digests)

PartitionInfo PartitionInfo::load(const io::ArraySource& index) {
  PartitionInfo info = index.parse_section(
      "partition", [](const io::Json& json) { return json.get<PartitionInfo>(); });
  if (info.part_digests.empty() || info.part_digests.size() > kMaxParts) {
    throw bad_input("{}: its number of parts is impossible", index.origin());
  }
  return info;
}

std::unique_ptr<io::ArrayFileReader> PartitionInfo::open_part(const io::Path& folder,
                                                              std::size_t part) const {
  auto file = std::make_unique<io::ArrayFileReader>(part_path(folder, part));
  if (file->digest() == part_digests[part]) return file;
  const auto other = std::ranges::find(part_digests, file->digest());
  if (other != part_digests.end()) {
    throw bad_input("{}: holds part {}, not part {}", file->origin(), other - part_digests.begin(),
                    part);
  }
  throw bad_input("{}: is not from the same partition as {}", file->origin(),
                  index_path(folder).string());
}

namespace {

using PartFiles = std::deque<io::ArrayFileWriter>;

/// Writes one array to the files of a group of parts, with a small buffer for each.
class ArraySplitter {
 public:
  /// Starts the array. It has `shape`, except that it has `rows[part]` rows in each part.
  ArraySplitter(PartFiles& files, Range group, const std::string& array, io::ArrayShape shape,
                const std::vector<std::size_t>& rows)
      : files_(files), group_(group), buffers_(group.size()) {
    for (std::size_t part = group.begin; part < group.end; ++part) {
      shape.dimensions.front() = rows[part];
      files[part].begin(array, shape);
    }
  }

  /// Ignores the rows of parts outside the group.
  void append(std::size_t part, std::span<const std::byte> rows) {
    constexpr std::size_t buffer_bytes = 64U << 10U;
    if (!group_.contains(part)) return;
    std::vector<std::byte>& buffer = buffers_[part - group_.begin];
    buffer.insert(buffer.end(), rows.begin(), rows.end());
    if (buffer.size() < buffer_bytes) return;
    files_[part].append(buffer);
    buffer.clear();
  }

  void finish() {
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      if (!buffers_[i].empty()) files_[group_.begin + i].append(buffers_[i]);
    }
  }

 private:
  PartFiles& files_;
  Range group_;
  std::vector<std::vector<std::byte>> buffers_;
};

/// Divides an array among a group of parts. Node i has `lengths[i]` of its rows, or one if there
/// are no lengths.
void split_node_array(io::ArraySource& source, const std::string& name,
                      std::span<const std::uint32_t> lengths, std::span<const PartId> parts,
                      PartFiles& files, Range group) {
  const io::ArrayShape& shape = source.shape_of(name);
  const auto length = [&](std::size_t node) {
    return lengths.empty() ? 1 : std::size_t{lengths[node]};
  };
  std::vector<std::size_t> rows(kMaxParts);
  for (std::size_t node = 0; node < parts.size(); ++node) rows[parts[node]] += length(node);
  if (std::reduce(rows.begin(), rows.end()) != shape.rows()) throw impossible_value(source, name);

  ArraySplitter array(files, group, name, shape, rows);
  std::size_t begun = 0;       // This many nodes have been started.
  std::size_t bytes_left = 0;  // The last of them lacks these.
  source.for_each_chunk(name, [&](std::size_t, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      while (bytes_left == 0) bytes_left = length(begun++) * shape.row_bytes();
      const std::size_t count = std::min(bytes_left, bytes.size());
      array.append(parts[begun - 1], bytes.first(count));
      bytes = bytes.subspan(count);
      bytes_left -= count;
    }
  });
  array.finish();
}

void split_features(GraphFile& file, std::size_t type, std::span<const PartId> parts,
                    PartFiles& files, Range group) {
  io::ArraySource& source = file.source();
  const auto split = [&](std::string_view name, std::span<const std::uint32_t> lengths) {
    split_node_array(source, node_array(type, name), lengths, parts, files, group);
  };
  const auto split_ragged = [&](const RaggedArrays& arrays) {
    split(arrays.lengths, {});
    const auto lengths = source.read_vector<std::uint32_t>(node_array(type, arrays.lengths));
    for (const std::string_view name : arrays.elements) split(name, lengths);
  };
  const RowLayout layout = file.columns(type).layout();
  if (has_sparse_features(source, type)) {
    split_ragged(kSparseArrays);
  } else if (layout.numbers > 0) {
    split("features", {});
  }
  if (layout.texts > 0) split_ragged(kTextArrays);
}

/// Writes the features and the neighbour lists of a group of parts, in one pass over the graph.
void write_parts(GraphFile& file, const Graph& graph, const Placement& placement, PartFiles& files,
                 Range group) {
  for (std::size_t type = 0; type < graph.schema.types.size(); ++type)
    split_features(file, type, placement.parts[type], files, group);
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    const std::span<const PartId> parts = placement.parts[graph.schema.relations[r].target];
    std::vector<std::uint32_t> degrees(parts.size());
    for (NodeId node = 0; node < parts.size(); ++node)
      degrees[node] = static_cast<std::uint32_t>(graph.edges[r].degree(node));
    for (const char* name : {"sources", "weights", "times"}) {
      if (file.source().arrays().contains(edge_array(r, name)))
        split_node_array(file.source(), edge_array(r, name), degrees, parts, files, group);
    }
  }
}

}  // namespace

void write_partition(GraphFile& file, const Graph& graph, const Placement& placement,
                     const std::string& method, const io::Path& folder) {
  // An open HDF5 file takes half a megabyte and a descriptor, so only so many are open at a time.
  constexpr std::size_t group_size = 128;
  const std::size_t parts = placement.ranks.size();
  PartitionInfo info{method, file.digest(), {}};
  PartFiles files;
  while (files.size() < parts) {
    const Range group{files.size(), std::min(parts, files.size() + group_size)};
    for (std::size_t part = group.begin; part < group.end; ++part) {
      files.emplace_back(part_path(folder, part), io::kPartFormat).metadata()["part"] = {
          {"number", part}, {"graph_digest", file.digest()}};
    }
    write_parts(file, graph, placement, files, group);
    for (std::size_t part = group.begin; part < group.end; ++part)
      info.part_digests.push_back(files[part].close());
  }

  io::ArrayFileWriter index(index_path(folder), io::kPartitionFormat);
  index.metadata() = file.source().metadata();
  index.metadata()["partition"] = info;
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
  for (io::ArrayFileWriter& part : files) part.commit();
  index.commit();
  for (std::size_t stale = parts; stale < kMaxParts; ++stale)
    std::filesystem::remove(part_path(folder, stale));
}

}  // namespace rondo::gnn
