// Stores an embedding table in one byte a value (docs/formats.md). Each column of each block of
// rows has a scale, which maps its largest size to 127. A value is then (code - 128) × scale, and
// is off by at most half a scale.
#pragma once

#include <memory>

#include "core/buffer.hpp"
#include "io/arrays.hpp"

namespace rondo::ctr {

class QuantizedTable {
 public:
  static constexpr std::size_t kBlockRows = 32;
  static constexpr float kZero = 128;
  static constexpr const char* kCodesArray = "quantized/embedding/codes";
  static constexpr const char* kScalesArray = "quantized/embedding/scales";

  static bool is_in(const io::ArraySource& model) { return model.arrays().contains(kCodesArray); }

  /// Loads some rows of a stored table. The first must begin a block.
  QuantizedTable(io::ArraySource& model, Range rows);

  /// Writes one of those rows, which are counted from 0.
  void decode(std::size_t row, float* values) const {
    for (std::size_t j = 0; j < width_; ++j) {
      values[j] = (static_cast<float>(codes_[row * width_ + j]) - kZero) *
                  scales_[row / kBlockRows * width_ + j];
    }
  }

 private:
  std::size_t width_;
  Buffer<std::uint8_t> codes_;
  Buffer<float> scales_;
};

// These return a view of a stored model whose table has the one form or the other, whichever it is
// stored in. The model must outlive the view.
std::unique_ptr<io::ArraySource> quantized(io::ArraySource& model);
std::unique_ptr<io::ArraySource> dequantized(io::ArraySource& model);

}  // namespace rondo::ctr
