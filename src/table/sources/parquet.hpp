// Parquet as a source (docs/tables.md). A chunk is one batch of a row group, so that a row group of
// any size is read in little memory and by several threads. A batch that is only counted is not
// decoded.
#pragma once

#include "table/source.hpp"

namespace rondo::table {

/// Returns null for a file in any other format, and for a pipe.
std::unique_ptr<Source> open_parquet(const InputFile& input, const OpenOptions& options);

inline const Registration<Format> kParquet{{"Parquet", open_parquet}};

}  // namespace rondo::table
