#include "nn/dense/dense_op.hpp"

// Each of these headers registers its operations.
#include "nn/dense/ops/batch_norm.hpp"
#include "nn/dense/ops/embed.hpp"
#include "nn/dense/ops/interactions.hpp"
#include "nn/dense/ops/linear.hpp"

namespace rondo::nn {

Value& OpArguments::any_input(std::size_t index) const {
  if (index >= spec_.inputs.size()) throw bad_input("it needs {}", count_of(index + 1, "input"));
  const auto found = state_.outputs.find(spec_.inputs[index]);
  if (found == state_.outputs.end())
    throw bad_input("no operation before it is called {}", quote(spec_.inputs[index]));
  inputs_used_ = std::max(inputs_used_, index + 1);
  state_.consumed.insert(found->first);
  return *found->second;
}

Value& OpArguments::input(std::size_t index) const {
  Value& value = any_input(index);
  if (value.precision() == precision() && value.columns() > 0) return value;
  throw bad_input("its input {} is a logit, or is empty", quote(spec_.inputs[index]));
}

Value& OpArguments::logit(std::size_t index) const {
  Value& value = any_input(index);
  if (value.columns() == 1 && value.precision() == Precision::fp32) return value;
  throw bad_input("its input {} is not a logit", quote(spec_.inputs[index]));
}

std::size_t OpArguments::value_of(const std::string& attribute) const {
  attributes_used_.insert(attribute);
  const auto found = spec_.attributes.find(attribute);
  return found == spec_.attributes.end() ? 0 : found->second;
}

std::size_t OpArguments::size(const std::string& attribute, std::size_t most) const {
  const std::size_t value = value_of(attribute);
  if (value < 1 || value > most) throw bad_input("it needs `{}` from 1 to {}", attribute, most);
  return value;
}

Range OpArguments::claim_table_columns(std::size_t width) const {
  const std::size_t first = value_of("column");
  return state_.table_columns.emplace_back(Range{first, first + width});
}

void OpArguments::require_all_used() const {
  if (inputs_used_ < spec_.inputs.size())
    throw bad_input("it takes {}", count_of(inputs_used_, "input"));
  for (const auto& [attribute, value] : spec_.attributes) {
    if (!attributes_used_.contains(attribute))
      throw bad_input("it has no attribute {}", quote(attribute));
  }
}

std::unique_ptr<DenseOp> make_op(const OpSpec& spec, BuildState& state) {
  try {
    const OpArguments arguments(spec, state);
    const OpKind& kind = find_named(OpRegistration::all(), spec.op, "operation");
    if (kind.runs_on == RunsOn::cpu && !state.device.is_cpu())
      throw bad_input("{} has no kernels for a GPU; use --device cpu", quote(spec.op));
    auto op = kind.make(arguments);
    arguments.require_all_used();
    if (!state.outputs.emplace(spec.name, &op->output()).second)
      throw bad_input("an earlier operation has the same name");
    for (const Parameter* parameter : op->parameters()) {
      if (!state.parameter_names.insert(parameter->name).second)
        throw bad_input("an earlier operation also has the parameter {}", quote(parameter->name));
    }
    return op;
  } catch (const Error& error) {
    throw bad_input("operation {}: {}", quote(spec.name), error.what());
  }
}

}  // namespace rondo::nn
