// Collects the rows of all tables of one relation, with what each says about its edge besides the
// two ends: a weight, a time, a relation, a split, a label and features.
#pragma once

#include "gnn/graph/import/feature_cells.hpp"
#include "gnn/graph/import/label_reader.hpp"
#include "gnn/graph/import/table_flags.hpp"

namespace rondo::gnn {

class EdgeSink {
 public:
  /// The builder must outlive the sink.
  EdgeSink(GraphBuilder& builder, NodeDraft& source, std::string name, NodeDraft& target,
           Dialect dialect);
  // The readers of labels and features point into it.
  EdgeSink(const EdgeSink&) = delete;
  EdgeSink& operator=(const EdgeSink&) = delete;

  /// Returns the edges so far, of all kinds.
  EdgeDraft& draft() { return *draft_; }

  /// Takes over the next table. Its edges belong to `split`, unless that is `none`.
  Table& open(Table table, EdgeColumns wanted, Split split);
  /// Returns that table's columns that are known to be no end of an edge.
  std::vector<std::size_t> value_columns() const;
  /// Settles the use of the other columns once the ends are known, and logs it. Throws if the
  /// table does not go with the relation's earlier ones.
  void begin(std::array<std::size_t, 2> ends);
  /// Adds the edge of the table's current row.
  void add(Edge edge);
  /// Lets go of the table, unless the rows still need it.
  void close();

  /// Moves the edges into the builder, as one relation or as one for each kind, and adds any rows.
  /// `place` is where the relation is declared.
  void finish(const std::string& place);

 private:
  /// The columns of the open table.
  struct Columns {
    std::optional<std::size_t> weight, time, relation, split;
    std::vector<std::size_t> labels, features;
  };

  bool is_ignored(std::size_t column) const;
  bool keeps_rows() const { return !wanted_.rows.labels.empty() || !wanted_.rows.features.empty(); }
  void find_features(std::array<std::size_t, 2> ends);
  void require_like_earlier_tables() const;
  void begin_rows();
  float read_weight(std::size_t column);
  std::uint32_t read_kind(std::size_t column);
  void add_row(Split split, double time);
  void finish_rows();
  /// Adds a relation for each kind of edge to the builder.
  void divide_by_kind(const std::string& place);

  GraphBuilder& builder_;
  Dialect dialect_;
  std::shared_ptr<EdgeDraft> draft_;
  std::size_t tables_ = 0;
  bool has_kinds_ = false;
  NameIndex kinds_;
  std::array<std::vector<std::uint32_t>, 2> held_out_kinds_;  // For `EdgeDraft::held_out`.
  bool has_split_ = false;

  std::optional<Table> table_;
  EdgeColumns wanted_;
  Split split_ = Split::none;
  Columns columns_;

  // These are set if the rows are kept.
  NodeDraft* rows_ = nullptr;
  std::vector<std::string> header_;
  std::optional<LabelReader> labels_;
  std::optional<FeatureCells> features_;
};

}  // namespace rondo::gnn
