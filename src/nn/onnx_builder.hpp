// Collects a network's forward pass as ONNX operators and constants of opset 13. It does not depend
// on protobuf; ctr/model/onnx.cpp turns the lists into a file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "nn/op.hpp"

namespace rondo::nn {

class OnnxBuilder {
 public:
  using Name = std::string;
  using Attributes = std::map<std::string, std::int64_t>;

  /// `table_width` is the width of a row of the embedding table.
  explicit OnnxBuilder(std::size_t table_width) : table_width_(table_width) {}

  static constexpr int kOpset = 13;
  // The exporter provides the graph's two inputs, and the rows that the ids have in the embedding
  // table, as [examples × ids × table width].
  static constexpr const char* kIds = "ids";
  static constexpr const char* kFloats = "floats";
  static constexpr const char* kRows = "embeddings";

  struct Node {
    std::string type;
    std::vector<Name> inputs;
    Name output;
    Attributes attributes;
    std::vector<std::int64_t> permutation{};  ///< This becomes the attribute `perm`.
  };

  /// A constant tensor. Either `floats` or `integers` holds its values, and the other is empty.
  struct Constant {
    Name name;
    std::vector<std::size_t> dimensions;
    std::vector<float> floats;
    std::vector<std::int64_t> integers;
  };

  /// Adds an operator. This and the functions below return the name of the tensor that they add.
  Name node(std::string type, std::vector<Name> inputs, Attributes attributes = {});
  Name constant(const Parameter& parameter);
  Name floats(std::vector<float> values);
  Name integers(const std::vector<std::size_t>& values);
  /// Slices an axis that has `size` elements. It adds nothing if `range` covers them all.
  Name slice(const Name& input, std::size_t axis, Range range, std::size_t size);
  Name concatenate(const std::vector<Name>& inputs);
  /// Gives a tensor these dimensions after the first, which counts the examples.
  Name reshape(const Name& input, std::vector<std::size_t> dimensions);
  /// Transposes each example's matrix in a tensor of [examples × rows × columns].
  Name transpose(const Name& input);
  /// Sums over an axis, and keeps that axis with size 1.
  Name sum(const Name& input, std::size_t axis);

  /// Renames the output of the operator that was added last.
  void rename_last(Name name) { nodes_.back().output = std::move(name); }

  /// Returns the name of the tensor that holds `value`. The operation that computes it assigns
  /// this.
  Name& operator[](const Value& value) { return values_[&value]; }

  std::size_t table_width() const { return table_width_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Constant>& constants() const { return constants_; }

 private:
  std::size_t table_width_;
  std::vector<Node> nodes_;
  std::vector<Constant> constants_;
  std::map<const Value*, Name> values_;
};

}  // namespace rondo::nn
