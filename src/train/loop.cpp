#include "train/loop.hpp"

#include <cmath>
#include <limits>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/timeline.hpp"
#include "train/best_pass.hpp"
#include "train/divergence.hpp"
#include "train/progress_bar.hpp"
#include "train/run_log.hpp"
#include "train/stragglers.hpp"

namespace rondo::train {
namespace {

/// A pass ends with a checkpoint, unless the last one is younger than this.
constexpr double kSecondsWorthSaving = 60;
/// Checkpoints bring the ranks' times into the log, so that a run that is killed has them too.
constexpr double kSecondsBetweenPhases = 60;

class Loop : LoopParts {
 public:
  explicit Loop(const LoopParts& parts)
      : LoopParts(parts),
        validates_(!task.validation_digest().empty()),
        stragglers_(sites.here.world),
        run_log_(parts, checkpoints.run_log_path(), progress, timer, last_step()) {
    if (across != nullptr) across->on_silence([this](std::size_t steps) { rescue(steps); });
  }

  stop::Cause run() && {
    try {
      take_steps();
      return conclude();
    } catch (const std::exception& fault) {
      run_log_.add_end("failed", fault.what());
      throw;
    }
  }

 private:
  void take_steps() {
    log::info("training with {} at rate {}, {} a step, {} a pass", name_of(options.optimizer),
              options.learning_rate, count_of(options.batch_size, "example"),
              count_of(task.steps_per_pass(), "step"));
    ProgressBar bar({progress.step, last_step()});
    if (progress.owes_validation) conclude_step();
    while (!is_finished() && !is_stopping_) {
      take_step();
      bar.update(progress.step);
      if (is_pass_end() || is_finished() || progress.step % options.log_every == 0) log_step();
      conclude_step();
    }
  }

  std::size_t last_step() const {
    constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
    return std::min(options.passes > 0 ? options.passes * task.steps_per_pass() : never,
                    options.max_steps > 0 ? options.max_steps : never);
  }
  /// The pass in which a step lies, from 1.
  std::size_t pass_of(std::size_t step) const { return ceil_div(step, task.steps_per_pass()); }
  bool is_pass_end() const { return progress.step % task.steps_per_pass() == 0; }
  bool has_best() const { return validates_ && progress.best_step.has_value(); }
  bool is_out_of_patience() const {
    return validates_ && options.patience > 0 && progress.passes_since_best >= options.patience;
  }
  bool is_finished() const { return progress.step >= last_step() || is_out_of_patience(); }

  /// That of the step with this number, from 1.
  double rate_at(std::size_t step) const {
    const double warmth =
        step < options.warmup_steps
            ? static_cast<double>(step) / static_cast<double>(options.warmup_steps)
            : 1;
    return options.learning_rate * warmth * progress.rate_share;
  }

  void take_step() {
    const comm::Traffic sent_before = comm::Transfers::sent();
    stragglers_.begin_step();
    const std::size_t examples = task.load_batch(progress.step, timer);
    const double share = across != nullptr ? across->batch_share() : 1;
    const double scale = 1 / (share * static_cast<double>(examples));

    timer.enter("forward");
    const Random noise = Random(options.seed).fork("dropout").fork(progress.step);
    const double loss = task.forward(noise, static_cast<float>(scale));

    timer.enter("backward");
    ++progress.step;
    progress.repeats_validation = false;
    synchronizer.begin_step({options.optimizer, static_cast<float>(rate_at(progress.step)),
                             progress.step, static_cast<float>(options.weight_decay)});
    task.network().backward([&](std::size_t count) { synchronizer.gradients_ready(count); });

    timer.enter("update_rows");
    synchronizer.update_rows(task.row_gradients());

    timer.enter("all_reduce");
    const sync::StepTotals totals = synchronizer.finish_step(own_totals(loss));
    heed(totals);
    progress.loss = totals.loss * scale;
    require_finite(progress.loss, "the loss");
    divergence_.add_step(progress.loss);
    ++summary.steps;
    summary.examples += examples;
    run_log_.count_step(examples);
    sent_ = sent_ + (comm::Transfers::sent() - sent_before);
    timer.enter("other");
    stragglers_.end_step(loop_seconds_);
  }

  sync::StepTotals own_totals(double loss = 0) const {
    return {loss, stop::requested() != stop::Cause::none ? 1.0 : 0.0,
            comm_.is_root() ? watch_.seconds() : 0};
  }

  void heed(const sync::StepTotals& agreed) {
    is_stopping_ = agreed.stops > 0;
    loop_seconds_ = std::max(loop_seconds_, agreed.seconds);
  }

  /// The sites cannot agree on a checkpoint in time, so this one saves what it has.
  void rescue(std::size_t steps) {
    // Not again in the same spell of silence.
    const bool is_due = !rescued_ || rescued_->seconds() > kSecondsWorthSaving;
    if (!comm::broadcast(sites.here.world, is_due)) return;
    Progress reached = progress;
    reached.step = steps;
    reached.model_step = has_best() ? *progress.best_step : steps;
    reached.owes_validation =
        steps >= last_step() || (validates_ && steps % task.steps_per_pass() == 0);
    checkpoints.save_alone(reached);
    rescued_.emplace();
  }

  void require_finite(double value, std::string_view what) const {
    if (std::isfinite(value)) return;
    throw failure(
        "{} is not finite at step {}; nothing from it was saved; try a lower --learning-rate", what,
        progress.step);
  }

  void log_step() {
    const nn::Evaluation metrics = task.training_metrics();
    std::map<std::string, double> scores;
    std::string text;
    for (const std::string& key : metrics.logged) {
      scores[key] = metrics.scores.at(key);
      text += (text.empty() ? "" : ",") + metrics.format({key});
    }
    log::info("TRAIN --> pass: {} batch: {} loss: {:.4f}{}{}", pass_of(progress.step),
              (progress.step - 1) % task.steps_per_pass() + 1, progress.loss, text,
              metrics.details);
    run_log_.add_step(rate_at(progress.step), scores);
  }

  void conclude_step() {
    progress.owes_validation = false;
    const bool needs_model = is_finished() || (validates_ && is_pass_end());
    // Before the first step, all sites have the same weights.
    const bool merges = across != nullptr && needs_model && progress.step > 0;
    if (merges) {
      timer.enter("merge_sites");
      across->merge();
    }
    const bool is_best = validates_ && needs_model && validate();
    progress.model_step = is_best || !has_best() ? progress.step : *progress.best_step;
    const bool is_due = is_best || is_finished() || is_stopping_ || is_checkpoint_due();
    if (is_due && !is_called_off() && !would_replace_by_diverged_model()) save();
    if (merges) across->unmerge();
  }

  /// Collective. Whether a signal has come while the run that this one replaces is still there.
  /// Ctrl-C is how a user takes back a mistaken --overwrite, so nothing is saved. Launchers turn it
  /// into other signals, so all of them count.
  bool is_called_off() const {
    return is_stopping_ && !is_finished() && checkpoints.keeps_earlier_run() &&
           agreed_cause() > stop::Cause::budget;
  }

  /// Collective. Whether to save now would put a diverged model in the place of an earlier run.
  bool would_replace_by_diverged_model() const {
    return checkpoints.keeps_earlier_run() && comm::max(comm_, divergence_.has_diverged());
  }

  /// Collective.
  stop::Cause agreed_cause() const {
    return std::ranges::max(comm::all_gather(comm_, stop::requested()));
  }

  /// Calls `work` outside the time that the rate is taken over, and adds its own to a figure.
  template <class Work>
  void pause_for(const char* phase, const char* figure, const Work& work) {
    timer.stop();
    timeline::enter(phase);
    const Stopwatch watch;
    work();
    summary.figures[figure] += watch.seconds();
    heed(own_totals().summed_over(comm_));
  }

  /// None if a rank is asked to stop meanwhile.
  std::optional<nn::Evaluation> sweep_validation_data() {
    try {
      const stop::Abandonable sweep("during validation");
      return task.validate();
    } catch (const Error& error) {
      if (error.code() != ExitCode::stopped) throw;
      return std::nullopt;
    }
  }

  /// Returns whether the model is the best so far. The unfinished pass that ends a run competes,
  /// but leaves no trace that would set a resumed run apart from one that never stopped.
  bool validate() {
    std::optional<nn::Evaluation> result;
    pause_for("validate", "validation_seconds", [&] {
      result = sweep_validation_data();
      if (across != nullptr) across->barrier(progress.step);
    });
    progress.owes_validation = comm::max(comm_, !result);
    if (!result || progress.owes_validation) return false;
    combine_sites(*result);
    require_finite(result->loss, "the validation loss");
    divergence_.add_validation(result->loss);

    const bool is_best = beats_best_pass(*result, progress) && !would_replace_by_diverged_model();
    report(*result, is_best);
    const bool is_plateau = is_pass_end() && record_pass(*result, is_best, progress);
    if (is_plateau && options.plateau_factor < 1) {
      progress.rate_share *= options.plateau_factor;
      log::info("the rate drops to {:.3g}", rate_at(progress.step + 1));
    }
    return is_best;
  }

  /// Collective. Turns this site's result into that of the whole job, which all ranks then share.
  void combine_sites(nn::Evaluation& result) const {
    result.loss = mean_over_sites(result.loss);
    for (const std::string& key : result.logged)
      result.scores[key] = mean_over_sites(result.scores[key]);
    result.constant_loss = comm::max(comm_, result.constant_loss);
    result.has_unlearnt_class = comm::max(comm_, result.has_unlearnt_class);
  }

  void report(const nn::Evaluation& result, bool is_best) {
    for (const std::string& key : result.logged) {
      if (is_best) summary.figures["validation_" + key] = result.scores.at(key);
    }
    log::info("VALID --> pass: {} loss: {:.4f}{}{}{}", pass_of(progress.step), result.loss,
              result.format(result.logged), result.flaw.empty() ? "" : " (" + result.flaw + ")",
              is_best ? " (best so far)" : "");
    run_log_.add_validation(result, is_best);
    if (is_best) flaw_of_best_ = flaw_of(result);
  }

  bool is_checkpoint_due() const {
    const double unsaved_seconds = loop_seconds_ - saved_at_;
    return (options.checkpoint_every > 0 && progress.step % options.checkpoint_every == 0) ||
           unsaved_seconds >= options.checkpoint_seconds ||
           (is_pass_end() && unsaved_seconds >= kSecondsWorthSaving);
  }

  void save() {
    pause_for("checkpoint", "checkpoint_seconds", [&] { checkpoints.save(progress); });
    saved_at_ = loop_seconds_;
    run_log_.add_checkpoint();
    const bool is_last = is_finished() || is_stopping_;
    if (summary.steps > 0 && (is_last || saved_at_ - phases_logged_at_ >= kSecondsBetweenPhases)) {
      run_log_.add_phases();
      phases_logged_at_ = saved_at_;
    }
  }

  stop::Cause conclude() {
    timer.stop();
    if (is_finished() && !progress.owes_validation && would_replace_by_diverged_model()) {
      throw failure(
          "training has diverged, so nothing was saved and {} still holds the earlier run; try a "
          "lower --learning-rate",
          options.output_dir.string());
    }
    summary.phase_seconds = timer.totals();
    summary.figures["loss"] = mean_over_sites(progress.loss);
    summary.counts = task.counts();
    for (auto& entry : summary.counts)
      entry.second = comm::sum(comm_, sites.here.world.is_root() ? entry.second : 0);
    summary.counts["inter_site_bytes"] =
        comm::sum(comm_, across != nullptr ? across->sent_bytes() : 0);
    summary.counts["model_step"] = progress.model_step;
    summary.counts["sent_messages"] = comm::sum(comm_, sent_.messages);
    summary.counts["sent_bytes"] = comm::sum(comm_, sent_.bytes);
    if (is_out_of_patience()) {
      log::info("stopping early: no better validation score in {}",
                count_of(progress.passes_since_best, "pass"));
    }
    if (summary.steps > 0) {
      log::info("trained {} in {}, {} a second", count_of(summary.examples, "example"),
                count_of(summary.steps, "step"),
                fmt::group_digits(static_cast<std::size_t>(summary.examples_per_second())));
    }
    if (!is_finished() || progress.owes_validation) {
      const stop::Cause cause = agreed_cause();
      run_log_.add_end("stopped", stop::name_of(cause));
      return cause;
    }
    run_log_.add_end("finished", is_out_of_patience() ? "no better validation score" : "");
    if (summary.steps == 0) log::info("the run was finished already");
    log::info("the model is {}, from pass {}", checkpoints.path_of(progress.model_step).string(),
              pass_of(progress.model_step));
    if (!flaw_of_best_.empty()) log::warning("in validation, that model {}", flaw_of_best_);
    return stop::Cause::none;
  }

  const comm::Communicator& comm_ = sites.job.world;
  bool validates_;
  Divergence divergence_;
  Stragglers stragglers_;
  RunLog run_log_;
  comm::Traffic sent_;
  Stopwatch watch_;
  std::optional<Stopwatch> rescued_;
  std::string flaw_of_best_;
  // The same on all ranks.
  bool is_stopping_ = false;
  double loop_seconds_ = 0;
  double saved_at_ = 0;
  double phases_logged_at_ = 0;
};

}  // namespace

stop::Cause run_loop(const LoopParts& parts) { return Loop(parts).run(); }

}  // namespace rondo::train
