// Keeps a click model in memory, and predicts for small tables on the caller's thread. The results,
// errors and warnings are those of `ctr infer`, which would load the model for each call.
#pragma once

#include "core/pool.hpp"
#include "ctr/model/frozen_model.hpp"
#include "table/source.hpp"

namespace rondo::binding {

class TableScorer {
 public:
  explicit TableScorer(const io::Path& model_path);
  ~TableScorer();

  /// Writes the model's outputs for each row of the source, which has `rows` rows. Any number of
  /// threads may call this at once.
  void predict(const table::Source& source, std::size_t rows, float* predictions);

 private:
  class Worker;

  const ctr::FrozenModel model_;
  Pool<Worker> workers_;
};

}  // namespace rondo::binding
