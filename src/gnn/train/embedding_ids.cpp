#include "gnn/train/embedding_ids.hpp"

#include <algorithm>
#include <cstring>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/split.hpp"
#include "gnn/train/compatibility.hpp"

namespace rondo::gnn {
namespace {

constexpr RowId kUnseen = ~RowId{0};

/// Collective. Returns the model's nodes sorted by their hashes on rank 0, and none on the others.
std::vector<HashedNode> trained_nodes(io::ArraySource& model, const NodeType& trained,
                                      std::size_t type, bool is_root) {
  std::vector<HashedNode> nodes;
  const auto add = [&](std::uint64_t hash) {
    nodes.push_back({hash, static_cast<NodeId>(nodes.size())});
  };
  if (trained.ids_digest.empty()) {
    while (is_root && nodes.size() < trained.nodes) add(hash_id(std::to_string(nodes.size())));
  } else {
    model.expect(input_array(type, "ids"), {io::ElementType::uint64, {trained.nodes}});
    model.for_each_chunk(input_array(type, "ids"), [&](std::size_t,
                                                       std::span<const std::byte> bytes) {
      for (std::uint64_t hash = 0; is_root && !bytes.empty(); bytes = bytes.subspan(sizeof hash)) {
        std::memcpy(&hash, bytes.data(), sizeof hash);
        add(hash);
      }
    });
  }
  std::ranges::stable_sort(nodes, {}, &HashedNode::hash);
  return nodes;
}

/// Collective. Returns the model's row for each of the graph's nodes, or `kUnseen`.
std::vector<RowId> find_origins(io::ArraySource& model, const NodeType& trained,
                                const GraphFile& file, std::size_t type) {
  const comm::Communicator& world = file.cluster().world;
  const std::vector<HashedNode> known = trained_nodes(model, trained, type, world.is_root());
  std::vector<RowId> origins;
  comm::on_root(world, [&] {
    file.read_ids(type, [&](NodeId, std::string_view id) {
      const std::uint64_t hash = hash_id(id);
      const auto found = std::ranges::lower_bound(known, hash, {}, &HashedNode::hash);
      origins.push_back(found != known.end() && found->hash == hash ? found->node : kUnseen);
    });
  });
  comm::broadcast_all(world, origins);
  return origins;
}

/// Collective. Every rank sums the rows in the same order, so the result is the same on any number.
std::vector<float> mean_row(io::ArraySource& model, const std::string& array, std::size_t width) {
  std::vector<double> sums(width);
  model.for_each_chunk(array, [&](std::size_t, std::span<const std::byte> bytes) {
    const auto* values = reinterpret_cast<const float*>(bytes.data());
    for (std::size_t i = 0; i < bytes.size() / sizeof(float); ++i)
      sums[i % width] += double{values[i]};
  });
  const auto rows = double(std::max<std::size_t>(model.shape_of(array).rows(), 1));
  std::vector<float> mean(width);
  std::ranges::transform(sums, mean.begin(),
                         [&](double sum) { return static_cast<float>(sum / rows); });
  return mean;
}

}  // namespace

void save_embedding_ids(const GraphFile& file, std::size_t type, io::ArraySink& sink) {
  const NodeType& kind = file.schema().types[type];
  if (kind.ids_digest.empty()) return;
  const io::ArrayShape shape{io::ElementType::uint64, {kind.nodes}};
  sink.begin(input_array(type, "ids"), shape);
  std::vector<std::uint64_t> hashes;
  file.read_ids(type, [&](NodeId node, std::string_view id) {
    hashes.push_back(hash_id(id));
    if (hashes.size() < shape.rows_per_chunk() && node + 1 < kind.nodes) return;
    sink.append(std::as_bytes(std::span(hashes)));
    hashes.clear();
  });
}

void load_embeddings_by_id(io::ArraySource& model, const NodeType& trained, const GraphFile& file,
                           std::size_t type, store::ShardedTable& table) {
  const NodeType& given = file.schema().types[type];
  if (given.nodes == 0) return;
  const std::string array = io::weights_array(table.shape().name);
  model.expect(array, {io::ElementType::float32, {trained.nodes, table.shape().width}});
  if (given.nodes == trained.nodes && given.ids_digest == trained.ids_digest)
    return table.load_weights(model);
  if (!trained.ids_digest.empty() && !model.arrays().contains(input_array(type, "ids"))) {
    throw bad_input(
        "{}: does not fit the model {}: type {} has other nodes, or another order, than it learned "
        "embeddings for, and the model is too old to know their ids; train it again",
        file.name(), model.origin(), quote(given.name));
  }
  std::vector<RowId> origins = find_origins(model, trained, file, type);
  const auto unseen = static_cast<std::size_t>(std::ranges::count(origins, kUnseen));
  std::vector<std::uint32_t> unseen_slots;
  for (std::uint32_t slot = 0; slot < table.own_weights().rows; ++slot) {
    if (origins[table.id_in(slot)] == kUnseen) unseen_slots.push_back(slot);
  }
  std::ranges::replace(origins, kUnseen, RowId{0});
  if (unseen < given.nodes) table.adopt(model, origins, {});
  if (unseen == 0) return;

  const std::vector<float> mean = mean_row(model, array, table.shape().width);
  table.edit_weights([&](MatrixView<float> own) {
    for (const std::uint32_t slot : unseen_slots) std::ranges::copy(mean, own.row(slot));
  });
  log::line(fmt::format(
      "{}{}: the model has not seen {} of the {} of type {}; each gets the mean embedding",
      2 * unseen > given.nodes ? "warning: " : "", file.name(), fmt::group_digits(unseen),
      count_of(given.nodes, "node"), quote(given.name)));
}

}  // namespace rondo::gnn
