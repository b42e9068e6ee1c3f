#include "nn/dense/dense_network.hpp"

#include "nn/dense/dense_op.hpp"

namespace rondo::nn {

DenseNetwork::DenseNetwork(const NetworkSpec& spec, InputShape shape, Precision precision,
                           double dropout, Device& device)
    : Network(precision, device), shape_(std::move(shape)) {
  if (spec.empty() || spec.size() > kMaxOps)
    throw bad_input("a network has from 1 to {} operations", kMaxOps);
  BuildState state{shape_, precision, device, static_cast<float>(dropout)};
  for (const OpSpec& op : spec) add_op(make_op(op, state));
  output_ = state.outputs.at(spec.back().name);
  total_width_ = state.total_width + spec.size();  // Any operation may have a logit as well.

  // Nothing would write the gradient of an output that no operation reads.
  for (const OpSpec& op : std::span(spec).first(spec.size() - 1)) {
    if (!state.consumed.contains(op.name))
      throw bad_input("operation {}: nothing uses its output", quote(op.name));
  }
  // A look-up overwrites the gradient of its columns, so each column needs exactly one.
  std::ranges::sort(state.table_columns, {}, &Range::begin);
  for (const Range columns : state.table_columns) {
    if (columns.begin != table_width_) {
      throw bad_input("exactly one operation must read column {} of the embedding table",
                      std::min(columns.begin, table_width_));
    }
    table_width_ = columns.end;
  }
  if (table_width_ == 0) throw bad_input("no operation reads the embedding table");
}

}  // namespace rondo::nn
