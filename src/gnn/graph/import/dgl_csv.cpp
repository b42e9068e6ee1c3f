// Reads DGL's CSVDataset, in which meta.yaml names a table for each node type and each relation.
#include <algorithm>
#include <map>
#include <set>

#include <yaml-cpp/yaml.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kMaxMetaBytes = 256U << 10U;

class DglReader {
 public:
  DglReader(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder)
      : folder_(folder), meta_path_(folder / "meta.yaml"), options_(options), builder_(builder) {}

  void read() {
    const io::File file = io::File::open(meta_path_);
    if (file.size() > kMaxMetaBytes) throw bad_input("{}: is over 256 KiB", meta_path_.string());
    try {
      const YAML::Node meta = YAML::Load(file.read_text(0, file.size()));
      read_settings(meta);
      for (const YAML::Node& entry : list(meta, "node_data")) read_nodes(entry);
      refuse_unused_columns();
      for (const YAML::Node& entry : list(meta, "edge_data")) read_edges(entry);
    } catch (const YAML::Exception& error) {
      throw bad_input("{}: {}", place_of(error.mark), error.msg);
    }
    warn_of_unlisted_tables();
  }

 private:
  std::string place_of(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", meta_path_.string(), std::max(mark.line, 0) + 1);
  }

  YAML::Node list(const YAML::Node& meta, const char* key) const {
    if (meta[key] && meta[key].IsSequence() && meta[key].size() > 0) return meta[key];
    throw bad_input("{}: expected a list called {}", meta_path_.string(), key);
  }

  /// YAML forbids a repeated key, but the parser accepts one and uses the first.
  void refuse_repeated_keys(const YAML::Node& map) const {
    std::set<std::string> keys;
    for (const auto& entry : map) {
      if (keys.insert(entry.first.Scalar()).second) continue;
      throw bad_input("{}: the key {} is given twice", place_of(entry.first.Mark()),
                      quote(entry.first.Scalar()));
    }
  }

  void warn_of_unlisted_tables() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      const io::Path& path = entry.path();
      const bool is_table = path.extension() == ".csv" || path.stem().extension() == ".csv";
      if (!is_table || tables_.contains(path.lexically_normal())) continue;
      log::warning("{} is not read, since neither node_data nor edge_data lists it", path.string());
    }
  }

  void read_settings(const YAML::Node& meta) {
    if (!meta.IsMap()) throw bad_input("{}: expected node_data and edge_data", meta_path_.string());
    refuse_repeated_keys(meta);
    if (const auto version = meta["version"].as<std::string>("1.0.0"); version != "1.0.0") {
      throw bad_input("{}: version {} is unknown", place_of(meta["version"].Mark()),
                      quote(version));
    }
    if (!meta["separator"]) return;
    const std::string separator = replace_all(meta["separator"].as<std::string>(), "\\t", "\t");
    if (separator.size() != 1) {
      throw bad_input("{}: the separator must be one character",
                      place_of(meta["separator"].Mark()));
    }
    separator_ = separator.front();
  }

  Table open_table(const YAML::Node& entry) {
    if (!entry.IsMap() || !entry["file_name"]) {
      throw bad_input("{}: the entry has no file_name", place_of(entry.Mark()));
    }
    refuse_repeated_keys(entry);
    const io::Path path = folder_ / entry["file_name"].as<std::string>();
    tables_.insert(path.lexically_normal());
    return {io::File::open(path), given_header(true, separator_)};
  }

  /// DGL's names for the only type and relation become Rondo's.
  static std::string own_name(const std::string& name) {
    return std::string(name == "_V" ? kOnlyType : name == "_E" ? kOnlyRelation : name);
  }

  void read_nodes(const YAML::Node& entry) {
    Table table = open_table(entry);
    NodeDraft& nodes =
        builder_.add_type(own_name(entry["ntype"].as<std::string>("_V")), place_of(entry.Mark()));
    NodeColumns columns = options_.node_columns;

    columns.id = entry["node_id_field"].as<std::string>("node_id");
    // The tables of a heterograph differ, so an option applies to those that have its column.
    const std::vector<std::string>& header = table.info().column_names;
    const auto is_absent = [&](const std::string& name) {
      const bool is_there =
          name == "none" || std::ranges::count(header, to_lower(name), to_lower) > 0;
      is_used_[name] |= is_there;
      return !is_there;
    };
    for (auto* names : {&columns.labels, &columns.features, &columns.ignored}) {
      std::erase_if(*names, is_absent);
    }
    if (columns.labels.empty() && !options_.node_columns.labels.empty()) columns.labels = {"none"};
    if (!columns.split.empty() && is_absent(columns.split)) columns.split.clear();
    read_node_table(table, options_, columns, Dialect::dgl, nodes);
  }

  void refuse_unused_columns() const {
    for (const auto& [name, is_used] : is_used_) {
      if (is_used) continue;
      throw bad_input("{}: no node table has a column {}", meta_path_.string(), quote(name));
    }
  }

  void read_edges(const YAML::Node& entry) {
    Table table = open_table(entry);
    const std::string place = place_of(entry.Mark());
    std::vector<std::string> names{"_V", "_E", "_V"};
    if (entry["etype"]) names = entry["etype"].as<std::vector<std::string>>();
    if (names.size() != 3)
      throw bad_input("{}: etype must be [source type, relation, target type]", place);
    EdgeDraft& relation =
        builder_.add_relation(builder_.find_type(own_name(names[0]), place), own_name(names[1]),
                              builder_.find_type(own_name(names[2]), place), place);
    read_edge_table(table,
                    {true, entry["src_id_field"].as<std::string>("src_id"),
                     entry["dst_id_field"].as<std::string>("dst_id")},
                    options_.skips_dangling_edges, relation);
  }

  io::Path folder_;
  io::Path meta_path_;
  const ImportOptions& options_;
  GraphBuilder& builder_;
  std::optional<char> separator_;
  std::set<io::Path> tables_;            // Those that have been opened.
  std::map<std::string, bool> is_used_;  // The columns that the options name.
};

}  // namespace

void read_dgl_csv(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder) {
  DglReader(folder, options, builder).read();
}

}  // namespace rondo::gnn
