// The model from which `ctr train --warm-start` begins.
#pragma once

#include "ctr/train/click_model.hpp"
#include "ctr/train/trainer.hpp"
#include "sync/synchronizer.hpp"
#include "train/start_model.hpp"

namespace rondo::ctr {

class WarmStart {
 public:
  /// Collective over the job. Loads the model, and throws if the options contradict it. Loading
  /// checks a damaged file before the run allocates a table of the size that it claims.
  WarmStart(const comm::Communicator& world, const TrainOptions& options,
            const options::OptionSet& declared);

  const ModelSpec& spec() const { return stored_.spec; }
  const table::Transform& transform() const { return stored_.transform; }
  train::RootReader& file() const { return *file_; }

  /// Matches the rows of the run's transform with this one's, and logs what has changed.
  void match_rows(const table::Transform& newer);
  const table::RowOrigins& origins() const { return origins_; }
  /// Collective over the job. Gives a model with that transform the stored weights, and the
  /// optimiser's state if the file has it. Returns the number of updates behind that state.
  std::size_t load_into(ClickModel& model, sync::Synchronizer& synchronizer) const;

 private:
  std::unique_ptr<train::RootReader> file_;
  DenseModel stored_;
  std::optional<std::size_t> updates_;  // It is set if the optimiser's state is kept.
  table::RowOrigins origins_;
};

}  // namespace rondo::ctr
