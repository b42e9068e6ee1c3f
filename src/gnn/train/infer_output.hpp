// Turns the rows that `gnn infer` computes into the bytes of its output. That is tab-separated
// lines, or the table that the output's name asks for (docs/graphs.md).
#pragma once

#include <map>

#include "gnn/model/link_scorer.hpp"
#include "gnn/train/commands.hpp"
#include "gnn/train/scores.hpp"
#include "table/table_writer.hpp"

namespace rondo::gnn {

/// One of the node types whose results are written.
struct PrintedType {
  const NodeType* type;          ///< It comes from the model's schema.
  std::string name;              ///< It comes from the graph's.
  std::vector<NodeNames> ids;    ///< Edge rows have those of their sources and of their targets.
  std::span<const NodeId> ends;  ///< For edge rows, this is [rows × 2].
  std::unique_ptr<nn::Objective> objective;  ///< It is null if the type is not predicted.
  std::size_t width;                         ///< The number of logits, or of an embedding's values.

  /// Returns a node's id, or the two ids of an edge row.
  std::vector<std::string> ids_of(NodeId node) const {
    if (ids.size() == 1) return {ids[0][node]};
    return {ids[0][ends[2 * std::size_t{node}]], ids[1][ends[2 * std::size_t{node} + 1]]};
  }
};

class InferOutput {
 public:
  /// `types` are by their index in the schema. Throws if their rows do not fit into one table.
  InferOutput(const InferOptions& options, std::map<std::size_t, PrintedType> types);

  /// Writes embeddings as this scorer uses them.
  void normalize_as(LinkScorer scorer) { scorer_ = std::move(scorer); }

  /// Opens the output, and writes any header. Only one rank calls this.
  std::unique_ptr<table::TableWriter> open() const;
  /// Returns the bytes for the nodes' rows. Several threads may call this at once.
  std::string encode(std::size_t type, std::span<const NodeId> nodes, const Tensor& rows) const;

 private:
  table::OutputColumns table_columns() const;
  void append_line(const PrintedType& printed, NodeId node, const nn::Outputs& outputs,
                   std::size_t row, std::string& bytes) const;
  void append_table_row(const PrintedType& printed, NodeId node, const nn::Outputs& outputs,
                        std::size_t row, std::string& bytes) const;

  Output output_;
  io::Path path_;
  std::map<std::size_t, PrintedType> types_;
  std::optional<table::TableEncoder> encoder_;  // It is absent for lines.
  /// The number that stands for each class in a .npy file of predictions, and otherwise empty.
  std::vector<float> class_numbers_;
  std::optional<LinkScorer> scorer_;
};

}  // namespace rondo::gnn
