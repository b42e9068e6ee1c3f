// Matches the flags of `gnn import` to several tables. A table may have a name in front of it, as
// in account=accounts.csv, and a column applies to each table that has it, or to the one that it
// names.
#pragma once

#include <string>
#include <vector>

#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

struct NamedPath {
  std::string name;  ///< It is empty if the path stands alone.
  io::Path path;
};

/// Parses values of the form "[NAME=]PATH[,...]". A value that exists as a whole is a path, so that
/// logs/day=2026-03-01 is one. After a comma, a path without a name has the name before it.
std::vector<NamedPath> parse_named_paths(const std::vector<std::string>& values);

/// The columns that one flag lists. It remembers which of them some table had.
class ColumnFlag {
 public:
  /// The names that may qualify a column of a table, such as its type.
  using Owners = std::vector<std::string>;

  ColumnFlag(std::string flag, const std::vector<std::string>& values);

  /// Returns the columns that apply to the table, without their qualifiers. If `allows_none`, the
  /// word "none" applies too.
  std::vector<std::string> all_in(const Table& table, const Owners& owners,
                                  bool allows_none = false);
  /// Returns the one column that applies, or empty text. A qualified one takes precedence.
  std::string one_in(const Table& table, const Owners& owners);
  /// Whether a cell of a row that may be the header is the name of one of the columns.
  bool is_named_in(io::Cells cells) const;
  /// Throws if a column has applied to no table.
  void require_used() const;

 private:
  struct Entry {
    std::string text;
    bool is_used = false;
  };

  /// Returns the entry's column if one of the owners qualifies it.
  static std::optional<std::string> qualified(const Entry& entry, const Owners& owners);

  std::string flag_;
  std::vector<Entry> entries_;
  std::vector<std::string> tables_;  // Those that were searched.
};

/// Turns the user's `NodeFlags` into each node table's `NodeColumns`.
class NodeFlagMatcher {
 public:
  /// The options must outlive it.
  explicit NodeFlagMatcher(const ImportOptions& options);

  /// Returns hints that recognise a header by the name of the id, or of a column in the flags.
  io::FormHints hints_for(const std::string& type) const;
  /// The result has an id only if a flag names it.
  NodeColumns columns_of(const Table& table, const std::string& type);
  /// Lets --ignore-columns name the columns of an edge table too.
  void note_edge_table(const Table& table, const std::string& relation);

  /// Throws if no node table has a column that a flag other than --ignore-columns names.
  void require_used() const;
  /// Does the same for --ignore-columns, once the edge tables are known too.
  void require_ignored_used() const { ignored_.require_used(); }

 private:
  const ImportOptions& options_;
  ColumnFlag ids_;
  ColumnFlag labels_;
  ColumnFlag splits_;
  ColumnFlag features_;
  ColumnFlag ignored_;
  ColumnFlag kept_;
};

}  // namespace rondo::gnn
