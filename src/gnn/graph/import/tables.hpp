// What the readers of node tables, edge tables and lists of nodes share. These tables have the
// user's own ids, and may come from any source of the module `table`.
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

  /// Opens files or folders of parts as one table. `hints` help to tell whether a text file has a
  /// header, and what they refer to must outlive the table.
  Table(const std::vector<io::Path>& paths, const io::FormHints& hints,
        bool keeps_empty_rows = false);

  const table::Source::Info& info() const { return source_->info(); }
  const std::string& name() const { return info().name; }
  std::size_t width() const { return keys_.size(); }
  bool has_names() const { return info().has_names(); }
  /// Returns a column's name in lower case, which is empty if the table has no names.
  const std::string& key(std::size_t column) const { return keys_[column]; }
  /// Whether the header leaves the column without a name, as pandas does with its index.
  bool is_unnamed(std::size_t column) const;

  /// Returns the column with the first of these lower-case names that the table has.
  std::optional<std::size_t> find(Names keys) const;
  /// Returns the column that a user gave by name, by position from 1, or as "last".
  std::optional<std::size_t> find_given(const std::string& wanted) const;
  /// Does the same, but throws if there is none. `flag` is where the user gave it.
  std::size_t require(const std::string& wanted, std::string_view flag) const;
  /// Returns text such as "column 3 ('age')".
  std::string describe(std::size_t column) const;

  /// Makes `next` throw, with `problem` as the cause, once the column has a second value.
  void require_one_value(std::size_t column, std::string problem);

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
  struct Constant {
    std::size_t column;
    std::string problem;
    std::optional<std::string> value{};
  };

  std::unique_ptr<table::Source> source_;
  table::Cursor cursor_;
  std::vector<std::string> keys_;
  std::optional<Constant> constant_;
};

/// Returns hints that settle whether there is a header.
io::FormHints given_header(bool has_header, std::optional<char> separator = std::nullopt);

/// Whether any of the cells is one of these lower-case names, in any letter case.
bool has_any(io::Cells cells, Table::Names keys);

enum class Dialect {
  plain,
  /// DGL's rules apply: a cell with commas is a vector, labels are numeric, and if any column's
  /// name starts with feat, only those columns are features.
  dgl,
};

/// Returns the column that has a type's ids by its name: `TYPE_id`, `id` or `node_id`.
std::optional<std::size_t> find_id_column(const Table& table, std::string_view type);

/// The user's `NodeFlags` as they apply to one table, which has every column that is named here.
struct NodeColumns {
  std::string id;
  /// The single entry "none" means no label. Without any entry, the reader looks for one.
  std::vector<std::string> labels;
  std::string label_separator;
  std::string split;
  std::vector<std::string> features;
  std::vector<std::string> ignored;
  std::vector<std::string> kept;
  std::vector<std::string> missing_values;
  bool reads_split = true;  ///< It is false if the split comes from lists, or is drawn.
  std::string time{};
};

/// Returns the split that a cell of the current row names, which is `none` if that is empty.
Split read_split_name(Table& table, std::size_t column, bool is_missing);

void read_node_table(Table& table, const NodeColumns& columns, Dialect dialect, NodeDraft& nodes);

/// Reads the tables and lists that the options name into the builder.
void read_tables(const ImportOptions& options, GraphBuilder& builder);

/// Calls `visit(node, place)` for each row of a list, as `read_node_list` reads it.
void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit);

}  // namespace rondo::gnn
