// Stores a builder as a graph file (docs/formats.md), after drawing a split if it has none and
// choosing the features' encodings, and reports what the graph holds.
#include <algorithm>
#include <tuple>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/draft_split.hpp"
#include "gnn/graph/import/edge_sorter.hpp"
#include "gnn/graph/import/encodings.hpp"
#include "io/array_file.hpp"

namespace rondo::gnn {
namespace {

/// Whether each node's id is its index, so that the ids need not be stored.
bool are_own_numbers(const NameIndex& ids) {
  for (std::size_t node = 0; node < ids.size(); ++node) {
    if (ids[node] != std::to_string(node)) return false;
  }
  return true;
}

class GraphWriter {
 public:
  GraphWriter(GraphBuilder& builder, const WriteOptions& options)
      : builder_(builder),
        options_(options),
        window_bytes_(fit_window(builder)),
        file_(options.output, io::kGraphFormat) {
    for (NodeDraft& nodes : builder.types) types_.push_back({&nodes});
    std::ranges::sort(types_, {}, [](const Type& entry) {
      return std::tie(entry.nodes->type.holds_edges, entry.nodes->type.name);
    });
    schema_.undirected = options.undirected;
    schema_.time_scale = builder.time_scale();
    schema_.link_shares = link_shares_of(builder, options);
  }

  std::string write() && {
    for (std::size_t type = 0; type < types_.size(); ++type) write_nodes(type);
    constexpr std::size_t most_shown = 24;
    std::string edge_lines;
    for (const Plan& plan : plan_relations()) {
      const std::string line = write_edges(plan);
      if (schema_.relations.size() <= most_shown) edge_lines += line;
    }
    if (schema_.edge_relations() > most_shown) {
      edge_lines += fmt::format("  and {} more; {} in all\n", schema_.edge_relations() - most_shown,
                                count_of(schema_.total_edges(), "edge"));
    }
    file_.metadata()["graph"] = schema_.to_json();
    if (builder_.has_drawn_split)
      file_.metadata()["drawn_split"] = {{"seed", options_.seed}, {"sizes", options_.split}};
    file_.commit();
    std::string node_lines;
    for (const Type& type : types_) node_lines += describe(type);
    return fmt::format("{}:\n{}{}", options_.output.string(), node_lines, edge_lines);
  }

 private:
  struct Type {
    NodeDraft* nodes;
    std::vector<bool> is_target = std::vector<bool>(nodes->type.nodes);
    std::vector<bool> is_source = is_target;
  };
  struct Plan {
    Relation relation;
    const EdgeDraft* edges;
    Direction direction;
  };

  std::size_t index_of(const NodeDraft* nodes) const {
    return std::ranges::find(types_, nodes, &Type::nodes) - types_.begin();
  }

  template <class T>
  void write_spool(const std::string& name, const io::Spool<T>& values) {
    file_.begin(name, {io::element_type_of<T>(), {values.size()}});
    values.for_each_chunk([&](std::span<const T> chunk) { file_.append(std::as_bytes(chunk)); });
  }

  void write_nodes(std::size_t index) {
    const NodeDraft& nodes = *types_[index].nodes;
    NodeType& type = schema_.types.emplace_back(nodes.type);
    nodes.features.write(file_, index);
    if (type.has_times)
      file_.write(node_array(index, "times"), stored_times(nodes, schema_.time_scale));
    if (nodes.rows) {
      file_.begin(node_array(index, "ends"), {io::ElementType::uint32, {type.nodes, 2}});
      nodes.rows->edges.for_each_chunk(
          [&](std::span<const Edge> chunk) { file_.append(std::as_bytes(chunk)); });
    }
    if (type.quantity) {
      file_.write(node_array(index, "labels"), nodes.values);
    } else if (type.multi_label) {
      file_.write(node_array(index, "labels"), std::span(nodes.flags),
                  {type.nodes, type.classes.size()});
    } else if (type.has_labels()) {
      file_.write(node_array(index, "labels"), nodes.classes);
    }
    file_.begin(node_array(index, "split"), {io::ElementType::uint8, {type.nodes}});
    file_.append(std::as_bytes(std::span(nodes.split)));
    if (!nodes.ids || are_own_numbers(*nodes.ids)) return;

    const std::string& text = nodes.ids->text();
    file_.write(node_array(index, "id_offsets"), nodes.ids->offsets());
    file_.begin(node_array(index, "id_text"), {io::ElementType::uint8, {text.size()}});
    file_.append(std::as_bytes(std::span(text)));
    Digest digest;
    digest.add(std::as_bytes(std::span(nodes.ids->offsets())));
    digest.add(text);
    type.ids_digest = digest.hex();
  }

  bool has_reverse(const EdgeDraft& edges) const {
    return std::ranges::any_of(builder_.relations, [&](const EdgeDraft& other) {
      return other.source == edges.target && other.target == edges.source &&
             (other.name == "rev_" + edges.name || edges.name == "rev_" + other.name);
    });
  }

  std::vector<Plan> plan_relations() const {
    const bool is_homogeneous =
        schema_.node_types() == 1 &&
        std::ranges::count(builder_.relations, Role::edges, &EdgeDraft::role) == 1;
    std::vector<Plan> plans;
    for (const EdgeDraft& edges : builder_.relations) {
      const std::size_t source = index_of(edges.source);
      const std::size_t target = index_of(edges.target);
      if (edges.role != Role::edges) {
        plans.push_back({{edges.name, source, target, 0, edges.role}, &edges, Direction::forward});
        continue;
      }
      const bool adds_edges = options_.undirected && is_homogeneous;
      plans.push_back({{edges.name, source, target},
                       &edges,
                       adds_edges ? Direction::both : Direction::forward});
      if (options_.undirected && !is_homogeneous && !has_reverse(edges)) {
        plans.push_back({{"rev_" + edges.name, target, source}, &edges, Direction::reverse});
      }
    }
    std::ranges::sort(plans, {}, [](const Plan& plan) {
      const Relation& relation = plan.relation;
      const std::size_t rows =
          relation.role == Role::edges ? 0 : std::max(relation.source, relation.target);
      return std::tuple(rows, relation.role, relation.source, std::string_view(relation.name),
                        relation.target);
    });
    return plans;
  }

  void write_lists(const Plan& plan, const SortedEdges& sorted) {
    const std::size_t index = schema_.relations.size();
    Relation& relation = schema_.relations.emplace_back(plan.relation);
    relation.edges = sorted.sources.size();
    relation.has_weights = sorted.weights.size() > 0;
    relation.has_weight_column = plan.edges->has_weights;
    relation.has_times = plan.edges->has_times;
    file_.write(edge_array(index, "offsets"), sorted.offsets);
    write_spool(edge_array(index, "sources"), sorted.sources);
    if (relation.has_weights) write_spool(edge_array(index, "weights"), sorted.weights);
    if (relation.has_times) write_spool(edge_array(index, "times"), sorted.times);
    file_.write(edge_array(index, "out_degrees"), sorted.out_degrees);
    for (std::size_t i = 0; i < relation.held_out.size() && plan.direction != Direction::reverse;
         ++i) {
      const std::vector<Edge>& listed = plan.edges->held_out[i];
      if (listed.empty()) continue;
      relation.held_out[i] = listed.size();
      file_.begin(edge_array(index, name_of(kSplits[i + 1])),
                  {io::ElementType::uint32, {listed.size(), 2}});
      file_.append(std::as_bytes(std::span(listed)));
    }
  }

  /// Returns the relation's line of the report.
  std::string write_edges(const Plan& plan) {
    const Repeats repeats = options_.keeps_duplicates  ? Repeats::kept
                            : options_.ignores_weights ? Repeats::ignored
                                                       : Repeats::add_up;
    const SortedEdges sorted =
        sort_edges(*plan.edges, {plan.direction, repeats, window_bytes_, schema_.time_scale},
                   builder_.scratch_dir);
    write_lists(plan, sorted);
    const Relation& relation = schema_.relations.back();
    if (relation.role != Role::edges) return "";

    for (std::size_t node = 0; node < sorted.out_degrees.size(); ++node) {
      if (sorted.out_degrees[node] > 0) types_[relation.source].is_source[node] = true;
    }
    for (std::size_t node = 0; node + 1 < sorted.offsets.size(); ++node) {
      if (sorted.offsets[node + 1] > sorted.offsets[node]) {
        types_[relation.target].is_target[node] = true;
      }
    }
    std::string line =
        fmt::format("  {}: {}", schema_.full_name(relation), count_of(relation.edges, "edge"));
    if (plan.direction == Direction::reverse) return line + ", added\n";
    if (plan.direction == Direction::both) {
      line += fmt::format(" from {} listed ({} in both directions)",
                          fmt::group_digits(plan.edges->edges.size()),
                          count_of(sorted.listed_both_ways, "pair"));
    }
    constexpr std::array fates{"added to the weights", "kept", "merged"};
    line +=
        fmt::format(", {}; {} {}, {} left out", count_of(sorted.self_loops, "self-loop"),
                    count_of(sorted.duplicates, "duplicate"), fates.at(static_cast<int>(repeats)),
                    count_of(plan.edges->dangling, "dangling edge"));
    const auto [valid, test] = relation.held_out;
    if (valid + test > 0)
      line += fmt::format("; {} valid, {} test", fmt::group_digits(valid), fmt::group_digits(test));
    return line + '\n';
  }

  static std::string describe_labels(const NodeType& type) {
    if (!type.has_labels()) return "";
    const auto [train, valid, test] = type.split_sizes;
    return fmt::format(", {}{}; {} train, {} valid, {} test",
                       type.quantity
                           ? fmt::format("a quantity with mean {:.4g}", type.quantity->mean)
                           : count_of(type.classes.size(), "class"),
                       type.multi_label ? " (multi-label)" : "", fmt::group_digits(train),
                       fmt::group_digits(valid), fmt::group_digits(test));
  }

  std::string describe(const Type& entry) const {
    const NodeType& type = entry.nodes->type;
    const std::string rest = count_of(type.features, "feature") + describe_labels(type);
    if (type.holds_edges)
      return fmt::format("  rows of {}: {}, {}\n", type.name, fmt::group_digits(type.nodes), rest);
    std::size_t isolated = 0;
    std::size_t unreached = 0;
    for (std::size_t node = 0; node < type.nodes; ++node) {
      if (entry.is_target[node]) continue;
      isolated += entry.is_source[node] ? 0 : 1;
      unreached += entry.nodes->split[node] == Split::none ? 0 : 1;
    }
    const auto [train, valid, test] = type.split_sizes;
    warn_if_few_in_edges(schema_, unreached, train + valid + test,
                         fmt::format("nodes of type {} to predict", quote(type.name)));
    return fmt::format("  {}: {}, {} isolated, {}\n", type.name, count_of(type.nodes, "node"),
                       fmt::group_digits(isolated), rest);
  }

  GraphBuilder& builder_;
  const WriteOptions& options_;
  std::size_t window_bytes_;
  io::ArrayFileWriter file_;
  std::vector<Type> types_;
  Schema schema_;
};

}  // namespace

io::Path WriteOptions::scratch_folder() const {
  return scratch_dir.empty() ? absolute(output).parent_path() : scratch_dir;
}

void check_output(const WriteOptions& options) {
  const io::Path& path = options.output;
  if (!is_directory(absolute(path).parent_path())) {
    throw bad_input("{}: its folder does not exist", path.string());
  }
}

std::string write_graph(GraphBuilder& builder, const WriteOptions& options) {
  complete_split(builder, options);
  const bool has_several_types =
      std::ranges::count_if(builder.types, [](const NodeDraft& nodes) { return !nodes.rows; }) > 1;
  for (NodeDraft& nodes : builder.types) choose_encodings(nodes, has_several_types);
  return GraphWriter(builder, options).write();
}

}  // namespace rondo::gnn
