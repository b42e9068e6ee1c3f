// Generates graphs with planted classes. A node's features are its class's centre plus much more
// noise, and most edges stay within a class, so a mean over neighbours says more than the node
// does.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/random.hpp"
#include "core/range.hpp"
#include "gnn/graph/import/graph_builder.hpp"

namespace rondo::gnn {
namespace {

constexpr float kShareWithinClass = 0.8F;

/// Draws the features. `strength` is the length of a centre, in standard deviations of the noise.
void plant_features(NodeDraft& nodes, std::size_t width, float strength, const Random& random) {
  const Random own = random.fork(nodes.type.name);
  std::vector<float> centre(width);
  std::vector<float> row(width);
  nodes.features.origin = nodes.type.name;
  for (std::size_t node = 0; node < nodes.classes.size(); ++node) {
    own.fork("centre")
        .fork(nodes.classes[node])
        .fill_normal(centre, strength / std::sqrt(float(width)));
    own.fork("noise").fork(node).fill_normal(row, 1);
    std::ranges::transform(row, centre, row.begin(), std::plus());
    nodes.features.append(row);
  }
}

void name_classes(NodeType& type, std::size_t classes) {
  while (type.classes.size() < classes) type.classes.push_back(std::to_string(type.classes.size()));
}

/// Makes communities of one class each, in which a few members get most of the edges.
void make_communities(const SyntheticGraph& shape, const Random& random, GraphBuilder& builder) {
  constexpr std::size_t community_size = 2000;
  if (shape.classes > shape.nodes) throw bad_input("there are more --classes than --nodes");
  NodeDraft& nodes = builder.add_type(kOnlyType, "--nodes");
  nodes.set_count(shape.nodes, "--nodes");
  const std::size_t communities = std::max(shape.classes, shape.nodes / community_size);
  // Members of a community have consecutive positions, but not consecutive ids.
  const Range positions{0, shape.nodes};
  std::vector<NodeId> node_at_position(shape.nodes);
  random.fork("seats").fill_permutation(node_at_position);
  nodes.classes.resize(shape.nodes);
  for (std::size_t position = 0; position < shape.nodes; ++position) {
    nodes.classes[node_at_position[position]] =
        static_cast<std::uint32_t>(positions.part_of(position, communities) % shape.classes);
  }
  name_classes(nodes.type, shape.classes);
  plant_features(nodes, shape.features, 1.2F, random);

  EdgeDraft& relation = builder.add_relation(nodes, kOnlyRelation, nodes, "--edges");
  const Random edges = random.fork("edges");
  for (std::size_t edge = 0; edge < shape.edges; ++edge) {
    const Random draws = edges.fork(edge);
    const std::size_t from = draws.below(0, shape.nodes);
    const bool stays = draws.uniform(1) < kShareWithinClass;
    const Range community = positions.share(
        stays ? positions.part_of(from, communities) : draws.below(2, communities), communities);
    const double rank = std::pow(double{draws.uniform(3)}, 3);
    const auto to = community.begin + static_cast<std::size_t>(rank * double(community.size()));
    relation.edges.push_back({node_at_position[from], node_at_position[to]});
  }
}

/// Users mostly follow users and click items of their own class, and dislike items of the next.
void make_shop(const Random& random, GraphBuilder& builder) {
  constexpr std::size_t classes = 5;
  constexpr std::size_t features = 10;
  const auto add_type = [&](std::string_view name, std::size_t count,
                            float strength) -> NodeDraft& {
    NodeDraft& nodes = builder.add_type(name, "");
    nodes.set_count(count, "");
    for (std::uint32_t node = 0; node < count; ++node) nodes.classes.push_back(node % classes);
    plant_features(nodes, features, strength, random);
    return nodes;
  };
  NodeDraft& users = add_type("user", 1000, 0.5F);
  NodeDraft& items = add_type("item", 500, 2);
  name_classes(users.type, classes);

  const auto connect = [&](std::string_view name, NodeDraft& to, std::size_t count, NodeId shift) {
    EdgeDraft& relation = builder.add_relation(users, name, to, "");
    std::set<std::pair<NodeId, NodeId>> taken;
    for (std::size_t attempt = 0; taken.size() < count; ++attempt) {
      const Random draws = random.fork(name).fork(attempt);
      const auto user = static_cast<NodeId>(draws.below(0, users.type.nodes));
      auto other = static_cast<NodeId>(draws.below(1, to.type.nodes));
      if (draws.uniform(2) < kShareWithinClass) {
        other = static_cast<NodeId>(other - other % classes + (user + shift) % classes);
      }
      if (&to == &users && other == user) continue;
      if (taken.emplace(user, other).second) relation.edges.push_back({user, other});
    }
  };
  connect("follows", users, 3000, 0);
  connect("clicks", items, 5000, 0);
  connect("dislikes", items, 500, 1);
}

}  // namespace

std::string generate_graph(const SyntheticGraph& shape, WriteOptions options) {
  check_output(options);
  options.undirected = true;
  options.ignores_weights = true;
  GraphBuilder builder{options.scratch_folder()};
  if (shape.is_heterogeneous) {
    make_shop(Random(options.seed), builder);
  } else {
    make_communities(shape, Random(options.seed), builder);
  }
  return write_graph(builder, options);
}

}  // namespace rondo::gnn
