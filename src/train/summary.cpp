#include "rondo/train/summary.hpp"

#include <nlohmann/json.hpp>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/machine.hpp"
#include "rondo/io/run_log_format.hpp"
#include "rondo/io/text_output.hpp"

namespace rondo::train {

double Summary::examples_per_second() const {
  double seconds = 0;
  for (const auto& phase : phase_seconds) seconds += phase.second;
  return seconds > 0 ? static_cast<double>(examples) / seconds : 0;
}

void Summary::write(const comm::Communicator& comm, const io::Path& path, double seconds) const {
  if (path.empty()) return;
  nlohmann::json json{{"steps", steps},
                      {"examples", examples},
                      {"seconds", seconds},
                      {"examples_per_second", examples_per_second()},
                      {"peak_rss_mib", comm::max(comm, machine::peak_rss_mib())},
                      {"phase_seconds", phase_seconds}};
  for (const auto& [key, value] : figures) json[key] = value;
  for (const auto& [key, value] : counts) json[key] = value;
  for (const auto& [key, value] : names) json[key] = value;
  diagnosis.add_to(json);
  comm::on_root(comm, [&] {
    io::write_text(path, json.dump(2, ' ', false, io::Json::error_handler_t::replace) + '\n');
  });
}

void check_report_path(const io::Path& path, const std::vector<std::string>& inputs) {
  io::refuse_to_overwrite(path, inputs);
  if (std::filesystem::is_directory(path))
    throw bad_input("{}: is a folder, not a file", path.string());
  const io::Path name =
      (std::filesystem::is_symlink(path) ? weakly_canonical(path) : path).filename();
  if (name.extension() == ".h5" || name == "settings.toml" || name == "train.log" ||
      name == io::kRunLogName) {
    throw bad_input("{}: this name is for a model or a run, which text would overwrite",
                    path.string());
  }
}

}  // namespace rondo::train
