#include "gnn/train/links/link_evaluation.hpp"

#include <cmath>

#include "core/vectorize.hpp"
#include "nn/objectives/metrics/auc.hpp"

namespace rondo::gnn {
namespace {

constexpr std::size_t kMostValidationLinks = 100'000;
// Ranking computes at most this many scores, unless it would be left with under a thousand queries.
constexpr double kMostValidationScores = 3e8;
constexpr double kMostTestScores = 2e11;
constexpr double kFewestQueries = 1000;

/// Returns twice the number of scores above `high`, plus the number from `low` up to `high`.
RONDO_VECTORIZED std::uint32_t count_half_places(std::span<const float> scores, float low,
                                                 float high) {
  const float* const values = scores.data();
  std::uint32_t count = 0;
#pragma omp simd reduction(+ : count)
  for (std::size_t j = 0; j < scores.size(); ++j)
    count += (values[j] > high ? 1 : 0) + (values[j] >= low ? 1 : 0);
  return count;
}

/// Returns the discount of NDCG for a position that counts from 1.
double discount(double position) { return 1 / std::log2(position + 1); }

}  // namespace

std::size_t LinkEvaluation::bytes(const Schema& schema, std::size_t width, std::size_t links,
                                  Purpose purpose) {
  constexpr std::size_t bytes_per_link = 200;
  return LinkPredictor::bytes(schema, width) +
         bytes_per_link *
             (purpose == Purpose::test ? links : std::min(links, kMostValidationLinks));
}

LinkEvaluation::LinkEvaluation(GraphModel& model, const LinkSplit& links, Split split,
                               Purpose purpose)
    : model_(model),
      period_(links.period_of(split)),
      links_(purpose == Purpose::test ? links.links_in(split)
                                      : links.links_in(split, kMostValidationLinks)) {
  const LinkScorer scorer(model.spec(), model.schema());
  GraphFile& file = model.storage().file();
  non_links_ = draw_non_links(file, scorer, links_);
  if (non_links_.empty())
    throw bad_input("{}: all pairs of nodes are linked, so there is nothing to predict",
                    file.name());
  choose_answers(scorer, purpose == Purpose::test ? kMostTestScores : kMostValidationScores);
}

void LinkEvaluation::choose_answers(const LinkScorer& scorer, double most_scores) {
  for (const Link& link : links_)
    scorer.for_each_query(link, [&](Query query, NodeId node) {
      answers_.push_back({query, node});
    });
  std::ranges::sort(answers_);
  const auto starts_query = [&](std::size_t i) {
    return i == 0 || answers_[i].query != answers_[i - 1].query;
  };
  double scores = 0;
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    if (!starts_query(i)) continue;
    ++all_queries_;
    scores +=
        double(model_.storage().file().schema().types[scorer.answer_type(answers_[i].query)].nodes);
  }
  const double share = std::max(most_scores / scores, kFewestQueries / double(all_queries_));
  std::erase_if(answers_, [&](const LinkPredictor::Answer& answer) {
    return Random(answer.query.kind).uniform(answer.query.anchor) >= share;
  });
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    if (!starts_query(i)) continue;
    queries_.push_back(answers_[i].query);
    starts_.push_back(i);
  }
  starts_.push_back(answers_.size());
}

void LinkEvaluation::add_pair_scores(LinkPredictor& predictor, nn::Evaluation& result) const {
  std::vector<float> scores = predictor.score(links_);
  const std::vector<float> others = predictor.score(non_links_);
  // The loss is the logistic loss of ranking each link above one of the non-links.
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double gap = double{others[Random(0).below(i, others.size())]} - double{scores[i]};
    result.loss +=
        (std::max(gap, 0.0) + std::log1p(std::exp(-std::abs(gap)))) / double(scores.size());
  }
  // The AUC takes probabilities. Each score's place among all has the same order and the same ties.
  scores.insert(scores.end(), others.begin(), others.end());
  std::vector<float> sorted = scores;
  std::ranges::sort(sorted);
  const comm::Communicator& world = model_.cluster().world;
  const Range share = Range{0, scores.size()}.share(world.rank(), world.size());
  std::vector<float> places;
  std::vector<float> labels;
  for (std::size_t i = share.begin; i < share.end; ++i) {
    places.push_back(float(double(std::ranges::lower_bound(sorted, scores[i]) - sorted.begin()) /
                           double(sorted.size())));
    labels.push_back(i < links_.size() ? 1 : 0);
  }
  nn::ExactAuc auc;
  auc.add(places, labels);
  nn::ExactAuc::Result exact = std::move(auc).finish(world);
  result.scores["auc"] = exact.auc;
  result.scores["average_precision"] = exact.average_precision;
  result.diagnosis.roc = std::move(exact.roc);
}

std::vector<double> LinkEvaluation::rank(LinkPredictor& predictor) const {
  const std::vector<LinkPredictor::Score> own = predictor.score(answers_);
  std::vector<std::uint64_t> half_places(answers_.size());
  const auto count = [&](std::size_t query, std::span<const float> scores,
                         std::span<const NodeId>) {
    for (std::size_t i = starts_[query]; i < starts_[query + 1]; ++i)
      half_places[i] += count_half_places(scores, own[i].value - own[i].tolerance,
                                          own[i].value + own[i].tolerance);
  };
  predictor.scan(queries_, queries_.size(), count, [](Range) {});
  model_.cluster().world.sum(half_places);
  std::vector<double> ranks(answers_.size());
  std::ranges::transform(half_places, ranks.begin(),
                         [](std::uint64_t halves) { return 1 + double(halves) / 2; });
  return ranks;
}

void LinkEvaluation::add_ranking_scores(const std::vector<double>& ranks,
                                        nn::Evaluation& result) const {
  constexpr double list_length = 20;
  double reciprocals = 0;
  double hits = 0;
  double recall = 0;
  double ndcg = 0;
  for (std::size_t query = 0; query < queries_.size(); ++query) {
    std::vector<double> own(ranks.data() + starts_[query], ranks.data() + starts_[query + 1]);
    std::ranges::sort(own);
    double gain = 0;
    double best_gain = 0;
    for (double ahead = 0; const double rank : own) {
      reciprocals += 1 / rank;
      hits += rank <= 10 ? 1 : 0;
      // In the query's list, its better answers stand ahead of this one too.
      if (rank + ahead <= list_length) {
        recall += 1 / double(own.size());
        gain += discount(rank + ahead);
      }
      if (++ahead <= list_length) best_gain += discount(ahead);
    }
    ndcg += gain / best_gain;
  }
  result.scores["mrr"] = reciprocals / double(ranks.size());
  result.scores["hits_at_10"] = hits / double(ranks.size());
  result.scores["recall_at_20"] = recall / double(queries_.size());
  result.scores["ndcg_at_20"] = ndcg / double(queries_.size());
}

nn::Evaluation LinkEvaluation::run(const Graph& graph) const {
  LinkPredictor predictor(model_, graph, period_);
  nn::Evaluation result{links_.size(), double(links_.size())};
  add_pair_scores(predictor, result);
  add_ranking_scores(rank(predictor), result);
  result.counts = {{"queries", all_queries_}, {"ranked_queries", queries_.size()}};
  // The AUC says whether links stand out at all, and the MRR whether they come first.
  result.metric = "balanced_score";
  result.scores[result.metric] = (result.scores.at("auc") + result.scores.at("mrr")) / 2;
  result.logged = {"auc", "mrr", "recall_at_20", result.metric};
  result.printed = {"auc", "mrr", "hits_at_10", "recall_at_20", "ndcg_at_20"};
  if (result.scores.at("auc") < 0.55)
    result.flaw = "tells links from random pairs hardly better than chance";
  return result;
}

}  // namespace rondo::gnn
