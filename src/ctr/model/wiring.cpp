// The pieces that click models are made of.
#include <fmt/format.h>

#include "ctr/model/models.hpp"
#include "nn/dense/batch_norm.hpp"
#include "nn/dense/embed.hpp"
#include "nn/dense/interactions.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

nn::Value& Wiring::features() const { return nn::embed(network, examples, spec.embedding_size); }

nn::Value& Wiring::first_order() const {
  return nn::first_order(network, "first_order", examples, spec.table_width() - 1);
}

nn::Value& Wiring::second_order(nn::Value& features) const {
  return nn::second_order(network, features, examples.shape.fields(), spec.embedding_size);
}

nn::Value& Wiring::deep(nn::Value& input) const {
  nn::Value* x = &input;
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

ClickNetwork::ClickNetwork(const ModelSpec& spec, InputShape shape, Precision precision,
                           double dropout)
    : examples{std::move(shape), {nullptr, 0, spec.table_width()}},
      network(precision),
      logits(spec.model().wire({network, spec, examples, static_cast<float>(dropout)})) {}

}  // namespace rondo::ctr
