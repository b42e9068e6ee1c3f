#include "train/site_checkpoints.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::train {
namespace {

constexpr std::string_view kSitePrefix = "site-";

/// Says what a site has of one step's checkpoint.
struct Found {
  static auto fields(auto& self) {
    return std::tie(self.is_intact, self.was_saved_alone, self.fits, self.lineage);
  }

  bool is_intact = false;
  bool was_saved_alone = false;
  bool fits = false;  ///< It was saved by this site of a job with the same sites and method.
  std::uint64_t lineage = 0;
};

/// Throws if another site's folder has checkpoints, because starting afresh would lose that run.
void refuse_other_sites_run(const Options& options) {
  if (!is_directory(options.output_dir)) return;
  for (const auto& entry : std::filesystem::directory_iterator(options.output_dir)) {
    const bool is_site =
        entry.is_directory() && entry.path().filename().string().starts_with(kSitePrefix);
    if (!is_site || RunFolder(entry.path()).steps().empty()) continue;
    throw bad_input(
        "{}: the first site has no checkpoint, but {} has; to go on from that, name it as "
        "--model-output-dir",
        options.output_dir.string(), entry.path().string());
  }
}

}  // namespace

void on_site_roots(const comm::Sites& sites, const std::function<void()>& work) {
  comm::together(sites.job.world, [&] {
    if (sites.here.world.is_root()) work();
  });
}

RunFolder folder_of_site(const Options& options, std::size_t site) {
  return RunFolder(site == 0 ? options.output_dir
                             : options.output_dir / fmt::format("{}{}", kSitePrefix, site));
}

void check_output_folder(const comm::Sites& sites, const Options& options) {
  on_site_roots(sites, [&] {
    const RunFolder folder = folder_of_site(options, sites.index_in_job());
    folder.refuse_foreign_files();
    if (folder.steps().empty() || options.resume || options.overwrite) return;
    throw bad_input(
        "{}: holds the checkpoints of an earlier run; pass --resume to continue it, --overwrite to "
        "replace it, or another --model-output-dir",
        folder.path().string());
  });
}

std::optional<EarlierRun> peek_earlier_run(const comm::Sites& sites, const Options& options) {
  std::string text;  // The settings travel as JSON.
  comm::on_root(sites.job.world, [&] {
    const RunFolder folder = folder_of_site(options, 0);
    for (auto steps = folder.steps(); !steps.empty() && text.empty(); steps.pop_back()) {
      const std::optional<Progress> run = Progress::peek(folder.checkpoint(steps.back()));
      if (run)
        text = io::Json::array({run->fixed_settings, run->inherited_options, run->at_hub.memory})
                   .dump();
    }
  });
  comm::broadcast_all(sites.job.world, text);
  if (text.empty()) return std::nullopt;
  const io::Json json = io::Json::parse(text);
  return EarlierRun{json[0].get<Settings>(), json[1].get<Settings>(), json[2]};
}

std::unique_ptr<RootReader> open_common_checkpoint(const comm::Sites& sites, RunFolder& folder,
                                                   const Progress::SiteState& now) {
  std::vector<std::size_t> steps;
  comm::on_root(sites.job.world, [&] { steps = folder.steps(); });
  comm::broadcast_all(sites.job.world, steps);
  // A job may end while some sites are still saving, so the two newest steps are tried. Going back
  // further would lose more training than continuing from the first site's weights does.
  for (int tries = 2; tries > 0 && !steps.empty(); steps.pop_back()) {
    std::unique_ptr<io::ArrayFileReader> file;
    Found mine;
    on_site_roots(sites, [&] {
      file = folder.open_if_intact(steps.back());
      if (!file) return;
      const Progress::SiteState stored = Progress::load(*file).at_site;
      const bool is_same_site = stored.sites == now.sites && stored.index == now.index;
      mine = {true, is_same_site && stored.method.empty(),
              is_same_site && stored.method == now.method, stored.lineage};
    });
    const std::vector<Found> found = sites.gather({"a checkpoint"}, mine);
    if (!found.front().is_intact || found.front().was_saved_alone) continue;
    if (!found.front().fits) break;
    const auto agrees = [&](const Found& one) {
      return one.fits && one.lineage == found[0].lineage;
    };
    if (std::ranges::all_of(found, agrees))
      return std::make_unique<RootReader>(sites.here.world, [&] { return std::move(file); });
    --tries;
  }
  return nullptr;
}

std::unique_ptr<RootReader> open_newest_of_first_site(const comm::Sites& sites, RunFolder& folder,
                                                      const Options& options) {
  std::unique_ptr<io::ArrayFileReader> newest;
  comm::on_root(sites.job.world, [&] { newest = folder.open_newest_intact(); });
  if (comm::broadcast(sites.job.world, newest != nullptr))
    return std::make_unique<RootReader>(sites.job.world, [&] { return std::move(newest); });
  on_site_roots(sites, [&] { refuse_other_sites_run(options); });
  log::info("{} holds no checkpoint; starting afresh", options.output_dir.string());
  return nullptr;
}

void require_no_site_ahead(const comm::Sites& sites, RunFolder& folder, std::size_t step) {
  on_site_roots(sites, [&] {
    const std::vector<std::size_t> steps = folder.steps();
    if (steps.empty() || steps.back() <= step) return;
    const auto newest = folder.open_if_intact(steps.back());
    if (!newest || Progress::load(*newest).at_site.sites > 1) return;
    throw bad_input(
        "{}: this site has gone on alone beyond step {}; to continue from here, copy it to the "
        "first site's folder, and otherwise move it away",
        newest->origin(), step);
  });
}

}  // namespace rondo::train
