#include "gnn/train/links/link_predictor.hpp"

#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/parallel.hpp"
#include "gnn/train/layerwise.hpp"

namespace rondo::gnn {
namespace {

// A thread's scores for this many queries and candidates fit in its cache.
constexpr std::size_t kTileQueries = 64;
constexpr std::size_t kBlockNodes = 2048;
constexpr std::size_t kRoundQueries = 4096;
/// A sweep over the file finds about this many known answers, unless that would take over 64.
constexpr std::size_t kKnownAtOnce = std::size_t{1} << 20U;
constexpr std::size_t kMostSweeps = 64;

}  // namespace

void read_vectors(GraphModel& model, LinkScorer& scorer, Buffer<float>& storage) {
  const nn::Parameter* const parameter = model.endpoints().relation_vectors;
  if (parameter == nullptr) return;
  kernels::Mirror mirror(model.network().device());
  const MatrixView<float> vectors =
      matrix_in(storage, parameter->weights.rows, parameter->weights.columns);
  kernels::convert(mirror.to_host(parameter->weights), Tensor::of(vectors));
  scorer.set_vectors(vectors);
}

std::size_t LinkPredictor::bytes(const Schema& schema, std::size_t width) {
  const std::size_t edges = schema.total_edges();
  const std::size_t known = std::min(edges, std::max(kKnownAtOnce, edges / kMostSweeps));
  return 24 * schema.total_nodes() + 4 * sizeof(KnownAnswer) * known +
         sizeof(float) * (3 * kRoundQueries * width + thread_count() * kTileQueries * kBlockNodes);
}

LinkPredictor::LinkPredictor(GraphModel& model, const Graph& graph, std::size_t period)
    : file_(model.storage().file()),
      scorer_(model.spec(), model.schema()),
      scratch_(thread_count()) {
  read_vectors(model, scorer_, vectors_);
  const Activations& outputs = model.endpoints().hidden;
  NodeVectors nodes(outputs.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    if (outputs[type] == nullptr) continue;
    embeddings_.try_emplace(type, model.storage(), scorer_.width());
    nodes[type].resize(graph.schema.types[type].nodes);
    std::iota(nodes[type].begin(), nodes[type].end(), 0);
  }
  bool is_finite = true;
  const auto keep = [&](std::size_t type, std::span<const NodeId> chunk, const Tensor& values) {
    const MatrixView<float> rows = matrix_in(rows_, values.rows, values.columns);
    kernels::convert(values, Tensor::of(rows));
    for (std::size_t i = 0; i < rows.rows; ++i) {
      is_finite &= std::isfinite(dot(rows.row(i), rows.row(i), rows.columns));
      scorer_.normalize(rows.row(i));
    }
    embeddings_.at(type).add(chunk, Tensor::of(rows));
  };
  run_from_period(model, graph, period, {nodes.begin(), nodes.end()}, outputs, keep);
  if (comm::max(file_.cluster().world, !is_finite))
    throw failure(
        "the model's embeddings are not finite; in training, try a lower --learning-rate");
  for (auto& entry : embeddings_) entry.second.finish();
}

std::size_t LinkPredictor::count_alike(std::span<const Query> queries, std::size_t most) const {
  const auto types_of = [&](const Query& query) {
    return std::pair(scorer_.anchor_type(query), scorer_.answer_type(query));
  };
  std::size_t count = 0;
  while (count < std::min(most, queries.size()) && types_of(queries[count]) == types_of(queries[0]))
    ++count;
  return count;
}

MatrixView<const float> LinkPredictor::make_queries(std::span<const Query> queries) {
  comm::check_for_stop(file_.cluster().world);
  std::vector<NodeId> anchors(queries.size());
  std::ranges::transform(queries, anchors.begin(), &Query::anchor);
  const MatrixView<float> rows =
      embeddings_.at(scorer_.anchor_type(queries[0])).fetch(anchors, rows_);
  const MatrixView<float> result =
      matrix_in(queries_, round_up(queries.size(), kTileQueries), scorer_.width());
  std::fill(result.row(queries.size()), queries_.end(), 0.0F);
  for (std::size_t i = 0; i < queries.size(); ++i)
    scorer_.make_query(queries[i].kind, rows.row(i), result.row(i));
  return result;
}

std::vector<LinkPredictor::Score> LinkPredictor::score(std::span<const Answer> answers) {
  const std::size_t width = scorer_.width();
  std::vector<Query> queries(answers.size());
  std::ranges::transform(answers, queries.begin(), &Answer::query);
  std::vector<Score> scores;
  while (scores.size() < answers.size()) {
    const std::size_t first = scores.size();
    const Range round =
        Range{0, count_alike(std::span(queries).subspan(first), kRoundQueries)}.moved_by(first);
    const MatrixView<const float> vectors = make_queries(round.of(std::span(queries)));
    std::vector<NodeId> nodes(round.size());
    std::ranges::transform(round.of(answers), nodes.begin(), &Answer::node);
    const MatrixView<float> rows =
        embeddings_.at(scorer_.answer_type(queries[first])).fetch(nodes, rows_);
    for (std::size_t i = 0; i < rows.rows; ++i) {
      const auto length = [&](const float* row) { return std::sqrt(dot(row, row, width)); };
      scores.push_back({dot(vectors.row(i), rows.row(i), width),
                        1e-6F * length(vectors.row(i)) * length(rows.row(i))});
    }
  }
  return scores;
}

std::vector<float> LinkPredictor::score(std::span<const Link> links) {
  std::vector<std::pair<Answer, std::size_t>> asked;
  for (std::size_t i = 0; i < links.size(); ++i)
    scorer_.for_each_query(links[i], [&](Query query, NodeId node) {
      asked.push_back({{query, node}, i});
    });
  std::ranges::sort(asked);
  std::vector<Answer> answers(asked.size());
  std::ranges::transform(asked, answers.begin(), [](const auto& entry) { return entry.first; });
  const std::vector<Score> scores = score(answers);
  std::vector<float> means(links.size());
  for (std::size_t i = 0; i < asked.size(); ++i)
    means[asked[i].second] += scores[i].value / float(scorer_.directions(links[asked[i].second]));
  return means;
}

void LinkPredictor::scan_round(std::span<const Query> queries, std::size_t first,
                               const Exclusions& excluded, const ScoreVisitor& visit) {
  const MatrixView<const float> vectors = make_queries(queries);
  const NodeRows& candidates = embeddings_.at(scorer_.answer_type(queries[0]));
  for (Range block; block.end < candidates.nodes().size();) {
    block = {block.end, std::min(candidates.nodes().size(), block.end + kBlockNodes)};
    const MatrixView<const float> rows = candidates.read(block, rows_);
    const auto scan_tile = [&](Scratch& scratch, Range tile) {
      const MatrixView<float> scores = matrix_in(scratch.scores, kTileQueries, block.size());
      scratch.multiplier.run({.a = Tensor::of(vectors.slice_rows(tile)),
                              .b = Tensor::of(rows),
                              .c = Tensor::of(scores),
                              .transpose_b = true});
      for (std::size_t i = tile.begin; i < std::min(tile.end, queries.size()); ++i) {
        float* const row = scores.row(i - tile.begin);
        for (auto place = std::ranges::lower_bound(excluded[i], block.begin);
             place != excluded[i].end() && *place < block.end; ++place)
          row[*place - block.begin] = -std::numeric_limits<float>::infinity();
        visit(first + i, {row, block.size()}, block.of(candidates.nodes()));
      }
    };
    std::atomic<std::size_t> next = 0;
    on_threads(scratch_.size(), [&](std::size_t thread) {
      for (std::size_t begin = 0; (begin = next.fetch_add(kTileQueries)) < queries.size();)
        scan_tile(scratch_[thread], {begin, begin + kTileQueries});
    });
  }
}

void LinkPredictor::scan(std::span<const Query> queries, std::size_t round_size,
                         const ScoreVisitor& visit, const std::function<void(Range)>& finish) {
  const Schema& schema = file_.schema();
  const std::size_t sweep_size = std::max(
      {kRoundQueries, ceil_div(queries.size(), kMostSweeps),
       kKnownAtOnce * schema.total_nodes() / std::max<std::size_t>(schema.total_edges(), 1)});
  for (Range sweep; sweep.end < queries.size();) {
    sweep = {sweep.end, std::min(queries.size(), sweep.end + sweep_size)};
    const std::vector<KnownAnswer> known = find_answers(file_, scorer_, sweep.of(queries));
    auto next = known.begin();
    for (Range round{sweep.begin, sweep.begin}; round.end < sweep.end; finish(round)) {
      round.begin = round.end;
      round.end += count_alike(Range{round.begin, sweep.end}.of(queries),
                               std::min(round_size, kRoundQueries));
      const NodeRows& candidates = embeddings_.at(scorer_.answer_type(queries[round.begin]));
      Exclusions excluded(round.size());
      for (std::size_t i = round.begin; i < round.end; ++i) {
        std::vector<std::uint32_t>& places = excluded[i - round.begin];
        const auto exclude = [&](NodeId node) {
          if (const std::optional<std::uint32_t> place = candidates.place_of(node))
            places.push_back(*place);
        };
        for (; next != known.end() && sweep.begin + next->query == i; ++next) exclude(next->node);
        if (scorer_.excludes_anchor(queries[i])) exclude(queries[i].anchor);
        std::ranges::sort(places);
      }
      scan_round(round.of(queries), round.begin, excluded, visit);
    }
  }
}

}  // namespace rondo::gnn
