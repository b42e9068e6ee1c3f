// Applies a model's encodings to the stored rows of a graph, which need not be the one that it was
// trained on. Columns are matched by name, or by position if either side has no names.
#pragma once

#include <unordered_map>
#include <vector>

#include "gnn/graph/features/cell_reader.hpp"

namespace rondo::gnn {

class Encoder {
 public:
  using TokenNumbers = std::unordered_map<std::string_view, std::size_t>;

  /// `columns` are the model's, and `stored` the graph's. If those lack something, this throws an
  /// error whose message can follow the name of the node type.
  Encoder(FeatureColumns columns, const FeatureColumns& stored);
  // The steps point into the columns.
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  const FeatureColumns& columns() const { return columns_; }
  /// Returns where the graph has the model's column with this index, which must be an input.
  const ColumnPlace& place_of(std::size_t column) const { return places_[column]; }
  /// Whether the features are the stored matrix itself.
  bool is_identity() const { return is_identity_; }

  /// Returns the features of these rows, which are in `storage` unless they are the rows' own
  /// numbers. Throws a `BadCell` for a cell that is not of the kind that the model takes.
  MatrixView<float> encode(const StoredRows& rows, Buffer<float>& storage) const;

 private:
  /// Computes the features of one column, or copies those of several that stay as they are.
  struct Step {
    std::size_t column;
    ColumnPlace place;
    Range features;
    bool is_copy;
    TokenNumbers token_numbers{};
  };

  /// These set `places_`, and return for each column whether the graph has gaps in it.
  std::vector<bool> match_columns(const FeatureColumns& stored);
  std::vector<bool> match_matrix(const FeatureColumns& stored);
  void add_step(std::size_t column, bool has_gaps);
  void run(const Step& step, const StoredRows& rows, Range range, MatrixView<float> features) const;

  FeatureColumns columns_;
  std::vector<ColumnPlace> places_;
  std::vector<Step> steps_;
  std::size_t width_ = 0;
  bool is_identity_ = false;
};

}  // namespace rondo::gnn
