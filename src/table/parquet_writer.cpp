#include "table/parquet_writer.hpp"

#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/stop.hpp"
#include "core/version.hpp"
#include "io/text_output.hpp"
#include "table/arrow/c_data.hpp"
#include "table/sources/parquet_module.hpp"
#include "table/spelling.hpp"

namespace rondo::table {
namespace {

/// Returns the integer that is spelled exactly like this, so not one for 007 or +7.
template <class Integer>
std::optional<Integer> exact_integer(std::string_view text) {
  Integer value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  NumberDigits digits;
  return spell_number(value, digits) == text ? std::optional(value) : std::nullopt;
}

/// The structures that are handed to Arrow own nothing, since their memory outlives the call.
template <class Structure>
void release_nothing(Structure* structure) {
  structure->release = nullptr;
}

/// Builds one column of a row group in Arrow's layout.
class ColumnBuilder {
 public:
  enum class Type { integer_or_string, string, float32 };

  ColumnBuilder(std::string name, Type type)
      : name_(std::move(name)),
        is_float_(type == Type::float32),
        may_be_int64_(type == Type::integer_or_string),
        may_be_uint64_(may_be_int64_) {}

  /// Narrows the type to one that holds this cell. It is called for all cells before any `add`.
  void observe(std::string_view cell) {
    if (cell.empty()) return;
    may_be_int64_ = may_be_int64_ && exact_integer<std::int64_t>(cell);
    may_be_uint64_ = may_be_uint64_ && exact_integer<std::uint64_t>(cell);
  }

  void clear() {
    rows_ = 0;
    validity_.clear();
    values_.clear();
    offsets_.assign(1, 0);
  }

  /// `cell` is text, or the bytes of a float.
  void add(std::string_view cell) {
    bool is_null = cell.empty();
    if (is_float_) {
      float value = 0;
      std::memcpy(&value, cell.data(), sizeof(value));
      is_null = std::isnan(value);
      values_ += cell;
    } else if (is_string()) {
      values_ += cell;
      offsets_.push_back(static_cast<std::int32_t>(values_.size()));
    } else {
      const std::uint64_t bits = may_be_int64_ ? exact_integer<std::int64_t>(cell).value_or(0)
                                               : exact_integer<std::uint64_t>(cell).value_or(0);
      values_.append(reinterpret_cast<const char*>(&bits), sizeof(bits));
    }
    if (rows_ % 8 == 0) validity_.push_back(0);
    validity_.back() |= static_cast<std::uint8_t>(is_null ? 0U : 1U << (rows_ % 8));
    ++rows_;
  }

  ArrowSchema* schema() {
    constexpr std::int64_t nullable = 2;
    const char* const format = is_float_ ? "f" : may_be_int64_ ? "l" : may_be_uint64_ ? "L" : "u";
    schema_ = {
        .format = format, .name = name_.c_str(), .flags = nullable, .release = release_nothing};
    return &schema_;
  }

  ArrowArray* array() {
    buffers_ = {validity_.data(), values_.data()};
    if (is_string()) buffers_.insert(buffers_.begin() + 1, offsets_.data());
    array_ = {.length = static_cast<std::int64_t>(rows_),
              .null_count = -1,
              .n_buffers = std::ssize(buffers_),
              .buffers = buffers_.data(),
              .release = release_nothing};
    return &array_;
  }

 private:
  bool is_string() const { return !is_float_ && !may_be_int64_ && !may_be_uint64_; }

  std::string name_;
  bool is_float_;
  bool may_be_int64_;
  bool may_be_uint64_;
  std::size_t rows_ = 0;
  std::vector<std::uint8_t> validity_;
  std::vector<std::int32_t> offsets_;
  std::string values_;
  std::vector<const void*> buffers_;
  ArrowSchema schema_{};
  ArrowArray array_{};
};

class ParquetWriter final : public TableWriter {
 public:
  ParquetWriter(const io::Path& path, const OutputColumns& columns)
      : name_(path),
        module_(parquet_module()),
        output_(path),
        scratch_(io::File::scratch_beside(path)),
        text_columns_(columns.texts.size()) {
    using enum ColumnBuilder::Type;
    for (const TextColumn& column : columns.texts)
      columns_.emplace_back(column.name, column.stays_text ? string : integer_or_string);
    for (const std::string& name : columns.values) columns_.emplace_back(name, float32);
  }

  void write(std::string_view bytes) override {
    constexpr std::size_t block_bytes = 4U << 20U;
    // The footer lists each column of each block, so a wide table needs larger blocks.
    constexpr std::size_t least_column_bytes = 1U << 10U;
    const std::size_t most = std::max(block_bytes, least_column_bytes * columns_.size());
    for (std::size_t at = 0; at < bytes.size(); at += most) {
      pending_ += bytes.substr(at, most);
      if (pending_.size() >= most) store_block();
    }
  }

  void commit() override {
    store_block();
    std::vector<ArrowSchema*> fields;
    for (ColumnBuilder& column : columns_) fields.push_back(column.schema());
    ArrowSchema schema{.format = "+s",
                       .name = "",
                       .n_children = std::ssize(fields),
                       .children = fields.data(),
                       .release = release_nothing};
    std::exception_ptr write_error;
    const auto output = [&](std::string_view bytes) {
      try {
        output_.write(bytes);
      } catch (...) {
        write_error = std::current_exception();
      }
      return !write_error;
    };
    try {
      module_.write(
          &schema, [&](ArrowArray* records) { return load_block(records); }, output,
          fmt::format("{}{}", io::kParquetCreator, split_at(version(), " ").at(1)));
    } catch (const Error&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (!write_error) throw failure("{}: cannot write: {}", name_, error.what());
    }
    if (write_error) std::rethrow_exception(write_error);
    output_.commit();
  }

 private:
  /// Takes a row off the front of `bytes`, and puts its cells in `cells_`. Returns false, and takes
  /// nothing, if no whole row is there.
  bool take_row(std::string_view& bytes) {
    std::string_view rest = bytes;
    cells_.clear();
    while (cells_.size() < columns_.size()) {
      std::uint32_t size = sizeof(float);
      if (cells_.size() < text_columns_) {
        if (rest.size() < sizeof(size)) return false;
        std::memcpy(&size, rest.data(), sizeof(size));
        rest.remove_prefix(sizeof(size));
      }
      if (rest.size() < size) return false;
      cells_.push_back(rest.substr(0, size));
      rest.remove_prefix(size);
    }
    bytes = rest;
    return true;
  }

  /// Moves the whole rows that are pending to the scratch file.
  void store_block() {
    std::string_view rest = pending_;
    while (take_row(rest)) {
      for (std::size_t i = 0; i < text_columns_; ++i) columns_[i].observe(cells_[i]);
    }
    const std::size_t size = pending_.size() - rest.size();
    if (size == 0) return;
    scratch_.write(block_starts_.back(), std::as_bytes(std::span(pending_).first(size)));
    block_starts_.push_back(block_starts_.back() + size);
    pending_.erase(0, size);
  }

  /// Makes a record batch of the next block. Returns false after the last.
  bool load_block(ArrowArray* records) {
    stop::check();
    if (++loaded_blocks_ == block_starts_.size()) return false;
    const std::size_t start = block_starts_[loaded_blocks_ - 1];
    const std::string block = scratch_.read_text(start, block_starts_[loaded_blocks_] - start);
    for (ColumnBuilder& column : columns_) column.clear();
    for (std::string_view rest = block; take_row(rest);) {
      for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].add(cells_[i]);
    }
    arrays_.clear();
    for (ColumnBuilder& column : columns_) arrays_.push_back(column.array());
    *records = {.length = arrays_.front()->length,
                .n_buffers = 1,
                .n_children = std::ssize(arrays_),
                .buffers = &no_validity_,
                .children = arrays_.data(),
                .release = release_nothing};
    return true;
  }

  std::string name_;
  const ParquetModule& module_;
  io::TextOutput output_;
  io::File scratch_;
  std::size_t text_columns_;
  std::vector<ColumnBuilder> columns_;
  std::string pending_;
  std::vector<std::string_view> cells_;
  std::vector<std::size_t> block_starts_{0};  // The last entry is the end of the last block.
  std::size_t loaded_blocks_ = 0;
  std::vector<ArrowArray*> arrays_;
  const void* no_validity_ = nullptr;
};

}  // namespace

std::unique_ptr<TableWriter> open_parquet_writer(const io::Path& path,
                                                 const OutputColumns& columns) {
  return std::make_unique<ParquetWriter>(path, columns);
}

}  // namespace rondo::table
