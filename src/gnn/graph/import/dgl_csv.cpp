// Reads DGL's CSVDataset, in which meta.yaml names a table for each node type and each relation.
#include <algorithm>
#include <map>
#include <set>

#include <yaml-cpp/yaml.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/edge_sink.hpp"
#include "gnn/graph/import/edge_table.hpp"
#include "gnn/graph/import/table_flags.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kMaxMetaBytes = 256U << 10U;

class DglReader {
 public:
  DglReader(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder)
      : folder_(folder),
        meta_path_(folder / "meta.yaml"),
        options_(options),
        builder_(builder),
        flags_(options) {}

  void read() {
    const io::File file = io::File::open(meta_path_);
    if (file.size() > kMaxMetaBytes) throw bad_input("{}: is over 256 KiB", meta_path_.string());
    try {
      const YAML::Node meta = YAML::Load(file.read_text(0, file.size()));
      read_settings(meta);
      for (const YAML::Node& entry : list(meta, "node_data")) read_nodes(entry);
      flags_.require_used_by_nodes();
      for (const YAML::Node& entry : list(meta, "edge_data")) read_edges(entry);
    } catch (const YAML::Exception& error) {
      throw bad_input("{}: {}", place_of(error.mark), error.msg);
    }
    flags_.require_all_used();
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
    return {{path}, given_header(true, separator_)};
  }

  /// DGL's names for the only type and relation become Rondo's.
  static std::string own_name(const std::string& name) {
    return std::string(name == "_V" ? kOnlyType : name == "_E" ? kOnlyRelation : name);
  }

  /// Makes the table refuse the rows of a second graph. Returns the column that says which graph a
  /// row belongs to, if there is one.
  static std::optional<std::string> require_one_graph(const YAML::Node& entry, Table& table) {
    const auto name = entry["graph_id_field"].as<std::string>("graph_id");
    const std::optional<std::size_t> column = table.find({to_lower(name)});
    if (!column) return std::nullopt;
    table.require_one_value(
        *column, "this DGL dataset has several graphs, and Rondo takes one; import each by itself");
    return name;
  }

  void read_nodes(const YAML::Node& entry) {
    Table table = open_table(entry);
    NodeDraft& nodes =
        builder_.add_type(own_name(entry["ntype"].as<std::string>("_V")), place_of(entry.Mark()));
    NodeColumns columns = flags_.columns_of(table, nodes.type.name);
    columns.id = entry["node_id_field"].as<std::string>("node_id");
    if (const auto graph_id = require_one_graph(entry, table)) columns.ignored.push_back(*graph_id);
    origins_.try_emplace(&nodes, table, table.require(columns.id, "node_id_field"));
    read_node_table(table, columns, Dialect::dgl, nodes);
  }

  void read_edges(const YAML::Node& entry) {
    Table opened = open_table(entry);
    const std::string place = place_of(entry.Mark());
    std::vector<std::string> names{"_V", "_E", "_V"};
    if (entry["etype"]) names = entry["etype"].as<std::vector<std::string>>();
    if (names.size() != 3)
      throw bad_input("{}: etype must be [source type, relation, target type]", place);
    EdgeSink sink(builder_, builder_.find_type(own_name(names[0]), place), own_name(names[1]),
                  builder_.find_type(own_name(names[2]), place), Dialect::dgl);
    const EdgeDraft& relation = sink.draft();
    EdgeColumns columns = flags_.edge_columns_of(opened, {relation.name});
    if (const auto graph_id = require_one_graph(entry, opened))
      columns.rows.ignored.push_back(*graph_id);
    Table& table = sink.open(std::move(opened), std::move(columns), Split::none);
    const auto end_at = [&](NodeDraft* nodes, const char* field, const char* usual) {
      const auto column = entry[field].as<std::string>(usual);
      return EdgeEnd{nodes, &origins_.at(nodes), table.require(column, field)};
    };
    read_edge_table(table,
                    {.ends = {end_at(relation.source, "src_id_field", "src_id"),
                              end_at(relation.target, "dst_id_field", "dst_id")},
                     .has_header = true,
                     .skips_dangling_edges = options_.skips_dangling_edges},
                    sink);
    sink.finish(place);
  }

  io::Path folder_;
  io::Path meta_path_;
  const ImportOptions& options_;
  GraphBuilder& builder_;
  std::optional<char> separator_;
  std::set<io::Path> tables_;  // Those that have been opened.
  FlagMatcher flags_;
  std::map<const NodeDraft*, NodeOrigin> origins_;
};

}  // namespace

void read_dgl_csv(const io::Path& folder, const ImportOptions& options, GraphBuilder& builder) {
  DglReader(folder, options, builder).read();
}

}  // namespace rondo::gnn
