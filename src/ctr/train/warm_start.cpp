#include "ctr/train/warm_start.hpp"

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "train/progress.hpp"

namespace rondo::ctr {
namespace {

/// The stored model decides the shape, so an option that sets a size must agree with it.
void require_same_sizes(const ModelOptions& model, const options::OptionSet& declared,
                        const std::string& origin) {
  const auto stored = model.settings();
  const auto given = declared.fixed_values();
  const auto check = [&](const std::string& flag) {
    if (!declared.has(flag) || (stored.contains(flag) && stored.at(flag) == given.at("--" + flag)))
      return;
    throw bad_input("{}: --{} does not fit this model, which is {}; leave the flag out", origin,
                    flag, stored);
  };
  check("model");
  for (const auto& flag : kSizeFlags) check(flag.first);
}

}  // namespace

WarmStart::WarmStart(const comm::Communicator& world, const TrainOptions& options,
                     const options::OptionSet& declared)
    : file_(train::open_start_model(world, options.warm_start_path, options.loop.output_dir)),
      stored_(*file_, Precision::fp32) {
  require_same_sizes(spec().options, declared, file_->origin());
  if (file_->format() != io::kCheckpointFormat.name) {
    log::info("a frozen model has no state of its optimiser, which therefore starts afresh");
    return;
  }
  const train::Progress progress = train::Progress::load(*file_);
  const auto optimizer = progress.fixed_settings.find("--optimizer");
  if (optimizer != progress.fixed_settings.end() &&
      optimizer->second == name_of(options.loop.optimizer)) {
    updates_ = progress.updates();
  } else {
    log::info("that model was trained with another --optimizer, so this one starts afresh");
  }
}

void WarmStart::match_rows(const table::Transform& newer) {
  origins_ = newer.rows_in(transform());
  const auto added =
      static_cast<std::size_t>(std::count(origins_.is_new.begin(), origins_.is_new.end(), true));
  if (!newer.is_hashing()) {
    log::info(
        "the table gains {} for new tokens, and loses {} of tokens that have long been absent",
        count_of(added, "row"),
        fmt::group_digits(transform().table_rows() + added - newer.table_rows()));
  }
}

std::size_t WarmStart::load_into(ClickModel& model, sync::Synchronizer& synchronizer) const {
  // A new token would learn slowly with the large moments of the row that all rare tokens share.
  std::vector<bool> inherits_state = updates_ ? origins_.is_new : std::vector<bool>();
  inherits_state.flip();
  model.table.adopt(*dequantized(*file_), origins_.rows, inherits_state);
  if (updates_) {
    synchronizer.load(*file_);
  } else {
    synchronizer.load_weights(*file_);
  }
  return updates_.value_or(0);
}

}  // namespace rondo::ctr
