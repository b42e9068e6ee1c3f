// Keeps a warm start from unlearning what earlier days' rows have taught its embeddings, by online
// elastic weight consolidation (Kirkpatrick et al., 2017; Schwarz et al., 2018).
//
// The earlier rows are gone, so a quadratic penalty stands in for their loss. It holds each weight
// to its value at the start, in proportion to its evidence: the sum of its squared gradients over
// one pass of each earlier run, which estimates the Fisher information. A well-known token thus
// hardly moves, and a new one moves almost freely. Evidence fades from run to run, so that the
// model can follow a world that changes.
#pragma once

#include "ctr/train/warm_start.hpp"

namespace rondo::ctr {

/// All member functions but `begin_step` are collective within a site.
class Consolidation {
 public:
  /// `strength` multiplies the evidence. From now on, the penalty is part of the table's updates.
  /// The model must outlive the object, and must not be trained after it.
  Consolidation(ClickModel& model, double strength);
  Consolidation(const Consolidation&) = delete;
  Consolidation& operator=(const Consolidation&) = delete;

  /// Collective over the job. Anchors the weights that the model has just got from `start`, for
  /// training on these rows in about this many steps a pass.
  void begin(const WarmStart& start, const RowCounts& rows, std::size_t steps_per_pass);
  /// Takes note of the next step, which counts from 0 at the start.
  void begin_step(std::size_t step, std::size_t examples);

  void save(io::ArraySink& sink) { evidence_->save(sink); }
  void load(io::ArraySource& source) { evidence_->load(source); }

 private:
  void load_evidence(const WarmStart& start, const RowCounts& rows);

  ClickModel& model_;
  double strength_;
  std::size_t steps_per_pass_ = 0;
  float evidence_scale_ = 0;
  std::unique_ptr<store::ShardedTable> anchors_, strengths_, evidence_;
  Buffer<float> pulled_{model_.network.device()};
};

}  // namespace rondo::ctr
