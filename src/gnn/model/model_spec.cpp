#include "gnn/model/model_spec.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "gnn/model/models.hpp"

namespace rondo::gnn {
namespace {

constexpr std::array<std::string_view, 4> kNormNames{"both", "right", "left", "none"};
constexpr std::array<std::string_view, 3> kTaskNames{"nodes", "links", "edges"};
constexpr std::array<std::string_view, 3> kDecoderNames{"dot", "distmult", "complex"};

/// Returns the value that has this name, or throws.
template <class Enum>
Enum named(std::span<const std::string_view> names, const io::Json& name,
           const io::ArraySource& source) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end())
    throw bad_input("{}: its model has the unknown setting {}", source.origin(), name.dump());
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string name_of(Norm norm) { return std::string(kNormNames.at(static_cast<int>(norm))); }
std::string name_of(Task task) { return std::string(kTaskNames.at(static_cast<int>(task))); }
std::string name_of(Decoder decoder) {
  return std::string(kDecoderNames.at(static_cast<int>(decoder)));
}

void ModelSpec::save(io::ArraySink& sink) const {
  sink.metadata()["model"] = {{"task", "gnn"},
                              {"name", name},
                              {"layers", layers},
                              {"hidden", hidden},
                              {"heads", heads},
                              {"embedding_size", embedding_size},
                              {"norm", name_of(norm)},
                              {"self", has_self},
                              {"layer_norm", layer_norm},
                              {"residual", residual},
                              {"project_inputs", projects_inputs},
                              {"normalize_features", normalizes_features},
                              {"predicts", name_of(task)}};
  if (task != Task::links) return;
  sink.metadata()["model"]["links"] = {
      {"decoder", name_of(decoder)}, {"temperature", temperature}, {"relations", relations}};
}

ModelSpec ModelSpec::load(const io::ArraySource& source) {
  return source.parse_section("model", [&](const io::Json& stored) {
    if (stored.at("task") != "gnn") throw bad_input("{}: is not a graph model", source.origin());
    ModelSpec spec{stored.at("name"),
                   stored.at("layers"),
                   stored.at("hidden"),
                   stored.at("heads"),
                   stored.at("embedding_size"),
                   named<Norm>(kNormNames, stored.at("norm"), source),
                   stored.at("self"),
                   stored.at("layer_norm"),
                   stored.at("residual"),
                   stored.at("project_inputs"),
                   stored.at("normalize_features")};
    if (stored.contains("predicts"))
      spec.task = named<Task>(kTaskNames, stored.at("predicts"), source);
    if (spec.task == Task::links) {
      const io::Json& links = stored.at("links");
      spec.decoder = named<Decoder>(kDecoderNames, links.at("decoder"), source);
      spec.temperature = links.at("temperature");
      links.at("relations").get_to(spec.relations);
      if (spec.relations.empty() ||
          std::ranges::max(spec.relations) >= Schema::load(source).edge_relations())
        throw bad_input("{}: its model predicts a relation that its graph lacks", source.origin());
    }
    const auto [least, most] = std::minmax({spec.hidden, spec.heads, spec.embedding_size});
    if (least < 1 || spec.temperature < 0 ||
        (spec.layers > 0) != model_named(spec.name).has_layers() || most > kMaxWidth ||
        spec.layers > kMaxLayers) {
      throw bad_input("{}: its model has an impossible size", source.origin());
    }
    return spec;
  });
}

}  // namespace rondo::gnn
