// Decides what a run predicts on a graph, and which examples train and validate it. It edits the
// graph's schema and splits in memory to match, and never its file.
#pragma once

#include "gnn/graph/link_split.hpp"
#include "gnn/train/trainer.hpp"

namespace rondo::gnn {

class Examples {
 public:
  /// Collective. Sets the task and the relations in `options.model`, and throws if there is nothing
  /// to learn. `earlier_run` has the settings of any run in the output folder.
  Examples(GraphFile& file, TrainOptions& options,
           const std::optional<train::Settings>& earlier_run, const WarmStart* start);

  /// Returns the split of the links, or null if labels are predicted.
  const LinkSplit* links() const { return links_ ? &*links_ : nullptr; }
  std::size_t size_of(Split split) const {
    return links_ ? links_->size_of(split) : file_.schema().size_of(split);
  }
  /// Returns how many training examples were held out for validation.
  std::size_t held_out() const { return held_out_; }
  /// Collective. Returns which edges the examples may see.
  EdgeSelection selection() const;

 private:
  GraphFile& file_;
  std::optional<LinkSplit> links_;
  std::size_t held_out_ = 0;
};

/// Collective. Returns the periods from which the labels of a model's types are predicted. There
/// are none unless both those and some edges have times.
Periods periods_of_labels(GraphFile& file, const Schema& model);

}  // namespace rondo::gnn
