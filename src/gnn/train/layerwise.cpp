#include "gnn/train/layerwise.hpp"

#include "comm/collectives.hpp"
#include "core/parallel.hpp"
#include "gnn/storage/features.hpp"
#include "gnn/storage/inference_chunks.hpp"
#include "store/spread_rows.hpp"

namespace rondo::gnn {
namespace {

/// The nodes that this host holds a stage's rows for.
struct Needed {
  std::vector<RankedSet> sets;
  NodeVectors nodes;
};

struct Chunk {
  std::size_t type = 0;
  Range nodes;
};

/// A stage's rows of one activation, until the next stage is done.
struct Kept {
  std::unique_ptr<store::RowStore> store;
  store::LocalRows* local;
};

class Sweep {
 public:
  Sweep(GraphModel& model, const Graph& graph)
      : model_(model),
        graph_(graph),
        cluster_(model.cluster()),
        types_(graph.schema.types.size()),
        hop_{std::vector(graph.edges.size(), kAllNeighbours), {}, /*merges_sources=*/false} {}

  /// The `sharers` have the same targets.
  void run(const NodeLists& targets, const comm::Communicator& sharers, const Activations& outputs,
           const RowConsumer& consume) && {
    const std::size_t last = std::ranges::max(outputs, {}, stage_of)->stage.value();
    const std::size_t first = model_.stages().front().ops.empty() ? 1 : 0;
    model_.release_rows();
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
  static std::size_t stage_of(const Activation* activation) {
    return activation != nullptr ? activation->stage.value() + 1 : 0;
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

  bool is_on_disk(const Activation& input) const {
    return input.stage ? kept_.at(&input).local->is_on_disk()
                       : storage_.plan().slots.contains(input.type);
  }
  store::RowStore& store_of(const Activation& input) const {
    return input.stage ? *kept_.at(&input).store : model_.rows_of(input.type);
  }

  /// Collective. The rows of each input that the budget has room for, and the room to pack them.
  store::Window size_window(const Stage& stage) const {
    std::size_t row_bytes = 0;
    std::size_t tables = 0;
    for (const Activation* input : stage.inputs) {
      row_bytes += bytes_per_chunk_row(*input, is_on_disk(*input), cluster_, graph_);
      tables += is_on_disk(*input) ? 1 : 0;
    }
    const std::size_t room = storage_.plan().stage_bytes - kept_bytes_ - output_bytes_;
    return {room / std::max<std::size_t>(comm::max(cluster_.world, row_bytes), 1),
            storage_.pack_bytes(tables)};
  }

  /// The same chunks on all of `sharers`. Unless it is a single node, each reads at most
  /// `most_rows`.
  std::vector<Chunk> cut(const NodeLists& targets, bool has_edges, std::size_t most_rows,
                         const comm::Communicator& sharers) const {
    const std::size_t threads = comm::max(sharers, thread_count());
    most_rows = std::min(most_rows, kChunkEdges * threads);
    std::vector<Chunk> chunks;
    for (std::size_t type = 0; type < types_; ++type) {
      std::vector<const InEdges*> relations;
      if (has_edges) relations = graph_.relations_into(type);
      const std::size_t count = targets[type].size();
      const std::size_t most_nodes =
          std::min(kChunkNodes * threads, ceil_div(count, sharers.size()));
      for (std::size_t end = 0; end < count;) {
        const std::size_t begin = end;
        for (std::size_t rows = 0; end < std::min(count, begin + most_nodes); ++end) {
          ++rows;
          for (const auto* relation : relations) rows += relation->degree(targets[type][end]);
          if (rows > most_rows && end > begin) break;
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
    const Stage& stage = model_.stages()[index];
    nn::GraphBatch batch(model_.stages().size());
    const store::Window window = size_window(stage);
    // One chunk's rows are loaded while another's are in use.
    std::vector<Chunk> chunks = cut(targets, index > 0, window.slots / 2, sharers);
    const auto chunk_of = [&](std::size_t turn) {
      const std::size_t mine = turn * sharers.size() + sharers.rank();
      return mine < chunks.size() ? chunks[mine]
                                  : Chunk{chunks.empty() ? 0 : chunks.back().type, {}};
    };
    // Points the stage at a turn's targets, and returns the nodes that it reads.
    const auto reach = [&](std::size_t turn) {
      comm::check_for_stop(cluster_.world);
      const Chunk chunk = chunk_of(turn);
      NodeLists nodes(types_);
      nodes[chunk.type] = chunk.nodes.of(targets[chunk.type]);
      stage.set_targets(nodes, batch.stages[index]);
      if (index == 0) return nodes;
      block_.sample(graph_, nodes, hop_, Random(0));
      return block_.sources();
    };
    const std::size_t turns = comm::max(cluster_.world, ceil_div(chunks.size(), sharers.size()));
    for (std::size_t turn = 0; turn < turns; ++turn) {
      if (turn % store::Window::kMaxGathers == 0) {
        look_ahead(stage, window, {turn, std::min(turns, turn + store::Window::kMaxGathers)},
                   reach);
      }
      const NodeLists nodes = reach(turn);
      if (index > 0) stage.set_edges(graph_, block_, batch.stages[index]);
      for (const Activation* input : stage.inputs)
        batch.inputs[input->number] = store_of(*input).gather(ids_in(*input, nodes));
      model_.forward(batch, index);
      visit(chunk_of(turn));
    }
    model_.release_rows();
    return chunks;
  }

  /// Tells the stores that want to know what some turns will gather.
  template <class InclusionProbabilities>
  void look_ahead(const Stage& stage, const store::Window& window, Range turns,
                  const InclusionProbabilities& reach) {
    std::vector<const Activation*> planning;
    for (const Activation* input : stage.inputs) {
      if (store_of(*input).open_window(window)) planning.push_back(input);
    }
    for (std::size_t turn = turns.begin; turn < turns.end && !planning.empty(); ++turn) {
      const NodeLists nodes = reach(turn);
      for (const Activation* input : planning) store_of(*input).announce(ids_in(*input, nodes));
    }
  }

  /// What an input's store calls its rows of these nodes.
  std::span<const RowId> ids_in(const Activation& input, const NodeLists& lists) {
    const std::span<const NodeId> nodes = lists[input.type];
    if (!input.stage || is_spread()) return nodes;
    Buffer<std::uint32_t>& places = places_[&input];
    places.reset(nodes.size());
    const RankedSet& kept = kept_nodes_[input.type];
    parallel_for(nodes.size(), 8192, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) places[i] = kept.place_of(nodes[i]);
    });
    return places.span();
  }

  /// Room for those of a stage's outputs that the next one reads.
  std::map<const Activation*, Kept> make_room(const std::vector<Activation*>& outputs,
                                              const Needed& needed) {
    const auto shape_of = [&](const Activation* activation) {
      return shape_of_rows(*activation, needed.nodes[activation->type].size());
    };
    std::size_t bytes = 0;
    for (const Activation* activation : outputs) bytes += shape_of(activation).bytes();
    bytes = comm::max(cluster_.world, bytes);
    const bool spills = bytes > storage_.plan().layer_bytes;
    output_bytes_ = spills ? 0 : bytes;

    std::map<const Activation*, Kept> rows;
    for (const Activation* activation : outputs) {
      std::unique_ptr<store::LocalRows> local =
          storage_.make_rows(shape_of(activation), spills, "a layer's rows");
      Kept& kept = rows[activation] = {nullptr, local.get()};
      if (is_spread()) {
        kept.store = std::make_unique<store::SpreadRows>(
            cluster_, needed.sets[activation->type], owners_in(graph_.placement, activation->type),
            std::move(local), shape_of(activation));
      } else {
        kept.store = std::move(local);
      }
    }
    return rows;
  }

  /// Runs a stage, and keeps its outputs in place of its inputs.
  void keep_stage(std::size_t stage, Needed needed) {
    std::vector<Activation*> outputs = model_.stages()[stage + 1].inputs;
    std::erase_if(outputs, [](const Activation* activation) { return !activation->stage; });
    std::map<const Activation*, Kept> rows = make_room(outputs, needed);
    const std::vector<Chunk> chunks = for_each_chunk(
        stage, lists_of(needed), is_spread() ? cluster_.host : cluster_.world,
        [&](const Chunk& chunk) {
          for (const Activation* activation : outputs) {
            if (activation->type == chunk.type)
              rows.at(activation).local->write(chunk.nodes.begin, activation->value.rows().table);
          }
        });
    kept_ = std::move(rows);
    kept_bytes_ = std::exchange(output_bytes_, 0);
    kept_nodes_ = std::move(needed.sets);
    for (const Activation* activation : outputs) {
      if (!is_spread() && cluster_.hosts > 1) pass_between_hosts(*activation, chunks);
      kept_.at(activation).local->publish();
    }
  }

  /// Of a whole graph, each host has computed its own ranks' chunks.
  void pass_between_hosts(const Activation& activation, const std::vector<Chunk>& chunks) {
    const std::vector<int> host_of = comm::all_gather(cluster_.world, cluster_.host_index);
    store::LocalRows& local = *kept_.at(&activation).local;
    Buffer<std::byte> storage;
    for (std::size_t i = 0; cluster_.host.is_root() && i < chunks.size(); ++i) {
      if (chunks[i].type != activation.type) continue;
      const Range nodes = chunks[i].nodes;
      const Tensor rows = tensor_in(storage, activation.value.precision(), nodes.size(),
                                    activation.value.columns());
      const int source = host_of[i % host_of.size()];
      if (source == cluster_.host_index) local.read(nodes.begin, rows);
      cluster_.lane.broadcast(rows.bytes(), source);
      if (source != cluster_.host_index) local.write(nodes.begin, rows);
    }
  }

  GraphModel& model_;
  Storage& storage_ = model_.storage();
  const Graph& graph_;
  const comm::Cluster& cluster_;
  std::size_t types_;
  Hop hop_;
  Block block_;
  // From the stage before.
  std::map<const Activation*, Kept> kept_;
  std::vector<RankedSet> kept_nodes_;
  std::map<const Activation*, Buffer<std::uint32_t>> places_;
  // In memory.
  std::size_t kept_bytes_ = 0;
  std::size_t output_bytes_ = 0;
};

}  // namespace

void run_layerwise(GraphModel& model, const Graph& graph, const NodeLists& targets, Dealing dealing,
                   const Activations& outputs, const RowConsumer& consume) {
  if (dealing == Dealing::in_order || !graph.placement.is_spread) {
    return Sweep(model, graph).run(targets, model.cluster().world, outputs, consume);
  }
  NodeVectors own(targets.size());
  for (std::size_t type = 0; type < own.size(); ++type) {
    std::ranges::copy_if(targets[type], std::back_inserter(own[type]),
                         [&](NodeId node) { return graph.placement.is_own(type, node); });
  }
  Sweep(model, graph).run({own.begin(), own.end()}, model.cluster().host, outputs, consume);
}

SplitNodes::SplitNodes(const GraphModel& model, const Graph& graph, Split split)
    : nodes_(graph.schema.types.size()) {
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    if (model.ports().logits[type] != nullptr) nodes_[type] = graph.nodes_in(split, type);
    size_ += lists_.emplace_back(nodes_[type]).size();
  }
}

nn::Evaluation evaluate(GraphModel& model, const Graph& graph, const std::string& graph_name,
                        const SplitNodes& nodes) {
  Scores scores(model.schema(), graph, graph_name, nn::Stage::evaluation);
  run_layerwise(model, graph, nodes.lists(), Dealing::to_owners, model.ports().logits,
                [&](std::size_t type, std::span<const NodeId> some, const Tensor& logits) {
                  scores.add(type, some, logits.as<float>());
                });
  return scores.finish(model.cluster().world);
}

}  // namespace rondo::gnn
