// Writes results as Parquet. A column's type depends on all of its values, since ids that are all
// whole numbers must be integers to join to their input. So the rows first go to a scratch file, in
// blocks, and each block becomes a row group at the end.
#pragma once

#include "table/table_writer.hpp"

namespace rondo::table {

/// The writer takes rows that have each text after its length in 32 bits, and then the floats.
std::unique_ptr<TableWriter> open_parquet_writer(const io::Path& path,
                                                 const OutputColumns& columns);

}  // namespace rondo::table
