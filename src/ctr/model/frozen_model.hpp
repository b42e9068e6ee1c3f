// A stored click model, whole in one process.
#pragma once

#include "ctr/model/models.hpp"
#include "nn/objectives/binary_loss.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// Everything but the table.
struct DenseModel {
  explicit DenseModel(io::ArraySource& source);

  ModelSpec spec;
  table::Transform transform;
  ClickNetwork net;
};

/// Constant once it is loaded, so threads may share it.
class FrozenModel : public DenseModel {
 public:
  explicit FrozenModel(io::ArraySource& source);

  MatrixView<const float> table() const {
    return {table_.data(), transform.table_rows(), spec.table_width()};
  }

 private:
  Buffer<float> table_;
};

/// What one thread needs to predict with a model, which must outlive it.
class Predictor {
 public:
  /// The values of a larger batch would leave the cache.
  static constexpr std::size_t kMaxRows = 256;

  explicit Predictor(const FrozenModel& model);

  /// Makes `row` the example at this place, which is below `kMaxRows`.
  void set(std::size_t place, const table::Row& row);
  /// P(click) for the first `count` examples, valid until the next call.
  std::span<const float> predict(std::size_t count);

 private:
  const FrozenModel& model_;
  ClickNetwork net_;
  nn::BinaryLoss output_{net_.logits};
  std::size_t floats_;  // An example.
  std::size_t ids_;
  Buffer<float> all_floats_{kMaxRows * floats_};
  Buffer<RowId> all_ids_{kMaxRows * ids_};
};

}  // namespace rondo::ctr
