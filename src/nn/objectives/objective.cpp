#include "nn/objectives/objective.hpp"

// Each of these headers registers its objectives.
#include "nn/objectives/binary.hpp"
#include "nn/objectives/classes.hpp"
#include "nn/objectives/regression.hpp"
#include "nn/objectives/soft.hpp"

namespace rondo::nn {

std::span<const ObjectiveKind> objectives() { return ObjectiveRegistration::all(); }

std::unique_ptr<Objective> make_objective(std::string_view name, const Target& target) {
  return find_named(objectives(), name, "objective").make(target);
}

}  // namespace rondo::nn
