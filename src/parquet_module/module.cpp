// Implements `ParquetModule` with Apache Arrow. It uses none of Arrow's threads, and the C
// library's allocator in place of Arrow's, so that Rondo's own limits on threads and memory hold.
#include <algorithm>
#include <stdexcept>

#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>

#include "table/sources/parquet_module.hpp"

namespace rondo::table {
namespace {

using arrow::Result;
using arrow::Status;

void check(const Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

class Input final : public arrow::io::RandomAccessFile {
 public:
  explicit Input(ParquetInput input) : input_(std::move(input)) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<std::int64_t> GetSize() override { return static_cast<std::int64_t>(input_.size); }
  Result<std::int64_t> Tell() const override { return position_; }
  Status Seek(std::int64_t position) override {
    if (position < 0 || position > *GetSize()) return Status::IOError("an offset is past the end");
    position_ = position;
    return Status::OK();
  }
  Result<std::int64_t> Read(std::int64_t size, void* bytes) override {
    size = available(size);
    if (!input_.read(position_, {static_cast<std::byte*>(bytes), static_cast<std::size_t>(size)}))
      return Status::IOError("cannot read");
    position_ += size;
    return size;
  }
  Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t size) override {
    std::shared_ptr<arrow::Buffer> buffer;
    ARROW_RETURN_NOT_OK(
        arrow::AllocateBuffer(available(size), arrow::system_memory_pool()).Value(&buffer));
    ARROW_RETURN_NOT_OK(Read(size, buffer->mutable_data()));
    return buffer;
  }

 private:
  std::int64_t available(std::int64_t size) {
    return std::clamp<std::int64_t>(size, 0, *GetSize() - position_);
  }

  ParquetInput input_;
  std::int64_t position_ = 0;
};

class Output final : public arrow::io::OutputStream {
 public:
  explicit Output(const std::function<bool(std::string_view)>& write) : write_(write) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<std::int64_t> Tell() const override { return position_; }
  Status Write(const void* bytes, std::int64_t size) override {
    position_ += size;
    const bool is_written =
        write_({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
    return is_written ? Status::OK() : Status::IOError("cannot write");
  }

 private:
  const std::function<bool(std::string_view)>& write_;
  std::int64_t position_ = 0;
};

/// Opens a file, and parses its footer unless `metadata` has it.
std::unique_ptr<parquet::arrow::FileReader> open_reader(
    ParquetInput input, std::shared_ptr<parquet::FileMetaData> metadata, std::size_t batch_rows) {
  // By default, Arrow reads all of a row group into memory before it decodes any of it.
  parquet::ReaderProperties file_properties(arrow::system_memory_pool());
  file_properties.enable_buffered_stream();
  file_properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_batch_size(static_cast<std::int64_t>(batch_rows));
  // Nanoseconds would overflow at dates such as 9999-12-31.
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(std::make_shared<Input>(std::move(input)), file_properties,
                     std::move(metadata)));
  // The writer's Arrow types change no value, and are dropped because Arrow would copy a
  // categorical column's whole dictionary into every batch.
  const auto pairs = builder.raw_reader()->metadata()->key_value_metadata();
  if (pairs && pairs->Contains("ARROW:schema"))
    check(std::const_pointer_cast<arrow::KeyValueMetadata>(pairs)->Delete("ARROW:schema"));
  return value_of(
      builder.memory_pool(arrow::system_memory_pool())->properties(properties)->Build());
}

RowGroup describe(const parquet::RowGroupMetaData& group) {
  if (group.num_rows() < 0) throw std::runtime_error("a row group has a negative length");
  RowGroup result{.rows = static_cast<std::size_t>(group.num_rows()),
                  .bytes = static_cast<std::size_t>(group.total_byte_size())};
  for (int i = 0; i < group.num_columns(); ++i) {
    const auto column = group.ColumnChunk(i);
    if (column->num_values() < group.num_rows()) throw std::runtime_error("a column lacks rows");
    result.values += column->num_values();
    if (result.has_full_column) continue;
    const auto statistics = column->statistics();
    result.has_full_column =
        group.schema()->Column(i)->max_definition_level() == 0 ||
        (statistics && statistics->HasNullCount() && statistics->null_count() == 0);
  }
  return result;
}

class Footer final : public ParquetFooter {
 public:
  explicit Footer(const std::shared_ptr<parquet::FileMetaData>& metadata) {
    if (metadata->is_encryption_algorithm_set())
      throw std::runtime_error("it has encrypted columns");
    for (int i = 0; i < metadata->num_row_groups(); ++i)
      groups.push_back(describe(*metadata->RowGroup(i)));
    // A folder may have thousands of small parts, whose footers are cheaper to parse again.
    if (groups.size() > 4) metadata_ = metadata;
  }

  void read(ParquetInput input, std::size_t group, std::size_t batch_rows,
            ArrowArrayStream* stream) const override {
    // The batches' reader refers to the file's, so its deleter keeps that alive.
    std::shared_ptr file = open_reader(std::move(input), metadata_, batch_rows);
    auto batches = value_of(file->GetRecordBatchReader({static_cast<int>(group)}));
    check(arrow::ExportRecordBatchReader(
        {batches.release(), [file](const arrow::RecordBatchReader* reader) { delete reader; }},
        stream));
  }

 private:
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

std::unique_ptr<ParquetFooter> open_file(ParquetInput input, ArrowSchema* schema) {
  const auto reader = open_reader(std::move(input), nullptr, 1);
  std::shared_ptr<arrow::Schema> fields;
  check(reader->GetSchema(&fields));
  check(arrow::ExportSchema(*fields, schema));
  return std::make_unique<Footer>(reader->parquet_reader()->metadata());
}

void write_file(ArrowSchema* schema, const std::function<bool(ArrowArray*)>& next,
                const std::function<bool(std::string_view)>& output, const std::string& creator) {
  const std::shared_ptr<arrow::Schema> fields = value_of(arrow::ImportSchema(schema));
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(arrow::system_memory_pool())
      ->compression(parquet::Compression::SNAPPY)
      ->disable_dictionary()
      ->created_by(creator);
  const auto writer = value_of(parquet::arrow::FileWriter::Open(
      *fields, arrow::system_memory_pool(), std::make_shared<Output>(output), properties.build()));
  for (ArrowArray records{}; next(&records);) {
    const auto batch = value_of(arrow::ImportRecordBatch(&records, fields));
    check(writer->NewRowGroup());
    for (const auto& column : batch->columns()) check(writer->WriteColumnChunk(*column));
  }
  check(writer->Close());
}

}  // namespace
}  // namespace rondo::table

extern "C" [[gnu::visibility("default")]] const rondo::table::ParquetModule rondo_parquet{
    rondo::table::open_file, rondo::table::write_file};
