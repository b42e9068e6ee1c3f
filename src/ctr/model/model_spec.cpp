#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ctr/model/models.hpp"

namespace rondo::ctr {
namespace {

/// Before a network of these widths takes any memory.
void require_layers(const io::ArraySource& source, std::string_view stem,
                    std::span<const std::size_t> widths) {
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const std::string name = io::weights_array(fmt::format("{}{}/weight", stem, i + 1));
    const std::size_t inputs = i == 0 ? source.shape_of(name).rows() : widths[i - 1];
    source.expect(name, {io::ElementType::float32, {inputs, widths[i]}});
  }
}

}  // namespace

const Model& ModelSpec::model() const {
  const auto found = std::ranges::find(models(), name, &Model::name);
  if (found == models().end()) throw bad_input("this Rondo has no model {}", quote(name));
  return *found;
}

std::size_t ModelSpec::table_width() const {
  return (model().has(Model::embeddings) ? embedding_size : 0) +
         (model().has(Model::first_order) ? 1 : 0);
}

std::map<std::string, std::string> ModelSpec::settings() const {
  std::map<std::string, std::string> settings{{"model", name}};
  const auto add = [&](Model::Part part, const char* flag, const auto& value) {
    if (model().has(part)) settings[flag] = fmt::to_string(value);
  };
  add(Model::embeddings, "embedding-size", embedding_size);
  add(Model::hidden, "hidden", fmt::join(hidden, ","));
  add(Model::hidden, "batch-norm", batch_norm ? "on" : "off");
  add(Model::cross, "cross-layers", cross_layers);
  add(Model::bottom, "bottom", fmt::join(bottom, ","));
  return settings;
}

void ModelSpec::save(io::ArraySink& sink) const {
  io::Json& stored = sink.metadata()["model"] = {{"task", "ctr"}, {"name", name}};
  if (model().has(Model::embeddings)) stored["embedding_size"] = embedding_size;
  if (model().has(Model::hidden)) stored.update({{"hidden", hidden}, {"batch_norm", batch_norm}});
  if (model().has(Model::cross)) stored["cross_layers"] = cross_layers;
  if (model().has(Model::bottom)) stored["bottom"] = bottom;
}

ModelSpec ModelSpec::load(const io::ArraySource& source) {
  return source.interpret("model", [&](const io::Json& stored) {
    if (stored.at("task") != "ctr") throw bad_input("{}: is no click model", source.origin());
    ModelSpec spec{stored.at("name")};
    const Model& model = spec.model();
    if (model.has(Model::embeddings)) stored.at("embedding_size").get_to(spec.embedding_size);
    if (model.has(Model::hidden)) stored.at("hidden").get_to(spec.hidden);
    if (model.has(Model::cross)) stored.at("cross_layers").get_to(spec.cross_layers);
    if (model.has(Model::bottom)) stored.at("bottom").get_to(spec.bottom);
    spec.batch_norm = stored.value("batch_norm", false);

    const auto is_within = [](std::size_t size, std::size_t most) {
      return size >= 1 && size <= most;
    };
    const auto are_layers = [&](const std::vector<std::size_t>& widths) {
      return widths.size() <= kMaxLayers && std::ranges::all_of(widths, [&](std::size_t width) {
               return is_within(width, kMaxLayerWidth);
             });
    };
    if (!is_within(spec.embedding_size, kMaxEmbeddingSize) ||
        !is_within(spec.cross_layers, kMaxLayers) || !are_layers(spec.hidden) ||
        !are_layers(spec.bottom)) {
      throw bad_input("{}: its model has an impossible size", source.origin());
    }
    if (model.has(Model::hidden)) require_layers(source, "hidden", spec.hidden);
    if (model.has(Model::bottom)) require_layers(source, "bottom", spec.bottom);
    return spec;
  });
}

}  // namespace rondo::ctr
