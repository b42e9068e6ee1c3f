// Reads the folders of the Open Graph Benchmark's node tasks (Hu et al., 2020): text or binary,
// with one node type or several.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/numbered.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

namespace fs = std::filesystem;

/// An array's reader, or null where the array is optional and absent.
using Rows = std::unique_ptr<io::NumberRows>;

constexpr std::string_view kJoint = "___";  // In source___relation___target.

/// The names, without extensions, of the files that hold the graph itself.
const std::set<std::string_view> kEssential{
    "edge", "node-feat", "node-label", "node_feat", "edge_index_dict",
    "data", "train",     "valid",      "val",       "test"};
/// These files repeat what others say, or are a pickled split, which the reader reports itself.
const std::set<std::string_view> kRedundant{"", "edge_reltype", "nodetype-has-label",
                                            "nodetype-has-split", "split_dict"};

/// Returns the file's name up to its first dot, which is empty for a hidden file.
std::string bare_name(const io::Path& path) {
  const std::string name = path.filename();
  return name.substr(0, name.find('.'));
}

/// Opens the folder's files and remembers which were read, so that none is skipped in silence.
class OgbFiles {
 public:
  explicit OgbFiles(io::Path scratch_dir) : scratch_dir_(std::move(scratch_dir)) {}

  /// A text file is STEM.csv.gz, or STEM.csv where someone has unpacked it.
  static bool has_csv(const io::Path& stem) {
    return fs::exists(stem.string() + ".csv") || fs::exists(stem.string() + ".csv.gz");
  }

  /// Returns the path of a text file that the caller is going to read.
  io::Path take_csv(const io::Path& stem) {
    const io::Path plain = stem.string() + ".csv";
    const io::Path packed = stem.string() + ".csv.gz";
    if (exists(plain) && exists(packed)) {
      throw bad_input("{}: lies beside {}, and only one of them can be read; move the other away",
                      plain.string(), packed.filename().string());
    }
    return opened_.try_emplace(exists(plain) ? plain : packed).first->first;
  }

  Rows csv(const io::Path& stem) { return io::open_number_text(take_csv(stem)); }
  Rows optional_csv(const io::Path& stem) { return has_csv(stem) ? csv(stem) : nullptr; }

  Rows npz(const io::Path& path, const std::string& key, bool holds_pairs = false) {
    opened_[path].insert(key);
    return io::open_npy(path, {key, holds_pairs, scratch_dir_});
  }

  Rows optional_npz(const io::Path& path, const std::string& key) {
    if (!exists(path)) return nullptr;
    opened_.try_emplace(path);
    return std::ranges::count(io::npz_keys(path), key) > 0 ? npz(path, key) : nullptr;
  }

  /// Goes through the files and arrays under `folder` that were not read. It throws for one that
  /// holds edges, node features, labels or a split, and warns of any other.
  void check_unread(const io::Path& folder) const {
    // The layout nests two folders deep, and the limit keeps links from leading in circles.
    constexpr int deepest = 2;
    std::set<io::Path> files;
    for (fs::recursive_directory_iterator entry(folder,
                                                fs::directory_options::follow_directory_symlink);
         entry != fs::recursive_directory_iterator(); ++entry) {
      if (entry.depth() == deepest || bare_name(entry->path()).empty())
        entry.disable_recursion_pending();
      if (entry->is_regular_file()) files.insert(entry->path());
    }
    for (const io::Path& path : files) {
      const std::string name = bare_name(path);
      const bool has_usual_ending = path.filename() == name + ".csv" ||
                                    path.filename() == name + ".csv.gz" ||
                                    path.filename() == name + ".npz";
      if (opened_.contains(path)) {
        if (path.extension() == ".npz") check_unread_arrays(path);
      } else if (has_usual_ending && kEssential.contains(name)) {
        throw bad_input(
            "{}: would be left out, since it belongs to no node type, relation or split that the "
            "folder declares; declare or rename it, or move it away",
            path.string());
      } else if (!kRedundant.contains(name)) {
        log::warning("{} is not read", path.string());
      }
    }
  }

 private:
  void check_unread_arrays(const io::Path& path) const {
    for (const std::string& key : io::npz_keys(path)) {
      if (opened_.at(path).contains(key)) continue;
      // Only this file has room for extras. The keys of the others are types or relations.
      if (path.filename() != "data.npz") {
        throw bad_input(
            "{}: its array {} would be left out, since the graph has nothing of that name",
            path.string(), quote(key));
      }
      log::warning("{}: its array {} is not read", path.string(), quote(key));
    }
  }

  io::Path scratch_dir_;
  /// The files that were opened, each with the keys that were read if it is an .npz file.
  std::map<io::Path, std::set<std::string>> opened_;
};

void fill_nodes(NodeDraft& nodes, const Rows& features, const Rows& labels) {
  if (features) require_one_row_per_node(*features, read_features(*features, nodes), nodes);
  if (labels) require_one_row_per_node(*labels, read_labels(*labels, nodes), nodes);
}

void fill_edges(EdgeDraft& relation, const Rows& edges, const Rows& count) {
  read_edges(*edges, relation);
  if (const std::size_t declared = read_count(*count); declared != relation.edges.size()) {
    throw bad_input("{}: has {}, but {} says {}; one of them is truncated or wrong", edges->name(),
                    count_of(relation.edges.size(), "edge"), count->name(), declared);
  }
}

class OgbReader {
 public:
  OgbReader(const io::Path& folder, GraphBuilder& builder)
      : folder_(folder), raw_(folder / "raw"), builder_(builder), files_(builder.scratch_dir) {}

  /// Returns whether the layout is one of those for several node types.
  bool read_graph() {
    const bool has_typed_text = OgbFiles::has_csv(raw_ / "triplet-type-list");
    const bool has_typed_arrays = exists(raw_ / "edge_index_dict.npz");
    if (has_typed_text) {
      read_typed_text();
    } else if (has_typed_arrays) {
      read_typed_arrays();
    } else if (exists(raw_ / "data.npz")) {
      read_arrays();
    } else {
      read_text();
    }
    files_.check_unread(raw_);
    return has_typed_text || has_typed_arrays;
  }

  void read_splits(const std::string& wanted, bool is_typed) {
    const std::optional<io::Path> folder = choose_split(wanted);
    if (!folder) {
      if (is_directory(folder_ / "split")) files_.check_unread(folder_ / "split");
      return;
    }
    bool has_any = false;
    for (NodeDraft& nodes : builder_.types) {
      for (const Split split : kSplits) {
        const io::Path stem = (is_typed ? *folder / nodes.type.name : *folder) / name_of(split);
        const Rows rows = files_.optional_csv(stem);
        if (rows) read_split(*rows, split, nodes);
        has_any |= rows != nullptr;
      }
    }
    files_.check_unread(*folder);
    const io::Path pickle = *folder / "split_dict.pt";
    if (!exists(pickle)) return;
    if (!has_any) {
      throw bad_input(
          "{}: is a pickle, which Rondo does not run; save its lists as train.csv, valid.csv and "
          "test.csv beside it, or draw a split with --split",
          pickle.string());
    }
    log::warning("{} is a pickle, so the split comes from the text files", pickle.string());
  }

 private:
  Rows npz(std::string_view file, const std::string& key, bool holds_pairs = false) {
    return files_.npz(raw_ / file, key, holds_pairs);
  }
  Rows optional_npz(std::string_view file, const std::string& key) {
    return files_.optional_npz(raw_ / file, key);
  }

  NodeDraft& add_counted(std::string_view name, const Rows& count) {
    NodeDraft& nodes = builder_.add_type(name, count->name());
    nodes.set_count(read_count(*count), count->name());
    return nodes;
  }

  EdgeDraft& add_relation(std::span<const std::string_view> triple, const std::string& place) {
    if (triple.size() != 3) throw bad_input("{}: expected a type, a relation and a type", place);
    return builder_.add_relation(builder_.find_type(triple[0], place), triple[1],
                                 builder_.find_type(triple[2], place), place);
  }

  void read_text() {
    NodeDraft& nodes = add_counted(kOnlyType, files_.csv(raw_ / "num-node-list"));
    fill_nodes(nodes, files_.optional_csv(raw_ / "node-feat"),
               files_.optional_csv(raw_ / "node-label"));
    fill_edges(builder_.add_relation(nodes, kOnlyRelation, nodes, raw_), files_.csv(raw_ / "edge"),
               files_.csv(raw_ / "num-edge-list"));
  }

  void read_arrays() {
    NodeDraft& nodes = add_counted(kOnlyType, npz("data.npz", "num_nodes_list"));
    fill_nodes(nodes, optional_npz("data.npz", "node_feat"),
               optional_npz("node-label.npz", "node_label"));
    fill_edges(builder_.add_relation(nodes, kOnlyRelation, nodes, raw_),
               npz("data.npz", "edge_index", true), npz("data.npz", "num_edges_list"));
  }

  void read_typed_text() {
    Table counts({files_.take_csv(raw_ / "num-node-dict")}, given_header(true));
    const std::vector<std::string>& names = counts.info().column_names;
    if (!counts.next()) throw counts.error("expected the types, and below them their counts");
    for (std::size_t i = 0; i < names.size(); ++i) {
      NodeDraft& nodes = builder_.add_type(names[i], counts.name());
      const auto [count, problem] = counts.row().number(i);
      if (!problem.empty() || count < 0 || count > 1e15 || count != std::floor(count)) {
        throw counts.error("{}: {} is no count", counts.describe(i), quote(counts.row().text(i)));
      }
      nodes.set_count(static_cast<std::size_t>(count), counts.place());
      fill_nodes(nodes, files_.optional_csv(raw_ / "node-feat" / names[i] / "node-feat"),
                 files_.optional_csv(raw_ / "node-label" / names[i] / "node-label"));
    }
    if (counts.next()) throw counts.error("there are several graphs, and Rondo takes one");

    Table triples({files_.take_csv(raw_ / "triplet-type-list")}, given_header(false));
    while (triples.next()) {
      std::vector<std::string_view> triple(triples.width());
      for (std::size_t i = 0; i < triple.size(); ++i) triple[i] = triples.row().text(i);
      EdgeDraft& relation = add_relation(triple, triples.place());
      const io::Path folder = raw_ / "relations" / fmt::to_string(fmt::join(triple, kJoint));
      fill_edges(relation, files_.csv(folder / "edge"), files_.csv(folder / "num-edge-list"));
    }
  }

  void read_typed_arrays() {
    for (const std::string& name : io::npz_keys(raw_ / "num_nodes_dict.npz")) {
      fill_nodes(add_counted(name, npz("num_nodes_dict.npz", name)),
                 optional_npz("node_feat.npz", name), optional_npz("node-label.npz", name));
    }
    for (const std::string& key : io::npz_keys(raw_ / "edge_index_dict.npz")) {
      const Rows edges = npz("edge_index_dict.npz", key, true);
      fill_edges(add_relation(split_at(key, kJoint), edges->name()), edges,
                 npz("num_edges_dict.npz", key));
    }
  }

  std::optional<io::Path> choose_split(const std::string& wanted) const {
    const io::Path parent = folder_ / "split";
    std::vector<std::string> names;
    if (is_directory(parent)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
        if (entry.is_directory()) names.push_back(entry.path().filename());
      }
    }
    std::ranges::sort(names);
    if (wanted.empty() && names.empty()) return std::nullopt;
    if (wanted.empty() && names.size() == 1) return parent / names.front();
    if (std::ranges::count(names, wanted) > 0) return parent / wanted;
    throw bad_input("{}: --split-name must be one of the splits here: {}", parent.string(), names);
  }

  io::Path folder_;
  io::Path raw_;
  GraphBuilder& builder_;
  OgbFiles files_;
};

}  // namespace

void read_ogb(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder) {
  OgbReader reader(folder, builder);
  const bool is_typed = reader.read_graph();
  if (options.write.split.empty()) reader.read_splits(options.split_name, is_typed);
}

}  // namespace rondo::gnn
