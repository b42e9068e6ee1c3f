// The built-in click models, each as a list of operations from the examples to one logit.
#include <fmt/format.h>

#include "ctr/model/model_spec.hpp"

namespace rondo::ctr {

std::string ModelBuilder::features() {
  return add({"embed", "features", {}, {{"width", options.embedding_size}, {"numbers", 1}}});
}

std::string ModelBuilder::first_order() {
  const std::size_t column = options.has(ModelOptions::embeddings) ? options.embedding_size : 0;
  return add({"first_order", "first_order", {}, {{"column", column}}});
}

std::string ModelBuilder::second_order(const std::string& features) {
  return add({"second_order", "second_order", {features}, {{"width", options.embedding_size}}});
}

std::string ModelBuilder::deep(std::string input) {
  for (std::size_t layer = 1; const std::size_t width : options.hidden) {
    const std::string name = fmt::format("hidden{}", layer++);
    if (options.batch_norm) {
      // The layer has no bias, since the normalisation would subtract it again.
      add({"project", name, {input}, {{"width", width}}});
      input = add({"batch_norm", name + "/norm", {name}, {{"dropout", 1}}});
    } else {
      input = add({"dense", name, {input}, {{"width", width}, {"dropout", 1}}});
    }
  }
  return add({"logit", "output", {input}});
}

namespace {

using enum ModelOptions::Part;

/// Logistic regression.
void lr(ModelBuilder& model) { model.first_order(); }

/// A factorisation machine (Rendle, 2010).
void fm(ModelBuilder& model) {
  model.add({"add", "sum", {model.first_order(), model.second_order(model.features())}});
}

/// Embeddings and hidden layers, as in PaddlePaddle's click example.
void dnn(ModelBuilder& model) { model.deep(model.features()); }

/// Wide & Deep (Cheng et al., 2016), with the fields themselves as the wide part.
void wide_deep(ModelBuilder& model) {
  model.add({"add", "sum", {model.first_order(), model.deep(model.features())}});
}

/// DeepFM (Guo et al., 2017).
void deepfm(ModelBuilder& model) {
  const std::string linear = model.first_order();
  const std::string features = model.features();
  const std::string shallow = model.add({"add", "fm", {linear, model.second_order(features)}});
  model.add({"add", "sum", {shallow, model.deep(features)}});
}

/// DCNv2 (Wang et al., 2021), in its parallel form and at full rank.
void dcnv2(ModelBuilder& model) {
  const std::string features = model.features();
  const std::string crossed =
      model.add({"cross", "cross", {features}, {{"layers", model.options.cross_layers}}});
  const std::string shallow = model.add({"logit", "cross_output", {crossed}});
  model.add({"add", "sum", {shallow, model.deep(features)}});
}

/// DLRM (Naumov et al., 2019). Its bottom layers turn the numbers into one more embedding.
void dlrm(ModelBuilder& model) {
  const std::size_t embedding_size = model.options.embedding_size;
  const std::string fields = model.add({"embed", "fields", {}, {{"width", embedding_size}}});
  std::string numbers = model.add({"numbers", "numbers"});
  std::vector<std::size_t> widths = model.options.bottom;
  widths.push_back(embedding_size);
  for (std::size_t layer = 1; const std::size_t width : widths)
    numbers = model.add({"dense", fmt::format("bottom{}", layer++), {numbers}, {{"width", width}}});
  model.deep(model.add({"pair_dots", "pairs", {numbers, fields}}));
}

const Registration<Model> kLr{{"lr", lr, 0}};
const Registration<Model> kFm{{"fm", fm, embeddings}};
const Registration<Model> kDnn{{"dnn", dnn, embeddings | hidden_layers}};
const Registration<Model> kWideDeep{{"wide-deep", wide_deep, embeddings | hidden_layers}};
const Registration<Model> kDeepfm{{"deepfm", deepfm, embeddings | hidden_layers}};
const Registration<Model> kDcnv2{{"dcnv2", dcnv2, embeddings | hidden_layers | cross}};
const Registration<Model> kDlrm{{"dlrm", dlrm, embeddings | hidden_layers | bottom_layers}};

}  // namespace

std::span<const Model> models() { return Registration<Model>::all(); }

}  // namespace rondo::ctr
