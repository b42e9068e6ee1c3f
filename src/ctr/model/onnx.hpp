// Exports a click model as an ONNX file.
#pragma once

#include "io/arrays.hpp"
#include "io/file.hpp"

namespace rondo::ctr {

/// Writes an ONNX model that predicts from encoded rows (docs/library.md). An ONNX file is limited
/// to 2 GiB, so a table above 1 GiB is written as external data, to `path`.data.
void export_onnx(io::ArraySource& source, const io::Path& path);

}  // namespace rondo::ctr
