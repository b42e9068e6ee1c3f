#include "ctr/model/onnx.hpp"

#include <nlohmann/json.hpp>
#include <onnx/onnx_pb.h>

#include "core/error.hpp"
#include "ctr/model/frozen_model.hpp"
#include "io/text_output.hpp"
#include "nn/onnx_builder.hpp"

namespace rondo::ctr {
namespace {

using nn::OnnxBuilder;
using onnx::TensorProto;

constexpr int kIrVersion = 7;
constexpr const char* kScalesName = "embedding_scales";
constexpr std::size_t kMostTableBytes = std::size_t{1} << 30U;
constexpr std::size_t kMostLayerBytes = std::size_t{1} << 29U;

void set_entry(onnx::StringStringEntryProto& entry, const std::string& key,
               const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

void add_node(onnx::GraphProto& graph, const OnnxBuilder::Node& node) {
  onnx::NodeProto& message = *graph.add_node();
  // ONNX Runtime 1.19 names fused nodes after these, and refuses two of one name.
  message.set_name(node.output);
  message.set_op_type(node.type);
  message.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  message.add_output(node.output);
  const auto add_attribute = [&](const std::string& name,
                                 onnx::AttributeProto::AttributeType type) {
    onnx::AttributeProto* attribute = message.add_attribute();
    attribute->set_name(name);
    attribute->set_type(type);
    return attribute;
  };
  for (const auto& [name, value] : node.attributes)
    add_attribute(name, onnx::AttributeProto::INT)->set_i(value);
  if (node.permutation.empty()) return;
  add_attribute("perm", onnx::AttributeProto::INTS)
      ->mutable_ints()
      ->Add(node.permutation.begin(), node.permutation.end());
}

TensorProto& add_tensor(onnx::GraphProto& graph, const std::string& name,
                        TensorProto::DataType type, std::span<const std::size_t> dimensions) {
  TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type);
  for (const std::size_t size : dimensions) tensor.add_dims(static_cast<std::int64_t>(size));
  return tensor;
}

void add_constant(onnx::GraphProto& graph, const OnnxBuilder::Constant& constant) {
  const auto type = constant.floats.empty() ? TensorProto::INT64 : TensorProto::FLOAT;
  TensorProto& tensor = add_tensor(graph, constant.name, type, constant.dimensions);
  tensor.mutable_float_data()->Add(constant.floats.begin(), constant.floats.end());
  tensor.mutable_int64_data()->Add(constant.integers.begin(), constant.integers.end());
}

/// Describes an input or output of the graph as a matrix with any number of rows.
void describe_matrix(onnx::ValueInfoProto& info, const std::string& name,
                     TensorProto::DataType type, std::size_t columns) {
  info.set_name(name);
  onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  tensor.mutable_shape()->add_dim()->set_dim_param("rows");
  tensor.mutable_shape()->add_dim()->set_dim_value(static_cast<std::int64_t>(columns));
}

/// Adds the operators that look the ids up in the table. The last one gives the rows.
void look_up_rows(OnnxBuilder& builder, bool is_quantized) {
  const auto stored = builder.node("Gather", {kTableName, OnnxBuilder::kIds});
  if (!is_quantized) return;
  const auto codes = builder.node("Cast", {stored}, {{"to", TensorProto::FLOAT}});
  const auto blocks =
      builder.node("Div", {OnnxBuilder::kIds, builder.integers({QuantizedTable::kBlockRows})});
  builder.node("Mul", {builder.node("Sub", {codes, builder.floats({QuantizedTable::kZero})}),
                       builder.node("Gather", {kScalesName, blocks})});
}

/// Adds the operators that turn the logits into predictions. The last one gives those.
void predict(OnnxBuilder& builder, const OnnxBuilder::Name& logits, const nn::Targets& targets) {
  std::vector<OnnxBuilder::Name> parts;
  for (const nn::Targets::Entry& target : targets.entries()) {
    auto part = builder.node(target.objective->onnx_operator(),
                             {builder.slice(logits, 1, target.logits, targets.outputs())});
    if (const auto [scale, shift] = target.objective->units(); scale != 1 || shift != 0)
      part = builder.node(
          "Add", {builder.node("Mul", {part, builder.floats({scale})}), builder.floats({shift})});
    if (targets.is_funnel() && !parts.empty()) part = builder.node("Mul", {parts.back(), part});
    parts.push_back(part);
  }
  builder.concatenate(parts);
}

void add_network(onnx::GraphProto& graph, const DenseModel& model, bool is_quantized) {
  const nn::DenseNetwork& network = model.network;
  OnnxBuilder builder(network.table_width());
  look_up_rows(builder, is_quantized);
  builder.rename_last(OnnxBuilder::kRows);
  network.export_to_onnx(builder);
  const char* const output = model.transform.schema().has_clicks() ? "probability" : "predictions";
  predict(builder, builder[network.output()], model.targets);
  builder.rename_last(output);
  for (const OnnxBuilder::Node& node : builder.nodes()) add_node(graph, node);
  for (const OnnxBuilder::Constant& constant : builder.constants()) add_constant(graph, constant);
  const InputShape& shape = network.shape();
  describe_matrix(*graph.add_input(), OnnxBuilder::kIds, TensorProto::INT64, shape.ids());
  if (shape.floats() > 0)
    describe_matrix(*graph.add_input(), OnnxBuilder::kFloats, TensorProto::FLOAT, shape.floats());
  describe_matrix(*graph.add_output(), output, TensorProto::FLOAT, model.targets.outputs());
}

/// Embeds the table's arrays in the graph. Those of a large table go to `data_path` instead,
/// through `external_data`, which the caller must commit.
void add_table(onnx::GraphProto& graph, io::ArraySource& source, const io::Path& data_path,
               std::optional<io::TextOutput>& external_data) {
  std::map<std::string, std::string> arrays{{kTableName, io::weights_array(kTableName)}};
  if (QuantizedTable::is_in(source))
    arrays = {{kTableName, QuantizedTable::kCodesArray},
              {kScalesName, QuantizedTable::kScalesArray}};
  const auto bytes_of = [](const io::ArrayShape& shape) {
    return shape.rows() * shape.row_bytes();
  };
  if (bytes_of(source.shape_of(arrays.at(kTableName))) > kMostTableBytes)
    external_data.emplace(data_path);
  std::size_t offset = 0;
  for (const auto& [name, array] : arrays) {
    const io::ArrayShape& shape = source.shape_of(array);
    const auto type =
        shape.type == io::ElementType::uint8 ? TensorProto::UINT8 : TensorProto::FLOAT;
    TensorProto& tensor = add_tensor(graph, name, type, shape.dimensions);
    if (!external_data) {
      tensor.mutable_raw_data()->resize(bytes_of(shape));
      source.read_rows(array, 0, std::as_writable_bytes(std::span(*tensor.mutable_raw_data())));
      continue;
    }
    // ONNX recommends offsets that are whole pages, so that a runtime can map the data.
    external_data->write(std::string(round_up(offset, 4096) - offset, '\0'));
    offset = round_up(offset, 4096);
    source.for_each_chunk(array, [&](std::size_t, std::span<const std::byte> rows) {
      external_data->write({reinterpret_cast<const char*>(rows.data()), rows.size()});
    });
    set_entry(*tensor.add_external_data(), "location", data_path.filename());
    set_entry(*tensor.add_external_data(), "offset", std::to_string(offset));
    set_entry(*tensor.add_external_data(), "length", std::to_string(bytes_of(shape)));
    tensor.set_data_location(TensorProto::EXTERNAL);
    offset += bytes_of(shape);
  }
}

}  // namespace

void export_onnx(io::ArraySource& source, const io::Path& path) {
  const DenseModel dense(source, Precision::fp32);
  if (dense.network.weights().size_bytes() > kMostLayerBytes) {
    throw bad_input("{}: its layers take more than 512 MiB, which is the limit for ONNX",
                    source.origin());
  }
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("rondo");
  model.add_opset_import()->set_version(OnnxBuilder::kOpset);
  set_entry(*model.add_metadata_props(), "transform_digest", dense.transform.digest());
  set_entry(*model.add_metadata_props(), "fields", io::Json(dense.transform.field_names()).dump());
  set_entry(*model.add_metadata_props(), "numbers",
            io::Json(dense.transform.number_names()).dump());
  set_entry(*model.add_metadata_props(), "outputs", io::Json(dense.output_names()).dump());
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name(dense.spec.options.name);
  add_network(graph, dense, QuantizedTable::is_in(source));
  std::optional<io::TextOutput> external_data;
  add_table(graph, source, io::Path(path) += ".data", external_data);

  io::TextOutput file(path);
  file.write(model.SerializeAsString());
  file.close();
  if (external_data) external_data->commit();
  file.commit();
}

}  // namespace rondo::ctr
