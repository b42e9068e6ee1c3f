// Recognises the layout of the input from the files that it has, and calls the reader for that
// layout.
#include "gnn/graph/import/import.hpp"

#include <filesystem>

#include "comm/memory_limit.hpp"
#include "core/log.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

namespace fs = std::filesystem;

void read_tables(const io::Path& edges, const io::Path& nodes, const ImportOptions& options,
                 GraphBuilder& builder) {
  NodeDraft& only = builder.add_type(kOnlyType, edges);
  // The edges are opened first, so that a wrong path is reported at once.
  io::File edge_file = io::File::open(edges);
  if (!nodes.empty()) {
    Table node_table(io::File::open(nodes), node_table_hints(options.node_columns));
    read_node_table(node_table, options, options.node_columns, Dialect::plain, only);
  }
  Table edge_table(std::move(edge_file), edge_table_hints(options.edge_columns, only));
  read_edge_table(edge_table, options.edge_columns, options.skips_dangling_edges,
                  builder.add_relation(only, kOnlyRelation, only, edges));
  for (std::size_t i = 0; i < kSplits.size(); ++i) {
    if (options.split_files[i].empty()) continue;
    for_each_listed_node(options.split_files[i], only.type, &only.ids.value(),
                         [&](NodeId node, const Place& place) {
                           only.assign(node, kSplits[i], only.is_labelled(node), place);
                         });
  }
}

/// Returns the folder's file with this extension, compressed or not, if it has exactly one.
io::Path only_file(const io::Path& folder, std::string_view extension) {
  std::vector<io::Path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const io::Path& path = entry.path();
    if (path.extension() == extension || path.stem().extension() == extension)
      found.push_back(path);
  }
  return found.size() == 1 ? found.front() : io::Path();
}

void refuse_options(bool are_given, std::string_view which, std::string_view layout) {
  if (are_given) throw bad_input("{} no effect on {}", which, layout);
}

void read_folder(ImportOptions options, GraphBuilder& builder) {
  const io::Path& folder = options.source;
  const auto announce = [&](std::string_view layout, bool has_columns) {
    const NodeColumns& columns = options.node_columns;
    refuse_options(!has_columns && columns != NodeColumns{}, "the column options have", layout);
    refuse_options(!exists(folder / "raw") && !options.split_name.empty(), "--split-name has",
                   layout);
    log::info("reading {} as {}", folder.string(), layout);
  };
  if (exists(folder / "meta.yaml")) {
    announce("a DGL CSVDataset", true);
    return read_dgl_csv(folder, options, builder);
  }
  if (exists(folder / "raw")) {
    announce("an OGB folder", false);
    return read_ogb(folder, options, builder);
  }
  if (exists(folder / "edges.npy")) {
    announce("a NumPy folder", false);
    return read_numpy_folder(folder, options, builder);
  }
  const io::Path content = only_file(folder, ".content");
  const io::Path cites = only_file(folder, ".cites");
  if (content.empty() || cites.empty()) {
    throw bad_input(
        "{}: holds neither raw/ (OGB), meta.yaml (DGL), edges.npy, nor a .content and a .cites "
        "file (LINQS); for other tables, use --edges and --nodes",
        folder.string());
  }
  announce("a LINQS folder", false);
  // The layout fixes the columns: every label is one class, whatever its name.
  options.node_columns = {
      .has_header = false, .labels = {"last"}, .label_separator = "\n", .missing_values = {"nan"}};
  options.edge_columns = {false, "2", "1"};  // The cited paper comes first.
  read_tables(cites, content, options, builder);
}

}  // namespace

std::string import_graph(const ImportOptions& options) {
  check_output(options.write);
  GraphBuilder builder{options.write.scratch_folder()};
  if (const std::size_t budget = options.write.memory_budget; budget > 0)
    builder.budget.emplace(comm::fit_memory_budget(comm::Communicator::alone(), budget));
  if (options.source.empty()) {
    read_tables(options.edges, options.nodes, options, builder);
  } else if (is_directory(options.source)) {
    read_folder(options, builder);
  } else {
    read_tables(options.source, {}, options, builder);
  }
  for (const NodeDraft& nodes : builder.types) {
    if (nodes.type.nodes > 0) return write_graph(builder, options.write);
  }
  throw bad_input("{}: holds no node",
                  (options.source.empty() ? options.edges : options.source).string());
}

}  // namespace rondo::gnn
