#include "gnn/graph/import/graph_builder.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "io/toml.hpp"

namespace rondo::gnn {

void NodeDraft::set_count(std::size_t count, const std::string& place) {
  // Sorting the edges takes this much memory for each node.
  constexpr std::size_t bytes_per_node = 24;
  if (count > std::min(kMaxNodes, machine::memory_bytes() / bytes_per_node)) {
    throw bad_input("{}: {} are more than {}", place, count_of(count, "node"),
                    count > kMaxNodes ? "a type may have" : "this machine's memory can take");
  }
  type.nodes = count;
}

bool NodeDraft::is_labelled(NodeId node) const {
  if (!type.has_labels()) return false;
  if (type.quantity) return !std::isnan(values[node]);
  return type.multi_label ? flags[node * type.classes.size()] != kNoFlag
                          : classes[node] != kNoClass;
}

void NodeDraft::assign(NodeId node, Split to, bool has_label, const Place& place) {
  const auto id = [&] { return ids ? quote((*ids)[node]) : std::to_string(node); };
  if (to == Split::train && !has_label) {
    throw bad_input("{}: training node {} has no label", place(), id());
  }
  if (split.size() <= node) split.resize(std::size_t{node} + 1);
  if (split[node] != Split::none && split[node] != to) {
    throw bad_input("{}: node {} is in both the {} and the {} split", place(), id(),
                    name_of(split[node]), name_of(to));
  }
  split[node] = to;
}

TimeScale GraphBuilder::time_scale() const {
  if (has_time_of_size == std::array{true, false, true})
    throw bad_input(
        "--time-column: some times are dates, and others are small numbers such as years or steps; "
        "write all of them in one way");
  return earliest <= latest ? TimeScale::covering(earliest, latest) : TimeScale();
}

NodeDraft& GraphBuilder::add_type(std::string_view name, const std::string& place) {
  require_utf8(name, [&] { return place; });
  if (types.size() == kMaxTypes) throw bad_input("{}: more than {} node types", place, kMaxTypes);
  if (std::ranges::any_of(types, [&](const NodeDraft& other) { return other.type.name == name; })) {
    throw bad_input("{}: node type {} is declared twice", place, quote(name));
  }
  return types.emplace_back(NodeDraft{.type = {.name = std::string(name)},
                                      .features = FeatureDraft(scratch_dir),
                                      .label_kind = label_kind});
}

NodeDraft& GraphBuilder::find_type(std::string_view name, const std::string& place) {
  for (NodeDraft& nodes : types) {
    if (nodes.type.name == name) return nodes;
  }
  throw bad_input("{}: there is no node type {}", place, quote(name));
}

EdgeDraft& GraphBuilder::add_relation(NodeDraft& source, std::string_view name, NodeDraft& target,
                                      const std::string& place) {
  require_utf8(name, [&] { return place; });
  if (2 * relations.size() >= kMaxRelations) {
    throw bad_input("{}: more than {} relations", place, kMaxRelations / 2);
  }
  for (const EdgeDraft& other : relations) {
    if (other.source != &source || other.name != name || other.target != &target) continue;
    throw bad_input("{}: relation {} is declared twice", place, quote(name));
  }
  return relations.emplace_back(
      EdgeDraft{std::string(name), &source, &target, io::Spool<Edge>(scratch_dir)});
}

void require_utf8(std::string_view text, const Place& place) {
  if (io::is_utf8(text)) return;
  throw bad_input("{}: {} is not UTF-8; save the file as UTF-8 text", place(), quote(text));
}

}  // namespace rondo::gnn
