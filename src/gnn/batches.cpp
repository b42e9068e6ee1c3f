#include "rondo/gnn/batches.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "rondo/core/error.hpp"
#include "rondo/core/text.hpp"

namespace rondo::gnn {

Batches::Batches(GraphModel& model, const graph::Graph& graph, BatchOptions options,
                 std::size_t size, const Random& random)
    : model_(model), graph_(graph), options_(std::move(options)), size_(size), random_(random) {
  for (std::uint32_t type = 0; type < graph.schema.types.size(); ++type) {
    for (const graph::NodeId id : graph.nodes_in(graph::Split::train, type)) {
      nodes_.push_back({type, id});
    }
  }
  if (steps_per_pass() == 0) {
    throw bad_input("--drop-last leaves nothing of {} in batches of {}",
                    count_of(nodes_.size(), "training node"), size);
  }
  order_.resize(nodes_.size());
  std::iota(order_.begin(), order_.end(), 0);
  plan_hops();
  if (!options_.uses_block_degrees) return;
  for (const graph::InEdges& edges : graph.edges) degrees_.emplace_back(edges.out_degrees.size());
}

void Batches::plan_hops() {
  const std::vector<graph::Relation>& relations = graph_.schema.relations;
  const std::size_t layers = options_.fanouts.size();
  hops_.resize(layers + 1);
  for (std::size_t stage = 1; stage <= layers; ++stage) {
    hops_[stage] = {std::vector(relations.size(), options_.fanouts[layers - stage]),
                    options_.sampling};
  }
  // If nothing is computed for an input node, its row is summed straight from the store.
  hops_[1].merges_sources = !model_.stages().front().ops.empty();

  for (const RelationFanouts& wanted : options_.relation_fanouts) {
    if (wanted.fanouts.size() != layers) {
      throw bad_input("--relation-fanouts: {} needs one for each of the {}", quote(wanted.relation),
                      count_of(layers, "layer"));
    }
    std::vector<std::string> others;
    for (std::size_t r = 0; r < relations.size(); ++r) {
      const std::string full_name = graph_.schema.full_name(relations[r]);
      if (wanted.relation != relations[r].name && wanted.relation != full_name) {
        others.push_back(full_name);
        continue;
      }
      for (std::size_t stage = 1; stage <= layers; ++stage) {
        hops_[stage].fanouts[r] = wanted.fanouts[layers - stage];
      }
    }
    if (others.size() < relations.size()) continue;
    throw bad_input("--relation-fanouts: the graph has no relation {}; it has {}",
                    quote(wanted.relation), fmt::join(others, ", "));
  }
}

std::size_t Batches::steps_per_pass() const {
  return options_.drops_last ? nodes_.size() / size_ : ceil_div(nodes_.size(), size_);
}

std::string Batches::describe_fanouts() const {
  std::vector<std::string> lists;
  for (std::size_t r = 0; r < graph_.edges.size(); ++r) {
    std::vector<std::string> words;
    for (std::size_t stage = hops_.size(); --stage > 0;) {
      const std::size_t fanout = hops_[stage].fanouts[r];
      words.push_back(fanout == graph::kAllNeighbours ? "all" : std::to_string(fanout));
    }
    lists.push_back(fmt::to_string(fmt::join(words, ",")));
  }
  if (options_.relation_fanouts.empty() && !lists.empty()) return lists.front();
  for (std::size_t r = 0; r < lists.size(); ++r) {
    lists[r] = graph_.schema.relations[r].name + "=" + lists[r];
  }
  return fmt::to_string(fmt::join(lists, " "));
}

void Batches::shuffle(std::size_t pass) {
  if (options_.keeps_order || std::exchange(ordered_pass_, pass) == pass) return;
  random_.fork("order").fork(pass).fill_permutation(order_);
}

graph::NodeLists Batches::take(Range positions, Part& part) const {
  part.blocks.resize(hops_.size());
  part.nodes.resize(graph_.schema.types.size());
  for (std::vector<graph::NodeId>& nodes : part.nodes) nodes.clear();
  for (const std::uint32_t index : positions.of(std::span(order_))) {
    part.nodes[nodes_[index].type].push_back(nodes_[index].id);
  }
  return {part.nodes.begin(), part.nodes.end()};
}

void Batches::count_out_degrees(const Stage& stage, const graph::NodeLists& targets,
                                const graph::Block& block, bool clears) {
  for (std::size_t r = 0; r < degrees_.size(); ++r) {
    const std::size_t type = graph_.schema.relations[r].source;
    const auto count = [&](graph::NodeId node) {
      degrees_[r][node] = clears ? 0 : degrees_[r][node] + 1;
    };
    for (const std::uint32_t place : block.edges(r).sources) count(block.sources()[type][place]);
    if (stage.weighting.adds_loops) std::ranges::for_each(targets[type], count);
  }
}

std::size_t Batches::sample(std::size_t step) {
  shuffle(step / steps_per_pass());
  const std::size_t begin = step % steps_per_pass() * size_;
  const Range batch{begin, std::min(nodes_.size(), begin + size_)};
  const comm::Communicator& world = model_.cluster().world;
  graph::NodeLists targets = take(batch.share(world.rank(), world.size()), mine_);
  graph::NodeLists all_targets = take(options_.uses_block_degrees ? batch : Range{}, whole_);

  for (std::size_t index = hops_.size(); --index > 0;) {
    Stage& stage = model_.stages()[index];
    const Random random = random_.fork("neighbours").fork(step).fork(index);
    graph::Block& block = mine_.blocks[index];
    block.sample(graph_, targets, hops_[index], random);
    stage.set_targets(targets);
    if (options_.uses_block_degrees) {
      graph::Block& whole = whole_.blocks[index];
      whole.sample(graph_, all_targets, hops_[index], random);
      count_out_degrees(stage, all_targets, whole, /*clears=*/false);
      stage.set_edges(graph_, block, &degrees_);
      count_out_degrees(stage, all_targets, whole, /*clears=*/true);
      all_targets = whole.sources();
    } else {
      stage.set_edges(graph_, block);
    }
    targets = block.sources();
  }
  model_.stages().front().set_targets(targets);
  return batch.size();
}

void Batches::feed() {
  for (const Signal* input : model_.ports().inputs) {
    if (input != nullptr) model_.feed(input->type, model_.stages().front().targets[input->type]);
  }
}

}  // namespace rondo::gnn
