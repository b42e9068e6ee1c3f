// Renders training logs and test summaries as one self-contained HTML page, which needs no other
// file, no network and no script (docs/report.md).
#pragma once

#include <vector>

#include "io/file.hpp"

namespace rondo::report {

struct Options {
  std::vector<std::string> runs;   ///< Each is a run's folder, or its log.jsonl.
  std::vector<std::string> tests;  ///< Each is a file from `test --summary`.
  io::Path output;
};

/// Returns the page for at least one run. Its size depends on the number of inputs, and hardly at
/// all on their length.
std::string make_page(const Options& options);

}  // namespace rondo::report
