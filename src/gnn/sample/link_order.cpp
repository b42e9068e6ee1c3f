#include "gnn/sample/link_order.hpp"

#include <numeric>
#include <tuple>

namespace rondo::gnn {
namespace {

constexpr std::size_t kPlaces = std::size_t{1} << 32U;
/// A chunk has at least this many links, so that its scores make an efficient matrix product.
constexpr std::size_t kLeastChunk = 256;

/// Returns the number of steps whose links are picked in one sweep. That is about a million links
/// for each rank, or as many as keep a pass to 64 sweeps.
std::size_t window_steps(std::size_t steps, std::size_t batch_size, std::size_t ranks) {
  return std::min(steps, std::max(ceil_div(steps, 64), ceil_div(ranks << 20U, batch_size)));
}

}  // namespace

std::size_t LinkOrder::count_steps(const LinkSplit& links, std::size_t batch_size) {
  std::size_t steps = 0;
  for (const std::uint64_t size : links.training_sizes()) steps += ceil_div(size, batch_size);
  return steps;
}

std::size_t LinkOrder::bytes(const LinkSplit& links, std::size_t batch_size, std::size_t ranks) {
  // A growing vector has up to twice the room that it needs.
  return 2 * sizeof(Picked) * window_steps(count_steps(links, batch_size), batch_size, ranks) *
         batch_size / ranks;
}

LinkOrder::LinkOrder(const comm::Cluster& cluster, const Graph& graph, const Workload& workload)
    : cluster_(cluster),
      graph_(graph),
      workload_(workload),
      split_(*workload.links),
      hidden_{graph.schema.first_nodes(), split_.relations().alongside(graph.schema)} {
  for (const std::uint64_t size : split_.training_sizes())
    first_slots_.push_back(first_slots_.back() + ceil_div(size, workload.batch_size));
  hidden_.steps = steps_per_pass();
  const comm::Communicator& sharers = graph.placement.is_spread ? cluster.host : cluster.world;
  own_places_ = workload.portion.of({0, kPlaces}).share(sharers.rank(), sharers.size());
}

void LinkOrder::fill_window(std::size_t step) {
  const std::size_t steps = steps_per_pass();
  const std::size_t length = window_steps(steps, workload_.batch_size, cluster_.world.size());
  const std::size_t begin = step % steps / length * length;
  const Range in_pass{begin, std::min(steps, begin + length)};
  window_ = in_pass.moved_by(step - step % steps);
  hidden_.random = workload_.random.fork("order").fork(step / steps);
  slots_.resize(steps);
  hidden_.random.fork("batches").fill_permutation(slots_);
  std::vector<std::uint32_t> step_of_slot(steps);
  for (std::uint32_t i = 0; i < steps; ++i) step_of_slot[slots_[i]] = i;

  picked_.assign(in_pass.size(), {});
  sizes_.assign(in_pass.size(), 0);
  const std::size_t chunks =
      ceil_div(workload_.batch_size, std::max(workload_.batches.negatives, kLeastChunk));
  const LinkRelations& relations = split_.relations();
  for (std::uint32_t index = 0; index < relations.all.size(); ++index) {
    const Relation& relation = graph_.schema.relations[relations.all[index]];
    const auto pick = [&](NodeId source, NodeId target, Time time) {
      if (time >= split_.end_of_training()) return;
      const std::size_t period = graph_.selection.periods.of(time);
      const Range slots{first_slots_[period], first_slots_[period + 1]};
      const std::uint64_t hash = hidden_.hash(relation, source, target);
      const std::size_t own_step = step_of_slot[slots.begin + scale_below(hash, slots.size())];
      if (!in_pass.contains(own_step)) return;
      ++sizes_[own_step - begin];
      const std::size_t place = hash % kPlaces;
      if (own_places_.contains(place))
        picked_[own_step - begin].push_back(
            {static_cast<std::uint32_t>(place * chunks / kPlaces), {index, source, target}});
    };
    graph_.for_each_own_list(relations.all[index], [&](NodeId target, const NeighbourList& list) {
      relations.for_each_link(relation, target, list,
                              [&](NodeId source, Time time) { pick(source, target, time); });
    });
  }
  if (!graph_.placement.is_spread) return;
  if (!cluster_.host.is_root()) std::ranges::fill(sizes_, 0);
  cluster_.world.sum(sizes_);
}

void LinkOrder::draw_negatives(const Random& random, std::size_t type,
                               std::vector<NodeId>& nodes) const {
  const std::size_t all = graph_.schema.types[type].nodes;
  const std::size_t count = std::min(workload_.batches.negatives, all);
  for (std::size_t i = 0; i < count; ++i)
    nodes.push_back(static_cast<NodeId>((i * all + random.below(i, all)) / count));
}

void LinkOrder::pick_own_share(std::size_t step, Sample& sample) {
  if (!window_.contains(step)) fill_window(step);
  hidden_.step = slots_[step % steps_per_pass()];
  sample.facts = {std::max<std::size_t>(sizes_[step - window_.begin], 1)};
  if (!graph_.selection.periods.empty())
    sample.facts.period =
        std::ranges::upper_bound(first_slots_, hidden_.step) - first_slots_.begin() - 1;

  std::vector<Picked>& picked = picked_[step - window_.begin];
  const auto group_of = [&](const Picked& entry) {
    return std::pair(entry.chunk, relation_of(entry.link).target);
  };
  std::ranges::sort(picked, {},
                    [&](const Picked& entry) { return std::pair(group_of(entry), entry.link); });

  sample.nodes.assign(graph_.schema.types.size(), {});
  auto& [links, negatives, groups] = sample.links = {};
  const auto add_node = [&](std::size_t type, NodeId node) {
    sample.nodes[type].push_back(node);
    return static_cast<NodeId>(sample.nodes[type].size() - 1);
  };
  for (Range group; group.end < picked.size();) {
    const auto key = group_of(picked[group.begin = group.end]);
    for (; group.end < picked.size() && group_of(picked[group.end]) == key; ++group.end) {
      const Link& link = picked[group.end].link;
      links.push_back({link.relation, add_node(relation_of(link).source, link.source),
                       add_node(key.second, link.target)});
    }
    std::vector<NodeId> drawn;
    draw_negatives(workload_.random.fork("negatives").fork(step).fork(key.first).fork(key.second),
                   key.second, drawn);
    groups.push_back({key.second, group, Range{0, drawn.size()}.moved_by(negatives.size())});
    for (const NodeId node : drawn) negatives.push_back(add_node(key.second, node));
  }
  merge_nodes(sample);
}

void LinkOrder::merge_nodes(Sample& sample) const {
  std::vector<std::vector<std::uint32_t>> places;
  for (std::vector<NodeId>& nodes : sample.nodes) {
    IdSet distinct;
    distinct.assign(nodes, places.emplace_back(nodes.size()));
    nodes.assign(distinct.distinct().begin(), distinct.distinct().end());
  }
  for (Link& link : sample.links.links) {
    link.source = places[relation_of(link).source][link.source];
    link.target = places[relation_of(link).target][link.target];
  }
  for (const LinkSample::Group& group : sample.links.groups) {
    const std::span<std::uint32_t> negatives =
        group.negatives.of(std::span(sample.links.negatives));
    for (std::uint32_t& node : negatives) node = places[group.type][node];
    std::ranges::sort(negatives);
  }
}

}  // namespace rondo::gnn
