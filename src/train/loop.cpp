#include "rondo/train/loop.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "rondo/comm/collectives.hpp"
#include "rondo/core/error.hpp"
#include "rondo/core/log.hpp"
#include "rondo/core/text.hpp"
#include "rondo/kernels/matmul.hpp"
#include "rondo/train/model_files.hpp"
#include "rondo/train/progress_bar.hpp"
#include "rondo/train/root_file.hpp"
#include "rondo/train/run_folder.hpp"

#include "progress.hpp"

namespace rondo::train {
namespace {

/// A pass ends with a checkpoint, unless the last one is younger than this.
constexpr double kSecondsWorthSaving = 60;

class Loop {
 public:
  Loop(const comm::Communicator& comm, Task& task, const Options& options, PhaseTimer timer)
      : comm_(comm),
        task_(task),
        options_(options),
        folder_(options.output_dir),
        synchronizer_(comm, task.network(), options.optimizer),
        timer_(std::move(timer)),
        validates_(!task.validation_digest().empty()) {
    progress_.fixed_settings = task.fixed_settings();
    progress_.fixed_settings["--batch-size"] = std::to_string(options.batch_size);
    progress_.fixed_settings["--optimizer"] = kernels::name_of(options.optimizer);
    progress_.fixed_settings["--seed"] = std::to_string(options.seed);
    progress_.fixed_settings["--weight-decay"] = fmt::to_string(options.weight_decay);
  }

  Summary run() && {
    comm::on_root(comm_, [&] { folder_.claim(); });
    check_output_folder(comm_, options_);
    if (options_.resume) resume();
    progress_.learning_rate = options_.learning_rate;
    adopt_validation_data();
    comm::on_root(comm_, [&] { folder_.open(options_.settings_text, options_.overwrite); });
    log::info("training with {} at rate {}, {} a step, {} a pass", name_of(options_.optimizer),
              options_.learning_rate, count_of(options_.batch_size, "example"),
              count_of(task_.steps_per_pass(), "step"));

    ProgressBar bar({progress_.step, last_step()});
    while (!is_finished()) {
      take_step();
      bar.update(progress_.step);
      if (is_pass_end() || is_finished() || progress_.step % options_.log_every == 0) log_step();
      const bool is_best = validates_ && (is_pass_end() || is_finished()) && validate();
      progress_.model_step = is_best || !has_best() ? progress_.step : progress_.best_step;
      if (is_best || is_finished() || is_checkpoint_due()) save();
    }
    return conclude();
  }

 private:
  std::size_t last_step() const {
    constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
    return std::min(options_.passes > 0 ? options_.passes * task_.steps_per_pass() : never,
                    options_.max_steps > 0 ? options_.max_steps : never);
  }
  /// The pass in which a step lies, from 1.
  std::size_t pass_of(std::size_t step) const { return ceil_div(step, task_.steps_per_pass()); }
  bool is_pass_end() const { return progress_.step % task_.steps_per_pass() == 0; }
  bool has_best() const { return validates_ && progress_.best_step > 0; }
  bool is_out_of_patience() const {
    return validates_ && options_.patience > 0 && progress_.passes_since_best >= options_.patience;
  }
  bool is_finished() const { return progress_.step >= last_step() || is_out_of_patience(); }

  void take_step() {
    const std::size_t examples = task_.load_batch(progress_.step, timer_);
    const double scale = 1 / static_cast<double>(examples);
    nn::Network& network = task_.network();

    timer_.enter("forward");
    network.forward_to_train(Random(options_.seed).fork("dropout").fork(progress_.step));
    const double loss = task_.start_backward(static_cast<float>(scale));

    timer_.enter("backward");
    synchronizer_.begin_step({options_.optimizer, static_cast<float>(options_.learning_rate),
                              ++progress_.step, static_cast<float>(options_.weight_decay)});
    network.backward([&](std::size_t count) { synchronizer_.gradients_ready(count); });

    timer_.enter("update_rows");
    synchronizer_.update_rows(task_.row_gradients());

    timer_.enter("all_reduce");
    synchronizer_.finish_step();
    progress_.loss = comm::sum(comm_, loss) * scale;
    require_finite(progress_.loss, "the loss");
    ++summary_.steps;
    summary_.examples += examples;
    timer_.enter("other");
  }

  void require_finite(double value, std::string_view what) const {
    if (std::isfinite(value)) return;
    throw failure(
        "{} is not finite at step {}; nothing from it was saved; try a lower --learning-rate", what,
        progress_.step);
  }

  void log_step() {
    log::info("TRAIN --> pass: {} batch: {} loss: {:.4f} {}", pass_of(progress_.step),
              (progress_.step - 1) % task_.steps_per_pass() + 1, progress_.loss,
              task_.describe_metrics());
  }

  /// Returns whether the model is the best so far. The unfinished pass that ends a run competes,
  /// but leaves no trace that would set a resumed run apart from one that never stopped.
  bool validate() {
    timer_.stop();
    const Stopwatch watch;
    const Validation result = task_.validate();
    summary_.figures["validation_seconds"] += watch.seconds();
    require_finite(result.loss, "the validation loss");

    const bool is_best = !has_best() || result.score > progress_.best_score;
    log::info("VALID --> pass: {} loss: {:.4f} {}: {:.4f}{}", pass_of(progress_.step), result.loss,
              result.metric, result.score, is_best ? " (best so far)" : "");
    if (is_best) summary_.figures["validation_" + result.metric] = result.score;
    if (is_pass_end()) {
      progress_.passes_since_best = is_best ? 0 : progress_.passes_since_best + 1;
      if (is_best) progress_.best_step = progress_.step;
      if (is_best) progress_.best_score = result.score;
    }
    return is_best;
  }

  bool is_checkpoint_due() const {
    if (options_.checkpoint_every > 0 && progress_.step % options_.checkpoint_every == 0)
      return true;
    return is_pass_end() && comm::broadcast(comm_, since_save_.seconds() >= kSecondsWorthSaving);
  }

  void save() {
    timer_.stop();
    const Stopwatch watch;
    RootWriter file(comm_, folder_.checkpoint(progress_.step), io::kCheckpointFormat);
    progress_.save(file);
    task_.save(file);
    synchronizer_.save(file);
    file.commit();
    // The checkpoint before this one stays usable too, with the best pass that it knows.
    const std::array needed{progress_.best_step, std::exchange(saved_best_, progress_.best_step)};
    comm::on_root(comm_, [&] { folder_.prune(needed); });
    summary_.figures["checkpoint_seconds"] += watch.seconds();
    since_save_.restart();
  }

  void resume() {
    std::vector<std::size_t> steps;
    comm::on_root(comm_, [&] { steps = folder_.steps(); });
    comm::broadcast_all(comm_, steps);
    if (steps.empty()) {
      return log::info("{} holds no checkpoint; starting afresh", options_.output_dir.string());
    }
    const std::unique_ptr<RootReader> newest = open_newest(comm_, folder_, steps);
    RootReader& file = *newest;
    Progress stored = Progress::load(file);
    for (const auto& [name, value] : progress_.fixed_settings) {
      const auto found = stored.fixed_settings.find(name);
      if (found == stored.fixed_settings.end() || found->second == value) continue;
      throw bad_input("{}: cannot resume: {} was {} and is now {}", file.origin(), name,
                      found->second, value);
    }
    if (stored.best_step > 0 && !validates_ && !options_.skips_validation) {
      throw bad_input(
          "{}: cannot resume: the run chose its best pass on validation data; name that again, or "
          "pass --no-eval to go on without it",
          file.origin());
    }
    if (stored.best_step > 0 && std::ranges::count(steps, stored.best_step) == 0) {
      log::warning("the best pass's checkpoint is gone, so its score no longer counts");
      stored.forget_best();
      stored.model_step = stored.step;
    }
    if (stored.learning_rate != options_.learning_rate) {
      log::warning("--learning-rate was {} and is now {}", stored.learning_rate,
                   options_.learning_rate);
    }
    task_.load(file);
    synchronizer_.load(file);
    progress_ = std::move(stored);
    saved_best_ = progress_.best_step;
    log::info("resuming after step {} from {}", progress_.step, file.origin());
  }

  void adopt_validation_data() {
    if (!validates_ || progress_.validation_digest == task_.validation_digest()) return;
    if (has_best()) log::warning("the validation data is new, so earlier scores no longer count");
    progress_.validation_digest = task_.validation_digest();
    progress_.forget_best();
  }

  Summary conclude() {
    timer_.stop();
    summary_.phase_seconds = timer_.totals();
    summary_.figures["loss"] = progress_.loss;
    summary_.counts["model_step"] = progress_.model_step;
    if (is_out_of_patience()) {
      log::info("stopping early: no better validation score in {}",
                count_of(progress_.passes_since_best, "pass"));
    }
    if (summary_.steps == 0) {
      log::info("the run was finished already");
    } else {
      log::info("trained {} in {}, {} a second", count_of(summary_.examples, "example"),
                count_of(summary_.steps, "step"),
                fmt::group_digits(static_cast<std::size_t>(summary_.examples_per_second())));
    }
    log::info("the model is {}, from pass {}", folder_.checkpoint(progress_.model_step).string(),
              pass_of(progress_.model_step));
    return std::move(summary_);
  }

  const comm::Communicator& comm_;
  Task& task_;
  const Options& options_;
  RunFolder folder_;
  sync::Synchronizer synchronizer_;
  PhaseTimer timer_;
  bool validates_;
  Progress progress_;
  Summary summary_;
  Stopwatch since_save_;
  std::size_t saved_best_ = 0;
};

}  // namespace

Precision choose_precision(const comm::Communicator& comm, std::optional<Precision> wanted,
                           kernels::Bf16Support enough) {
  using kernels::Bf16Support;
  const Bf16Support support = std::ranges::min(comm::all_gather(comm, kernels::bf16_support()));
  const Precision precision =
      wanted.value_or(support >= enough ? Precision::bf16 : Precision::fp32);
  const bool is_fixed = precision == Precision::bf16 && support == Bf16Support::fixed_point;
  log::info("precision {}, on {}{}", name_of(precision), kernels::instruction_set(),
            is_fixed ? ", which multiplies it as 16-bit integers" : "");
  if (precision == Precision::bf16 && support == Bf16Support::widened) {
    log::warning("this processor has no bf16; it is emulated, and slower than fp32");
  }
  return precision;
}

void check_output_folder(const comm::Communicator& comm, const Options& options) {
  comm::on_root(comm, [&] {
    if (RunFolder(options.output_dir).steps().empty() || options.resume || options.overwrite)
      return;
    throw bad_input(
        "{}: holds the checkpoints of an earlier run; pass --resume to continue it, --overwrite to "
        "replace it, or another --model-output-dir",
        options.output_dir.string());
  });
}

Summary run(const comm::Communicator& comm, Task& task, const Options& options, PhaseTimer timer) {
  return Loop(comm, task, options, std::move(timer)).run();
}

}  // namespace rondo::train
