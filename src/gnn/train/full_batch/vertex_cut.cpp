#include "gnn/train/full_batch/vertex_cut.hpp"

#include "comm/dispatch.hpp"

namespace rondo::gnn {
namespace {

/// One term of a target's weighted sum.
struct Addend {
  NodeId source;
  float weight;
};

/// Replaces each row's edges, in place, with what `rewrite(addends)` leaves. It must not add any.
template <class Rewrite>
void rewrite_rows(nn::Edges& edges, std::span<const NodeId> sources, const Rewrite& rewrite) {
  std::vector<Addend> addends;
  std::size_t kept = 0;
  for (std::size_t row = 0, next = 0; row < edges.rows(); ++row) {
    for (addends.clear(); next < edges.starts[row + 1]; ++next)
      addends.push_back({sources[edges.sources[next]], edges.weights[next]});
    rewrite(addends);
    for (const Addend& addend : addends) {
      edges.sources[kept] = addend.source;
      edges.weights[kept++] = addend.weight;
    }
    edges.starts[row + 1] = kept;
  }
  edges.sources.shrink(kept);
  edges.weights.shrink(kept);
}

/// Cuts those relations of a stage that have one source type.
class Cutter {
 public:
  Cutter(const comm::Communicator& world, const RowOrder& order, std::size_t type,
         std::size_t own_rows, std::span<const NodeId> sources, std::size_t nodes)
      : world_(world),
        order_(order),
        type_(type),
        own_rows_(own_rows),
        sources_(sources),
        uses_(nodes),
        copies_(nodes, kNone) {}

  /// Collective. With `needs_sources`, all ghosts are copies, since an operation such as attention
  /// must see each edge's own source.
  HaloPlan cut(const std::vector<nn::Edges*>& relations, bool needs_sources) && {
    for (const nn::Edges* edges : relations) {
      for (const std::uint32_t place : edges->sources) ++uses_[sources_[place]];
    }
    for (const nn::Edges* edges : relations) choose_copies(*edges, needs_sources);
    for (nn::Edges* edges : relations)
      rewrite_rows(*edges, sources_, [&](auto& addends) { point_at_rows(addends); });
    return send_requests(relations);
  }

 private:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  int rank_of(NodeId node) const { return order_.rank_of(type_, node); }
  bool is_remote(NodeId node) const { return rank_of(node) != world_.rank(); }

  /// Records a request for a ghost with this sum, and returns its provisional row, which
  /// `send_requests` corrects.
  std::uint32_t request_ghost(std::span<const Addend> addends) {
    addends_.insert(addends_.end(), addends.begin(), addends.end());
    lengths_.push_back(static_cast<std::uint32_t>(addends.size()));
    makers_.push_back(rank_of(addends.front().source));
    return static_cast<std::uint32_t>(own_rows_ + makers_.size() - 1);
  }

  /// Requests a copy of each remote source that has more edges into this rank than the target has
  /// from the source's rank.
  void choose_copies(const nn::Edges& edges, bool needs_sources) {
    std::vector<std::uint32_t> from_rank(world_.size());
    for (std::size_t row = 0; row < edges.rows(); ++row) {
      const auto places = edges.view().edges_of(row).of(edges.sources.span());
      for (const std::uint32_t place : places) ++from_rank[rank_of(sources_[place])];
      for (const std::uint32_t place : places) {
        const NodeId source = sources_[place];
        if (!is_remote(source) || copies_[source] != kNone) continue;
        if (needs_sources || uses_[source] > from_rank[rank_of(source)])
          copies_[source] = request_ghost({{Addend{source, 1}}});
      }
      for (const std::uint32_t place : places) from_rank[rank_of(sources_[place])] = 0;
    }
  }

  /// Replaces one target's source nodes with rows. The remote ones that are not copied become one
  /// partial sum for each rank.
  void point_at_rows(std::vector<Addend>& addends) {
    rest_.clear();
    std::size_t kept = 0;
    for (const Addend addend : addends) {
      const std::uint32_t row =
          is_remote(addend.source) ? copies_[addend.source] : order_.row_of(type_, addend.source);
      if (row == kNone) {
        rest_.push_back(addend);
      } else {
        addends[kept++] = {row, addend.weight};
      }
    }
    addends.resize(kept);
    const auto maker = [&](const Addend& addend) { return rank_of(addend.source); };
    std::ranges::stable_sort(rest_, {}, maker);
    for (auto first = rest_.begin(); first != rest_.end();) {
      const auto last = std::ranges::upper_bound(first, rest_.end(), maker(*first), {}, maker);
      addends.push_back({request_ghost({std::exchange(first, last), last}), 1});
    }
  }

  /// Collective. Tells each rank which ghosts to make, and renumbers the ghosts in the order in
  /// which they will arrive.
  HaloPlan send_requests(const std::vector<nn::Edges*>& relations) const {
    comm::Transfers transfers(world_);
    comm::Dispatch<std::uint32_t> lengths;
    lengths.send(transfers, lengths_, [&](std::size_t i) { return makers_[i]; });
    comm::Dispatch<Addend> addends;
    addends.send(transfers, addends_, [&](std::size_t i) { return rank_of(addends_[i].source); });
    for (const nn::Edges* edges : relations) {
      for (std::uint32_t& row : edges->sources) {
        if (row >= own_rows_)
          row = static_cast<std::uint32_t>(own_rows_ + lengths.place_of(row - own_rows_));
      }
    }

    HaloPlan plan{.sent = lengths.routes().incoming, .received = lengths.routes().outgoing};
    nn::Edges& ghosts = plan.ghosts;
    ghosts.reset(lengths.received().size(), addends.received().size());
    ghosts.starts[0] = 0;
    for (std::size_t i = 0; i < ghosts.rows(); ++i)
      ghosts.starts[i + 1] = ghosts.starts[i] + lengths.received()[i];
    for (std::size_t i = 0; const Addend& addend : addends.received()) {
      ghosts.sources[i] = order_.row_of(type_, addend.source);
      ghosts.weights[i++] = addend.weight;
    }
    return plan;
  }

  const comm::Communicator& world_;
  const RowOrder& order_;
  std::size_t type_;
  std::size_t own_rows_;
  std::span<const NodeId> sources_;    // The block's source nodes.
  std::vector<std::uint32_t> uses_;    // Each node's number of edges into this rank.
  std::vector<std::uint32_t> copies_;  // Each node's ghost row, if it is copied.
  std::vector<Addend> rest_;

  // These list the requested ghosts: the rank that makes each, its number of terms, and the terms.
  std::vector<int> makers_;
  std::vector<std::uint32_t> lengths_;
  std::vector<Addend> addends_;
};

}  // namespace

std::map<std::size_t, HaloPlan> cut_vertices(const comm::Communicator& world, const Schema& schema,
                                             const RowOrder& order, std::size_t index,
                                             const Block& block, const Stage& stage,
                                             nn::StageBatch& batch) {
  std::map<std::size_t, std::vector<nn::Edges*>> by_source;
  for (auto& [relation, edges] : batch.neighbours)
    by_source[schema.relations[relation].source].push_back(&edges);
  std::map<std::size_t, HaloPlan> plans;
  for (const auto& [type, relations] : by_source) {
    plans[type] = Cutter(world, order, type, order.count(index - 1, type), block.sources()[type],
                         schema.types[type].nodes)
                      .cut(relations, stage.attends);
  }
  return plans;
}

void keep_own_edges(int rank, const Schema& schema, const RowOrder& order, const Block& block,
                    const Stage& stage, nn::StageBatch& batch) {
  const std::size_t loops = stage.weighting.adds_loops ? 1 : 0;
  for (auto& [relation, edges] : batch.neighbours) {
    const std::size_t type = schema.relations[relation].source;
    rewrite_rows(edges, block.sources()[type], [&](std::vector<Addend>& addends) {
      const std::size_t all = addends.size() - loops;
      std::erase_if(addends, [&](const Addend& addend) {
        return order.rank_of(type, addend.source) != rank;
      });
      for (Addend& addend : addends) addend.source = order.row_of(type, addend.source);
      if (stage.attends) return;
      for (Addend& addend : std::span(addends).subspan(loops)) {
        addend.weight *= static_cast<float>(all) / static_cast<float>(addends.size() - loops);
      }
    });
  }
}

}  // namespace rondo::gnn
