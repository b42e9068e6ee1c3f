#include "gnn/train/layerwise.hpp"

#include "comm/collectives.hpp"
#include "core/parallel.hpp"
#include "gnn/storage/features.hpp"
#include "gnn/storage/inference_chunks.hpp"
#include "gnn/train/node_rows.hpp"
#include "store/device_memory.hpp"
#include "store/spread_rows.hpp"

namespace rondo::gnn {
namespace {

/// Lists, by type, the nodes for which this host stores a stage's output. `sets` maps them to rows.
struct NodeSubset {
  std::vector<RankedSet> sets;
  NodeVectors nodes;
};

/// A range of one type's targets, which one rank computes in one forward pass.
struct Chunk {
  std::size_t type = 0;
  Range nodes;
};

/// Holds one output of a stage until the next stage is done. `local` is this host's part of
/// `store`, which is written before the stage's successor reads `store`.
struct StoredRows {
  std::unique_ptr<store::RowStore> store;
  store::LocalRows* local;
  bool is_on_disk;
  bool has_all_nodes;  ///< If so, the number of a row is the id of its node.
};

class LayerwisePass {
 public:
  LayerwisePass(GraphModel& model, const Graph& graph, std::size_t period)
      : model_(model),
        graph_(graph),
        cluster_(model.cluster()),
        types_(graph.schema.types.size()),
        period_(period) {}

  /// Collective. The ranks of `group` pass the same targets, and divide them among themselves.
  void run(const NodeLists& targets, const comm::Communicator& group, const Activations& outputs,
           const RowConsumer& consume) && {
    const std::size_t last = std::ranges::max(outputs, {}, stage_of)->stage.value();
    const std::size_t first = model_.stages().front().ops.empty() ? 1 : 0;
    model_.release_rows();
    std::vector<NodeSubset> needed(last);
    for (std::size_t stage = last; stage-- > first;) {
      needed[stage] = sources_of(model_.stages()[stage + 1],
                                 stage + 1 == last ? targets : lists_of(needed[stage + 1]));
    }
    for (std::size_t stage = first; stage < last; ++stage)
      run_and_store_stage(stage, std::move(needed[stage]));
    for_each_chunk(last, targets, group, [&](const Chunk& chunk) {
      if (outputs[chunk.type] == nullptr) return;
      const std::span<const NodeId> nodes = chunk.nodes.of(targets[chunk.type]);
      consume(chunk.type, nodes, rows_on_host(*outputs[chunk.type]));
    });
  }

 private:
  static std::size_t stage_of(const Activation* activation) {
    return activation != nullptr ? activation->stage.value() + 1 : 0;
  }
  static NodeLists lists_of(const NodeSubset& needed) {
    return {needed.nodes.begin(), needed.nodes.end()};
  }

  /// Collective. Returns this host's nodes for which a stage with these targets reads computed
  /// rows.
  NodeSubset sources_of(const Stage& stage, const NodeLists& targets) const {
    std::vector<RankedSet> all =
        graph_.with_sources(targets, [&](std::size_t r) { return stage.relations.contains(r); });
    NodeSubset needed;
    for (std::size_t type = 0; type < types_; ++type) {
      const auto is_read = [&](const Activation* input) {
        return input->stage && input->type == type;
      };
      if (std::ranges::none_of(stage.inputs, is_read)) all[type].clear();
      if (is_spread()) cluster_.world.bit_or(all[type].words());
      needed.nodes.push_back(
          all[type].list([&](NodeId node) { return graph_.placement.is_own(type, node); }));
      needed.sets.emplace_back(graph_.schema.types[type].nodes).insert(needed.nodes.back());
      needed.sets.back().number();
    }
    return needed;
  }

  /// Returns the rows that the last forward pass has computed, valid until the next call.
  Tensor rows_on_host(const Activation& activation) {
    return results_.to_host(activation.value.rows().table);
  }

  bool is_spread() const { return graph_.placement.is_spread; }

  bool is_on_disk(const Activation& input) const {
    return input.stage ? stored_.at(&input).is_on_disk : storage_.plan().slots.contains(input.type);
  }
  store::RowStore& store_of(const Activation& input) const {
    return input.stage ? *stored_.at(&input).store : model_.rows_of(input.type);
  }

  /// Collective. Returns how many rows of each input fit in the memory budget, and how much disk
  /// space there is for packed copies.
  store::Window size_window(const Stage& stage) const {
    std::size_t row_bytes = 0;
    std::size_t tables = 0;
    for (const Activation* input : stage.inputs) {
      row_bytes += bytes_per_chunk_row(*input, is_on_disk(*input), cluster_, graph_);
      tables += is_on_disk(*input) ? 1 : 0;
    }
    const std::size_t free_bytes = storage_.plan().stage_bytes - stored_bytes_ - output_bytes_;
    return {free_bytes / std::max<std::size_t>(comm::max(cluster_.world, row_bytes), 1),
            storage_.pack_bytes(tables)};
  }

  /// Collective. Returns the same chunks on all ranks of `group`. A chunk reads at most
  /// `most_rows`, unless it has a single node.
  std::vector<Chunk> split_into_chunks(const NodeLists& targets, const Stage& stage,
                                       std::size_t most_rows,
                                       const comm::Communicator& group) const {
    const std::size_t threads = comm::max(group, thread_count());
    const GpuPlan& on_gpu = storage_.gpu_plan();
    most_rows = std::min({most_rows, kChunkEdges * threads, on_gpu.chunk_rows});
    std::vector<Chunk> chunks;
    for (std::size_t type = 0; type < types_; ++type) {
      std::vector<const InEdges*> relations;
      for (const std::size_t r : stage.relations) {
        if (graph_.schema.relations[r].target == type) relations.push_back(&graph_.edges[r]);
      }
      const std::size_t count = targets[type].size();
      const std::size_t most_nodes =
          std::min({kChunkNodes * threads, on_gpu.chunk_nodes, ceil_div(count, group.size())});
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

  /// Collective. Runs a stage on each chunk of `targets`, calls `visit(chunk)` after each, and
  /// returns all chunks. The ranks of `group` have the same targets, and take the chunks
  /// round-robin. A rank that has none left still takes part in the gathers.
  template <class Visit>
  std::vector<Chunk> for_each_chunk(std::size_t index, const NodeLists& targets,
                                    const comm::Communicator& group, const Visit& visit) {
    const Stage& stage = model_.stages()[index];
    nn::GraphBatch batch(model_.stages().size(), storage_.device());
    const Hop hop = stage.whole_hop(graph_.schema, period_);
    const store::Window window = size_window(stage);
    // One chunk's rows are loaded while another's are in use.
    std::vector<Chunk> chunks = split_into_chunks(targets, stage, window.slots / 2, group);
    const auto chunk_of = [&](std::size_t round) {
      const std::size_t mine = round * group.size() + group.rank();
      return mine < chunks.size() ? chunks[mine]
                                  : Chunk{chunks.empty() ? 0 : chunks.back().type, {}};
    };
    // Sets this rank's chunk of a round as the stage's targets, and returns the nodes that it
    // reads.
    const auto select_chunk = [&](std::size_t round) {
      comm::check_for_stop(cluster_.world);
      const Chunk chunk = chunk_of(round);
      NodeLists nodes(types_);
      nodes[chunk.type] = chunk.nodes.of(targets[chunk.type]);
      stage.set_targets(nodes, batch.stages[index]);
      if (index == 0) return nodes;
      block_.sample(graph_, nodes, hop, Random(0));
      return block_.sources();
    };
    const std::size_t rounds = comm::max(cluster_.world, ceil_div(chunks.size(), group.size()));
    for (std::size_t round = 0; round < rounds; ++round) {
      if (round % store::Window::kMaxGathers == 0) {
        announce_gathers(stage, window,
                         {round, std::min(rounds, round + store::Window::kMaxGathers)},
                         select_chunk);
      }
      const NodeLists nodes = select_chunk(round);
      if (index > 0) stage.set_edges(graph_, block_, batch.stages[index], period_);
      for (const Activation* input : stage.inputs)
        batch.inputs[input->number] = store_of(*input).gather(ids_in(*input, nodes));
      model_.forward(batch, index);
      visit(chunk_of(round));
    }
    model_.release_rows();
    return chunks;
  }

  /// Collective. Announces the gathers of some rounds to the stores that plan their disk reads.
  template <class SelectChunk>
  void announce_gathers(const Stage& stage, const store::Window& window, Range rounds,
                        const SelectChunk& select_chunk) {
    std::vector<const Activation*> planning;
    for (const Activation* input : stage.inputs) {
      if (store_of(*input).open_window(window)) planning.push_back(input);
    }
    for (std::size_t round = rounds.begin; round < rounds.end && !planning.empty(); ++round) {
      const NodeLists nodes = select_chunk(round);
      for (const Activation* input : planning) store_of(*input).announce(ids_in(*input, nodes));
    }
  }

  /// Returns the row ids under which an input's store holds these nodes.
  std::span<const RowId> ids_in(const Activation& input, const NodeLists& lists) {
    const std::span<const NodeId> nodes = lists[input.type];
    if (!input.stage || is_spread()) return nodes;
    if (stored_.at(&input).has_all_nodes) return nodes;
    Buffer<std::uint32_t>& row_ids = row_ids_[&input];
    row_ids.reset(nodes.size());
    const RankedSet& stored = stored_nodes_[input.type];
    parallel_for(nodes.size(), 8192, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) row_ids[i] = stored.place_of(nodes[i]);
    });
    return row_ids.span();
  }

  /// Collective. Allocates stores for a stage's outputs, on disk if they exceed the memory budget.
  std::map<const Activation*, StoredRows> allocate_outputs(const std::vector<Activation*>& outputs,
                                                           const NodeSubset& needed) {
    const auto shape_of = [&](const Activation* activation) {
      return shape_of_rows(*activation, needed.nodes[activation->type].size());
    };
    std::size_t bytes = 0;
    for (const Activation* activation : outputs) bytes += shape_of(activation).bytes();
    bytes = comm::max(cluster_.world, bytes);
    const bool spills = bytes > storage_.plan().layer_bytes;
    output_bytes_ = spills ? 0 : bytes;

    std::map<const Activation*, StoredRows> rows;
    for (const Activation* activation : outputs) {
      std::unique_ptr<store::LocalRows> local =
          storage_.make_rows(shape_of(activation), spills, "a layer's rows");
      const bool has_all_nodes =
          shape_of(activation).rows == graph_.schema.types[activation->type].nodes;
      StoredRows& stored = rows[activation] = {nullptr, local.get(), spills, has_all_nodes};
      if (is_spread()) {
        stored.store = std::make_unique<store::SpreadRows>(
            cluster_, needed.sets[activation->type], owners_in(graph_.placement, activation->type),
            std::move(local), shape_of(activation));
      } else {
        stored.store = std::move(local);
      }
    }
    return rows;
  }

  /// Collective. Runs a stage, and replaces the stored inputs with its outputs.
  void run_and_store_stage(std::size_t stage, NodeSubset needed) {
    std::vector<Activation*> outputs = model_.stages()[stage + 1].inputs;
    std::erase_if(outputs, [](const Activation* activation) { return !activation->stage; });
    std::map<const Activation*, StoredRows> rows = allocate_outputs(outputs, needed);
    const std::vector<Chunk> chunks = for_each_chunk(
        stage, lists_of(needed), is_spread() ? cluster_.host : cluster_.world,
        [&](const Chunk& chunk) {
          for (const Activation* activation : outputs) {
            if (activation->type == chunk.type)
              rows.at(activation).local->write(chunk.nodes.begin, rows_on_host(*activation));
          }
        });
    stored_ = std::move(rows);
    stored_bytes_ = std::exchange(output_bytes_, 0);
    stored_nodes_ = std::move(needed.sets);
    for (const Activation* activation : outputs) {
      if (!is_spread() && cluster_.hosts > 1) broadcast_between_hosts(*activation, chunks);
      stored_.at(activation).local->publish();
      if (kernels::Gpu* gpu = storage_.device().gpu()) bring_to(*gpu, *activation);
    }
  }

  /// Collective. Makes a stored output readable by a GPU, and moves it there if there is room.
  void bring_to(kernels::Gpu& gpu, const Activation& activation) {
    const std::size_t type = activation.type;
    const store::RowsShape shape = shape_of_rows(
        activation, is_spread() ? graph_.schema.types[type].nodes : stored_nodes_[type].number());
    const bool fits = !is_spread() && shape.bytes() + storage_.gpu_plan().work_bytes <=
                                          store::available_bytes(cluster_.world, gpu);
    StoredRows& stored = stored_.at(&activation);
    stored.local = nullptr;
    stored.store = store::make_gpu_rows(cluster_.world, gpu, std::move(stored.store), shape,
                                        {.caches_all = fits});
  }

  /// Collective. Copies each chunk's rows from the host that computed them to the others. This is
  /// needed if the graph is not partitioned, since every host then reads all rows.
  void broadcast_between_hosts(const Activation& activation, const std::vector<Chunk>& chunks) {
    const std::vector<int> host_of = comm::all_gather(cluster_.world, cluster_.host_index);
    store::LocalRows& local = *stored_.at(&activation).local;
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
  std::size_t period_;
  Block block_;
  kernels::Mirror results_{storage_.device()};
  // These hold the outputs of the previous stage.
  std::map<const Activation*, StoredRows> stored_;
  std::vector<RankedSet> stored_nodes_;
  std::map<const Activation*, Buffer<std::uint32_t>> row_ids_;
  // These count only what is in memory, and not what is on disk.
  std::size_t stored_bytes_ = 0;
  std::size_t output_bytes_ = 0;
};

/// Returns the distinct targets of each period, ascending.
std::map<std::size_t, NodeVectors> divide_by_period(const Graph& graph, const NodeLists& targets) {
  std::map<std::size_t, NodeVectors> periods;
  for (std::size_t type = 0; type < targets.size(); ++type) {
    RankedSet distinct(graph.schema.types[type].nodes);
    distinct.insert(targets[type]);
    for (const NodeId node : distinct.list())
      periods.try_emplace(graph.period_of(type, node), targets.size())
          .first->second[type]
          .push_back(node);
  }
  return periods;
}

/// Collective. The periods are computed one after another, so their rows wait until all are done.
void run_periods_in_order(GraphModel& model, const Graph& graph, const NodeLists& targets,
                          const Activations& outputs, const RowConsumer& consume) {
  const comm::Communicator& world = model.cluster().world;
  std::map<std::size_t, NodeRows> rows;
  for (const Activation* output : outputs) {
    if (output != nullptr) rows.try_emplace(output->type, model.storage(), output->value.columns());
  }
  run_layerwise(model, graph, targets, TargetAssignment::to_owners, outputs,
                [&](std::size_t type, std::span<const NodeId> nodes, const Tensor& values) {
                  rows.at(type).add(nodes, values);
                });
  Buffer<float> storage;
  for (auto& [type, of_type] : rows) {
    of_type.finish();
    for (std::size_t first = 0; first < targets[type].size(); first += kChunkNodes) {
      const auto nodes =
          Range{first, std::min(targets[type].size(), first + kChunkNodes)}.of(targets[type]);
      const Range share = Range{0, nodes.size()}.share(world.rank(), world.size());
      consume(type, share.of(nodes), Tensor::of(of_type.fetch(nodes, storage).slice_rows(share)));
    }
  }
}

}  // namespace

void run_from_period(GraphModel& model, const Graph& graph, std::size_t period,
                     const NodeLists& targets, const Activations& outputs,
                     const RowConsumer& consume) {
  if (!graph.placement.is_spread)
    return LayerwisePass(model, graph, period)
        .run(targets, model.cluster().world, outputs, consume);
  NodeVectors own(targets.size());
  for (std::size_t type = 0; type < own.size(); ++type) {
    std::ranges::copy_if(targets[type], std::back_inserter(own[type]),
                         [&](NodeId node) { return graph.placement.is_own(type, node); });
  }
  LayerwisePass(model, graph, period)
      .run({own.begin(), own.end()}, model.cluster().host, outputs, consume);
}

void run_layerwise(GraphModel& model, const Graph& graph, const NodeLists& targets,
                   TargetAssignment assignment, const Activations& outputs,
                   const RowConsumer& consume) {
  const bool is_in_order = assignment == TargetAssignment::in_order;
  if (graph.selection.periods.empty()) {
    if (!is_in_order)
      return run_from_period(model, graph, Periods::kAfterAll, targets, outputs, consume);
    return LayerwisePass(model, graph, Periods::kAfterAll)
        .run(targets, model.cluster().world, outputs, consume);
  }
  if (is_in_order) return run_periods_in_order(model, graph, targets, outputs, consume);
  for (const auto& [period, nodes] : divide_by_period(graph, targets))
    run_from_period(model, graph, period, {nodes.begin(), nodes.end()}, outputs, consume);
}

NodeVectors predicted_nodes(const GraphModel& model, const Graph& graph, Split split) {
  NodeVectors nodes(graph.schema.types.size());
  for (std::size_t type = 0; type < nodes.size(); ++type) {
    if (model.endpoints().logits[type] != nullptr) nodes[type] = graph.nodes_in(split, type);
  }
  if (std::ranges::all_of(nodes, std::ranges::empty)) nodes.clear();
  return nodes;
}

nn::Evaluation evaluate(GraphModel& model, const Graph& graph, const std::string& graph_name,
                        const NodeVectors& nodes) {
  Scores scores(model.schema(), graph, graph_name, nn::MetricsMode::evaluation);
  run_layerwise(model, graph, {nodes.begin(), nodes.end()}, TargetAssignment::to_owners,
                model.endpoints().logits,
                [&](std::size_t type, std::span<const NodeId> chunk, const Tensor& logits) {
                  scores.add(type, chunk, logits.as<float>());
                });
  return scores.finish(model.cluster().world);
}

}  // namespace rondo::gnn
