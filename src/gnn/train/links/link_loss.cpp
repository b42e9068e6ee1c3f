#include "gnn/train/links/link_loss.hpp"

#include <atomic>
#include <cmath>
#include <limits>

#include "core/parallel.hpp"
#include "core/vectorize.hpp"
#include "kernels/logistic.hpp"

namespace rondo::gnn {
namespace {

/// The scores of this many questions stay in a thread's cache. Tiles are padded to it, since oneDNN
/// compiles a product for each shape.
constexpr std::size_t kTileRows = 64;

RONDO_VECTORIZED void add_multiple(float factor, const float* row, float* sum, std::size_t width) {
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) sum[j] += factor * row[j];
}

/// Adds the gradient of factor · Σ |x|³.
RONDO_VECTORIZED void add_cubic_gradient(float factor, const float* row, float* sum,
                                         std::size_t width) {
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) sum[j] += 3 * factor * row[j] * std::abs(row[j]);
}

/// Takes a node out of the competition wherever it is among the ascending negatives.
void leave_out(NodeId node, std::span<const std::uint32_t> negatives, float* scores) {
  for (auto found = std::ranges::lower_bound(negatives, node);
       found != negatives.end() && *found == node; ++found)
    scores[found - negatives.begin()] = -std::numeric_limits<float>::infinity();
}

}  // namespace

void LinkLoss::prepare_embeddings(const ByType<const float>& outputs) {
  embeddings_ = outputs;
  if (!scorer_.normalizes()) return;
  normalized_.resize(outputs.size());
  factors_.resize(outputs.size());
  for (std::size_t type = 0; type < outputs.size(); ++type) {
    const MatrixView<float> rows = matrix_in(normalized_[type], outputs[type].rows, width_);
    factors_[type].reset(rows.rows);
    parallel_for(rows.rows, 256, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) {
        std::copy_n(outputs[type].row(i), width_, rows.row(i));
        factors_[type][i] = scorer_.normalize(rows.row(i));
      }
    });
    embeddings_[type] = rows;
  }
}

void LinkLoss::list_questions(const LinkSample& sample) {
  questions_.clear();
  pieces_.clear();
  std::size_t negative_rows = 0;
  for (const LinkSample::Group& group : sample.groups) {
    const std::size_t first = questions_.size();
    for (const Link& link : group.links.of(std::span(sample.links))) {
      scorer_.for_each_query(link, [&](Query query, NodeId answer) {
        questions_.push_back({query, answer, 1 / float(scorer_.directions(link))});
      });
    }
    const std::size_t tiles = ceil_div(questions_.size() - first, kTileRows);
    const std::size_t length =
        kTileRows * ceil_div(tiles, ceil_div(2 * thread_count(), sample.groups.size()));
    for (std::size_t begin = first; begin < questions_.size(); begin += length) {
      pieces_.push_back({group.type,
                         group.negatives.of(std::span(sample.negatives)),
                         {begin, std::min(questions_.size(), begin + length)}});
      negative_rows += group.negatives.size();
    }
  }
  const MatrixView<float> all = matrix_in(negative_gradient_storage_, negative_rows, width_);
  for (Range rows; Piece & piece : pieces_) {
    rows = {rows.end, rows.end + piece.negatives.size()};
    piece.negative_gradients = all.slice_rows(rows);
  }
  queries_ = matrix_in(query_storage_, questions_.size(), width_);
  query_gradients_ = matrix_in(query_gradient_storage_, questions_.size(), width_);
}

void LinkLoss::score_tile(Piece& piece, Range tile, MatrixView<const float> negatives, float scale,
                          Scratch& scratch) {
  const std::span<Question> questions = tile.of(std::span(questions_));
  const MatrixView<float> queries = matrix_in(scratch.queries, kTileRows, width_);
  std::fill(queries.row(tile.size()), queries.row(kTileRows), 0.0F);
  for (std::size_t i = 0; i < tile.size(); ++i) {
    const Query query = questions[i].query;
    scorer_.make_query(query.kind, embeddings_[scorer_.anchor_type(query)].row(query.anchor),
                       queries.row(i));
  }
  // The answer's score follows those of the negatives.
  const std::size_t count = negatives.rows;
  const MatrixView<float> all = matrix_in(scratch.scores, kTileRows, round_up(count + 1, 16));
  const Tensor scores = Tensor::of(all.slice_columns({0, count}));
  scratch.multiplier.run(
      {.a = Tensor::of(queries), .b = Tensor::of(negatives), .c = scores, .transpose_b = true});
  for (std::size_t i = 0; i < tile.size(); ++i) {
    Question& question = questions[i];
    const MatrixView<float> row = all.slice_rows({i, i + 1}).slice_columns({0, count + 1});
    row(0, count) = dot(queries.row(i), embeddings_[piece.type].row(question.answer), width_);
    leave_out(question.answer, piece.negatives, row.data);
    if (scorer_.excludes_anchor(question.query))
      leave_out(question.query.anchor, piece.negatives, row.data);
    // The row becomes the gradient of its scores.
    piece.loss += question.weight * kernels::softmax_cross_entropy({row.data, count + 1}, count,
                                                                   scale * question.weight);
    question.answer_gradient = row(0, count);
  }
  const MatrixView<float> gradients = matrix_in(scratch.query_gradients, kTileRows, width_);
  scratch.multiplier.run({.a = scores, .b = Tensor::of(negatives), .c = Tensor::of(gradients)});
  scratch.multiplier.run({.a = scores,
                          .b = Tensor::of(queries),
                          .c = Tensor::of(piece.negative_gradients),
                          .transpose_a = true,
                          .adds = true});
  for (std::size_t i = 0; i < tile.size(); ++i)
    add_multiple(questions[i].answer_gradient, embeddings_[piece.type].row(questions[i].answer),
                 gradients.row(i), width_);
  std::copy(queries.data, queries.row(tile.size()), queries_.row(tile.begin));
  std::copy(gradients.data, gradients.row(tile.size()), query_gradients_.row(tile.begin));
}

void LinkLoss::collect_gradients(std::size_t thread, float scale, const ByType<float>& gradients) {
  std::vector<Range> own;
  for (const MatrixView<float>& rows : gradients) {
    own.push_back(Range{0, rows.rows}.share(thread, scratch_.size()));
    kernels::fill_zero(Tensor::of(rows.slice_rows(own.back())));
  }
  const MatrixView<const float> vectors = scorer_.vectors();
  const MatrixView<float> vector_gradients =
      matrix_in(scratch_[thread].vector_gradients, vectors.rows, width_);
  kernels::fill_zero(Tensor::of(vector_gradients));
  for (std::size_t i = 0; i < questions_.size(); ++i) {
    const auto& [query, answer, weight, answer_gradient] = questions_[i];
    const auto penalize = [&, factor = scale * weight * penalty_](const float* row,
                                                                  float* gradient) {
      if (factor > 0) add_cubic_gradient(factor, row, gradient, width_);
    };
    if (const std::size_t type = scorer_.anchor_type(query); own[type].contains(query.anchor)) {
      const float* const anchor = embeddings_[type].row(query.anchor);
      scorer_.add_gradients(query.kind, anchor, query_gradients_.row(i),
                            gradients[type].row(query.anchor), vector_gradients);
      penalize(anchor, gradients[type].row(query.anchor));
      if (vectors.rows > 0) penalize(vectors.row(query.kind), vector_gradients.row(query.kind));
    }
    if (const std::size_t type = scorer_.answer_type(query); own[type].contains(answer)) {
      add_multiple(answer_gradient, queries_.row(i), gradients[type].row(answer), width_);
      penalize(embeddings_[type].row(answer), gradients[type].row(answer));
    }
  }
  for (const Piece& piece : pieces_) {
    for (std::size_t i = 0; i < piece.negatives.size(); ++i) {
      if (own[piece.type].contains(piece.negatives[i]))
        add_multiple(1, piece.negative_gradients.row(i),
                     gradients[piece.type].row(piece.negatives[i]), width_);
    }
  }
}

void LinkLoss::undo_normalization(const ByType<float>& gradients) const {
  for (std::size_t type = 0; type < gradients.size(); ++type) {
    parallel_for(gradients[type].rows, 256, [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; ++i) {
        const float* const unit = embeddings_[type].row(i);
        float* const gradient = gradients[type].row(i);
        const float along = dot(unit, gradient, width_);
        const float factor = factors_[type][i];
        for (std::size_t j = 0; j < width_; ++j)
          gradient[j] = factor * (gradient[j] - along * unit[j]);
      }
    });
  }
}

double LinkLoss::compute(const LinkSample& sample, const ByType<const float>& outputs, float scale,
                         const ByType<float>& gradients, MatrixView<float> vector_gradients) {
  scratch_.resize(thread_count());
  prepare_embeddings(outputs);
  list_questions(sample);
  std::atomic<std::size_t> next = 0;
  on_threads(scratch_.size(), [&](std::size_t thread) {
    for (std::size_t index = next++; index < pieces_.size(); index = next++) {
      Piece& piece = pieces_[index];
      const MatrixView<float> negatives =
          matrix_in(scratch_[thread].negatives, piece.negatives.size(), width_);
      kernels::gather_rows(embeddings_[piece.type], piece.negatives, Tensor::of(negatives));
      kernels::fill_zero(Tensor::of(piece.negative_gradients));
      for (std::size_t begin = piece.questions.begin; begin < piece.questions.end;
           begin += kTileRows)
        score_tile(piece, {begin, std::min(piece.questions.end, begin + kTileRows)}, negatives,
                   scale, scratch_[thread]);
    }
  });
  on_threads(scratch_.size(),
             [&](std::size_t thread) { collect_gradients(thread, scale, gradients); });
  if (scorer_.normalizes()) undo_normalization(gradients);

  kernels::fill_zero(Tensor::of(vector_gradients));
  for (const Scratch& scratch : scratch_)
    kernels::add_to(scratch.vector_gradients.span(), Tensor::of(vector_gradients).floats());
  double loss = 0;
  for (const Piece& piece : pieces_) loss += piece.loss;
  return loss;
}

}  // namespace rondo::gnn
