#include "train/start_model.hpp"

#include "comm/collectives.hpp"
#include "core/hash.hpp"
#include "train/model_files.hpp"

namespace rondo::train {

std::unique_ptr<RootReader> open_start_model(const comm::Communicator& world, const io::Path& path,
                                             const io::Path& output_dir) {
  std::unique_ptr<RootReader> model = open_model(world, path);
  comm::on_root(world, [&] {
    std::error_code missing;
    if (!std::filesystem::equivalent(std::filesystem::canonical(model->origin()).parent_path(),
                                     output_dir, missing))
      return;
    throw bad_input(
        "{}: the run would replace the model that it starts from; name another --model-output-dir",
        output_dir.string());
  });
  return model;
}

std::string identify_for_sites(const RootReader& start, bool needs_state) {
  Digest digest;
  for (const auto& [name, of_array] : start.array_digests()) {
    const bool is_state = name.starts_with("optimizer/") || name.starts_with("training/evidence/");
    if (is_state ? needs_state : !name.starts_with("training/")) digest.add(name + of_array);
  }
  return fmt::format(
      "one whose weights{} have digest {} (a frozen copy of one model is the same at all sites)",
      needs_state ? " and optimiser" : "", digest.hex());
}

void require_same_start(const Job& job, const RootReader* start, const io::Path& output_dir) {
  const std::string before = job.resumed_setting(kStartSetting);
  if (before.empty() || before == identify(start)) return;
  throw bad_input("{}: cannot resume: {} was {} and is now {}; settings.toml there has its path",
                  output_dir.string(), kStartSetting, before, identify(start));
}

}  // namespace rondo::train
