#include "rondo/clicks/models.hpp"

#include <array>

#include <fmt/format.h>

#include "rondo/nn/batch_norm.hpp"
#include "rondo/nn/embed.hpp"
#include "rondo/nn/interactions.hpp"
#include "rondo/nn/linear.hpp"

namespace rondo::clicks {
namespace {

using nn::Value;

/// Logistic regression.
Value& lr(const Wiring& w) { return w.first_order(); }

/// A factorisation machine (Rendle, 2010).
Value& fm(const Wiring& w) {
  Value& linear = w.first_order();
  return nn::add(w.network, linear, w.second_order(w.features()));
}

/// The deep half of DeepFM, as in PaddlePaddle's click example.
Value& dnn(const Wiring& w) { return w.deep(w.features()); }

/// Cheng et al., 2016, with the fields themselves as the wide part.
Value& wide_deep(const Wiring& w) {
  Value& wide = w.first_order();
  return nn::add(w.network, wide, w.deep(w.features()));
}

/// Guo et al., 2017.
Value& deepfm(const Wiring& w) {
  Value& linear = w.first_order();
  Value& features = w.features();
  Value& shallow = nn::add(w.network, linear, w.second_order(features));
  return nn::add(w.network, shallow, w.deep(features));
}

/// Wang et al., 2021, in its parallel form and at full rank.
Value& dcnv2(const Wiring& w) {
  Value& features = w.features();
  Value& crossed = nn::cross(w.network, "cross", features, w.spec.cross_layers);
  Value& shallow = nn::logit(w.network, "cross_output", crossed);
  return nn::add(w.network, shallow, w.deep(features));
}

/// Naumov et al., 2019.
Value& dlrm(const Wiring& w) {
  Value& fields = nn::embed(w.network, w.examples, w.spec.embedding_size, nn::Numbers::left_out);
  Value* x = &nn::numbers_of(w.network, w.examples);
  for (std::size_t layer = 0; layer <= w.spec.bottom.size(); ++layer) {
    const bool is_last = layer == w.spec.bottom.size();
    x = &nn::dense(w.network, fmt::format("bottom{}", layer + 1), *x,
                   is_last ? w.spec.embedding_size : w.spec.bottom[layer]);
  }
  return w.deep(nn::pair_dots(w.network, *x, fields));
}

constexpr unsigned kDeep = Model::embeddings | Model::hidden;

constexpr std::array kModels{
    Model{"lr", lr, Model::first_order},
    Model{"fm", fm, Model::first_order | Model::embeddings},
    Model{"dnn", dnn, kDeep},
    Model{"wide-deep", wide_deep, kDeep | Model::first_order},
    Model{"deepfm", deepfm, kDeep | Model::first_order},
    Model{"dcnv2", dcnv2, kDeep | Model::cross},
    Model{"dlrm", dlrm, kDeep | Model::bottom},
};

}  // namespace

std::span<const Model> models() { return kModels; }

Value& Wiring::features() const { return nn::embed(network, examples, spec.embedding_size); }

Value& Wiring::first_order() const {
  return nn::first_order(network, "first_order", examples, spec.table_width() - 1);
}

Value& Wiring::second_order(Value& features) const {
  return nn::second_order(network, features, examples.shape.fields(), spec.embedding_size);
}

Value& Wiring::deep(Value& input) const {
  Value* x = &input;
  for (std::size_t layer = 0; layer < spec.hidden.size(); ++layer) {
    const std::string name = fmt::format("hidden{}", layer + 1);
    const std::size_t width = spec.hidden[layer];
    // A norm would take any bias out again.
    x = spec.batch_norm ? &nn::batch_norm(network, name + "/norm",
                                          nn::project(network, name, *x, width), examples, dropout)
                        : &nn::dense(network, name, *x, width, {dropout, &examples});
  }
  return nn::logit(network, "output", *x);
}

ClickNetwork::ClickNetwork(const ModelSpec& spec, nn::InputShape shape, Precision precision,
                           double dropout)
    : examples{std::move(shape), {nullptr, 0, spec.table_width()}},
      network(precision),
      logits(spec.model().wire({network, spec, examples, static_cast<float>(dropout)})) {}

}  // namespace rondo::clicks
