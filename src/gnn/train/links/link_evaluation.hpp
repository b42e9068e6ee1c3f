// Measures how well a model predicts held-out links (docs/links.md defines the scores).
#pragma once

#include "gnn/train/links/link_predictor.hpp"
#include "nn/objectives/evaluation.hpp"

namespace rondo::gnn {

class LinkEvaluation {
 public:
  /// Validation comes after every pass, and so takes smaller samples than a test.
  enum class Purpose { validation, test };

  /// Collective. Reads the links of a split, which must have some, and draws as many non-links.
  LinkEvaluation(GraphModel& model, const LinkSplit& links, Split split, Purpose purpose);

  /// Returns about how much memory a rank needs for such an evaluation.
  static std::size_t bytes(const Schema& schema, std::size_t width, std::size_t links,
                           Purpose purpose);

  /// Collective. The graph must have been loaded without the held-out links.
  nn::Evaluation run(const Graph& graph) const;

 private:
  /// Keeps the queries that are ranked, which are all of them unless that would take too long.
  void choose_answers(const LinkScorer& scorer, double most_scores);
  void add_pair_scores(LinkPredictor& predictor, nn::Evaluation& result) const;
  /// Returns the filtered rank of each of `answers_`.
  std::vector<double> rank(LinkPredictor& predictor) const;
  void add_ranking_scores(const std::vector<double>& ranks, nn::Evaluation& result) const;

  GraphModel& model_;
  std::size_t period_;
  std::vector<Link> links_;
  std::vector<Link> non_links_;
  std::vector<LinkPredictor::Answer> answers_;  // They ascend.
  std::vector<Query> queries_;                  // These are their distinct queries.
  std::vector<std::size_t> starts_;  // Each query's answers start here, and the total comes last.
  std::size_t all_queries_ = 0;
};

}  // namespace rondo::gnn
