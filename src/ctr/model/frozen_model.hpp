// Loads a stored click model into a single process, for the scorer library and for export.
#pragma once

#include "ctr/model/model_spec.hpp"
#include "ctr/model/quantized_table.hpp"
#include "nn/objectives/targets.hpp"
#include "table/transform.hpp"

namespace rondo::ctr {

/// Holds everything of a click model except its embedding table.
struct DenseModel {
  /// Loads a stored model. Throws, and names the file, unless its operations and arrays agree.
  DenseModel(io::ArraySource& source, Precision precision,
             kernels::Device& device = kernels::cpu());
  /// Builds a model that has no weights yet, and that will train with this dropout rate.
  DenseModel(ModelSpec model_spec, table::Transform model_transform, Precision precision,
             double dropout, kernels::Device& device = kernels::cpu());

  /// Returns a name for each of a row's predictions: that of its label, or "label:class".
  std::vector<std::string> output_names() const;

  ModelSpec spec;
  table::Transform transform;
  nn::Targets targets;
  nn::DenseNetwork network;
};

/// Adds the whole embedding table. It does not change once it is loaded, so threads may share it.
class FrozenModel : public DenseModel {
 public:
  explicit FrozenModel(io::ArraySource& source);

  /// Returns the table, which is empty if the model is quantised.
  MatrixView<const float> table() const {
    return {table_.data(), table_.size() / network.table_width(), network.table_width()};
  }
  const std::optional<QuantizedTable>& quantized_table() const { return quantized_; }

 private:
  Buffer<float> table_;
  std::optional<QuantizedTable> quantized_;
};

/// Holds one thread's buffers for predicting with a model, which must outlive it.
class Predictor {
 public:
  /// The activations of a larger batch would not fit in the cache.
  static constexpr std::size_t kMaxRows = 256;

  explicit Predictor(const FrozenModel& model);

  /// Empties the batch.
  void clear();
  /// Encodes a row as the batch's next example. It has room for `kMaxRows`.
  void add(const table::Row& row);
  /// Returns the batch's predictions as [examples × outputs], valid until the next call.
  MatrixView<const float> predict();

 private:
  /// Gives the examples the embeddings of their ids, from a table of bytes.
  void decode_rows(const QuantizedTable& table, nn::Examples& examples);

  const FrozenModel& model_;
  nn::DenseNetwork network_;
  std::size_t count_ = 0;
  Buffer<float> floats_{kMaxRows * network_.shape().numbers};
  std::vector<RowId> ids_;  // The bags begin after the single ids of a full batch.
  std::vector<std::size_t> bag_offsets_;
  Buffer<float> predictions_;
  // With a table of bytes, these have a row for each place in `ids_`, and the numbers of the
  // places.
  Buffer<float> decoded_;
  std::vector<std::uint32_t> places_;
};

}  // namespace rondo::ctr
