#include "nn/dense/dense_op.hpp"

#include <numeric>

#include <fmt/ranges.h>

// Each of these headers registers its operations.
#include "nn/dense/ops/batch_norm.hpp"
#include "nn/dense/ops/combine.hpp"
#include "nn/dense/ops/embed.hpp"
#include "nn/dense/ops/gates.hpp"
#include "nn/dense/ops/history.hpp"
#include "nn/dense/ops/interactions.hpp"
#include "nn/dense/ops/linear.hpp"
#include "nn/dense/ops/masked_cross.hpp"

namespace rondo::nn {
namespace {

const OpKind& kind_of(const OpSpec& spec) {
  const std::span<const OpKind> kinds = OpRegistration::all();
  const auto found = std::ranges::find(kinds, spec.op, &OpKind::name);
  if (found != kinds.end()) return *found;
  std::set<std::string_view> names;
  for (const OpKind& kind : kinds) names.insert(kind.name);
  throw bad_input("this Rondo has no operation {}, only {}", quote(spec.op),
                  fmt::join(names, ", "));
}

/// A stored file keeps parameters in a tree, so no name may be another's, or the folder of another.
void add_parameter_name(const std::string& name, std::set<std::string>& names) {
  const auto below = names.lower_bound(name + '/');
  bool is_taken = below != names.end() && below->starts_with(name + '/');
  for (std::size_t end = 1; end <= name.size(); ++end) {
    if (end == name.size() || name[end] == '/') is_taken |= names.contains(name.substr(0, end));
  }
  if (is_taken) throw bad_input("its parameter {} clashes with another; rename it", quote(name));
  names.insert(name);
}

/// Returns text such as "; 'a' is [rows × 64], 'b' is 1 logit" for the inputs that exist.
std::string describe_inputs(const OpSpec& spec, const BuildState& state) {
  std::string text;
  for (const std::string& name : spec.inputs) {
    if (!state.outputs.contains(name)) continue;
    text += fmt::format("{} {} is {}", text.empty() ? ';' : ',', quote(name),
                        describe(*state.outputs.at(name)));
  }
  return text;
}

}  // namespace

std::string describe(const Value& value) {
  if (value.holds_logits()) return count_of(value.columns(), "logit");
  return fmt::format("[rows × {}]", value.columns());
}

Error error_in(const OpSpec& spec, std::string_view cause) {
  return bad_input("{}operation {} ({}): {}", spec.origin.empty() ? "" : spec.origin + ": ",
                   quote(spec.name), quote(spec.op), cause);
}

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
  if (!value.holds_logits() && value.columns() > 0) return value;
  throw bad_input("its input {} is a logit, or is empty", quote(spec_.inputs[index]));
}

void OpArguments::require_same_shape(const Value& first, const Value& second) {
  if (first.columns() != second.columns()) throw bad_input("it needs inputs of one shape");
  if (first.holds_logits() != second.holds_logits())
    throw bad_input(R"(all of its inputs must be logits, as from op = "logit", or none)");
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

std::vector<std::size_t> OpArguments::named_fields() const {
  are_columns_used_ = true;
  if (spec_.columns.empty()) throw bad_input("it needs `columns`, with names from the table");
  const std::vector<std::string>& all = shape().columns;
  std::vector<std::size_t> fields;
  for (const std::string& name : spec_.columns) {
    if (std::ranges::count(spec_.columns, name) > 1)
      throw bad_input("it names {} twice", quote(name));
    if (std::ranges::count(all, name) == 0) {
      throw bad_input("no column with an embedding is called {}; those are {}", quote(name),
                      std::set(all.begin(), all.end()));
    }
    for (std::size_t field = 0; field < all.size(); ++field) {
      if (all[field] == name) fields.push_back(field);
    }
  }
  return fields;
}

TableColumns OpArguments::table_columns(std::size_t width) const {
  const std::size_t first = value_of("column");
  if (first > kMaxOps * kMaxEmbeddingSize) throw bad_input("its `column` is too large");
  for (const auto& [other, claim] : state_.table_columns) {
    const bool overlaps = first < other + claim.width && other < first + width;
    if (!overlaps || (other == first && claim.width == width)) continue;
    throw bad_input(
        "it reads columns {} to {} of the embedding table, and an earlier operation reads {} to "
        "{}; give it the same `width`, or a `column` of {}",
        first, first + width - 1, other, other + claim.width - 1, other + claim.width);
  }
  const auto& claim =
      state_.table_columns.try_emplace(first, BuildState::Claim{width, &spec_}).first->second;
  return {{first, first + width}, claim.readers, device()};
}

std::size_t OpArguments::field_width_of(std::size_t input) const {
  const auto found = state_.field_widths.find(spec_.inputs.at(input));
  if (found == state_.field_widths.end()) throw bad_input("its input must be an `embed`");
  return found->second;
}

Range OpArguments::target_logits() const {
  const std::vector<std::size_t>& targets = state_.targets;
  if (!has("target")) return {0, std::reduce(targets.begin(), targets.end())};
  if (value_of("target") > targets.size())
    throw bad_input("the table has only {}", count_of(targets.size(), "target"));
  const std::span before = std::span(targets).first(size("target", targets.size()) - 1);
  return Range{0, targets[before.size()]}.moved_by(std::reduce(before.begin(), before.end()));
}

void OpArguments::require_all_used() const {
  if (inputs_used_ < spec_.inputs.size())
    throw bad_input("it takes {}", count_of(inputs_used_, "input"));
  if (!spec_.columns.empty() && !are_columns_used_) throw bad_input("it takes no `columns`");
  for (const auto& [attribute, value] : spec_.attributes) {
    if (!attributes_used_.contains(attribute))
      throw bad_input("it has no attribute {}", quote(attribute));
  }
}

std::unique_ptr<DenseOp> make_op(const OpSpec& spec, BuildState& state) {
  try {
    const OpArguments arguments(spec, state);
    const OpKind& kind = kind_of(spec);
    if (kind.runs_on == RunsOn::cpu && !state.device.is_cpu())
      throw bad_input("{} has no kernels for a GPU; use --device cpu", quote(spec.op));
    if (state.outputs.contains(spec.name))
      throw bad_input("an earlier operation has the same name");
    auto op = kind.make(arguments);
    arguments.require_all_used();
    for (const Parameter* parameter : op->parameters())
      add_parameter_name(parameter->name, state.parameter_names);
    state.outputs.emplace(spec.name, &op->output());
    return op;
  } catch (const Error& error) {
    throw error_in(spec, error.what() + describe_inputs(spec, state));
  }
}

}  // namespace rondo::nn
