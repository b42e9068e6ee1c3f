// Scores links with a trained model. It computes each node's embedding once, and leaves it on the
// rank that did so. Queries then go to all ranks in rounds, and each rank scores them against its
// own nodes. Memory therefore grows with the nodes, and not with the pairs.
#pragma once

#include <deque>

#include "gnn/train/graph_model.hpp"
#include "gnn/train/links/known_links.hpp"
#include "gnn/train/node_rows.hpp"

namespace rondo::gnn {

/// Sets a scorer's vectors to the model's current ones, which it may copy to `storage`.
void read_vectors(GraphModel& model, LinkScorer& scorer, Buffer<float>& storage);

/// All functions are collective, and all ranks pass the same arguments.
class LinkPredictor {
 public:
  struct Answer {
    Query query;
    NodeId node;

    // NOLINTNEXTLINE(modernize-use-nullptr): The compiler compares the members with 0.
    auto operator<=>(const Answer&) const = default;
  };
  struct Score {
    float value;
    /// A score within this distance of the value equals it but for rounding.
    float tolerance;
  };
  /// Receives one query's scores for some of this rank's nodes. A node that the graph links to the
  /// anchor has the score -∞. Several threads call it at once, each for other queries.
  using ScoreVisitor = std::function<void(std::size_t query, std::span<const float> scores,
                                          std::span<const NodeId> nodes)>;

  /// The embeddings see the edges before `period`.
  LinkPredictor(GraphModel& model, const Graph& graph, std::size_t period);

  /// Returns about how much memory a rank needs beside the embeddings and the links in question.
  static std::size_t bytes(const Schema& schema, std::size_t width);

  const LinkScorer& scorer() const { return scorer_; }
  /// Returns the scores on all ranks. They are computed fastest if the answers ascend.
  std::vector<Score> score(std::span<const Answer> answers);
  /// Returns each link's mean score over the directions in which it is asked.
  std::vector<float> score(std::span<const Link> links);
  /// Scores distinct, ascending queries against all nodes, in rounds of at most `round_size`. After
  /// each round, it calls `finish` with the range of those queries.
  void scan(std::span<const Query> queries, std::size_t round_size, const ScoreVisitor& visit,
            const std::function<void(Range)>& finish);

 private:
  struct Scratch {
    kernels::CpuMultiplier multiplier;
    Buffer<float> scores;
  };
  /// For each query of a round, the ascending places of this rank's nodes that it must not find.
  using Exclusions = std::vector<std::vector<std::uint32_t>>;

  /// Returns how many of the first queries, up to `most`, have the same types as the very first.
  std::size_t count_alike(std::span<const Query> queries, std::size_t most) const;
  /// Returns the vectors of such queries, followed by zeros up to whole tiles.
  MatrixView<const float> make_queries(std::span<const Query> queries);
  void scan_round(std::span<const Query> queries, std::size_t first, const Exclusions& excluded,
                  const ScoreVisitor& visit);

  GraphFile& file_;
  LinkScorer scorer_;
  std::map<std::size_t, NodeRows> embeddings_;  // The key is the type.
  Buffer<float> vectors_, rows_, queries_;
  std::deque<Scratch> scratch_;  // There is one for each thread.
};

}  // namespace rondo::gnn
