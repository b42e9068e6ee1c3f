// Naumov et al., 2019.
#pragma once

#include <fmt/format.h>

#include "ctr/model/models.hpp"
#include "nn/dense/embed.hpp"
#include "nn/dense/interactions.hpp"
#include "nn/dense/linear.hpp"

namespace rondo::ctr {

inline nn::Value& dlrm(const Wiring& w) {
  nn::Value& fields =
      nn::embed(w.network, w.examples, w.spec.embedding_size, nn::Numbers::left_out);
  nn::Value* x = &nn::numbers_of(w.network, w.examples);
  for (std::size_t layer = 0; layer <= w.spec.bottom.size(); ++layer) {
    const bool is_last = layer == w.spec.bottom.size();
    x = &nn::dense(w.network, fmt::format("bottom{}", layer + 1), *x,
                   is_last ? w.spec.embedding_size : w.spec.bottom[layer]);
  }
  return w.deep(nn::pair_dots(w.network, *x, fields));
}

inline constexpr Model kDlrm{"dlrm", dlrm, Model::embeddings | Model::hidden | Model::bottom};

}  // namespace rondo::ctr
