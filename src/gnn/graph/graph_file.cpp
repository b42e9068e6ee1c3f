#include "gnn/graph/graph_file.hpp"

#include <cstring>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "gnn/graph/features/encoder.hpp"
#include "gnn/graph/partition/folder.hpp"

namespace rondo::gnn {

namespace {

namespace fs = std::filesystem;

/// Reads the lists of one relation from a graph file or a part, a chunk at a time, and checks them.
class ListReader {
 public:
  /// The file must have `edges` edges, whose sources are below `bound`.
  ListReader(io::ArraySource& file, std::size_t relation, ListLayout layout, std::size_t edges,
             std::size_t bound)
      : file_(file), relation_(relation), layout_(layout), edges_(edges), bound_(bound) {}

  /// Returns the next list, which has this length and is valid until the next call.
  NeighbourList next(std::size_t length) {
    if (next_ + length > held_.end) read_chunk(length);
    const std::size_t first = std::exchange(next_, next_ + length) - held_.begin;
    return {sources_.span().subspan(first, length),
            layout_.has_weights ? weights_.data() + first : nullptr,
            layout_.has_times ? times_.data() + first : nullptr};
  }

 private:
  void read_chunk(std::size_t least) {
    constexpr std::size_t chunk_edges = 1U << 18U;
    held_ = {next_, std::min(edges_, next_ + std::max(chunk_edges, least))};
    read("sources", sources_, [&](NodeId source) { return source < bound_; });
    if (layout_.has_weights)
      read("weights", weights_, [](float weight) { return weight >= 0 && weight <= kMaxWeight; });
    if (layout_.has_times) read("times", times_, [](Time time) { return time < kEndOfTime; });
  }

  template <class T, class IsValid>
  void read(std::string_view name, Buffer<T>& values, const IsValid& is_valid) {
    const std::string array = edge_array(relation_, name);
    file_.expect(array, {io::element_type_of<T>(), {edges_}});
    values.reset(held_.size());
    file_.read_rows(array, held_.begin, std::as_writable_bytes(values.span()));
    if (std::ranges::count_if(values, is_valid) != std::ssize(values))
      throw impossible_value(file_, array);
  }

  io::ArraySource& file_;
  std::size_t relation_;
  ListLayout layout_;
  std::size_t edges_;
  std::size_t bound_;
  std::size_t next_ = 0;
  Range held_;  // The buffers hold these edges.
  Buffer<NodeId> sources_;
  Buffer<float> weights_;
  Buffer<Time> times_;
};

}  // namespace

GraphFile::GraphFile(const comm::Cluster& cluster, const io::Path& path)
    : cluster_(cluster), name_(path.string()) {
  const bool is_folder = comm::broadcast(cluster.world, fs::is_directory(path));
  std::string description;
  comm::on_each_host(cluster, [&] {
    open(path, is_folder);
    description = Schema::load(*file_).to_json().dump();
    digest_ = file_->digest();
  });
  comm::broadcast_all(cluster.world, description);
  comm::broadcast_all(cluster.world, digest_);
  schema_ = Schema::from_json(io::Json::parse(description));
  comm::on_each_host(cluster, [&] {
    if (file_->digest() != digest_) {
      throw bad_input("{}: the file on {} is not the one that rank 0 has", file_->origin(),
                      machine::host_name());
    }
    for (std::size_t type = 0; type < schema_.types.size(); ++type) {
      file_->expect(node_array(type, "split"),
                    {io::ElementType::uint8, {schema_.types[type].nodes}});
    }
    if (is_folder) return;
    for (std::size_t r = 0; r < schema_.relations.size(); ++r) {
      file_->expect(edge_array(r, "sources"),
                    {io::ElementType::uint32, {schema_.relations[r].edges}});
    }
    stores_.push_back({std::nullopt, file_});
  });
  if (is_folder) open_parts(path);
  comm::on_each_host(cluster, [&] { load_columns(); });
}

void GraphFile::load_columns() {
  for (std::size_t type = 0; type < schema_.types.size(); ++type) {
    const std::string array = node_array(type, "columns");
    const FeatureColumns& own = *columns_.emplace_back(std::make_shared<FeatureColumns>(
        FeatureColumns::load(*file_, array, schema_.types[type].features)));
    try {
      encoders_.push_back(std::make_shared<Encoder>(own, own));
    } catch (const Error&) {
      throw impossible_value(*file_, array);
    }
    for (const Store& store : stores_)
      StoredRowReader::check(*store.file, type, own.layout(), nodes_of(store, type).size());
  }
}

void GraphFile::encode_as(std::size_t type, const std::function<FeatureColumns()>& columns) {
  std::size_t features = 0;
  comm::on_each_host(cluster_, [&] {
    const FeatureColumns wanted = columns();
    features = wanted.features();
    // A type without nodes has no columns, and fits any model.
    encoders_[type] =
        std::make_shared<Encoder>(wanted, schema_.types[type].nodes > 0 ? *columns_[type] : wanted);
  });
  schema_.types[type].features = comm::broadcast(cluster_.world, features);
}

void GraphFile::open(const io::Path& path, bool is_folder) {
  if (is_folder && !fs::exists(index_path(path))) {
    throw bad_input(
        "{}: is not a graph file, and holds no index.h5 as a partition would; make a graph file "
        "with `rondo gnn import`",
        name_);
  }
  if (!is_folder && fs::exists(path) && path.extension() != ".h5" &&
      !io::has_format(path, io::kGraphFormat)) {
    throw bad_input("{}: is not a graph file; make one with `rondo gnn import`", name_);
  }
  file_ = std::make_shared<io::ArrayFileReader>(is_folder ? index_path(path) : path);
  const std::string& format = file_->format();
  if (format == (is_folder ? io::kPartitionFormat : io::kGraphFormat).name) return;
  if (!is_folder && (format == io::kPartitionFormat.name || format == io::kPartFormat.name)) {
    throw bad_input("{}: belongs to a partition; name its folder", name_);
  }
  throw bad_input("{}: is a {} file, not a graph", file_->origin(), format);
}

void GraphFile::open_parts(const io::Path& folder) {
  const comm::Communicator& world = cluster_.world;
  PartitionInfo info;
  comm::on_each_host(cluster_, [&] { info = PartitionInfo::load(*file_); });
  comm::broadcast_all(world, digest_ = info.graph_digest);
  const std::size_t parts = comm::broadcast(world, info.part_digests.size());
  const auto ranks = static_cast<std::size_t>(world.size());
  placement_.ranks.resize(parts);
  require_parts_for(ranks);
  if (parts % ranks != 0 && parts < 8 * ranks) {
    log::warning("{} parts do not divide evenly among {} ranks, so some will have more to do",
                 parts, ranks);
  }
  placement_.host = cluster_.host_index;
  placement_.assign(parts, comm::all_gather(world, cluster_.host_index));
  for (std::size_t type = 0; type < schema_.types.size(); ++type) {
    const auto of_nodes = share<PartId>(node_array(type, "part"), {schema_.types[type].nodes});
    require(node_array(type, "part"), [&] {
      return std::ranges::all_of(of_nodes, [&](PartId part) { return part < parts; });
    });
    placement_.parts.push_back(of_nodes);
  }
  comm::on_each_host(cluster_, [&] {
    for (std::size_t part = 0; part < parts; ++part) {
      if (placement_.hosts[part] == placement_.host)
        stores_.push_back({part, info.open_part(folder, part)});
    }
  });
}

void GraphFile::require_parts_for(std::size_t ranks) const {
  if (ranks <= placement_.ranks.size()) return;
  throw bad_input("{}: has {}, too few for {} ranks; use fewer, or partition the graph again",
                  name_, count_of(placement_.ranks.size(), "part"), ranks);
}

std::vector<NodeId> GraphFile::nodes_of(const Store& store, std::size_t type) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < schema_.types[type].nodes; ++node) {
    if (!store.part || placement_.parts[type][node] == store.part) nodes.push_back(node);
  }
  return nodes;
}

const comm::HostMemory& GraphFile::load(const std::string& array, const io::ArrayShape& shape) {
  comm::on_each_host(cluster_, [&] { file_->expect(array, shape); });
  if (shared_.contains(array)) return shared_.at(array);
  const comm::HostMemory& memory =
      shared_.try_emplace(array, cluster_, shape.rows() * shape.row_bytes(), "the graph")
          .first->second;
  comm::on_each_host(cluster_, [&] { file_->read_rows(array, 0, memory.as()); });
  return memory;
}

void GraphFile::read_features(
    std::size_t type, const std::function<void(std::span<const NodeId>, MatrixView<float>)>& visit,
    const std::function<bool()>& is_done) {
  Buffer<float> storage;
  const auto encode = [&](std::span<const NodeId> nodes, const StoredRows& rows) {
    visit(nodes, encoders_[type]->encode(rows, storage));
  };
  read_stored(type, encode, is_done);
}

void GraphFile::read_stored(
    std::size_t type, const std::function<void(std::span<const NodeId>, const StoredRows&)>& visit,
    const std::function<bool()>& is_done) {
  const auto read = [&](const Store& store) {
    const std::vector<NodeId> nodes = nodes_of(store, type);
    const RowLayout layout = columns_[type]->layout();
    const std::size_t width =
        std::max({layout.numbers, 4 * layout.texts, schema_.types[type].features, 1UL});
    const std::size_t step = io::ArrayShape{io::ElementType::float32, {0, width}}.rows_per_chunk();
    StoredRowReader reader(*store.file, type, layout);
    for (std::size_t first = 0; first < nodes.size() && !(is_done && is_done());) {
      const StoredRows rows = reader.next(std::min(step, nodes.size() - first));
      try {
        visit(std::span(nodes).subspan(first, rows.numbers.rows), rows);
      } catch (const BadCell& error) {
        throw bad_input("{}: {} {}: {}: {}", name_, schema_.types[type].name,
                        quote(id_of(type, nodes[first + error.row])), error.column, error.what());
      }
      first += rows.numbers.rows;
    }
  };
  comm::on_each_host(cluster_, [&] { std::ranges::for_each(stores_, read); });
}

std::string GraphFile::id_of(std::size_t type, NodeId node) const {
  std::string id;
  read_ids(type, [&](NodeId other, std::string_view text) {
    if (other == node) id = text;
  });
  return id;
}

const Offsets& GraphFile::offsets(std::size_t relation) {
  if (offsets_.contains(relation)) return offsets_.at(relation);
  const std::string array = edge_array(relation, "offsets");
  const std::size_t rows = schema_.types[schema_.relations[relation].target].nodes;
  comm::on_each_host(cluster_, [&] {
    file_->expect(array, {io::ElementType::uint64, {rows + 1}});
  });
  const std::span<std::uint32_t> low = allocate<std::uint32_t>(rows + 1);
  // They must rise from 0 to the number of edges, with no list longer than `kMaxNodes`.
  require(array, [&] {
    bool holds = true;
    std::uint64_t before = 0;
    file_->for_each_chunk(array, [&](std::size_t row, std::span<const std::byte> bytes) {
      for (std::uint64_t offset = 0; !bytes.empty();
           bytes = bytes.subspan(sizeof offset), before = offset) {
        std::memcpy(&offset, bytes.data(), sizeof offset);
        holds &= offset - before <= (row == 0 ? 0 : kMaxNodes);
        low[row++] = static_cast<std::uint32_t>(offset);
      }
    });
    return holds && before == schema_.relations[relation].edges;
  });
  return offsets_[relation] = Offsets::from_low(low);
}

void GraphFile::read_edges(std::size_t relation, const EdgeVisitor& visit) {
  const Relation& stored = schema_.relations[relation];
  stream_lists(relation, {stored.has_weights, stored.has_times}, visit);
}

void GraphFile::read_lists(std::size_t relation, const ListVisitor& visit) {
  stream_lists(relation, {},
               [&](NodeId node, const NeighbourList& list) { visit(node, list.sources); });
}

void GraphFile::stream_lists(std::size_t relation, ListLayout layout, const EdgeVisitor& visit) {
  const Offsets& lengths = offsets(relation);
  const Relation& ends = schema_.relations[relation];
  const auto read = [&](const Store& store) {
    const std::vector<NodeId> nodes = nodes_of(store, ends.target);
    std::size_t total = 0;
    for (const NodeId node : nodes) total += lengths.length(node);
    ListReader reader(*store.file, relation, layout, total, schema_.types[ends.source].nodes);
    for (const NodeId node : nodes) visit(node, reader.next(lengths.length(node)));
  };
  comm::on_each_host(cluster_, [&] { std::ranges::for_each(stores_, read); });
}

void GraphFile::drop_edge_rows() {
  schema_.relations.resize(schema_.edge_relations());
  schema_.types.resize(schema_.node_types());
  if (placement_.is_partitioned()) placement_.parts.resize(schema_.types.size());
}

void GraphFile::read_ids(std::size_t type,
                         const std::function<void(NodeId, std::string_view)>& visit) const {
  constexpr std::size_t chunk_nodes = 1U << 14U;
  const std::size_t nodes = schema_.types[type].nodes;
  if (schema_.types[type].ids_digest.empty() || nodes == 0) {
    for (NodeId node = 0; node < nodes; ++node) visit(node, std::to_string(node));
    return;
  }
  const std::string offsets_array = node_array(type, "id_offsets");
  const std::string text_array = node_array(type, "id_text");
  const std::size_t text_bytes = file_->shape_of(text_array).rows();
  file_->expect(offsets_array, {io::ElementType::uint64, {nodes + 1}});
  file_->expect(text_array, {io::ElementType::uint8, {text_bytes}});
  for (NodeId node = 0; node < nodes;) {
    std::vector<std::uint64_t> offsets(std::min(chunk_nodes, nodes - node) + 1);
    file_->read_rows(offsets_array, node, std::as_writable_bytes(std::span(offsets)));
    if (!std::ranges::is_sorted(offsets) || offsets.back() > text_bytes)
      throw impossible_value(*file_, offsets_array);
    std::string text(offsets.back() - offsets.front(), '\0');
    file_->read_rows(text_array, offsets.front(), std::as_writable_bytes(std::span(text)));
    for (std::size_t i = 0; i + 1 < offsets.size(); ++i)
      visit(node++, {text.data() + (offsets[i] - offsets.front()), offsets[i + 1] - offsets[i]});
  }
}

void GraphFile::edit_split(std::size_t type, const std::function<void(std::span<Split>)>& edit) {
  const std::span<Split> splits =
      load(node_array(type, "split"), {io::ElementType::uint8, {schema_.types[type].nodes}})
          .as<Split>();
  std::array<std::size_t, 3> sizes{};
  comm::on_each_host(cluster_, [&] {
    edit(splits);
    for (std::size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = std::ranges::count(splits, kSplits[i]);
  });
  schema_.types[type].split_sizes = comm::broadcast(cluster_.world, sizes);
}

void GraphFile::require(const std::string& array, const std::function<bool()>& holds) {
  comm::on_each_host(cluster_, [&] {
    if (!holds()) throw impossible_value(*file_, array);
  });
}

}  // namespace rondo::gnn
