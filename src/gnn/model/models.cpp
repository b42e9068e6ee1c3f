// The list of graph models (docs/extending.md).
#include "gnn/model/models.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "gnn/model/models/gat.hpp"
#include "gnn/model/models/gcn.hpp"
#include "gnn/model/models/rgcn.hpp"
#include "gnn/model/models/sage.hpp"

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

const Model& default_model(const Schema& schema) { return schema.is_homogeneous() ? kSage : kRgcn; }

}  // namespace rondo::gnn
