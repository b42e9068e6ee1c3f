// Stores a builder as a graph file (docs/formats.md), after drawing a split if it has none and
// choosing the features' encodings, and reports what the graph holds.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "gnn/graph/import/edge_sorter.hpp"
#include "gnn/graph/import/encodings.hpp"
#include "gnn/graph/split.hpp"
#include "io/array_file.hpp"

namespace rondo::gnn {
namespace {

/// Reads --split as fractions if they sum to at most 1, and otherwise as counts. `count` is the
/// number of labelled nodes.
SplitSizes parse_sizes(const std::vector<double>& sizes, std::size_t count) {
  const double total = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const bool are_counts = total >= 1 + 1e-9;
  const auto is_whole = [](double size) { return size == std::floor(size); };
  if (are_counts && (!std::ranges::all_of(sizes, is_whole) || total > static_cast<double>(count))) {
    throw bad_input(
        "--split {} is neither shares that add up to at most 1, nor counts within the {}",
        fmt::join(sizes, ","), count_of(count, "labelled node"));
  }
  return {{sizes.at(0), sizes.at(1), sizes.at(2)}, are_counts};
}

void split_labelled_nodes(NodeDraft& nodes, const std::vector<double>& sizes,
                          const Random& random) {
  std::vector<HashedNode> labelled;
  labelled.reserve(nodes.type.nodes);
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    if (!nodes.is_labelled(node)) continue;
    labelled.push_back(
        {nodes.ids ? hash_id((*nodes.ids)[node]) : hash_id(std::to_string(node)), node});
  }
  const SplitSizes parsed = parse_sizes(sizes, labelled.size());
  draw_split(std::move(labelled), nodes.type, {{}, nodes.classes, nodes.flags}, parsed, random,
             nodes.split);
}

/// Counts each split's nodes, and removes those without a label.
void count_split(NodeDraft& nodes) {
  std::size_t unlabelled = 0;
  for (NodeId node = 0; node < nodes.type.nodes; ++node) {
    if (nodes.split[node] == Split::none) continue;
    if (nodes.is_labelled(node)) {
      ++nodes.type.split_sizes[static_cast<int>(nodes.split[node]) - 1];
    } else {
      nodes.split[node] = Split::none;
      ++unlabelled;
    }
  }
  if (unlabelled == 0) return;
  log::warning("left {} without a label out of the validation and test splits",
               count_of(unlabelled, "node"));
}

/// Draws a split if there is none, and takes unlabelled nodes out of it.
void complete_split(GraphBuilder& builder, const WriteOptions& options) {
  const bool is_given = std::ranges::any_of(
      builder.types, [](const NodeDraft& nodes) { return !nodes.split.empty(); });
  const bool has_labels = std::ranges::any_of(
      builder.types, [](const NodeDraft& nodes) { return nodes.type.has_labels(); });
  if (!has_labels) {
    if (!options.split.empty()) throw bad_input("--split has no effect, since no node has a label");
    log::warning(
        "no node has a label, so only `infer` can use this graph (for tables, see --label-column)");
  } else if (!is_given && options.split.empty()) {
    log::info("no split was given, so this draws a 60/20/20 one from the ids and seed {}",
              options.seed);
  }
  const std::vector<double> sizes =
      options.split.empty() ? std::vector{0.6, 0.2, 0.2} : options.split;
  std::size_t training = 0;
  for (NodeDraft& nodes : builder.types) {
    if (is_given && nodes.split.empty() && nodes.type.has_labels()) {
      log::warning(
          "type {} has labels but is not in the given split, so no model learns them; --split "
          "draws one for all types",
          quote(nodes.type.name));
    }
    nodes.split.resize(nodes.type.nodes);
    if (!is_given && nodes.type.has_labels()) {
      split_labelled_nodes(nodes, sizes, Random(options.seed).fork("split"));
      builder.has_drawn_split = true;
    }
    count_split(nodes);
    training += nodes.type.size_of(Split::train);
  }
  if (has_labels && training == 0) log::warning("the split has no training node");
}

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
        window_edges_(fit_window(builder)),
        file_(options.output, io::kGraphFormat) {
    for (NodeDraft& nodes : builder.types) types_.push_back({&nodes});
    std::ranges::sort(types_, {}, [](const Type& entry) { return entry.nodes->type.name; });
    schema_.undirected = options.undirected;
  }

  std::string write() && {
    for (std::size_t type = 0; type < types_.size(); ++type) write_nodes(type);
    std::string edge_lines;
    for (const Plan& plan : plan_relations()) edge_lines += write_edges(plan);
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
  void write_spool(const std::string& name, const io::Spool<T>& values,
                   const io::ArrayShape& shape) {
    file_.begin(name, shape);
    values.for_each_chunk([&](std::span<const T> chunk) { file_.append(std::as_bytes(chunk)); },
                          shape.row_bytes() / sizeof(T));
  }

  void write_nodes(std::size_t index) {
    const NodeDraft& nodes = *types_[index].nodes;
    NodeType& type = schema_.types.emplace_back(nodes.type);
    nodes.features.write(file_, index);
    if (type.multi_label) {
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
    const bool is_homogeneous = types_.size() == 1 && builder_.relations.size() == 1;
    std::vector<Plan> plans;
    for (const EdgeDraft& edges : builder_.relations) {
      const std::size_t source = index_of(edges.source);
      const std::size_t target = index_of(edges.target);
      const bool adds_edges = options_.undirected && is_homogeneous;
      plans.push_back({{edges.name, source, target},
                       &edges,
                       adds_edges ? Direction::both : Direction::forward});
      if (options_.undirected && !is_homogeneous && !has_reverse(edges)) {
        plans.push_back({{"rev_" + edges.name, target, source}, &edges, Direction::reverse});
      }
    }
    std::ranges::sort(plans, {}, [](const Plan& plan) {
      return std::tie(plan.relation.source, plan.relation.name, plan.relation.target);
    });
    return plans;
  }

  /// Returns the relation's line of the report.
  std::string write_edges(const Plan& plan) {
    const SortedEdges sorted =
        sort_edges(*plan.edges, {plan.direction, options_.keeps_duplicates, window_edges_},
                   builder_.scratch_dir);
    const std::size_t index = schema_.relations.size();
    Relation& relation = schema_.relations.emplace_back(plan.relation);
    relation.edges = sorted.sources.size();
    file_.write(edge_array(index, "offsets"), sorted.offsets);
    write_spool(edge_array(index, "sources"), sorted.sources,
                {io::ElementType::uint32, {relation.edges}});
    file_.write(edge_array(index, "out_degrees"), sorted.out_degrees);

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
    return line + fmt::format(", {}; {} {}, {} left out\n",
                              count_of(sorted.self_loops, "self-loop"),
                              count_of(sorted.duplicates, "duplicate"),
                              options_.keeps_duplicates ? "kept" : "merged",
                              count_of(plan.edges->dangling, "dangling edge"));
  }

  std::string describe(const Type& entry) const {
    const NodeType& type = entry.nodes->type;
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
    std::string line =
        fmt::format("  {}: {}, {} isolated, {}", type.name, count_of(type.nodes, "node"),
                    fmt::group_digits(isolated), count_of(type.features, "feature"));
    if (!type.has_labels()) return line + '\n';
    return line + fmt::format(", {}{}; {} train, {} valid, {} test\n",
                              count_of(type.classes.size(), "class"),
                              type.multi_label ? " (multi-label)" : "", fmt::group_digits(train),
                              fmt::group_digits(valid), fmt::group_digits(test));
  }

  GraphBuilder& builder_;
  const WriteOptions& options_;
  std::size_t window_edges_;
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
  for (NodeDraft& nodes : builder.types) choose_encodings(nodes, builder.types.size() > 1);
  return GraphWriter(builder, options).write();
}

}  // namespace rondo::gnn
