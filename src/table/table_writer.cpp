#include "table/table_writer.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <set>

#include <fmt/compile.h>

#include "core/log.hpp"
#include "io/cells.hpp"
#include "io/compress.hpp"
#include "io/npy_output.hpp"
#include "table/parquet_writer.hpp"

namespace rondo::table {
namespace {

/// Whether a spreadsheet would run the cell as a formula. A sign or @ before one word or number, as
/// in -3fK_x or @anna, can call nothing, and many real ids look like that.
bool is_formula(std::string_view cell) {
  const std::size_t start = cell.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return false;
  if (cell[start] == '=') return true;
  if (cell[start] != '+' && cell[start] != '-' && cell[start] != '@') return false;
  return cell.find_first_of("()!|=+*/^&<>\"'", start + 1) != std::string_view::npos &&
         !io::is_number(cell);
}

class PlainWriter final : public TableWriter {
 public:
  explicit PlainWriter(const io::Path& path) : output_(path) {}
  void write(std::string_view bytes) override { output_.write(bytes); }
  void commit() override { output_.commit(); }

 private:
  io::TextOutput output_;
};

class CompressedWriter final : public TableWriter {
 public:
  explicit CompressedWriter(const io::Path& path) : output_(path), compressor_(path, output_) {}
  void write(std::string_view bytes) override { compressor_.write(bytes); }
  void commit() override {
    compressor_.finish();
    output_.commit();
  }

 private:
  io::TextOutput output_;
  io::Compressor compressor_;
};

/// The header holds the number of rows, so it is written again at the end. One column is a vector.
class NpyWriter final : public TableWriter {
 public:
  NpyWriter(const io::Path& path, std::size_t columns) : output_(path), columns_(columns) {
    output_.rewind();  // A pipe is refused before any work is done.
    output_.write(header());
  }

  void write(std::string_view bytes) override {
    output_.write(bytes);
    bytes_ += bytes.size();
  }
  void commit() override {
    output_.rewind();
    output_.write(header());
    output_.commit();
  }

 private:
  std::string header() const {
    const std::size_t rows = bytes_ / (sizeof(float) * columns_);
    return io::npy_header<float>(rows, columns_ > 1 ? std::optional(columns_) : std::nullopt);
  }

  io::TextOutput output_;
  std::size_t columns_;
  std::size_t bytes_ = 0;
};

}  // namespace

TableEncoder::TableEncoder(io::Path path, OutputColumns columns)
    : path_(std::move(path)), format_(io::table_format_of(path_)), columns_(std::move(columns)) {
  std::set<std::string> taken;
  const auto make_distinct = [&](std::string& name) {
    const std::string given = name;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", given, copy);
  };
  for (TextColumn& column : columns_.texts) make_distinct(column.name);
  std::ranges::for_each(columns_.values, make_distinct);
  if (format_ == io::TableFormat::npy && columns_.values.empty())
    throw bad_input("{}: a .npy file holds numbers, and these results are text", path_.string());
}

void TableEncoder::append(std::string& bytes, std::span<const std::string_view> texts,
                          std::span<const float> values) const {
  if (format_ == io::TableFormat::csv) {
    const std::size_t start = bytes.size();
    for (const std::string_view text : texts) append_csv_cell(bytes, text);
    for (const float value : values) {
      if (!std::isnan(value)) fmt::format_to(std::back_inserter(bytes), FMT_COMPILE("{}"), value);
      bytes += ',';
    }
    bytes.pop_back();
    bytes += bytes.size() == start ? "\"\"\n" : "\n";  // Readers would skip an empty line.
    return;
  }
  if (format_ == io::TableFormat::parquet) {
    for (const std::string_view text : texts) {
      const auto size = static_cast<std::uint32_t>(text.size());
      bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
    }
  }
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

std::string TableEncoder::csv_header() const {
  std::string line;
  for (const TextColumn& column : columns_.texts) append_csv_cell(line, column.name);
  for (const std::string& name : columns_.values) append_csv_cell(line, name);
  line.back() = '\n';
  return line;
}

void TableEncoder::append_csv_cell(std::string& bytes, std::string_view cell) const {
  const bool needs_apostrophe = is_formula(cell);
  if (needs_apostrophe && !has_warned_->test_and_set()) {
    log::from_any_rank(fmt::format(
        "warning: {}: cells such as {} get an apostrophe in front, so that a spreadsheet does not "
        "run them as formulas; a .parquet output keeps them as they are",
        path_.string(), quote(cell)));
  }
  // Spreadsheets may split cells at semicolons and tabs too.
  const bool needs_quotes = cell.find_first_of(",\"\r\n;\t") != std::string_view::npos;
  if (needs_quotes) bytes += '"';
  if (needs_apostrophe) bytes += '\'';
  if (needs_quotes) {
    bytes += replace_all(std::string(cell), "\"", "\"\"") + '"';
  } else {
    bytes += cell;
  }
  bytes += ',';
}

std::unique_ptr<TableWriter> TableWriter::open(const TableEncoder& encoder) {
  const io::Path& path = encoder.path();
  if (encoder.format() == io::TableFormat::npy)
    return std::make_unique<NpyWriter>(path, encoder.columns().values.size());
  if (encoder.format() == io::TableFormat::parquet)
    return open_parquet_writer(path, encoder.columns());
  std::unique_ptr<TableWriter> writer = io::without_compression(path) == path
                                            ? open_lines(path)
                                            : std::make_unique<CompressedWriter>(path);
  writer->write(encoder.csv_header());
  return writer;
}

std::unique_ptr<TableWriter> TableWriter::open_lines(const io::Path& path) {
  return std::make_unique<PlainWriter>(path);
}

}  // namespace rondo::table
