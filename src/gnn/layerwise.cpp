#include "rondo/gnn/layerwise.hpp"

#include "rondo/comm/collectives.hpp"
#include "rondo/core/parallel.hpp"
#include "rondo/kernels/elementwise.hpp"
#include "rondo/store/spread_rows.hpp"

#include "features.hpp"

namespace rondo::gnn {
namespace {

using graph::NodeId;
using graph::NodeLists;

// What a rank takes at a time, for each of its threads. A node's edges are never divided.
constexpr std::size_t kChunkNodes = 4096;
constexpr std::size_t kChunkEdges = 256U << 10U;

/// The nodes that this host holds a stage's rows for.
struct Needed {
  std::vector<RankedSet> sets;
  graph::NodeVectors nodes;
};

/// Sets aside what a stage was pointed at for training, since a full batch does that only once.
class SetAside {
 public:
  explicit SetAside(Stage& stage) : stage_(stage), targets_(stage.targets) { swap_edges(); }
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;
  ~SetAside() {
    swap_edges();
    std::ranges::copy(targets_, stage_.targets.begin());
  }

 private:
  void swap_edges() {
    std::size_t next = 0;
    for (auto* edges : {&stage_.own_rows, &stage_.neighbours}) {
      for (auto& entry : *edges) std::swap(entry.second, edges_[next++]);
    }
  }

  Stage& stage_;
  NodeLists targets_;
  std::vector<nn::Edges> edges_{stage_.own_rows.size() + stage_.neighbours.size()};
};

struct Chunk {
  std::size_t type = 0;
  Range nodes;
};

class Sweep {
 public:
  Sweep(GraphModel& model, const graph::Graph& graph)
      : model_(model),
        graph_(graph),
        cluster_(model.cluster()),
        types_(graph.schema.types.size()),
        hop_{std::vector(graph.edges.size(), graph::kAllNeighbours), {}, /*merges_sources=*/false} {
  }

  /// The `sharers` have the same targets.
  void run(const NodeLists& targets, const comm::Communicator& sharers, const Signals& outputs,
           const RowConsumer& consume) && {
    const std::size_t last = std::ranges::max(outputs, {}, stage_of)->stage.value();
    const std::size_t first = model_.stages().front().ops.empty() ? 1 : 0;
    std::vector<Needed> needed(last);
    for (std::size_t stage = last; stage-- > first;) {
      needed[stage] = sources_of(stage + 1 == last ? targets : lists_of(needed[stage + 1]));
    }
    for (std::size_t stage = first; stage < last; ++stage)
      keep_stage(stage, std::move(needed[stage]));
    for_each_chunk(last, targets, sharers, [&](const Chunk& chunk) {
      if (outputs[chunk.type] == nullptr) return;
      const std::span<const NodeId> nodes = chunk.nodes.of(targets[chunk.type]);
      consume(chunk.type, nodes, outputs[chunk.type]->value.rows().table);
    });
  }

 private:
  static std::size_t stage_of(const Signal* signal) {
    return signal != nullptr ? signal->stage.value() + 1 : 0;
  }
  static NodeLists lists_of(const Needed& needed) {
    return {needed.nodes.begin(), needed.nodes.end()};
  }

  /// Collective.
  Needed sources_of(const NodeLists& targets) const {
    std::vector<RankedSet> all = graph_.with_sources(targets);
    Needed needed;
    for (std::size_t type = 0; type < types_; ++type) {
      if (is_spread()) cluster_.world.bit_or(all[type].words());
      needed.nodes.push_back(
          all[type].list([&](NodeId node) { return graph_.placement.is_own(type, node); }));
      needed.sets.emplace_back(graph_.schema.types[type].nodes).insert(needed.nodes.back());
      needed.sets.back().number();
    }
    return needed;
  }

  bool is_spread() const { return graph_.placement.is_spread; }

  /// The same chunks on all of `sharers`.
  std::vector<Chunk> cut(std::size_t stage, const NodeLists& targets,
                         const comm::Communicator& sharers) const {
    const std::size_t threads = comm::max(sharers, thread_count());
    std::vector<Chunk> chunks;
    for (std::size_t type = 0; type < types_; ++type) {
      std::vector<const graph::InEdges*> relations;
      for (const auto& entry : model_.stages()[stage].neighbours) {
        if (graph_.schema.relations[entry.first].target != type) continue;
        relations.push_back(&graph_.edges[entry.first]);
      }
      const std::size_t count = targets[type].size();
      const std::size_t most_nodes =
          std::min(kChunkNodes * threads, ceil_div(count, sharers.size()));
      for (std::size_t end = 0; end < count;) {
        const std::size_t begin = end;
        for (std::size_t edges = 0;
             end < std::min(count, begin + most_nodes) && edges < kChunkEdges * threads; ++end) {
          for (const auto* relation : relations) edges += relation->degree(targets[type][end]);
        }
        chunks.push_back({type, {begin, end}});
      }
    }
    return chunks;
  }

  /// The `sharers` have the same targets, and take their chunks in turn. A rank that has none left
  /// still serves the others. Returns the chunks.
  template <class Visit>
  std::vector<Chunk> for_each_chunk(std::size_t index, const NodeLists& targets,
                                    const comm::Communicator& sharers, const Visit& visit) {
    Stage& stage = model_.stages()[index];
    const SetAside training(stage);
    std::vector<Chunk> chunks = cut(index, targets, sharers);
    const std::size_t turns = comm::max(cluster_.world, ceil_div(chunks.size(), sharers.size()));
    for (std::size_t turn = 0; turn < turns; ++turn) {
      comm::check_for_stop(cluster_.world);
      const std::size_t mine = turn * sharers.size() + sharers.rank();
      const Chunk chunk =
          mine < chunks.size() ? chunks[mine] : Chunk{chunks.empty() ? 0 : chunks.back().type, {}};
      NodeLists nodes(types_);
      nodes[chunk.type] = chunk.nodes.of(targets[chunk.type]);
      stage.set_targets(nodes);
      if (index > 0) {
        block_.sample(graph_, nodes, hop_, Random(0));
        stage.set_edges(graph_, block_);
        nodes = block_.sources();
      }
      for (Signal* input : stage.inputs) feed(*input, nodes[input->type]);
      model_.network().forward(stage.ops);
      visit(chunk);
    }
    return chunks;
  }

  void feed(Signal& input, std::span<const NodeId> nodes) {
    if (!input.stage) return model_.feed(input.type, nodes);
    if (is_spread()) return input.value.borrow(kept_.at(&input)->gather(nodes));
    Buffer<std::uint32_t>& places = places_[&input];
    places.reset(nodes.size());
    const RankedSet& kept = kept_nodes_[input.type];
    parallel_for(nodes.size(), 8192, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) places[i] = kept.place_of(nodes[i]);
    });
    input.value.borrow(kept_.at(&input)->gather(places.span()));
  }

  /// Runs a stage, and keeps those of its outputs that the next one reads.
  void keep_stage(std::size_t stage, Needed needed) {
    std::vector<Signal*> outputs = model_.stages()[stage + 1].inputs;
    std::erase_if(outputs, [](const Signal* signal) { return !signal->stage; });
    std::map<const Signal*, std::unique_ptr<store::RowStore>> rows;
    std::map<const Signal*, Tensor> tables;
    for (const Signal* signal : outputs) {
      const auto keep = [&]<class Store>(std::unique_ptr<Store> store) {
        tables[signal] = store->table();
        rows[signal] = std::move(store);
      };
      const nn::NodeValue& value = signal->value;
      if (is_spread()) {
        keep(std::make_unique<store::SpreadRows>(
            cluster_, needed.sets[signal->type], owners_in(graph_.placement, signal->type),
            value.columns(), value.precision(), "a layer's rows"));
      } else {
        keep(std::make_unique<store::HostRows>(cluster_, needed.nodes[signal->type].size(),
                                               value.columns(), value.precision(),
                                               "a layer's rows"));
      }
    }
    const auto for_each_output = [&](const Chunk& chunk, const auto& visit) {
      for (const Signal* signal : outputs) {
        if (signal->type == chunk.type) visit(*signal, tables.at(signal).slice_rows(chunk.nodes));
      }
    };
    const NodeLists targets = lists_of(needed);
    const std::vector<Chunk> chunks = for_each_chunk(
        stage, targets, is_spread() ? cluster_.host : cluster_.world, [&](const Chunk& chunk) {
          for_each_output(chunk, [](const Signal& signal, const Tensor& kept) {
            kernels::convert(signal.value.rows().table, kept);
          });
        });

    // Of a whole graph, each host has its own ranks' chunks, and passes them to the others.
    const std::vector<int> host_of = comm::all_gather(cluster_.world, cluster_.host_index);
    for (std::size_t i = 0; !is_spread() && cluster_.host.is_root() && i < chunks.size(); ++i) {
      for_each_output(chunks[i], [&](const Signal&, const Tensor& kept) {
        cluster_.lane.broadcast(kept.bytes(), host_of[i % host_of.size()]);
      });
    }
    cluster_.host.barrier();
    kept_ = std::move(rows);
    kept_nodes_ = std::move(needed.sets);
  }

  GraphModel& model_;
  const graph::Graph& graph_;
  const comm::Cluster& cluster_;
  std::size_t types_;
  graph::Hop hop_;
  graph::Block block_;
  // From the stage before.
  std::map<const Signal*, std::unique_ptr<store::RowStore>> kept_;
  std::vector<RankedSet> kept_nodes_;
  std::map<const Signal*, Buffer<std::uint32_t>> places_;
};

}  // namespace

void run_layerwise(GraphModel& model, const graph::Graph& graph, const NodeLists& targets,
                   Dealing dealing, const Signals& outputs, const RowConsumer& consume) {
  if (dealing == Dealing::in_order || !graph.placement.is_spread) {
    return Sweep(model, graph).run(targets, model.cluster().world, outputs, consume);
  }
  graph::NodeVectors own(targets.size());
  for (std::size_t type = 0; type < own.size(); ++type) {
    std::ranges::copy_if(targets[type], std::back_inserter(own[type]),
                         [&](NodeId node) { return graph.placement.is_own(type, node); });
  }
  Sweep(model, graph).run({own.begin(), own.end()}, model.cluster().host, outputs, consume);
}

SplitNodes::SplitNodes(const GraphModel& model, const graph::Graph& graph, graph::Split split)
    : nodes_(graph.schema.types.size()) {
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    if (model.ports().logits[type] != nullptr) nodes_[type] = graph.nodes_in(split, type);
    size_ += lists_.emplace_back(nodes_[type]).size();
  }
}

Metrics evaluate(GraphModel& model, const graph::Graph& graph, const SplitNodes& nodes,
                 Scores& scores) {
  scores.clear();
  run_layerwise(model, graph, nodes.lists(), Dealing::to_owners, model.ports().logits,
                [&](std::size_t type, std::span<const NodeId> some, const Tensor& logits) {
                  scores.add(type, some, logits.as<float>());
                });
  return scores.finish(model.cluster().world);
}

}  // namespace rondo::gnn
