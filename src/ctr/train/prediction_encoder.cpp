#include "ctr/train/prediction_encoder.hpp"

#include <limits>

#include "io/cells.hpp"

namespace rondo::ctr {

PredictionEncoder::PredictionEncoder(const DenseModel& model, const ClickLog& log,
                                     const io::Path& path)
    : model_(model),
      path_(path),
      id_count_(log.carried_columns().size()),
      missing_(model.targets.outputs(), std::numeric_limits<float>::quiet_NaN()) {
  if (io::table_format_of(path) == io::TableFormat::lines) return;
  table::OutputColumns columns{log.carried_columns(), model.output_names()};
  for (const table::Label& label : model.transform.schema().labels) {
    if (!label.classes.all().empty()) columns.texts.push_back({label.name});
  }
  table_.emplace(path, std::move(columns));
}

std::unique_ptr<table::TableWriter> PredictionEncoder::open_writer() const {
  return table_ ? table::TableWriter::open(*table_) : table::TableWriter::open_lines(path_);
}

void PredictionEncoder::append(const Batch& batch, const nn::Outputs& outputs, std::size_t example,
                               std::string& bytes) {
  const std::span ids = std::span(batch.carried).subspan(example * id_count_, id_count_);
  texts_.assign(ids.begin(), ids.end());
  const bool is_bad = batch.is_bad(example);
  const std::span<const float> values(is_bad ? missing_.data() : outputs.predictions.row(example),
                                      missing_.size());
  for (std::size_t i = 0; const table::Label& label : model_.transform.schema().labels) {
    const std::span<const float> own = model_.targets.entries()[i++].logits.of(values);
    if (label.classes.all().empty()) continue;
    texts_.emplace_back();
    if (!is_bad) texts_.back() = label.classes.all()[std::ranges::max_element(own) - own.begin()];
  }
  if (table_) return table_->append(bytes, texts_, values);

  const std::size_t start = bytes.size();
  for (const std::string_view text : texts_) (bytes += '\t') += io::as_cell(text);
  const nn::Objective& first = *model_.targets.entries().front().objective;
  if (values.size() > 1) {
    for (const float value : values) fmt::format_to(std::back_inserter(bytes), "\t{}", value);
  } else if (is_bad) {
    first.print_missing(bytes);
  } else {
    first.print(outputs, example, bytes);
  }
  bytes.erase(start, 1);  // The line needs no tab before its first cell.
  bytes += '\n';
}

}  // namespace rondo::ctr
