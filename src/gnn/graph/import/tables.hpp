// Reads the parts of a graph whose nodes have the user's own ids: node tables, edge tables and
// lists of nodes. Each may come from any source of the module `table`.
#pragma once

#include <initializer_list>

#include "gnn/graph/import/graph_builder.hpp"
#include "table/source.hpp"

namespace rondo::gnn {

/// A table that is read once, row by row. It finds columns by name, and words errors about its
/// rows.
class Table {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// `hints` help to tell whether a text file has a header.
  Table(io::File file, const io::FormHints& hints, bool keeps_empty_rows = false);

  const table::Source::Info& info() const { return source_->info(); }
  const std::string& name() const { return input_.name; }
  std::size_t width() const { return keys_.size(); }
  bool has_names() const { return info().has_names(); }
  /// Returns a column's name in lower case, which is empty if the table has no names.
  const std::string& key(std::size_t column) const { return keys_[column]; }
  /// Whether the header leaves the column without a name, as pandas does with its index.
  bool is_unnamed(std::size_t column) const;

  /// Returns the column with the first of these lower-case names that the table has.
  std::optional<std::size_t> find(Names keys) const;
  /// Returns the column that the user gave in `flag`: by name, by position from 1, or as "last".
  std::size_t require(const std::string& wanted, std::string_view flag) const;
  /// Returns text such as "column 3 ('age')".
  std::string describe(std::size_t column) const;

  /// Moves to the next row. Returns false at the end, and throws at a malformed row.
  bool next();
  table::Cursor& row() { return cursor_; }
  /// Says where the current row is, or the header if no row has been read.
  std::string place() const { return source_->place(cursor_.record()); }

  template <class... Args>
  Error error(fmt::format_string<Args...> format, Args&&... args) const {
    return bad_input("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  const table::InputFile input_;  // `source_` refers to it, so a table cannot be moved.
  std::unique_ptr<table::Source> source_;
  table::Cursor cursor_;
  std::vector<std::string> keys_;
};

/// Returns hints that settle whether there is a header.
io::FormHints given_header(bool has_header, std::optional<char> separator = std::nullopt);
/// Returns hints that recognise a node table's header by the name of its id or label.
io::FormHints node_table_hints(const NodeColumns& columns);
/// Returns hints that recognise an edge table's header by its names, or because it names no node.
/// The node table, if there is one, must have been read.
io::FormHints edge_table_hints(const EdgeColumns& columns, const NodeDraft& nodes);

/// Whether any of the cells is one of these lower-case names, in any letter case.
bool has_any(io::Cells cells, Table::Names keys);

enum class Dialect {
  plain,
  /// DGL's rules apply: a cell with commas is a vector, labels are numeric, and if any column's
  /// name starts with feat, only those columns are features.
  dgl,
};

void read_node_table(Table& table, const ImportOptions& options, const NodeColumns& columns,
                     Dialect dialect, NodeDraft& nodes);

/// If the nodes have no ids yet, they are those that the edges name. Otherwise edges to
/// unknown nodes are left out: a few always, and up to half of all with `skips_dangling_edges`.
void read_edge_table(Table& table, const EdgeColumns& columns, bool skips_dangling_edges,
                     EdgeDraft& relation);

/// Calls `visit(node, place)` for each row of a list, as `read_node_list` reads it.
void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit);

}  // namespace rondo::gnn
