// Reads a folder of NumPy arrays: edges.npy, and any of features.npy, labels.npy, train.npy,
// valid.npy and test.npy.
#include <algorithm>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "gnn/graph/import/numbered.hpp"

namespace rondo::gnn {
namespace {

void warn_of_other_arrays(const io::Path& folder) {
  constexpr std::array known{"edges", "features", "labels", "train", "valid", "val", "test"};
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const io::Path& path = entry.path();
    const bool is_npy = path.extension() == ".npy";
    if (is_npy && std::ranges::count(known, path.stem().string()) > 0) continue;
    if (!is_npy && path.extension() != ".npz" && path.stem().extension() != ".npy") continue;
    log::warning("{} is not read; the names are {}.npy", path.string(), fmt::join(known, ".npy, "));
  }
}

}  // namespace

void read_numpy_folder(const io::Path& folder, const ImportOptions& options,
                       GraphBuilder& builder) {
  const auto open = [&](std::string_view name) {
    const io::Path path = folder / fmt::format("{}.npy", name);
    if (name != "edges" && !exists(path)) return std::unique_ptr<io::NumberRows>();
    return io::open_npy(path, {.holds_pairs = name == "edges", .scratch_dir = builder.scratch_dir});
  };
  warn_of_other_arrays(folder);
  NodeDraft& nodes = builder.add_type(kOnlyType, folder);
  const auto features = open("features");
  const auto labels = open("labels");
  if (features) nodes.set_count(read_features(*features, nodes), features->name());
  if (labels) {
    const std::size_t count = read_labels(*labels, nodes);
    if (!features) nodes.set_count(count, labels->name());
    require_one_row_per_node(*labels, count, nodes);
  }

  const bool is_counted = features || labels;
  if (!is_counted) nodes.type.nodes = kMaxNodes;
  EdgeDraft& relation = builder.add_relation(nodes, kOnlyRelation, nodes, folder);
  read_edges(*open("edges"), relation);
  if (!is_counted) {
    NodeId count = 0;
    relation.edges.for_each_chunk([&](std::span<const Edge> edges) {
      for (const Edge& edge : edges) count = std::max({count, edge.source + 1, edge.target + 1});
    });
    nodes.set_count(count, folder / "edges.npy");
  }

  if (!options.write.split.empty()) return;
  if (exists(folder / "valid.npy") && exists(folder / "val.npy")) {
    throw bad_input("{}: has both valid.npy and val.npy; keep one", folder.string());
  }
  for (const Split split : kSplits) {
    auto rows = open(name_of(split));
    if (!rows && split == Split::valid) rows = open("val");
    if (rows) read_split(*rows, split, nodes);
  }
}

}  // namespace rondo::gnn
