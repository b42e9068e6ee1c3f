// A network's prediction as a list of ONNX operators of opset 13, for export. It knows no file
// format.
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
  // What the operations take as given.
  static constexpr const char* kIds = "ids";
  static constexpr const char* kFloats = "floats";
  static constexpr const char* kTable = "embedding";

  struct Node {
    std::string type;
    std::vector<Name> inputs;
    Name output;
    Attributes attributes;
    std::vector<std::int64_t> permutation{};  ///< The attribute `perm`.
  };

  /// It has floats or integers.
  struct Constant {
    Name name;
    std::vector<std::size_t> dimensions;
    std::vector<float> floats;
    std::vector<std::int64_t> integers;
  };

  /// These return the name of what they add.
  Name node(std::string type, std::vector<Name> inputs, Attributes attributes = {});
  Name constant(const Parameter& parameter);
  Name floats(std::vector<float> values);
  Name integers(const std::vector<std::size_t>& values);
  /// `size` is that of the axis.
  Name slice(const Name& input, std::size_t axis, Range range, std::size_t size);
  Name concatenate(const std::vector<Name>& inputs);
  /// Of each example's matrix.
  Name transpose(const Name& input);
  /// Over an axis, which stays with size 1.
  Name sum(const Name& input, std::size_t axis);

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
