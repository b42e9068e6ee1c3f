#include "rondo/clicks/models.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"
#include "rondo/nn/linear.hpp"

namespace rondo::clicks {
namespace {

/// The deep half of DeepFM (Guo et al., 2017), as in PaddlePaddle's click example.
nn::Value& dnn(nn::Network& network, const ModelSpec& spec, const nn::InputShape& schema,
               const nn::EmbedInput& input) {
  nn::Value* x =
      &nn::embed(network, input, schema.singles, spec.embedding_size, schema.numbers);
  for (std::size_t layer = 0; layer < spec.hidden.size(); ++layer) {
    x = &nn::linear(network, fmt::format("hidden{}", layer + 1), *x, spec.hidden[layer],
                    nn::Activation::relu);
  }
  return nn::logit(network, "output", *x);
}

struct Model {
  std::string_view name;
  decltype(&wire_model) wire;
};
constexpr std::array<Model, 1> kModels{{{"dnn", dnn}}};

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names(kModels.size());
  std::ranges::transform(kModels, names.begin(), &Model::name);
  return names;
}

nn::Value& wire_model(nn::Network& network, const ModelSpec& spec, const nn::InputShape& schema,
                      const nn::EmbedInput& input) {
  const auto* model = std::ranges::find(kModels, spec.name, &Model::name);
  if (model == kModels.end()) throw bad_input("this Rondo has no model {}", quote(spec.name));
  return model->wire(network, spec, schema, input);
}

void ModelSpec::save(io::ArraySink& sink) const {
  sink.metadata()["model"] = {
      {"task", "ctr"}, {"name", name}, {"embedding_size", embedding_size}, {"hidden", hidden}};
}

ModelSpec ModelSpec::load(const io::ArraySource& source) {
  return source.interpret("model", [&](const io::Json& stored) {
    if (stored.at("task") != "ctr") throw bad_input("{}: is no click model", source.origin());
    ModelSpec spec{stored.at("name"), stored.at("embedding_size"),
                   stored.at("hidden").get<std::vector<std::size_t>>()};
    const auto is_width = [](std::size_t width) { return width >= 1 && width <= kMaxLayerWidth; };
    if (spec.embedding_size < 1 || spec.embedding_size > kMaxEmbeddingSize ||
        spec.hidden.size() > kMaxLayers || !std::ranges::all_of(spec.hidden, is_width)) {
      throw bad_input("{}: its model has an impossible size", source.origin());
    }
    return spec;
  });
}

}  // namespace rondo::clicks
