#include "train/job.hpp"

#include <fmt/ranges.h>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/timeline.hpp"
#include "io/array_file.hpp"
#include "train/loop.hpp"
#include "train/site_checkpoints.hpp"
#include "train/trace.hpp"

namespace rondo::train {

nn::Evaluation RunParts::validate_task() const {
  nn::Evaluation result = task.validate();
  result.selects_by_loss |= options.selects_by_loss;
  return result;
}

double RunParts::mean_over_sites(double value) const {
  if (sites.are_separate_jobs) return value;
  const std::vector<double> values = sites.gather({"a mean"}, value);
  double mean = values.front();
  for (std::size_t site = 1; site < values.size(); ++site)
    mean += shares[site] * (values[site] - values.front());
  return mean;
}

Job::Job(const comm::Cluster& cluster, const Options& options, options::OptionSet& declared)
    : sites_(find_sites(cluster, options.sites)), options_(options), declared_(declared) {
  check_output_folder(sites_, options);
  const std::optional<EarlierRun> earlier = peek_earlier_run(sites_, options);
  if (earlier) {
    earlier_run_ = earlier->fixed_settings;
    if (options.resume) declared.inherit(earlier->inherited_options, earlier->fixed_settings);
  }
  if (!options.trace_path.empty()) trace_origin_ = start_trace(cluster.world);
  if (options.max_seconds > 0) stop::set_budget(options.max_seconds);
  preparations_.emplace("before the first step, with nothing new to save; repeat the command");
  timeline::enter("prepare");
  connect_sites(is_resumed() ? earlier.value().hub_memory : "");
}

void Job::connect_sites(const std::string& hub_memory) {
  if (!sites_.are_separate_jobs) {
    if (sites_.count() > 1) link_ = sync::connect_within_job(sites_);
    sites_.agreement = link_.get();
    return;
  }
  if (is_resumed() && hub_memory.empty()) {
    throw bad_input(
        "{}: cannot resume: the run had no --hub; to go on with one, pass its model as "
        "--warm-start",
        options_.output_dir.string());
  }
  const SiteNames& names = options_.sites;
  link_ = sync::connect_to_hub(sites_.here.world,
                               {net::Address::parse(names.hub, "--hub"), names.key_path, names.own,
                                hub_memory, options_.overwrite});
  sites_.agreement = link_.get();
  meet_at_hub(sites_, names.own);
  if (is_resumed()) return;
  // The sites compare their settings again when the data has decided the defaults. This comparison
  // finds most mistakes before any data is read.
  comm::Terms flags = schedule_terms(options_);
  for (const options::Option& option : declared_.all()) {
    // A fixed option without a default gets its value from the data. `show` puts text in quotes.
    if (option.fixed_default) std::erase(flags[option.spelling()] = option.show(), '"');
  }
  flags["the command"] = declared_.command();
  flags["the format of checkpoints"] = std::to_string(io::kCheckpointFormat.version);
  flags["the method"] = options_.link.describe();
  sites_.require_same("the flags", flags);
}

std::unique_ptr<RootReader> Job::open_resumed_checkpoint() const {
  return std::make_unique<RootReader>(sites_.job.world, [&] {
    RunFolder folder = folder_of_site(options_, 0);
    folder.keep_quiet();
    auto newest = folder.open_newest_intact();
    if (!newest) throw failure("{}: its checkpoints are gone", options_.output_dir.string());
    return newest;
  });
}

Result Job::run(Task& task, double share, const std::function<void(const io::Path&)>& on_takeover) {
  const comm::Communicator& world = sites_.job.world;
  require_suitable_method(options_);
  const std::vector<double> shares = sites_.gather({"the shares of the examples"}, share);
  std::unique_ptr<sync::Synchronizer> synchronizer;
  sync::AcrossSites* across = nullptr;
  if (sites_.count() > 1) {
    auto made = sync::AcrossSites::make({sites_, *link_, options_.reduce, task.network(),
                                         task.tables(), options_.optimizer, shares},
                                        options_.link);
    across = made.get();
    synchronizer = std::move(made);
    log::info("between sites: {}; their shares of the examples are {:.3g}",
              options_.link.describe(), fmt::join(shares, ", "));
  } else {
    synchronizer = std::make_unique<sync::Synchronizer>(comm::Reducer(sites_.here, options_.reduce),
                                                        task.network(), options_.optimizer);
  }
  if (options_.clip_norm > 0) synchronizer->clip_gradients(options_.clip_norm);
  if (sites_.here.world.size() > 1) log::info("all-reduce: {}", synchronizer->describe());
  const std::size_t earlier_updates = task.load_start(*synchronizer);
  WeightAverage average(task, *synchronizer, options_.averages_weights);
  task.require_room_for_steps();
  const Settings saved_options = declared_.saved_values();
  const RunParts parts{sites_, shares,        options_, saved_options, declared_,
                       task,   *synchronizer, across,   average};
  Checkpoints checkpoints(parts);
  Progress progress = checkpoints.restore();
  if (progress.step == 0) progress.earlier_updates = earlier_updates;
  comm::check_for_stop(world);
  preparations_.reset();
  checkpoints.open_folder(progress, on_takeover);

  const stop::Cause cause = run_loop({parts, checkpoints, progress, timer_, summary_});
  timeline::enter("finish");
  summary_.write(world, options_.summary_path, watch_.seconds());
  if (!options_.trace_path.empty()) write_trace(world, trace_origin_, options_.trace_path);
  if (cause == stop::Cause::none && link_) link_->finish();
  if (cause == stop::Cause::none) return {summary_, checkpoints.path_of(progress.model_step)};
  if (checkpoints.keeps_earlier_run()) {
    throw stopped("stopped by {} before the first checkpoint, so {} still holds the earlier run",
                  stop::name_of(cause), options_.output_dir.string());
  }
  throw stopped("stopped by {} after step {}, and saved {}; repeat the command with --resume",
                stop::name_of(cause), progress.step, checkpoints.path_of(progress.step).string());
}

}  // namespace rondo::train
