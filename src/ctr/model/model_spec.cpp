#include "ctr/model/model_spec.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/hash.hpp"

namespace rondo::nn {

void to_json(io::Json& json, const OpSpec& spec) {
  json = {{"op", spec.op},
          {"name", spec.name},
          {"inputs", spec.inputs},
          {"attributes", spec.attributes}};
  if (!spec.columns.empty()) json["columns"] = spec.columns;
}

void from_json(const io::Json& json, OpSpec& spec) {
  json.at("op").get_to(spec.op);
  json.at("name").get_to(spec.name);
  json.at("inputs").get_to(spec.inputs);
  json.at("attributes").get_to(spec.attributes);
  if (json.contains("columns")) json.at("columns").get_to(spec.columns);
}

}  // namespace rondo::nn

namespace rondo::ctr {

bool ModelOptions::has(Part part) const {
  const auto found = std::ranges::find(models(), name, &Model::name);
  return found != models().end() && (found->parts & part) != 0;
}

std::map<std::string, std::string> ModelOptions::settings() const {
  std::map<std::string, std::string> settings{{"model", name}};
  const auto add = [&](Part part, const char* flag, const auto& value) {
    if (has(part)) settings[flag] = fmt::to_string(value);
  };
  add(embeddings, "embedding-size", embedding_size);
  add(hidden_layers, "hidden", fmt::join(hidden, ","));
  add(hidden_layers, "batch-norm", batch_norm ? "on" : "off");
  add(cross, "cross-layers", cross_layers);
  add(bottom_layers, "bottom", fmt::join(bottom, ","));
  add(expert_layers, "experts", experts);
  return settings;
}

ModelSpec ModelSpec::of(const ModelOptions& options, const TableOutline& table) {
  ModelBuilder builder(options, table);
  find_named(models(), options.name, "model").build(builder);
  return {options, std::move(builder.operations), builder.is_funnel};
}

std::size_t ModelSpec::widest_layer() const {
  std::size_t widest = 0;
  for (const nn::OpSpec& op : operations) {
    if (op.attributes.contains("width")) widest = std::max(widest, op.attributes.at("width"));
  }
  return widest;
}

std::string ModelSpec::digest() const {
  return fmt::format("{:016x}", hash_text(io::Json{operations, is_funnel}.dump()));
}

void ModelSpec::save(io::ArraySink& sink) const {
  using enum ModelOptions::Part;
  io::Json& stored = sink.metadata()["model"] = {{"task", "ctr"},
                                                 {"name", options.name},
                                                 {"operations", operations},
                                                 {"objectives", objectives},
                                                 {"target_weights", target_weights}};
  if (is_funnel) stored["funnel"] = true;
  if (options.has(embeddings)) stored["embedding_size"] = options.embedding_size;
  if (options.has(hidden_layers))
    stored.update({{"hidden", options.hidden}, {"batch_norm", options.batch_norm}});
  if (options.has(cross)) stored["cross_layers"] = options.cross_layers;
  if (options.has(bottom_layers)) stored["bottom"] = options.bottom;
  if (options.has(expert_layers)) stored["experts"] = options.experts;
}

ModelSpec ModelSpec::load(const io::ArraySource& source) {
  return source.parse_section("model", [&](const io::Json& stored) {
    if (stored.at("task") != "ctr") throw bad_input("{}: is not a click model", source.origin());
    const ModelOptions defaults;
    const ModelOptions sizes{stored.at("name"),
                             stored.value("embedding_size", defaults.embedding_size),
                             stored.value("hidden", defaults.hidden),
                             stored.value("batch_norm", defaults.batch_norm),
                             stored.value("cross_layers", defaults.cross_layers),
                             stored.value("bottom", defaults.bottom),
                             stored.value("experts", defaults.experts)};
    // Formats 1 and 2 have no list, and name a built-in model instead.
    if (!stored.contains("operations")) return of(sizes);
    ModelSpec spec{sizes, stored.at("operations"), stored.value("funnel", false)};
    // Format 3 has one target.
    if (stored.contains("objective")) {
      stored.at("objective").get_to(spec.objectives.front());
    } else {
      stored.at("objectives").get_to(spec.objectives);
      stored.at("target_weights").get_to(spec.target_weights);
    }
    return spec;
  });
}

}  // namespace rondo::ctr
