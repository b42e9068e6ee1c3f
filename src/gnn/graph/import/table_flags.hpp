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
  std::string one_in(const Table& table, const Owners& owners, bool allows_none = false);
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

/// The user's flags as they apply to one edge table, which has every column that is named here.
struct EdgeColumns {
  std::string weight;  ///< It may be "none". If it is empty, the reader looks for one.
  std::string time;
  std::string relation;
  /// If it has labels or features, the table's rows are kept. Its label may be "none".
  NodeColumns rows;
};

/// Turns the user's flags into each table's `NodeColumns` or `EdgeColumns`.
class FlagMatcher {
 public:
  /// The options must outlive it.
  explicit FlagMatcher(const ImportOptions& options);

  /// Returns hints that recognise a header by the name of the id, or of a column in the flags.
  io::FormHints hints_for(const std::string& type) const;
  /// The result has an id only if a flag names it.
  NodeColumns columns_of(const Table& table, const std::string& type);
  EdgeColumns edge_columns_of(const Table& table, const ColumnFlag::Owners& owners);
  /// Whether a cell of a row that may be an edge table's header is named in a flag for its values.
  bool names_edge_values(io::Cells cells) const;

  /// Throws if no node table has a column that a flag for node tables alone names.
  void require_used_by_nodes() const;
  /// Does the same for the other flags, once the edge tables are known too.
  void require_all_used() const;

 private:
  const ImportOptions& options_;
  ColumnFlag ids_;
  ColumnFlag labels_;
  ColumnFlag splits_;
  ColumnFlag features_;
  ColumnFlag ignored_;
  ColumnFlag kept_;
  ColumnFlag weights_;
  ColumnFlag times_;
  ColumnFlag relations_;
  ColumnFlag edge_labels_;
  ColumnFlag edge_features_;
};

}  // namespace rondo::gnn
