// The list of graph models (docs/extending.md).
#include "rondo/gnn/models.hpp"

#include <algorithm>
#include <array>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"

#include "models/gat.hpp"
#include "models/gcn.hpp"
#include "models/rgcn.hpp"
#include "models/sage.hpp"

namespace rondo::gnn {

std::span<const Model> models() {
  static constexpr std::array kModels{kGcn, kSage, kGat, kRgcn};
  return kModels;
}

const Model& model_named(std::string_view name) {
  const auto found = std::ranges::find(models(), name, &Model::name);
  if (found == models().end()) throw bad_input("this Rondo has no model {}", quote(name));
  return *found;
}

const Model& default_model(const graph::Schema& schema) {
  return schema.is_homogeneous() ? kSage : kRgcn;
}

}  // namespace rondo::gnn
