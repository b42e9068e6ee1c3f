// The parts of a graph whose nodes have the user's own ids, as plain tables and DGL keep them.
#pragma once

#include <initializer_list>

#include "gnn/graph/import/draft.hpp"
#include "io/text_table.hpp"

namespace rondo::gnn {

/// A table's columns, by name where it has a header.
class Header {
 public:
  /// If `is_present`, this takes the header from the table.
  Header(io::TextTable& table, bool is_present);

  bool is_present() const { return is_present_; }
  std::size_t size() const { return names_.size(); }
  /// In lower case; empty without a header.
  const std::string& key(std::size_t column) const { return keys_[column]; }
  const std::string& name(std::size_t column) const { return names_[column]; }
  /// Whether the header leaves the column without a name, as pandas does with its index.
  bool is_unnamed(std::size_t column) const;

  /// The column that has the first of these names that there is.
  std::optional<std::size_t> find(std::initializer_list<std::string_view> keys) const;
  /// The column that the user calls `wanted`, in `flag`.
  std::optional<std::size_t> find_chosen(const std::string& wanted) const;
  std::size_t require(const std::string& wanted, std::string_view flag) const;
  /// "column 3 ('age')"
  std::string describe(std::size_t column) const;

 private:
  std::string place_;
  bool is_present_;
  std::vector<std::string> names_;
  std::vector<std::string> keys_;
};

bool is_number(std::string_view cell, char separator);

/// Call this once a table has been read to its end.
void warn_of_empty_rows(const io::TextTable& table);

enum class Dialect {
  plain,
  /// A cell with commas is a vector, numbers are the only labels, and where some columns are called
  /// feat…, the others are no features.
  dgl,
};

void read_node_table(io::TextTable& table, const ImportOptions& options, const NodeColumns& columns,
                     Dialect dialect, NodeDraft& nodes);

/// If the nodes have no ids yet, they are those that the edges name. Otherwise edges to
/// unknown nodes are left out: a few always, and up to half of all with `skips_dangling_edges`.
void read_edge_table(io::TextTable& table, const EdgeColumns& columns, bool skips_dangling_edges,
                     EdgeDraft& relation);

/// Calls `visit(node, place)` for each row of a list, as `read_node_list` reads it.
void for_each_listed_node(const io::Path& path, const NodeType& type, const NameIndex* ids,
                          const std::function<void(NodeId, const Place&)>& visit);

}  // namespace rondo::gnn
