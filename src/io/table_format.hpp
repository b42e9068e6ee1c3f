// What the name of an output says about its format (docs/tables.md).
#pragma once

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "io/file.hpp"

namespace rondo::io {

enum class TableFormat {
  lines,  ///< The command's own tab-separated lines, for any other name and for standard output.
  csv,
  parquet,
  npy,
};

/// The Parquet files that Rondo writes have this in their footer, as the name of their writer.
inline constexpr std::string_view kParquetCreator = "rondo version ";

/// Returns the path without an extension such as .gz at its end.
inline Path without_compression(Path path) {
  constexpr std::array<std::string_view, 5> extensions{".gz", ".bz2", ".xz", ".zst", ".lz4"};
  if (std::ranges::count(extensions, to_lower(path.extension().string())) > 0)
    path.replace_extension();
  return path;
}

inline TableFormat table_format_of(const Path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension == ".parquet") return TableFormat::parquet;
  if (extension == ".npy") return TableFormat::npy;
  const bool is_csv = to_lower(without_compression(path).extension().string()) == ".csv";
  return is_csv ? TableFormat::csv : TableFormat::lines;
}

}  // namespace rondo::io
