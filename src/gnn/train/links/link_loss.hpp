// The loss of link prediction: a softmax in which each link's true end competes with the random
// nodes that its group shares. Like every objective, it runs on the host.
#pragma once

#include <deque>

#include "gnn/model/link_scorer.hpp"
#include "gnn/sample/sample.hpp"

namespace rondo::gnn {

class LinkLoss {
 public:
  /// A matrix for each node type, with a row for each of a sample's nodes.
  template <class T>
  using ByType = std::vector<MatrixView<T>>;

  /// `penalty` weights the sum of the cubed magnitudes of a link's embeddings and vector.
  LinkLoss(const LinkScorer& scorer, float penalty) : scorer_(scorer), penalty_(penalty) {}

  /// Returns the sum of the links' losses without the penalty. Sets the gradients of the network's
  /// outputs and of the scorer's vectors to those of `scale` times the sum with the penalty.
  double compute(const LinkSample& sample, const ByType<const float>& outputs, float scale,
                 const ByType<float>& gradients, MatrixView<float> vector_gradients);

 private:
  /// A link, asked in one direction.
  struct Question {
    Query query;
    NodeId answer;
    float weight;
    float answer_gradient = 0;  ///< It is the gradient of the answer's score.
  };
  /// Some of a group's questions, which one thread scores.
  struct Piece {
    std::size_t type;
    std::span<const std::uint32_t> negatives;
    Range questions;
    MatrixView<float> negative_gradients{};
    double loss = 0;
  };
  struct Scratch {
    kernels::CpuMultiplier multiplier;
    Buffer<float> negatives, queries, scores, query_gradients, vector_gradients;
  };

  void prepare_embeddings(const ByType<const float>& outputs);
  void list_questions(const LinkSample& sample);
  void score_tile(Piece& piece, Range tile, MatrixView<const float> negatives, float scale,
                  Scratch& scratch);
  /// Adds up the gradients of the rows that belong to one thread.
  void collect_gradients(std::size_t thread, float scale, const ByType<float>& gradients);
  /// Turns the gradients of normalised embeddings into those of the network's outputs.
  void undo_normalization(const ByType<float>& gradients) const;

  const LinkScorer& scorer_;
  float penalty_;
  std::size_t width_ = scorer_.width();
  ByType<const float> embeddings_;
  std::vector<Buffer<float>> normalized_, factors_;  // They are indexed by type.
  std::vector<Question> questions_;
  std::vector<Piece> pieces_;
  // The matrices have a row for each question.
  MatrixView<float> queries_, query_gradients_;
  Buffer<float> query_storage_, query_gradient_storage_, negative_gradient_storage_;
  std::deque<Scratch> scratch_;  // There is one for each thread.
};

}  // namespace rondo::gnn
