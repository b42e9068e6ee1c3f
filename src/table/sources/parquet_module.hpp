// The interface of librondo_parquet.so, which holds all the code that calls Apache Arrow. Arrow's
// libraries take 50 MB, so the module is loaded only when a command meets Parquet. Rows cross the
// interface as Arrow's C structures.
//
// The module throws standard exceptions. Its callbacks return false where they fail, since an
// exception must not pass through Arrow.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct ArrowArray;
struct ArrowArrayStream;
struct ArrowSchema;

namespace rondo::table {

struct ParquetInput {
  std::uint64_t size = 0;
  std::function<bool(std::uint64_t offset, std::span<std::byte> bytes)> read;
};

struct RowGroup {
  std::size_t rows = 0;
  std::size_t values = 0;        ///< Those of all columns, with each item of a list.
  std::size_t bytes = 0;         ///< Encoded, but not compressed.
  bool has_full_column = false;  ///< Whether some column is known to have no null.
};

/// The footer of a Parquet file.
class ParquetFooter {
 public:
  virtual ~ParquetFooter() = default;

  /// Opens a stream that decodes one row group a page at a time, on its caller's thread. Each batch
  /// but the last has `batch_rows` rows. Several threads may call this at once.
  virtual void read(ParquetInput input, std::size_t group, std::size_t batch_rows,
                    ArrowArrayStream* stream) const = 0;

  std::vector<RowGroup> groups;
};

struct ParquetModule {
  /// Reads a file's footer, and fills in its schema.
  std::unique_ptr<ParquetFooter> (*open)(ParquetInput input, ArrowSchema* schema);
  /// Writes a file with a row group for each record batch that `next` fills in, until that returns
  /// false. `creator` is stored as the name of the writer.
  void (*write)(ArrowSchema* schema, const std::function<bool(ArrowArray*)>& next,
                const std::function<bool(std::string_view)>& output, const std::string& creator);
};

/// Loads the module on the first call. It is found by the program's run-time search path.
const ParquetModule& parquet_module();

}  // namespace rondo::table
