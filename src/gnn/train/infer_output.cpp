#include "gnn/train/infer_output.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/cells.hpp"
#include "kernels/elementwise.hpp"
#include "nn/objectives/metrics/class_metrics.hpp"

namespace rondo::gnn {
namespace {

/// Returns each class's name as a number if a float holds all of those, and else its index.
std::vector<float> number_classes(const std::vector<std::string>& classes) {
  std::vector<float> numbers;
  for (const std::string& name : classes) {
    const auto number =
        static_cast<float>(io::is_number(name) ? io::parse_number(name).value : NAN);
    if (!std::isnan(number) && fmt::to_string(number) == name) numbers.push_back(number);
  }
  if (numbers.size() == classes.size()) return numbers;
  log::info("a .npy file holds no names, so the classes are numbered from 0 in the order {}",
            fmt::join(classes, ", "));
  numbers.resize(classes.size());
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return numbers;
}

}  // namespace

InferOutput::InferOutput(const InferOptions& options, std::map<std::size_t, PrintedType> types)
    : output_(options.output), path_(options.output_path), types_(std::move(types)) {
  const io::TableFormat format = io::table_format_of(path_);
  const PrintedType& first = types_.begin()->second;
  if (output_ == Output::probabilities && first.type->quantity)
    throw bad_input("the model predicts a quantity, which has no probabilities; leave --print out");
  if (format == io::TableFormat::lines) return;
  for (const auto& [index, printed] : types_) {
    const bool fits =
        output_ == Output::embeddings ? printed.width == first.width : !printed.type->multi_label;
    if (types_.size() == 1 || (fits && format != io::TableFormat::npy)) continue;
    throw bad_input("{}: cannot hold the rows of {} node types; choose one with --node-type",
                    path_.string(), types_.size());
  }
  if (format == io::TableFormat::npy && output_ == Output::predictions &&
      !first.type->multi_label && !first.type->quantity)
    class_numbers_ = number_classes(first.type->classes);
  encoder_.emplace(path_, table_columns());
}

table::OutputColumns InferOutput::table_columns() const {
  const PrintedType& first = types_.begin()->second;
  table::OutputColumns columns{{{"id"}}, {}};
  if (first.type->holds_edges) columns.texts = {{"source"}, {"target"}};
  if (types_.size() > 1) columns.texts.push_back({"type", /*stays_text=*/true});
  if (output_ == Output::embeddings) {
    for (std::size_t i = 0; i < first.width; ++i)
      columns.values.push_back(fmt::format("embedding_{}", i));
  } else if (output_ == Output::probabilities || first.type->multi_label) {
    columns.values = first.type->classes;
  } else if (class_numbers_.empty() && !first.type->quantity) {
    columns.texts.push_back({"prediction"});
  } else {
    columns.values = {"prediction"};
  }
  return columns;
}

std::unique_ptr<table::TableWriter> InferOutput::open() const {
  if (encoder_) return table::TableWriter::open(*encoder_);
  std::unique_ptr<table::TableWriter> writer = table::TableWriter::open_lines(path_);
  if (output_ != Output::probabilities) return writer;
  std::string header = types_.begin()->second.type->holds_edges ? "source\ttarget" : "id";
  for (const std::string& name : types_.begin()->second.type->classes)
    header += '\t' + io::as_cell(name);
  writer->write(header + '\n');
  return writer;
}

void InferOutput::append_line(const PrintedType& printed, NodeId node, const nn::Outputs& outputs,
                              std::size_t row, std::string& bytes) const {
  if (types_.size() > 1) bytes += io::as_cell(printed.name) + '\t';
  for (const std::string& id : printed.ids_of(node)) bytes += io::as_cell(id) + '\t';
  bytes.pop_back();
  if (output_ == Output::predictions) {
    printed.objective->print(outputs, row, bytes);
  } else {
    for (const float value : std::span(outputs.predictions.row(row), outputs.predictions.columns))
      fmt::format_to(std::back_inserter(bytes), "\t{}", value);
  }
  bytes += '\n';
}

void InferOutput::append_table_row(const PrintedType& printed, NodeId node,
                                   const nn::Outputs& outputs, std::size_t row,
                                   std::string& bytes) const {
  const table::TableEncoder& encoder = encoder_.value();
  const std::vector<std::string> ids = printed.ids_of(node);
  std::array<std::string_view, 4> texts{ids.front(), ids.back()};
  texts[ids.size()] = printed.name;
  const std::span used(texts.data(), encoder.columns().texts.size());
  if (output_ != Output::predictions || printed.type->quantity)
    return encoder.append(bytes, used, {outputs.predictions.row(row), outputs.predictions.columns});

  const NodeType& type = *printed.type;
  std::vector<float> values(encoder.columns().values.size());
  nn::for_each_predicted_class(outputs.logits, row, type.multi_label, [&](std::size_t predicted) {
    if (type.multi_label) {
      values[predicted] = 1;
    } else if (class_numbers_.empty()) {
      used.back() = type.classes[predicted];
    } else {
      values[0] = class_numbers_[predicted];
    }
  });
  encoder.append(bytes, used, values);
}

std::string InferOutput::encode(std::size_t type, std::span<const NodeId> nodes,
                                const Tensor& rows) const {
  const PrintedType& printed = types_.at(type);
  Buffer<float> storage;
  const MatrixView<float> values = matrix_in(storage, rows.rows, rows.columns);
  kernels::convert(rows, Tensor::of(values));
  if (!std::ranges::all_of(storage, [](float value) { return std::isfinite(value); }))
    throw failure("the model's output is not finite; the features may be too large for it");
  for (std::size_t row = 0; scorer_ && row < values.rows; ++row)
    scorer_->normalize(values.row(row));
  Buffer<float> predictions;
  const nn::Outputs outputs = output_ == Output::embeddings
                                  ? nn::Outputs{values, values}
                                  : nn::predict(*printed.objective, values, predictions);
  std::string bytes;
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    if (encoder_) {
      append_table_row(printed, nodes[row], outputs, row, bytes);
    } else {
      append_line(printed, nodes[row], outputs, row, bytes);
    }
  }
  return bytes;
}

}  // namespace rondo::gnn
