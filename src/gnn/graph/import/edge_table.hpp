// Reads an edge table into a relation. `edge_ends.cpp` finds the columns of the two ends,
// `edge_table.cpp` turns their ids into nodes, and `edge_checks.cpp` looks in the result for the
// mistakes that would silently give a wrong graph.
#pragma once

#include "core/range.hpp"
#include "gnn/graph/import/tables.hpp"

namespace rondo::gnn {

class EdgeSink;

/// Describes the table that a type's nodes came from.
struct NodeOrigin {
  NodeOrigin(const Table& table, std::size_t id_column, bool is_guessed = false);
  /// Stands for nodes whose table is not at hand.
  explicit NodeOrigin(std::string description)
      : name(std::move(description)), keys{"id"}, id(0), is_id_guessed(false) {}

  std::string name;
  std::vector<std::string> keys;  ///< The columns' names in lower case.
  std::size_t id;
  std::string id_description;
  bool is_id_guessed;  ///< Whether the id was taken only for being the first column.
};

/// The source or the target of a table's edges.
struct EdgeEnd {
  NodeDraft* nodes;
  const NodeOrigin* origin;  ///< It is null if the type's nodes are those that edges name.
  std::size_t column = 0;
  bool is_guessed = false;  ///< Whether the column was taken only for being among the first two.
};

struct EdgeLayout {
  std::array<EdgeEnd, 2> ends;
  std::optional<bool> has_header;  ///< It is set if the user or the folder's layout has said so.
  bool skips_dangling_edges = false;
  /// Whether the user has named the types of the ends. Otherwise they are taken to be the same.
  bool is_typed = true;
  std::vector<std::size_t> value_columns{};  ///< These are known to be no end.
};

/// Returns hints that recognise the header by its names, or because it names no node. `is_flagged`
/// says whether a flag names one of the cells as a column. The node tables must have been read, and
/// the layout must last while the table is read.
io::FormHints edge_table_hints(const EdgeLayout& layout, std::function<bool(io::Cells)> is_flagged);

/// Sets the columns of the ends, or asks for them. `wanted` has those that the user gave, or empty
/// text.
void find_ends(const Table& table, const std::array<std::string, 2>& wanted, EdgeLayout& layout);

/// Appends the table's edges to the sink, which has it open. Edges to nodes that a node table lacks
/// are left out: a few always, and up to half of all with `skips_dangling_edges`.
void read_edge_table(Table& table, const EdgeLayout& layout, EdgeSink& sink);

/// What reading one table has found.
struct EdgeCounts {
  Range edges;                           ///< The table's place in the relation's list.
  std::size_t without_id = 0;            ///< The rows that were left out for a null at either end.
  std::size_t dangling = 0;              ///< Those that were left out for an unknown id.
  std::array<std::size_t, 2> unknown{};  ///< The ids of each end that are in no node table.
  std::size_t fit_swapped = 0;   ///< The dangling rows that would fit with their ends swapped.
  std::string first_dangling{};  ///< The place and the cause.
  std::size_t first_dangling_end = 0;
};

/// Throws if the edges suggest that the table was misread, and reports those that were left out.
void check_edges(const Table& table, const EdgeLayout& layout, const EdgeDraft& relation,
                 const EdgeCounts& counts);

/// Returns the error that asks which columns are the ends. `doubt` says why.
Error ask_for_ends(const Table& table, std::string_view doubt);
/// Whether a column after the ends has a name that could be an end's.
bool has_other_ids(const Table& table, const EdgeLayout& layout);
/// Whether a wrong column would show, because the end's node table has ids that are not numbers.
bool is_verifiable(const EdgeEnd& end);

}  // namespace rondo::gnn
