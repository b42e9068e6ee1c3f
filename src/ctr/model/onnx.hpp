#pragma once

#include "io/arrays.hpp"
#include "io/file.hpp"

namespace rondo::ctr {

/// Writes a stored model's prediction from encoded rows as ONNX (docs/library.md). An ONNX file
/// ends at 2 GiB, so a table above 1 GiB goes beside it, to `path`.data.
void export_onnx(io::ArraySource& source, const io::Path& path);

}  // namespace rondo::ctr
