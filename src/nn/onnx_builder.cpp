#include "nn/onnx_builder.hpp"

#include <fmt/format.h>

namespace rondo::nn {

Diagram::Name Diagram::node(std::string type, std::vector<Name> inputs, Attributes attributes) {
  Name output = fmt::format("{}_{}", type, nodes_.size());
  nodes_.push_back({std::move(type), std::move(inputs), output, std::move(attributes)});
  return output;
}

Diagram::Name Diagram::constant(const Parameter& parameter) {
  constants_.push_back({parameter.name,
                        parameter.dimensions,
                        {parameter.master.begin(), parameter.master.end()},
                        {}});
  return parameter.name;
}

Diagram::Name Diagram::floats(std::vector<float> values) {
  constants_.push_back(
      {fmt::format("floats_{}", constants_.size()), {values.size()}, std::move(values), {}});
  return constants_.back().name;
}

Diagram::Name Diagram::integers(const std::vector<std::size_t>& values) {
  constants_.push_back({fmt::format("integers_{}", constants_.size()),
                        {values.size()},
                        {},
                        {values.begin(), values.end()}});
  return constants_.back().name;
}

Diagram::Name Diagram::slice(const Name& input, std::size_t axis, Range range, std::size_t size) {
  if (range.size() == size) return input;
  return node("Slice", {input, integers({range.begin}), integers({range.end}), integers({axis})});
}

Diagram::Name Diagram::concatenate(const std::vector<Name>& inputs) {
  return inputs.size() == 1 ? inputs.front() : node("Concat", inputs, {{"axis", 1}});
}

Diagram::Name Diagram::transpose(const Name& input) {
  Name output = node("Transpose", {input});
  nodes_.back().permutation = {0, 2, 1};
  return output;
}

Diagram::Name Diagram::sum(const Name& input, std::size_t axis) {
  return node("ReduceSum", {input, integers({axis})});
}

}  // namespace rondo::nn
