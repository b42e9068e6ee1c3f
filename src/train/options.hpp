// The training options that click models and graph models share. docs/options.md lists them.
#pragma once

#include <optional>

#include "comm/reduction.hpp"
#include "options/option_set.hpp"
#include "sync/across_sites.hpp"
#include "train/device.hpp"
#include "train/site_names.hpp"
#include "train/task.hpp"

namespace rondo::train {

struct EmbeddingOptions {
  double initial_deviation = 0.01;
  store::TableUpdates updates{};
};

/// The help texts in options.cpp explain the members. Where 0 is outside an option's range, it
/// means "off".
struct Options {
  io::Path output_dir = "models";
  std::size_t batch_size = 1000;
  std::size_t passes = 10;
  std::size_t max_steps = 0;
  std::size_t patience = 0;
  /// Whether passes in which some class is never predicted are exempt from `patience`.
  bool waits_for_all_classes = true;
  bool selects_by_loss = false;
  bool skips_validation = false;
  double max_seconds = 0;

  kernels::Optimizer optimizer = kernels::Optimizer::adam;
  double learning_rate = 1e-3;
  std::size_t warmup_steps = 0;
  double plateau_factor = 1;
  double clip_norm = 0;
  double weight_decay = 0;
  bool averages_weights = false;
  EmbeddingOptions embeddings;
  std::uint64_t seed = 0;
  DeviceKind device = DeviceKind::cpu;
  std::optional<Precision> precision;
  comm::ReduceOptions reduce;
  SiteNames sites;
  sync::LinkOptions link;

  std::size_t checkpoint_every = 0;
  double checkpoint_seconds = 600;
  std::size_t checkpoints_kept = 2;
  bool resume = false;
  bool overwrite = false;
  std::size_t log_every = 100;
  io::Path summary_path;
  io::Path trace_path;

  // `OptionSet::check` derives the remaining members from those above.

  bool has_set_length = false;  ///< Whether the user has given the passes or the steps.
  /// Whether a task without validation data should hold out some training data to stop early on.
  bool may_hold_out = false;
  bool has_sites = false;
};

void declare(options::OptionSet& options, Options& training);

/// Throws if the options ask for something that local steps between sites cannot do.
void require_suitable_method(const Options& training);
/// Returns the options that a resumed run may change, but on which its sites must agree.
Settings schedule_terms(const Options& training);

// Commands that do not train share these.
void declare(options::OptionSet& options, DeviceKind& device);
void declare(options::OptionSet& options, std::optional<Precision>& precision);
void declare(options::OptionSet& options, comm::ReduceOptions& reduce);

}  // namespace rondo::train
