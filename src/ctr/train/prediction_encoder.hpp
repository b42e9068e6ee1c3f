// Turns examples' ids and predictions into the bytes that `ctr infer` writes (docs/targets.md). A
// row has its ids, then the likeliest class of each target that has classes, and then its values.
#pragma once

#include "ctr/data/click_log.hpp"
#include "ctr/model/frozen_model.hpp"

namespace rondo::ctr {

class PredictionEncoder {
 public:
  /// The name of `path` says the format. The model must outlive the encoder.
  PredictionEncoder(const DenseModel& model, const ClickLog& log, const io::Path& path);

  /// Returns the writer that takes the bytes.
  std::unique_ptr<table::TableWriter> open_writer() const;
  void append(const Batch& batch, const nn::Outputs& outputs, std::size_t example,
              std::string& bytes);

 private:
  const DenseModel& model_;
  io::Path path_;
  std::optional<table::TableEncoder> table_;  // Without it, the output is lines.
  std::size_t id_count_;
  std::vector<std::string_view> texts_;  // It has a row's ids and classes.
  std::vector<float> missing_;
};

}  // namespace rondo::ctr
