#include "gnn/sample/owners.hpp"

#include "gnn/graph/disk_lists.hpp"

namespace rondo::gnn {
namespace {

/// Where the answer to each of some requests starts; one more entry has the end.
template <class Request>
std::vector<std::uint64_t> answer_starts(const Graph& graph, const Hop& hop,
                                         std::span<const Request> requests) {
  std::vector<std::uint64_t> starts{0};
  starts.reserve(requests.size() + 1);
  for (const auto [relation, target] : requests) {
    starts.push_back(starts.back() +
                     std::min(graph.edges[relation].degree(target), hop.fanouts[relation]));
  }
  return starts;
}

comm::Pieces answers_by_rank(const comm::Pieces& requests, std::span<const std::uint64_t> starts,
                             int ranks) {
  std::vector<std::uint64_t> counts(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    counts[rank] = starts[requests[rank].end] - starts[requests[rank].begin];
  return comm::Pieces(counts);
}

}  // namespace

void Owners::run(const Graph& graph, std::span<const Draw> draws, const Hop& hop,
                 const Random& random) {
  requests_.clear();
  results_.clear();
  for (const Draw& draw : draws) {
    for (std::size_t i = 0; i < draw.targets().size(); ++i) {
      if (!draw.is_remote(i)) continue;
      requests_.push_back({static_cast<std::uint32_t>(draw.relation()), draw.targets()[i]});
      results_.push_back(draw.chosen(i));
    }
  }
  dispatch_.send(transfers_, requests_, [&](std::size_t i) {
    return graph.placement.rank_of(graph.schema.relations[requests_[i].relation].target,
                                   requests_[i].target);
  });

  const std::vector<std::uint64_t> served = answer_starts(graph, hop, dispatch_.received());
  const std::vector<std::uint64_t> expected = answer_starts(graph, hop, dispatch_.sent());
  served_.reset(served.back());
  answers_.reset(expected.back());
  serve(graph, hop, random);
  comm::start_exchange(transfers_, std::as_bytes(served_.span()).data(),
                       answers_by_rank(dispatch_.routes().incoming, served, comm().size()),
                       std::as_writable_bytes(answers_.span()).data(),
                       answers_by_rank(dispatch_.routes().outgoing, expected, comm().size()),
                       sizeof(NodeId));
  for (const Draw& draw : draws) draw.run(random);  // While the answers travel.
  transfers_.wait();
  for (std::size_t i = 0; i < results_.size(); ++i) {
    std::copy_n(&answers_[expected[dispatch_.place_of(i)]], results_[i].size(),
                results_[i].begin());
  }
}

void Owners::serve(const Graph& graph, const Hop& hop, const Random& random) {
  const std::span<const Request> requests = dispatch_.received();
  for (std::size_t next = 0, filled = 0; next < requests.size();) {
    const std::size_t relation = requests[next].relation;
    asked_.clear();
    for (; next < requests.size() && requests[next].relation == relation; ++next)
      asked_.push_back(requests[next].target);
    const std::size_t edges = draw_.plan(graph, relation, asked_, hop);
    draw_.aim(served_.span().subspan(filled, edges));
    draw_.run(random);
    filled += edges;
  }
}

void visit_lists(const Graph& graph, std::size_t relation, std::span<const NodeId> targets,
                 const ListVisitor& visit) {
  constexpr std::size_t chunk_edges = 1U << 20U;
  const InEdges& edges = graph.edges[relation];
  const Hop hop{std::vector(graph.edges.size(), kAllNeighbours)};
  std::vector<NodeId> lacking;
  Draw draw;
  Buffer<NodeId> sources;
  if (graph.disk_lists) {
    graph.disk_lists->visit(graph, relation, targets,
                            [&](std::size_t i, auto list) { visit(targets[i], list); });
  }
  for (std::size_t next = 0;;) {
    lacking.clear();
    for (std::size_t count = 0; next < targets.size() && count < chunk_edges; ++next) {
      if (edges.has(targets[next])) {
        visit(targets[next], edges.of(targets[next]));
      } else if (edges.is_elsewhere(targets[next])) {
        count += 1 + edges.degree(lacking.emplace_back(targets[next]));
      }
    }
    if (!graph.owners || comm::max(graph.owners->comm(), lacking.size()) == 0) return;
    comm::check_for_stop(graph.owners->comm());
    sources.reset(draw.plan(graph, relation, lacking, hop));
    draw.aim(sources.span());
    graph.owners->run(graph, {&draw, 1}, hop, Random(0));
    for (std::size_t i = 0; i < lacking.size(); ++i) visit(lacking[i], draw.chosen(i));
  }
}

void copy_lists(GraphFile& file, Graph& graph, const NodeLists& targets) {
  const comm::Cluster& cluster = file.cluster();
  bool lacks_any = false;
  for (std::size_t r = 0; r < graph.edges.size(); ++r) {
    InEdges& edges = graph.edges[r];
    std::vector<NodeId> lacking;
    std::size_t total = 0;
    for (const NodeId node : targets[graph.schema.relations[r].target]) {
      if (!edges.has(node)) total += edges.degree(lacking.emplace_back(node));
    }
    const std::span<NodeId> copies = file.allocate<NodeId>(total);
    // The host's first rank fetches, in order, and the others only serve.
    NodeId* next = copies.data();
    visit_lists(graph, r, std::span(lacking).first(cluster.host.is_root() ? lacking.size() : 0),
                [&](NodeId, std::span<const NodeId> sources) {
                  next = std::ranges::copy(sources, next).out;
                });
    edges.copies = copies;
    comm::on_each_host(cluster, [&] {
      for (std::size_t first = edges.sources.size(); const NodeId node : lacking) {
        edges.firsts[node] = std::exchange(first, first + edges.degree(node));
      }
    });
    lacks_any |= edges.sources.size() + total < edges.offsets.total();
  }
  if (comm::max(cluster.world, lacks_any ? 1 : 0) == 0) graph.owners.reset();
}

}  // namespace rondo::gnn
