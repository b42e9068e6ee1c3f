#include "ctr/model/quantized_table.hpp"

#include <cmath>
#include <cstring>

#include "ctr/model/model_spec.hpp"

namespace rondo::ctr {
namespace {

constexpr std::size_t kBlockRows = QuantizedTable::kBlockRows;

/// Passes a model on as it is. A subclass may replace some of its arrays by others.
class ModelView : public io::ArraySource {
 public:
  explicit ModelView(io::ArraySource& model) : model_(model), arrays_(model.arrays()) {}

  const std::string& origin() const override { return model_.origin(); }
  const io::Json& metadata() const override { return model_.metadata(); }
  const io::ArrayShapes& arrays() const override { return arrays_; }
  void read_rows(const std::string& name, std::size_t first_row,
                 std::span<std::byte> rows) override {
    if (model_.arrays().contains(name) || !arrays_.contains(name))
      return model_.read_rows(name, first_row, rows);
    compute_rows(name, Range{0, rows.size() / shape_of(name).row_bytes()}.moved_by(first_row),
                 rows.data());
  }

 protected:
  /// Writes some rows of an array that the model lacks.
  virtual void compute_rows(const std::string& /*name*/, Range /*rows*/, std::byte* /*bytes*/) {}

  /// Returns the dimensions of one of the model's arrays. Throws unless it is a matrix.
  std::pair<std::size_t, std::size_t> matrix_shape(const std::string& name) const {
    const std::vector<std::size_t>& dimensions = model_.shape_of(name).dimensions;
    if (dimensions.size() == 2 && dimensions[1] > 0) return {dimensions[0], dimensions[1]};
    throw bad_input("{}: its array {} is no matrix", origin(), name);
  }

  io::ArraySource& model_;
  io::ArrayShapes arrays_;
  const std::string table_ = io::weights_array(kTableName);
};

class QuantizedView final : public ModelView {
 public:
  explicit QuantizedView(io::ArraySource& model) : ModelView(model) {
    std::tie(rows_, width_) = matrix_shape(table_);
    model.expect(table_, {io::ElementType::float32, {rows_, width_}});
    arrays_.erase(table_);
    arrays_[QuantizedTable::kCodesArray] = {io::ElementType::uint8, {rows_, width_}};
    arrays_[QuantizedTable::kScalesArray] = {io::ElementType::float32,
                                             {ceil_div(rows_, kBlockRows), width_}};
  }

 private:
  void compute_rows(const std::string& name, Range rows, std::byte* bytes) override {
    const bool wants_scales = name == QuantizedTable::kScalesArray;
    const Range blocks =
        wants_scales ? rows : Range{rows.begin / kBlockRows, ceil_div(rows.end, kBlockRows)};
    const Range read{blocks.begin * kBlockRows, std::min(blocks.end * kBlockRows, rows_)};
    Buffer<float> storage;
    const MatrixView<float> values = matrix_in(storage, read.size(), width_);
    model_.read_rows(table_, read.begin, std::as_writable_bytes(storage.span()));

    std::vector<float> scales(blocks.size() * width_);
    const auto scale_of = [&](std::size_t i, std::size_t j) -> float& {
      return scales[i / kBlockRows * width_ + j];
    };
    for (std::size_t i = 0; i < values.rows; ++i) {
      for (std::size_t j = 0; j < width_; ++j)
        scale_of(i, j) = std::max(scale_of(i, j), std::abs(values(i, j)) / 127);
    }
    if (wants_scales) {
      std::memcpy(bytes, scales.data(), scales.size() * sizeof(float));
      return;
    }
    for (std::size_t i = rows.begin - read.begin; i < rows.end - read.begin; ++i) {
      for (std::size_t j = 0; j < width_; ++j) {
        const float steps =
            std::isnormal(scale_of(i, j)) ? std::round(values(i, j) / scale_of(i, j)) : 0;
        *bytes++ = static_cast<std::byte>(steps + QuantizedTable::kZero);
      }
    }
  }

  std::size_t rows_ = 0;
  std::size_t width_ = 0;
};

class DequantizedView final : public ModelView {
 public:
  explicit DequantizedView(io::ArraySource& model) : ModelView(model) {
    const auto [rows, width] = matrix_shape(QuantizedTable::kCodesArray);
    model.expect(QuantizedTable::kCodesArray, {io::ElementType::uint8, {rows, width}});
    model.expect(QuantizedTable::kScalesArray,
                 {io::ElementType::float32, {ceil_div(rows, kBlockRows), width}});
    arrays_[table_] = {io::ElementType::float32, {rows, width}};
  }

 private:
  void compute_rows(const std::string& name, Range rows, std::byte* bytes) override {
    const std::size_t skipped = rows.begin % kBlockRows;
    const QuantizedTable part(model_, {rows.begin - skipped, rows.end});
    std::vector<float> values(shape_of(name).dimensions[1]);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      part.decode(skipped + i, values.data());
      bytes = std::ranges::copy(std::as_bytes(std::span(values)), bytes).out;
    }
  }
};

}  // namespace

QuantizedTable::QuantizedTable(io::ArraySource& model, Range rows)
    : width_(model.shape_of(kCodesArray).row_bytes()),
      codes_(rows.size() * width_),
      scales_(ceil_div(rows.size(), kBlockRows) * width_) {
  model.read_rows(kCodesArray, rows.begin, std::as_writable_bytes(codes_.span()));
  model.read_rows(kScalesArray, rows.begin / kBlockRows, std::as_writable_bytes(scales_.span()));
}

std::unique_ptr<io::ArraySource> quantized(io::ArraySource& model) {
  if (QuantizedTable::is_in(model)) return std::make_unique<ModelView>(model);
  return std::make_unique<QuantizedView>(model);
}

std::unique_ptr<io::ArraySource> dequantized(io::ArraySource& model) {
  if (QuantizedTable::is_in(model)) return std::make_unique<DequantizedView>(model);
  return std::make_unique<ModelView>(model);
}

}  // namespace rondo::ctr
