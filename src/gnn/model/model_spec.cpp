#include "gnn/model/model_spec.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace rondo::gnn {
namespace {

constexpr std::array<std::string_view, 4> kNormNames{"both", "right", "left", "none"};

}  // namespace

std::string name_of(Norm norm) { return std::string(kNormNames.at(static_cast<int>(norm))); }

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
                              {"normalize_features", normalizes_features}};
}

ModelSpec ModelSpec::load(const io::ArraySource& source) {
  return source.parse_section("model", [&](const io::Json& stored) {
    if (stored.at("task") != "gnn") throw bad_input("{}: is not a graph model", source.origin());
    const auto* found = std::ranges::find(kNormNames, stored.at("norm").get<std::string>());
    ModelSpec spec{stored.at("name"),
                   stored.at("layers"),
                   stored.at("hidden"),
                   stored.at("heads"),
                   stored.at("embedding_size"),
                   static_cast<Norm>(found - kNormNames.begin()),
                   stored.at("self"),
                   stored.at("layer_norm"),
                   stored.at("residual"),
                   stored.at("project_inputs"),
                   stored.at("normalize_features")};
    const auto [least, most] =
        std::minmax({spec.layers, spec.hidden, spec.heads, spec.embedding_size});
    if (found == kNormNames.end() || least < 1 || most > kMaxWidth || spec.layers > kMaxLayers) {
      throw bad_input("{}: its model has an impossible size or norm", source.origin());
    }
    return spec;
  });
}

}  // namespace rondo::gnn
