#include "binding/tools.hpp"

#include <nlohmann/json.hpp>

#include "binding/copy_model.hpp"
#include "ctr/model/frozen_model.hpp"
#include "gnn/graph/graph_file.hpp"
#include "gnn/model/model_spec.hpp"
#include "io/text_output.hpp"
#include "options/call.hpp"
#include "table/table_writer.hpp"
#include "train/model_files.hpp"

namespace rondo::binding {
namespace {

struct DescribeOptions {
  io::Path model_path;
};

void declare(options::OptionSet& options, DescribeOptions& describe) {
  options.path("model-path", describe.model_path, "The model").required();
}

io::Json describe_graph_model(const io::ArraySource& file) {
  const gnn::ModelSpec spec = gnn::ModelSpec::load(file);
  io::Json types = io::Json::object();
  for (const gnn::NodeType& type : gnn::Schema::load(file).types) {
    if (!type.is_predicted() || spec.task == gnn::Task::links) continue;
    if (type.holds_edges != (spec.task == gnn::Task::edges)) continue;
    types[type.name] = {{"classes", type.classes}, {"multi_label", type.multi_label}};
  }
  return {{"kind", "gnn"}, {"name", spec.name}, {"task", name_of(spec.task)}, {"types", types}};
}

io::Json describe_click_model(io::ArraySource& file) {
  const ctr::DenseModel model(file, Precision::fp32);
  return {{"kind", "ctr"}, {"name", model.spec.options.name}, {"outputs", model.output_names()}};
}

void describe_model(const DescribeOptions& options) {
  const auto file = train::open_model_file(options.model_path);
  const bool is_of_graphs =
      file->parse_section("model", [](const io::Json& model) { return model.at("task") == "gnn"; });
  const io::Json json = is_of_graphs ? describe_graph_model(*file) : describe_click_model(*file);
  io::write_text("-", json.dump(-1, ' ', false, io::Json::error_handler_t::replace));
}

struct IdOptions {
  io::Path graph_path;
  std::string node_type;
  io::Path output_path;
};

void declare(options::OptionSet& options, IdOptions& ids) {
  options.path("graph", ids.graph_path, "The graph").required();
  options.text("node-type", ids.node_type, "The type of the nodes");
  options.output("output", ids.output_path, io::FileKind::table, "The table to write").required();
}

void list_ids(const comm::Cluster& cluster, const IdOptions& options) {
  const gnn::GraphFile file(cluster, options.graph_path);
  const gnn::Schema& schema = file.schema();
  if (options.node_type.empty() && schema.node_types() > 1)
    throw bad_input("the graph has {} node types; choose one with node_type", schema.node_types());
  const table::TableEncoder encoder(options.output_path, {{{"id"}}, {}});
  const std::unique_ptr<table::TableWriter> writer = table::TableWriter::open(encoder);
  std::string bytes;
  file.read_ids(options.node_type.empty() ? 0 : schema.find_type(options.node_type),
                [&](gnn::NodeId, std::string_view id) {
                  encoder.append(bytes, {&id, 1}, {});
                  writer->write(bytes);
                  bytes.clear();
                });
  writer->commit();
}

}  // namespace

std::vector<std::unique_ptr<options::Command>> make_tools() {
  std::vector<std::unique_ptr<options::Command>> tools;
  tools.push_back(options::call<DescribeOptions>("describe model", describe_model));
  tools.push_back(options::call<CopyOptions>("copy model", copy_model));
  tools.push_back(options::call<IdOptions>("list ids", list_ids));
  return tools;
}

}  // namespace rondo::binding
