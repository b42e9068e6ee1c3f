// Builds a graph from the tables that `--nodes` and `--edges` name. It first works out the node
// types and relations from the names in front of the tables, and then reads the node tables, the
// edge tables and the lists of the split, in that order.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/column_words.hpp"
#include "gnn/graph/import/edge_sink.hpp"
#include "gnn/graph/import/edge_table.hpp"
#include "gnn/graph/import/table_flags.hpp"
#include "table/sources/frame.hpp"

namespace rondo::gnn {
namespace {

struct EdgeInput {
  io::Path path;
  std::array<std::string, 2> types;
  std::string relation;
  bool is_typed;
  Split split = Split::none;  ///< That of all its edges, if they are held out.
};

/// Says which table holds what. Every name is filled in, also where the user gave none.
struct GraphInputs {
  std::map<std::string, std::vector<io::Path>> nodes;  ///< The tables of each type that has any.
  std::vector<EdgeInput> edges;
  std::set<std::string> types;
  bool has_typed_nodes = false;
};

/// Reports a wrong path at once, and not after the tables before it have been read.
void require_path(const NamedPath& table) {
  std::error_code missing;
  if (std::filesystem::exists(table.path, missing) || table::find_frame(table.path)) return;
  if (table.name.empty()) io::File::open(table.path);
  throw bad_input("{1}: there is no such file or folder, and no {0}={1} either", table.name,
                  table.path.string());
}

std::vector<NamedPath> parse_tables(const std::vector<std::string>& values, std::string_view flag,
                                    std::string_view form) {
  std::vector<NamedPath> tables = parse_named_paths(values);
  std::ranges::for_each(tables, require_path);
  const auto is_bare = [](const NamedPath& table) { return table.name.empty(); };
  const auto bare = std::ranges::find_if(tables, is_bare);
  if (bare == tables.end() || std::ranges::all_of(tables, is_bare)) return tables;
  throw bad_input("{}: other tables have a name in front, so this one needs one too: {} {}={}",
                  bare->path.string(), flag, form, bare->path.string());
}

EdgeInput parse_edge_input(const NamedPath& table, const std::string& only_type) {
  if (table.name.empty())
    return {table.path, {only_type, only_type}, std::string(kOnlyRelation), /*is_typed=*/false};
  const std::vector<std::string_view> parts = split_at(table.name, ":");
  if (parts.size() != 3 || std::ranges::count(parts, "") > 0) {
    throw bad_input("--edges: {} is not SOURCE:RELATION:TARGET, as in user:buys:item={}",
                    quote(table.name), table.path.string());
  }
  return {table.path,
          {std::string(parts[0]), std::string(parts[2])},
          std::string(parts[1]),
          /*is_typed=*/true};
}

/// Throws if a type's name seems mistyped, which would cut its nodes off from their edges.
void check_types(const GraphInputs& inputs) {
  for (const auto& [type, paths] : inputs.nodes) {
    if (inputs.types.contains(type)) continue;
    throw bad_input("{}: no --edges has its type {} as a source or a target; they have {}",
                    paths.front().string(), quote(type), fmt::join(inputs.types, ", "));
  }
  for (const std::string& made : inputs.types) {
    if (inputs.nodes.contains(made)) continue;
    for (const std::string& other : inputs.types) {
      if (other == made || !is_same_noun(made, other)) continue;
      throw bad_input("--edges: {} and {} would be two node types; spell them alike, or less alike",
                      quote(made), quote(other));
    }
  }
}

/// Adds the tables of validation or test edges. One without a name belongs to the only relation.
void add_held_out(const std::vector<std::string>& values, Split split, GraphInputs& inputs) {
  const std::string flag = fmt::format("--{}-edges", name_of(split));
  for (const NamedPath& table : parse_tables(values, flag, "SOURCE:RELATION:TARGET")) {
    EdgeInput input = table.name.empty() ? inputs.edges.front() : parse_edge_input(table, "");
    const auto is_same = [&](const EdgeInput& other) {
      return other.types == input.types && other.relation == input.relation;
    };
    if (table.name.empty() ? !std::ranges::all_of(inputs.edges, is_same)
                           : std::ranges::none_of(inputs.edges, is_same)) {
      throw bad_input("{1}: say which relation of --edges it belongs to, as in {0} {2}:{3}:{4}={1}",
                      flag, table.path.string(), inputs.edges.front().types[0],
                      inputs.edges.front().relation, inputs.edges.front().types[1]);
    }
    // The relation's first table has shown whether the ends are of one kind.
    input.is_typed = true;
    input.path = table.path;
    input.split = split;
    inputs.edges.push_back(std::move(input));
  }
}

GraphInputs plan_inputs(const ImportOptions& options) {
  const auto edges = parse_tables(options.edges, "--edges", "SOURCE:RELATION:TARGET");
  const auto nodes = parse_tables(options.nodes, "--nodes", "TYPE");
  GraphInputs inputs;
  inputs.has_typed_nodes = !nodes.empty() && !nodes.front().name.empty();
  const std::string only_type(inputs.has_typed_nodes ? nodes.front().name : kOnlyType);
  for (const NamedPath& table : edges) {
    const EdgeInput& input = inputs.edges.emplace_back(parse_edge_input(table, only_type));
    inputs.types.insert(input.types.begin(), input.types.end());
  }
  if (!nodes.empty() && !inputs.has_typed_nodes && inputs.types.size() > 1) {
    throw bad_input(
        "{0}: the edges have the node types {1}; say which this is, as in --nodes {2}={0}",
        nodes.front().path.string(), fmt::join(inputs.types, ", "), inputs.edges.front().types[0]);
  }
  for (const NamedPath& table : nodes)
    inputs.nodes[table.name.empty() ? *inputs.types.begin() : table.name].push_back(table.path);
  if (inputs.nodes.size() > 1 && !inputs.edges.front().is_typed) {
    throw bad_input(
        "{0}: there are several node types, so say which it joins: --edges "
        "SOURCE:RELATION:TARGET={0}",
        inputs.edges.front().path.string());
  }
  check_types(inputs);
  add_held_out(options.held_out_edges[0], Split::valid, inputs);
  add_held_out(options.held_out_edges[1], Split::test, inputs);
  return inputs;
}

/// Whether the first id is a word above ids that all have digits, as a column's name would be.
bool starts_with_name(const NameIndex& ids) {
  if (ids.size() < 3 || has_digits(ids[0])) return false;
  for (std::size_t node = 1; node < ids.size(); ++node) {
    if (!has_digits(ids[node])) return false;
  }
  return true;
}

class TableGraphReader {
 public:
  TableGraphReader(const ImportOptions& options, GraphBuilder& builder)
      : options_(options),
        builder_(builder),
        inputs_(plan_inputs(options)),
        flags_(options),
        sources_("--source-column", options.edge_flags.sources),
        targets_("--target-column", options.edge_flags.targets) {
    for (const std::string& type : inputs_.types) builder_.add_type(type, "--edges");
    for (std::size_t i = 0; i < kSplits.size(); ++i)
      lists_[i] = parse_named_paths(options.split_files[i]);
  }

  void read() && {
    read_node_tables();
    for (const EdgeInput& input : inputs_.edges) read_edges(input);
    for (auto& entry : sinks_) entry.second.finish("--edges");
    for (std::size_t i = 0; i < kSplits.size(); ++i) {
      for (const NamedPath& list : lists_[i]) read_list(list, kSplits[i]);
    }
    refuse_empty_lists();
    report_types();
  }

 private:
  NodeDraft& draft_of(const std::string& type) { return builder_.find_type(type, "--edges"); }

  /// Opens all tables before it reads any, so that a mistake in a flag is reported at once.
  void read_node_tables() {
    std::map<std::string, Table> tables;
    std::map<std::string, NodeColumns> columns;
    for (const auto& [type, paths] : inputs_.nodes) {
      const Table& table = tables.try_emplace(type, paths, flags_.hints_for(type)).first->second;
      if (table.width() == 0) throw bad_input("{}: the file holds no node", table.name());
      columns[type] = flags_.columns_of(table, type);
    }
    flags_.require_used_by_nodes();
    for (auto& [type, wanted] : columns) {
      read_nodes(tables.at(type), type, wanted);
      tables.erase(type);
    }
  }

  NodeOrigin find_id(const Table& table, const std::string& type, const std::string& wanted) const {
    if (!wanted.empty()) return {table, table.require(wanted, "--id-column")};
    if (const auto named = find_id_column(table, type)) return {table, *named};
    if (!table.has_names()) return {table, 0};
    // A column without a name is pandas' index, which may or may not be the id.
    const bool is_likely = inputs_.has_typed_nodes
                               ? !table.is_unnamed(0)
                               : ColumnWords(table.info().column_names[0]).is_id();
    if (!is_likely) {
      throw table.error("no column is called {}; name the one with --id-column",
                        inputs_.has_typed_nodes ? type + "_id or id" : "id");
    }
    log::info("{}: the id is {}", table.name(), table.describe(0));
    return {table, 0, /*is_guessed=*/true};
  }

  bool has_list(const std::string& type) const {
    return std::ranges::any_of(lists_, [&](const std::vector<NamedPath>& lists) {
      return std::ranges::any_of(
          lists, [&](const NamedPath& list) { return list.name.empty() || list.name == type; });
    });
  }

  void read_nodes(Table& table, const std::string& type, NodeColumns& columns) {
    NodeDraft& nodes = draft_of(type);
    const NodeOrigin& origin =
        origins_.emplace(type, find_id(table, type, columns.id)).first->second;
    const std::string& key = table.key(origin.id);
    columns.id = key.empty() ? std::to_string(origin.id + 1) : key;
    // Of several types, few have labels, so a last column of text is none by default.
    if (columns.labels.empty() && !table.has_names() && inputs_.types.size() > 1)
      columns.labels = {"none"};
    if (has_list(type)) {
      if (!columns.split.empty())
        throw bad_input("--split-column has no effect with lists of nodes");
      columns.reads_split = false;
    }
    read_node_table(table, columns, Dialect::plain, nodes);
    if (!table.has_names() && !options_.node_flags.has_header &&
        starts_with_name(nodes.ids.value())) {
      throw bad_input("{}: the first row may be a node or a header; say so with --nodes-header",
                      table.name());
    }
  }

  void read_edges(const EdgeInput& input) {
    const auto end_of = [&](const std::string& type) {
      const auto origin = origins_.find(type);
      return EdgeEnd{&draft_of(type), origin == origins_.end() ? nullptr : &origin->second};
    };
    EdgeLayout layout{{end_of(input.types[0]), end_of(input.types[1])},
                      options_.edge_flags.has_header,
                      options_.skips_dangling_edges,
                      input.is_typed};
    const auto is_flagged = [this](io::Cells cells) {
      return sources_.is_named_in(cells) || targets_.is_named_in(cells) ||
             flags_.names_edge_values(cells);
    };
    Table opened({input.path}, edge_table_hints(layout, is_flagged));
    const ColumnFlag::Owners owners{
        input.relation, fmt::format("{}:{}:{}", input.types[0], input.relation, input.types[1])};
    const std::array wanted{sources_.one_in(opened, owners), targets_.one_in(opened, owners)};
    EdgeColumns columns = flags_.edge_columns_of(opened, owners);
    if (&input == &inputs_.edges.back()) {
      sources_.require_used();
      targets_.require_used();
      flags_.require_all_used();
    }
    EdgeSink& sink = sinks_
                         .try_emplace(owners.back(), builder_, *layout.ends[0].nodes,
                                      input.relation, *layout.ends[1].nodes, Dialect::plain)
                         .first->second;
    Table& table = sink.open(std::move(opened), std::move(columns), input.split);
    layout.value_columns = sink.value_columns();
    find_ends(table, wanted, layout);
    read_edge_table(table, layout, sink);
  }

  /// A list without a type is about the only type that has a table, or else that has labels.
  NodeDraft& type_of(const NamedPath& list) {
    if (!list.name.empty()) return builder_.find_type(list.name, list.path);
    std::vector<NodeDraft*> candidates;
    for (NodeDraft& nodes : builder_.types) {
      const bool is_only = origins_.size() == 1 && origins_.contains(nodes.type.name);
      if (is_only || (nodes.type.has_labels() && !nodes.type.holds_edges))
        candidates.push_back(&nodes);
    }
    if (candidates.size() == 1) return *candidates.front();
    throw bad_input("{0}: {1} have labels, so say which type it lists, as in TYPE={0}",
                    list.path.string(), count_of(candidates.size(), "node type"));
  }

  void read_list(const NamedPath& list, Split split) {
    NodeDraft& nodes = type_of(list);
    for_each_listed_node(list.path, nodes.type, &nodes.ids.value(),
                         [&](NodeId node, const Place& place) {
                           nodes.assign(node, split, nodes.is_labelled(node), place);
                         });
  }

  /// A split would be drawn in their place, which is not what the user asked for.
  void refuse_empty_lists() {
    for (const std::vector<NamedPath>& lists : lists_) {
      for (const NamedPath& list : lists) {
        const NodeDraft& nodes = type_of(list);
        if (nodes.type.has_labels() && nodes.split.empty())
          throw bad_input("{}: the file lists no node", list.path.string());
      }
    }
  }

  void report_types() const {
    if (inputs_.types.size() == 1) return;
    for (const NodeDraft& nodes : builder_.types) {
      if (nodes.type.holds_edges) continue;
      const std::string name = quote(nodes.type.name);
      if (nodes.type.nodes == 0) {
        log::warning("type {} has no node", name);
      } else if (!origins_.contains(nodes.type.name)) {
        log::info("type {} has no table, so its nodes are those that the edges name", name);
      }
    }
  }

  const ImportOptions& options_;
  GraphBuilder& builder_;
  const GraphInputs inputs_;
  std::array<std::vector<NamedPath>, 3> lists_;  // In the order of `kSplits`.
  FlagMatcher flags_;
  ColumnFlag sources_;
  ColumnFlag targets_;
  std::map<std::string, NodeOrigin> origins_;
  std::map<std::string, EdgeSink> sinks_;  // The key is SOURCE:RELATION:TARGET.
};

}  // namespace

void read_tables(const ImportOptions& options, GraphBuilder& builder) {
  TableGraphReader(options, builder).read();
}

}  // namespace rondo::gnn
