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

/// Throws if the files in a folder show a layout that is known, but not read.
void refuse_known_layouts(const io::Path& folder) {
  if (!is_directory(folder)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with("_graph_indicator.txt")) {
      throw bad_input("{}: is a TU dataset, which holds several graphs; Rondo takes one graph",
                      folder.string());
    }
    if (name.starts_with("ind.") && name.ends_with(".graph")) {
      throw bad_input(
          "{}: is in Planetoid's layout, whose files are pickles; save the graph as tables",
          folder.string());
    }
  }
}

void read_folder(ImportOptions options, GraphBuilder& builder) {
  const io::Path& folder = options.source;
  const auto announce = [&](std::string_view layout, bool has_columns) {
    refuse_options(!has_columns && options.node_flags != NodeFlags{}, "the column options have",
                   layout);
    const EdgeFlags& edges = options.edge_flags;
    const bool names_weights = !edges.weights.empty() && !options.write.ignores_weights;
    refuse_options(
        !has_columns && (names_weights || !edges.times.empty() || !edges.relations.empty() ||
                         !edges.labels.empty() || !edges.features.empty()),
        "the column options have", layout);
    refuse_options(!exists(folder / "raw") && !options.split_name.empty(), "--split-name has",
                   layout);
    log::info("reading {} as {}", folder.string(), layout);
  };
  if (exists(folder / "meta.yaml")) {
    announce("a DGL CSVDataset", true);
    return read_dgl_csv(folder, options, builder);
  }
  if (exists(folder / "raw")) {
    refuse_known_layouts(folder / "raw");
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
    refuse_known_layouts(folder);
    throw bad_input(
        "{}: holds neither raw/ (OGB), meta.yaml (DGL), edges.npy, nor a .content and a .cites "
        "file (LINQS); for other tables, and folders of parts, use --edges and --nodes",
        folder.string());
  }
  announce("a LINQS folder", false);
  // The layout fixes the columns: every label is one class, whatever its name.
  options.node_flags = {.has_header = false,
                        .labels = {"last"},
                        .label_separator = "\n",
                        .kept = {"last"},
                        .missing_values = {"nan"}};
  options.edge_flags = {false, {"2"}, {"1"}};  // The cited paper comes first.
  options.nodes = {content};
  options.edges = {cites};
  read_tables(options, builder);
}

}  // namespace

std::string import_graph(const ImportOptions& options) {
  check_output(options.write);
  GraphBuilder builder{.scratch_dir = options.write.scratch_folder(),
                       .label_kind = options.label_kind};
  if (const std::size_t budget = options.write.memory_budget; budget > 0)
    builder.budget.emplace(comm::fit_memory_budget(comm::Communicator::alone(), budget));
  if (options.source.empty()) {
    read_tables(options, builder);
  } else if (is_directory(options.source)) {
    read_folder(options, builder);
  } else {
    ImportOptions edge_list = options;
    edge_list.edges = {options.source};
    read_tables(edge_list, builder);
  }
  for (const NodeDraft& nodes : builder.types) {
    if (nodes.type.nodes > 0) return write_graph(builder, options.write);
  }
  const std::vector<std::string>& tables = options.nodes.empty() ? options.edges : options.nodes;
  throw bad_input("{}: holds no node", tables.empty() ? options.source.string() : tables.front());
}

}  // namespace rondo::gnn
