#include "gnn/sample/remote_sampler.hpp"

namespace rondo::gnn {
namespace {

/// Returns where the answer to each request starts, followed by the total length.
template <class Request>
std::vector<std::uint64_t> answer_starts(const Graph& graph, const Hop& hop,
                                         std::span<const Request> requests) {
  std::vector<std::uint64_t> starts{0};
  starts.reserve(requests.size() + 1);
  for (const auto [relation, target] : requests) {
    const InEdges& edges = graph.edges[relation];
    starts.push_back(starts.back() + (edges.layout.is_plain() ? 1 : 2) *
                                         std::min(edges.degree(target), hop.fanouts[relation]));
  }
  return starts;
}

/// Converts the division of the requests among ranks into that of their answers.
comm::Pieces answers_by_rank(const comm::Pieces& requests, std::span<const std::uint64_t> starts,
                             int ranks) {
  std::vector<std::uint64_t> counts(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    counts[rank] = starts[requests[rank].end] - starts[requests[rank].begin];
  return comm::Pieces(counts);
}

}  // namespace

void RemoteSampler::run(const Graph& graph, std::span<const Draw> draws, const Hop& hop,
                        const Random& random) {
  requests_.clear();
  results_.clear();
  for (const Draw& draw : draws) {
    for (std::size_t i = 0; i < draw.targets().size(); ++i) {
      if (!draw.is_remote(i)) continue;
      requests_.push_back({static_cast<std::uint32_t>(draw.relation()), draw.targets()[i]});
      results_.push_back(
          {draw.chosen(i), draw.has_weights() ? draw.weights(i) : std::span<float>()});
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
  for (const Draw& draw : draws) draw.run(random);  // The local draws overlap the exchange.
  transfers_.wait();
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const auto [sources, weights] = results_[i];
    const NodeId* const answer = &answers_[expected[dispatch_.place_of(i)]];
    std::copy_n(answer, sources.size(), sources.begin());
    if (!weights.empty())
      std::memcpy(weights.data(), answer + sources.size(), weights.size_bytes());
  }
}

void RemoteSampler::serve(const Graph& graph, const Hop& hop, const Random& random) {
  const std::span<const Request> requests = dispatch_.received();
  for (std::size_t next = 0, filled = 0; next < requests.size();) {
    const std::size_t relation = requests[next].relation;
    asked_.clear();
    for (; next < requests.size() && requests[next].relation == relation; ++next)
      asked_.push_back(requests[next].target);
    const std::size_t edges = draw_.plan(graph, relation, asked_, hop);
    if (!draw_.has_weights()) {
      draw_.set_output(served_.span().subspan(std::exchange(filled, filled + edges), edges));
      draw_.run(random);
      continue;
    }
    drawn_.reset(edges);
    draw_.set_output(drawn_.span());
    draw_.run(random);
    for (std::size_t i = 0; i < asked_.size(); ++i) {
      ListLayout{.has_weights = true}.pack({draw_.chosen(i), draw_.weights(i).data()},
                                           &served_[filled]);
      filled += 2 * draw_.chosen(i).size();
    }
  }
}

}  // namespace rondo::gnn
