#include "train/loop.hpp"

#include <cmath>
#include <limits>

#include "comm/collectives.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/timeline.hpp"
#include "train/attendance.hpp"
#include "train/best_pass.hpp"
#include "train/divergence.hpp"
#include "train/progress_bar.hpp"
#include "train/run_log.hpp"
#include "train/stragglers.hpp"
#include "train/validation.hpp"

namespace rondo::train {
namespace {

/// A pass ends with a checkpoint, unless the last one is younger than this.
constexpr double kSecondsWorthSaving = 60;
/// A checkpoint also logs each rank's time by phase, at most this often, so that a run which is
/// killed has those figures too.
constexpr double kSecondsBetweenPhases = 60;

class Loop : LoopParts {
 public:
  explicit Loop(const LoopParts& parts)
      : LoopParts(parts),
        validates_(!task.validation_digest().empty()),
        stragglers_(sites.here.world),
        run_log_(parts, checkpoints.run_log_path(), progress, timer, last_step()) {
    if (across != nullptr)
      across->on_silence([this](std::size_t steps) { save_without_other_sites(steps); });
  }

  stop::Cause run() && {
    try {
      take_steps();
      return finish_run();
    } catch (const std::exception& error) {
      run_log_.add_end("failed", error.what());
      throw;
    }
  }

 private:
  void take_steps() {
    log::info("training with {} at rate {}, {} a step, {} a pass", name_of(options.optimizer),
              options.learning_rate, count_of(options.batch_size, "example"),
              count_of(task.steps_per_pass(), "step"));
    if (sites.are_separate_jobs && !is_finished()) agree_on_schedule();
    std::optional<ProgressBar> bar(std::in_place, Range{progress.step, last_step()});
    if (progress.is_validation_pending) validate_and_save();
    while (!is_finished() && !is_stopping_) {
      if (is_refitting() && progress.step == progress.refit.begin) {
        begin_refit();
        bar.emplace(progress.refit);
      }
      // No validation checks a refit, so it must not go on without a site's rows.
      if (across != nullptr) across->wait_for_all_sites(is_refitting());
      const bool trains = across == nullptr || across->claim_step(progress.step);
      trains ? take_step() : skip_step();
      bar->update(progress.step);
      attendance_.note_rounds();
      if (trains && (is_pass_end() || is_finished() || progress.step % options.log_every == 0))
        log_step();
      validate_and_save();
    }
  }

  /// Collective over all sites. Separate jobs must make the same decisions, so their schedule is
  /// fixed until the run has finished. They may then agree on another, to take it further.
  void agree_on_schedule() const {
    const stop::Interruptible waiting("while waiting for the other sites; repeat the command");
    const std::size_t step = progress.at_hub.finished_step;
    sites.require_same(step == 0 ? "the schedule" : fmt::format("the schedule after step {}", step),
                       schedule_terms(options));
  }

  std::size_t last_step() const {
    if (is_refitting()) return progress.refit.end;
    constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
    return std::min(options.passes > 0 ? options.passes * task.steps_per_pass() : never,
                    options.max_steps > 0 ? options.max_steps : never);
  }
  bool is_refitting() const { return !progress.refit.empty(); }
  /// Returns the pass that contains a step, and the step's place in it. All count from 1, and a
  /// refit counts its passes anew.
  std::pair<std::size_t, std::size_t> place_of(std::size_t step) const {
    const bool is_in_refit = is_refitting() && step > progress.refit.begin;
    const std::size_t length = is_in_refit ? task.steps_per_refit_pass() : task.steps_per_pass();
    if (is_in_refit) step -= progress.refit.begin;
    return {ceil_div(step, length), (step + length - 1) % length + 1};
  }
  std::size_t pass_of(std::size_t step) const { return place_of(step).first; }
  bool ends_pass(std::size_t step) const { return place_of(step + 1).second == 1; }
  bool is_pass_end() const { return ends_pass(progress.step); }
  bool has_best() const { return validates_ && progress.best_step.has_value(); }
  bool is_out_of_patience() const {
    return validates_ && !is_refitting() && options.patience > 0 &&
           progress.passes_since_best >= options.patience;
  }
  bool is_finished() const {
    return progress.step >= last_step() || is_out_of_patience() || is_ended_by_listener_;
  }

  /// Decides on a refit, once validation has ended the run. There is none if the start was best.
  void plan_refit() {
    const bool has_ended = is_out_of_patience() || (is_finished() && !options.has_set_length);
    if (is_refitting() || !has_ended || progress.is_validation_pending || !has_best()) return;
    if (is_ended_by_listener_) return;
    const std::size_t steps = pass_of(*progress.best_step) * task.steps_per_refit_pass();
    if (steps > 0) progress.refit = Range{0, steps}.moved_by(progress.step);
  }

  /// Collective. Until the refit's last step, the run's model remains its best pass.
  void begin_refit() {
    log::info("starting again, for {} over all rows, with those that were held out",
              count_of(pass_of(progress.refit.end), "pass"));
    run_between_steps("prepare", "refit_preparation_seconds", [&] {
      task.begin_refit(progress.step);
      progress.earlier_updates = task.load_start(synchronizer);
      if (across != nullptr) across->start();
    });
    progress.rate_factor = 1;
  }

  /// Returns the learning rate of a step, which counts from 1.
  double rate_at(std::size_t step) const {
    if (step > progress.refit.begin) step -= progress.refit.begin;
    const auto warmup = static_cast<double>(options.warmup_steps);
    const double warmup_factor =
        step < options.warmup_steps ? static_cast<double>(step) / warmup : 1;
    return options.learning_rate * warmup_factor * progress.rate_factor;
  }

  void begin_update() {
    ++progress.step;
    progress.repeats_validation = false;
    synchronizer.begin_step(
        {.optimizer = options.optimizer,
         .learning_rate = static_cast<float>(rate_at(progress.step)),
         .number = progress.step,
         .weight_decay = static_cast<float>(options.weight_decay),
         .age_offset = static_cast<std::int64_t>(progress.updates() - progress.step)});
  }

  /// Collective over all sites. Applies a step that the other sites have taken without this one.
  void skip_step() {
    // Where all sites make the same updates, a task may prepare those as it loads a batch.
    if (!options.link.has_local_steps()) task.load_batch(progress.step, timer);
    timer.enter("catch_up");
    begin_update();
    apply_totals(across->skip_step(local_totals()));
    average.add(progress.steps_since_start());
    attendance_.note_missed_step();
    timer.enter("other");
  }

  void take_step() {
    const comm::Traffic sent_before = comm::Transfers::sent();
    stragglers_.begin_step();
    if (gpu_ != nullptr) gpu_->join();
    const std::size_t examples = task.load_batch(progress.step, timer);
    const double share = across != nullptr ? across->batch_share() : 1;
    const double scale = 1 / (share * static_cast<double>(examples));

    timer.enter("forward");
    const Random dropout = Random(options.seed).fork("dropout").fork(progress.step);
    task.forward(dropout);
    prefetch_next_batch();
    const double loss = task.compute_loss(static_cast<float>(scale));

    timer.enter("backward");
    begin_update();
    task.network().backward([&](std::size_t count) { synchronizer.gradients_ready(count); });

    timer.enter("update_rows");
    synchronizer.update_rows(task.row_gradients());

    timer.enter("all_reduce");
    const sync::StepTotals totals = synchronizer.finish_step(local_totals(loss));
    apply_totals(totals);
    progress.loss = totals.loss * scale;
    require_finite(progress.loss, "the loss");
    divergence_.add_step(progress.loss);
    average.add(progress.steps_since_start());
    ++summary.steps;
    summary.examples += examples;
    run_log_.count_step(examples);
    sent_ = sent_ + (comm::Transfers::sent() - sent_before);
    timer.enter("other");
    stragglers_.end_step(loop_seconds_);
  }

  /// Collective. A GPU is still busy with the last step's update and this step's forward pass, so
  /// the host prepares the next batch now, and sends it on a second stream.
  void prefetch_next_batch() {
    const std::size_t next = progress.step + 1;
    // Validation between passes closes the stores' disk windows, so no prefetch may be pending
    // then.
    if (gpu_ == nullptr || ends_pass(next) || next >= last_step()) return;
    gpu_->queue_alongside([&] { task.prefetch_batch(next, timer); });
    timer.enter("forward");
  }

  /// Returns this rank's terms of the sum over ranks that ends a step. Only rank 0 adds its clock,
  /// so that all ranks decide by the same time when to save.
  sync::StepTotals local_totals(double loss = 0) const {
    return {loss, stop::requested() != stop::Cause::none ? 1.0 : 0.0,
            comm_.is_root() ? watch_.seconds() : 0};
  }

  /// Reads the stop request and the elapsed time from the step's all-reduced totals.
  void apply_totals(const sync::StepTotals& totals) {
    is_stopping_ = totals.stops > 0;
    loop_seconds_ = std::max(loop_seconds_, totals.seconds);
  }

  /// Collective within this site. Saves the first `steps` steps when another site has stopped
  /// responding, so that they are not lost if the job is aborted.
  void save_without_other_sites(std::size_t steps) {
    // The link calls this repeatedly during one outage, so the saves are spaced out.
    const bool is_due = !since_saved_alone_ || since_saved_alone_->seconds() > kSecondsWorthSaving;
    if (!comm::broadcast(sites.here.world, is_due)) return;
    Progress completed = progress;
    completed.step = steps;
    completed.model_step = has_best() ? *progress.best_step : steps;
    completed.is_validation_pending = steps >= last_step() || (validates_ && ends_pass(steps));
    checkpoints.save_alone(completed);
    since_saved_alone_.emplace();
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
      if (!text.empty()) text += ',';
      text += metrics.format({key});
    }
    log::info("TRAIN --> pass: {} batch: {} loss: {:.4f}{}{}", pass_of(progress.step),
              place_of(progress.step).second, progress.loss, text, metrics.details);
    run_log_.add_step(rate_at(progress.step), scores);
  }

  /// Collective over all sites.
  void merge_sites() {
    timer.enter("merge_sites");
    across->merge(progress.step);
    if (!options.link.is_automatic || !task.differs_by_site()) return;
    const std::size_t recent = std::min<std::size_t>(progress.steps_since_start(), 64);
    across->fit_site_rows(progress.step, static_cast<float>(rate_at(progress.step)),
                          [&](std::size_t batch) {
                            return task.rehearse(progress.step - recent + batch % recent, timer);
                          });
  }

  /// Collective. Validates and saves after a step, if either is due. Sites that take local steps
  /// use their averaged weights for that, and then return to their own.
  void validate_and_save() {
    progress.is_validation_pending = false;
    const bool may_validate = validates_ && !is_refitting();
    const bool needs_model = is_finished() || (may_validate && is_pass_end());
    // Before the first step, all sites have the same weights.
    const bool merges = across != nullptr && needs_model && progress.step > 0;
    if (merges) merge_sites();
    const bool is_best = may_validate && needs_model && validate();
    const bool is_model = is_best || !has_best() || (is_refitting() && is_finished());
    progress.model_step = is_model ? progress.step : *progress.best_step;
    const bool is_due = is_best || is_finished() || is_stopping_ || is_checkpoint_due();
    plan_refit();
    if (is_finished()) progress.at_hub.finished_step = progress.step;
    if (is_due && !is_overwrite_cancelled() && !would_replace_by_diverged_model()) save();
    if (merges) across->unmerge();
  }

  /// Collective. Returns whether a signal has come before --overwrite has replaced the earlier run.
  /// Ctrl-C is how a user takes back a mistaken --overwrite, so nothing is saved then. Launchers
  /// turn Ctrl-C into other signals, so all of them count.
  bool is_overwrite_cancelled() const {
    return is_stopping_ && !is_finished() && checkpoints.keeps_earlier_run() &&
           job_stop_cause() > stop::Cause::budget;
  }

  /// Collective. Returns whether saving now would replace an earlier run by a diverged model.
  bool would_replace_by_diverged_model() const {
    return checkpoints.keeps_earlier_run() && comm::max(comm_, divergence_.has_diverged());
  }

  /// Collective. Returns the same cause on all ranks, even if they got different signals.
  stop::Cause job_stop_cause() const {
    return std::ranges::max(comm::all_gather(comm_, stop::requested()));
  }

  /// Collective. Calls `work` with the phase timer stopped, so that it does not lower the reported
  /// examples per second. Its time is added to the summary's entry `figure` instead.
  template <class Work>
  void run_between_steps(const char* phase, const char* figure, const Work& work) {
    if (gpu_ != nullptr) gpu_->wait();  // What is still queued belongs to the last step.
    timer.stop();
    timeline::enter(phase);
    const Stopwatch watch;
    work();
    summary.figures[figure] += watch.seconds();
    apply_totals(local_totals().summed_over(comm_));
  }

  /// Collective. Validates, and returns whether the model is the best so far. A partial pass at the
  /// end of a run can be the best too. But it is not recorded in `progress`, so that a run which is
  /// resumed from there equals one that never stopped.
  bool validate() {
    std::optional<nn::Evaluation> result;
    run_between_steps("validate", "validation_seconds",
                      [&] { result = validation_.evaluate(is_finished()); });
    if (!result) return false;
    require_finite(result->loss, "the validation loss");
    divergence_.add_validation(result->loss);

    const bool is_best = beats_best_pass(*result, progress) && !would_replace_by_diverged_model();
    is_ended_by_listener_ = validation_.report(*result, pass_of(progress.step), is_best);
    const bool is_plateau =
        is_pass_end() && record_pass(*result, is_best, options.waits_for_all_classes, progress);
    if (is_plateau && options.plateau_factor < 1) {
      progress.rate_factor *= options.plateau_factor;
      log::info("the learning rate drops to {:.3g}", rate_at(progress.step + 1));
    }
    return is_best;
  }

  /// Collective.
  bool is_checkpoint_due() const {
    const double unsaved_seconds = loop_seconds_ - saved_at_;
    return (options.checkpoint_every > 0 && progress.step % options.checkpoint_every == 0) ||
           unsaved_seconds >= options.checkpoint_seconds ||
           (is_pass_end() && unsaved_seconds >= kSecondsWorthSaving) ||
           attendance_.is_checkpoint_due();
  }

  void save() {
    run_between_steps("checkpoint", "checkpoint_seconds", [&] { checkpoints.save(progress); });
    saved_at_ = loop_seconds_;
    attendance_.note_rounds();
    attendance_.note_checkpoint();
    run_log_.add_checkpoint();
    const bool is_last = is_finished() || is_stopping_;
    if (summary.steps > 0 && (is_last || saved_at_ - phases_logged_at_ >= kSecondsBetweenPhases)) {
      run_log_.add_phases();
      phases_logged_at_ = saved_at_;
    }
  }

  /// Collective. Fills in the summary, logs the outcome, and returns why the run stopped early.
  stop::Cause finish_run() {
    timer.stop();
    if (is_finished() && !progress.is_validation_pending && would_replace_by_diverged_model()) {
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
    for (const auto& [key, score] : validation_.best_figures()) summary.figures[key] = score;
    attendance_.finish(summary);
    summary.counts["model_step"] = progress.model_step;
    summary.counts["sent_messages"] = comm::sum(comm_, sent_.messages);
    summary.counts["sent_bytes"] = comm::sum(comm_, sent_.bytes);
    if (is_ended_by_listener_) {
      log::info("stopping early, as the callback has asked");
    } else if (is_out_of_patience()) {
      log::info("stopping early: no better validation score in {}",
                count_of(progress.passes_since_best, "pass"));
    }
    if (summary.steps > 0) {
      log::info("trained {} in {}, {} a second", count_of(summary.examples, "example"),
                count_of(summary.steps, "step"),
                fmt::group_digits(static_cast<std::size_t>(summary.examples_per_second())));
    }
    if (!is_finished() || progress.is_validation_pending) {
      const stop::Cause cause = job_stop_cause();
      run_log_.add_end("stopped", stop::name_of(cause));
      return cause;
    }
    run_log_.add_end("finished", is_out_of_patience() ? "no better validation score" : "");
    if (summary.steps + attendance_.missed_steps() == 0) log::info("the run was finished already");
    log::info("the model is {}, from pass {}", checkpoints.path_of(progress.model_step).string(),
              pass_of(progress.model_step));
    if (progress.model_step == 0)
      log::warning(
          "no pass did better in validation, so that model has not learnt from these rows");
    if (!is_ended_by_listener_) report_if_cut_short();
    if (progress.model_step == progress.step && divergence_.has_diverged())
      log::warning("that model has diverged; try a lower --learning-rate");
    if (!validation_.best_flaw().empty())
      log::warning("in validation, that model {}", validation_.best_flaw());
    return stop::Cause::none;
  }

  /// Says so if the run has reached its set length or its limit with the best of several passes.
  void report_if_cut_short() const {
    if (!has_best() || is_refitting() || progress.model_step != progress.step ||
        pass_of(progress.step) < 2)
      return;
    constexpr std::string_view text =
        "the run was cut short while it was still improving; to go on, repeat it with --resume and "
        "a higher --num-passes or --max-steps";
    if (options.has_set_length) return log::line(text);
    log::warning("{}", text);
  }

  const comm::Communicator& comm_ = sites.job.world;
  kernels::Gpu* gpu_ = task.network().device().gpu();
  bool validates_;
  Divergence divergence_;
  Stragglers stragglers_;
  RunLog run_log_;
  Attendance attendance_{*this, run_log_};
  Validation validation_{*this, progress, run_log_};
  comm::Traffic sent_;
  Stopwatch watch_;
  std::optional<Stopwatch> since_saved_alone_;
  // These have the same values on all ranks. The times are seconds since the loop began.
  bool is_stopping_ = false;
  bool is_ended_by_listener_ = false;
  double loop_seconds_ = 0;
  double saved_at_ = 0;
  double phases_logged_at_ = 0;
};

}  // namespace

stop::Cause run_loop(const LoopParts& parts) { return Loop(parts).run(); }

}  // namespace rondo::train
