#include "report/report.hpp"

#include "core/log.hpp"
#include "core/text.hpp"
#include "report/sections.hpp"

namespace rondo::report {
namespace {

/// Reads each of `paths`, and names it by what follows the folders that all have in common.
template <class Data>
std::vector<Named<Data>> read_all(const std::vector<std::string>& paths,
                                  Data (*read)(const io::Path&)) {
  std::vector<io::Path> whole;
  for (const std::string& path : paths) {
    const io::Path normal = std::filesystem::absolute(path).lexically_normal();
    whole.push_back(normal.has_filename() ? normal : normal.parent_path());
  }
  io::Path common = whole.empty() ? "" : whole.front().parent_path();
  for (const io::Path& path : whole) {
    while (*path.parent_path().lexically_relative(common).begin() == "..")
      common = common.parent_path();
  }
  std::vector<Named<Data>> all;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    all.push_back({whole[i].lexically_relative(common), colour_of(i), read(paths[i])});
  }
  return all;
}

}  // namespace

std::string make_page(const Options& options) {
  const Tests tests = read_all(options.tests, read_test);
  const Runs runs = read_all(options.runs, read_run);
  for (const Named<Run>& run : runs) {
    if (!run.data.warning.empty()) log::warning("{}", run.data.warning);
  }
  const std::string title = runs.size() == 1 ? runs.front().name : count_of(runs.size(), "run");
  return document(title, overview(runs) + curves_section(runs) + validation_section(runs) +
                             test_section(tests) + phases_section(runs) + settings_section(runs))
      .markup();
}

}  // namespace rondo::report
