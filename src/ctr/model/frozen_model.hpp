// Loads a stored click model into a single process, for the scorer library and for export.
#pragma once

#include "ctr/model/model_spec.hpp"
#include "nn/objectives/objective.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// Holds everything of a click model except its embedding table.
struct DenseModel {
  /// Loads a stored model. Throws, and names the file, unless its operations and arrays agree.
  DenseModel(io::ArraySource& source, Precision precision);
  /// Builds a model that has no weights yet, and that will train with this dropout rate.
  DenseModel(ModelSpec model_spec, table::Transform model_transform, Precision precision,
             double dropout);

  ModelSpec spec;
  table::Transform transform;
  std::unique_ptr<nn::Objective> objective;
  nn::DenseNetwork network;
};

/// Adds the whole embedding table. It does not change once it is loaded, so threads may share it.
class FrozenModel : public DenseModel {
 public:
  explicit FrozenModel(io::ArraySource& source);

  MatrixView<const float> table() const {
    return {table_.data(), transform.table_rows(), network.table_width()};
  }

 private:
  Buffer<float> table_;
};

/// Holds one thread's buffers for predicting with a model, which must outlive it.
class Predictor {
 public:
  /// The activations of a larger batch would not fit in the cache.
  static constexpr std::size_t kMaxRows = 256;

  explicit Predictor(const FrozenModel& model);

  /// Encodes `row` as the batch's example number `index`, which must be below `kMaxRows`.
  void set(std::size_t index, const table::Row& row);
  /// Returns the predictions for the first `count` examples, valid until the next call.
  std::span<const float> predict(std::size_t count);

 private:
  const FrozenModel& model_;
  nn::DenseNetwork network_;
  std::size_t floats_per_row_ = network_.shape().floats();
  std::size_t ids_per_row_ = network_.shape().ids();
  Buffer<float> floats_{kMaxRows * floats_per_row_};
  Buffer<RowId> ids_{kMaxRows * ids_per_row_};
  Buffer<float> predictions_;
};

}  // namespace rondo::ctr
