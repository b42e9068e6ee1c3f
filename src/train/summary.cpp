#include "train/summary.hpp"

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/machine.hpp"
#include "io/text_output.hpp"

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
  if (evaluation) evaluation->add_to(json);
  comm::on_root(comm, [&] {
    io::write_text(path, json.dump(2, ' ', false, io::Json::error_handler_t::replace) + '\n');
  });
}

}  // namespace rondo::train
