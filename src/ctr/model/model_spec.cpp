#include "ctr/model/model_spec.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

namespace rondo::nn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpSpec, op, name, inputs, attributes)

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
  return settings;
}

ModelSpec ModelSpec::of(const ModelOptions& options) {
  ModelBuilder builder(options);
  find_named(models(), options.name, "model").build(builder);
  return {options, std::move(builder.operations)};
}

void ModelSpec::save(io::ArraySink& sink) const {
  using enum ModelOptions::Part;
  io::Json& stored = sink.metadata()["model"] = {{"task", "ctr"},
                                                 {"name", options.name},
                                                 {"operations", operations},
                                                 {"objective", objective}};
  if (options.has(embeddings)) stored["embedding_size"] = options.embedding_size;
  if (options.has(hidden_layers))
    stored.update({{"hidden", options.hidden}, {"batch_norm", options.batch_norm}});
  if (options.has(cross)) stored["cross_layers"] = options.cross_layers;
  if (options.has(bottom_layers)) stored["bottom"] = options.bottom;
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
                             stored.value("bottom", defaults.bottom)};
    // Formats 1 and 2 have no list, and name a built-in model instead.
    if (!stored.contains("operations")) return of(sizes);
    return ModelSpec{sizes, stored.at("operations"), stored.at("objective")};
  });
}

}  // namespace rondo::ctr
