// Runs and test results as one HTML page that needs no other file, no network and no script
// (docs/report.md).
#pragma once

#include <string>
#include <vector>

#include "io/file.hpp"

namespace rondo::report {

struct Options {
  std::vector<std::string> runs;   ///< Folders, or their logs.
  std::vector<std::string> tests;  ///< Summaries of `test`.
  io::Path output;
};

/// The page's size depends on the number of inputs, and hardly on their length.
std::string make_page(const Options& options);

}  // namespace rondo::report
