#include "nn/onnx_builder.hpp"

#include <fmt/format.h>

namespace rondo::nn {

OnnxBuilder::Name OnnxBuilder::node(std::string type, std::vector<Name> inputs,
                                    Attributes attributes) {
  Name output = fmt::format("{}_{}", type, nodes_.size());
  nodes_.push_back({std::move(type), std::move(inputs), output, std::move(attributes)});
  return output;
}

OnnxBuilder::Name OnnxBuilder::constant(const Parameter& parameter) {
  constants_.push_back({parameter.name,
                        parameter.dimensions,
                        {parameter.master.begin(), parameter.master.end()},
                        {}});
  return parameter.name;
}

OnnxBuilder::Name OnnxBuilder::floats(std::vector<float> values) {
  constants_.push_back(
      {fmt::format("floats_{}", constants_.size()), {values.size()}, std::move(values), {}});
  return constants_.back().name;
}

OnnxBuilder::Name OnnxBuilder::integers(const std::vector<std::size_t>& values) {
  constants_.push_back({fmt::format("integers_{}", constants_.size()),
                        {values.size()},
                        {},
                        {values.begin(), values.end()}});
  return constants_.back().name;
}

OnnxBuilder::Name OnnxBuilder::slice(const Name& input, std::size_t axis, Range range,
                                     std::size_t size) {
  if (range.size() == size) return input;
  return node("Slice", {input, integers({range.begin}), integers({range.end}), integers({axis})});
}

OnnxBuilder::Name OnnxBuilder::concatenate(const std::vector<Name>& inputs) {
  return inputs.size() == 1 ? inputs.front() : node("Concat", inputs, {{"axis", 1}});
}

OnnxBuilder::Name OnnxBuilder::reshape(const Name& input, std::vector<std::size_t> dimensions) {
  dimensions.insert(dimensions.begin(), 0);  // ONNX keeps a dimension that is given as 0.
  return node("Reshape", {input, integers(dimensions)});
}

OnnxBuilder::Name OnnxBuilder::transpose(const Name& input) {
  Name output = node("Transpose", {input});
  nodes_.back().permutation = {0, 2, 1};
  return output;
}

OnnxBuilder::Name OnnxBuilder::sum(const Name& input, std::size_t axis) {
  return node("ReduceSum", {input, integers({axis})});
}

}  // namespace rondo::nn
