#include "train/options.hpp"

#include <limits>

#include "sync/codec.hpp"

namespace rondo::train {
namespace {

using options::Condition;
using options::kMaxCount;
using options::OptionSet;

void declare_length(OptionSet& options, Options& training) {
  const Condition without_validation{[&] { return training.skips_validation; },
                                     "without validation"};
  options.group("Length of the run");
  options.number("num-passes", training.passes, {1, 1'000'000}, "The most passes (epochs) to make")
      .common();
  options
      .number("patience", training.patience, {0, 1'000'000},
              "Stop after N passes without a better validation score; 0 never stops early")
      .common()
      .ineffective(without_validation);
  options.number("max-steps", training.max_steps, {1, kMaxCount},
                 "Stop after this step; without --num-passes, make as many passes as that takes");
  options.number("max-seconds", training.max_seconds, {0.001, 1e9},
                 "Save and exit with code 75 after this much wall time, as on SIGUSR1");
  options
      .choice("best-by", training.selects_by_loss, {{"score", false}, {"loss", true}},
              "What chooses the best pass: the validation score, such as the AUC, or the loss")
      .inherited()
      .ineffective(without_validation);
  options.toggle("no-eval", training.skips_validation, "Skip validation");
  options
      .number(
          "plateau-factor", training.plateau_factor, {1e-6, 1.0},
          "Multiply the learning rate by this after each pass without a better validation score")
      .inherited()
      .ineffective(without_validation);
  options.add_check([&] {
    training.has_set_length = options.has("num-passes") || options.has("max-steps");
    training.may_hold_out =
        !training.skips_validation &&
        (!training.has_set_length || options.has("patience") || options.has("plateau-factor"));
    if (!options.has("max-steps") || options.has("num-passes")) return;
    training.passes = 0;
    if (!options.has("patience")) training.patience = 0;
  });
}

void declare_optimization(OptionSet& options, Options& training) {
  using enum kernels::Optimizer;
  options.group("Optimisation");
  options
      .number("batch-size", training.batch_size, options::kBatchSizes,
              "Examples in a step, over all ranks")
      .common()
      .fixed();
  options
      .choice("optimizer", training.optimizer, {{"adam", adam}, {"adagrad", adagrad}, {"sgd", sgd}},
              "The optimiser")
      .common()
      .fixed();
  options.number("learning-rate", training.learning_rate, {0.0, 3e38}, "The learning rate")
      .common()
      .inherited();
  options
      .number("warmup-steps", training.warmup_steps, {1, kMaxCount},
              "Raise the learning rate linearly over the first N steps")
      .inherited();
  options
      .number("weight-decay", training.weight_decay, {0.0, 1e6},
              "L2 penalty on the weights that a step updates, as in torch.optim.Adam")
      .common()
      .fixed();
  options
      .number("clip-norm", training.clip_norm, {1e-9, 1e30},
              "Clip each step's gradients to this global norm")
      .inherited();
  options
      .toggle("average-weights", training.averages_weights,
              "Validate and serve a running average of the weights")
      .fixed();
  options
      .number("seed", training.seed, {0, std::numeric_limits<std::int64_t>::max()},
              "Seeds the initial weights, the shuffling and all other randomness")
      .common()
      .fixed();
  declare(options, training.device);
  options["device"].inherited();
  declare(options, training.precision);

  EmbeddingOptions& embeddings = training.embeddings;
  options.group("Embedding tables");
  options.number("embedding-deviation", embeddings.initial_deviation, {0.0, 1e3},
                 "The standard deviation of the initial embeddings");
  options
      .number("embedding-l2", embeddings.updates.decay, {0.0, 1e6},
              "A further L2 penalty on the embeddings that a step updates")
      .fixed();
  options
      .choice("table-update", embeddings.updates.covers_all_rows,
              {{"touched", false}, {"whole", true}},
              "Whether a step updates only the embeddings that it uses, or all of them")
      .fixed();
}

void declare_outputs(OptionSet& options, Options& training) {
  options.group("Outputs");
  options.path("model-output-dir", training.output_dir, "The folder for checkpoints and logs")
      .common();
  options.toggle("resume", training.resume, "Continue from the newest checkpoint, if there is one")
      .common()
      .unsaved();
  options
      .toggle("overwrite", training.overwrite,
              "Replace an earlier run, once this one has a checkpoint")
      .common()
      .unsaved();
  options.number("checkpoint-every", training.checkpoint_every, {1, kMaxCount},
                 "Also save a checkpoint after every N steps");
  options.number("checkpoint-seconds", training.checkpoint_seconds, {0.001, 1e9},
                 "Also save a checkpoint once the last one is this many seconds old");
  options.number("keep-checkpoints", training.checkpoints_kept, {1, 1'000'000},
                 "How many of the newest checkpoints to keep, besides the best one");
  options.number("log-every", training.log_every, {1, kMaxCount}, "Steps between log lines");
  options.output("summary", training.summary_path, io::FileKind::summary,
                 "Write the run's figures as JSON");
  options.output("trace", training.trace_path, io::FileKind::trace,
                 "Write a timeline of all ranks, for Perfetto");
  options.add_check([&] {
    if (training.resume && training.overwrite) throw bad_input("choose --resume or --overwrite");
  });
}

void check_hub_flags(const OptionSet& options, Options& training) {
  if (!options.has("site") || !options.has("key"))
    throw bad_input("--hub needs --key, and this site's name as --site");
  net::Address::parse(training.sites.hub, "--hub");
  constexpr std::array manual{"wan", "sync-every", "sync-overlap", "codec", "top-share"};
  training.link.is_automatic |=
      std::ranges::none_of(manual, [&](const char* name) { return options.has(name); });
}

void declare_sites(OptionSet& options, Options& training) {
  sync::LinkOptions& link = training.link;
  const Condition one_site{[&] { return !training.has_sites; },
                           "without --site-file, --site or --sites"};
  const Condition automatic{[&] { return link.is_automatic; }, "with --wan auto"};
  const Condition every_step{[&] { return !link.has_local_steps(); },
                             "without --sync-every above 1"};
  const Condition plain_average{[&] { return !link.is_nesterov; }, "without --outer-step nesterov"};
  const Condition sends_all{[&] { return !sync::codec_named(link.codec).keeps_largest; },
                            "with this --codec"};
  options.group("Several sites");
  options
      .text("hub", training.sites.hub,
            "Train as one site, with the others that join `rondo site hub` at this address")
      .placeholder = "ADDRESS:PORT";
  options.path("key", training.sites.key_path, "The file from `rondo site key`")
      .ineffective(options.without("hub"));
  options.path("site-file", training.sites.file, "A file with a host and its site on each line");
  // In settings.toml, this would put all ranks at one site.
  options
      .text("site", training.sites.own,
            "The name of this job's site, or without --hub of this host's")
      .per_rank()
      .unsaved();
  options.number("sites", training.sites.count, {1, 1024},
                 "Simulate N sites, by splitting the ranks evenly");
  options
      .choice("wan", link.is_automatic, {{"manual", false}, {"auto", true}},
              "auto measures the link between sites, and chooses the next four flags; it is the "
              "default with --hub")
      .ineffective(one_site);
  options
      .number("sync-every", link.interval, {1, 1'000'000},
              "With 1, sites exchange gradients; with more, they exchange weight changes after N "
              "local steps")
      .ineffective(one_site)
      .ineffective(automatic);
  options
      .number(
          "sync-overlap", link.overlap, {0, 1'000'000},
          "Steps to train while the changes are in transit (unless given: half of --sync-every)")
      .ineffective(one_site)
      .ineffective(automatic)
      .ineffective(every_step);
  options
      .choice("codec", link.codec, sync::codecs(),
              "How values are compressed for the link; the error is added to later messages")
      .ineffective(one_site)
      .ineffective(automatic);
  options
      .number("top-share", link.top_share, {1e-6, 1.0},
              "For --codec topk: the share of the weights, and of the used embeddings, to send")
      .ineffective(one_site)
      .ineffective(automatic)
      .ineffective(sends_all);
  options
      .choice("outer-step", link.is_nesterov, {{"average", false}, {"nesterov", true}},
              "How the sites' mean weight change is applied")
      .ineffective(one_site)
      .ineffective(every_step);
  options.number("outer-rate", link.outer_rate, {1e-6, 10.0}, "The learning rate of that step")
      .ineffective(one_site)
      .ineffective(plain_average);
  options.number("outer-momentum", link.outer_momentum, {0.0, 0.999}, "The momentum of that step")
      .ineffective(one_site)
      .ineffective(plain_average);
  options.add_check([&] {
    const auto site_flags = std::ranges::count(
        std::array{options.has("site-file"), options.has("site"), options.has("sites")}, true);
    if (site_flags > 1)
      throw bad_input("choose one of --site-file, --site (or RONDO_SITE) and --sites");
    training.has_sites = site_flags > 0;
    if (options.has("hub")) check_hub_flags(options, training);
    if (training.has_sites && training.device != DeviceKind::cpu)
      throw bad_input(
          "--device cuda does not train at several sites; use --device cpu, or one site");
    options.refuse_ineffective();
    if (link.overlap > link.interval) throw bad_input("--sync-overlap may not exceed --sync-every");
    if (!options.has("sync-overlap")) link.overlap = link.interval / 2;
    // With a hub, the data may yet turn --wan auto into an exchange in every step.
    if (!options.has("hub") || !link.is_automatic) require_suitable_method(training);
  });
}

}  // namespace

void declare(OptionSet& options, Options& training) {
  declare_optimization(options, training);
  declare_length(options, training);
  declare_outputs(options, training);
  options.group("Ranks and threads");
  declare(options, training.reduce);
  declare_sites(options, training);
}

void require_suitable_method(const Options& training) {
  if (!training.link.has_local_steps()) return;
  if (training.embeddings.updates.covers_all_rows) {
    throw bad_input(
        "--table-update whole changes every row, which --sync-every and --wan auto do not "
        "exchange");
  }
  if (training.averages_weights)
    throw bad_input("--average-weights needs the same weights at all sites after each step");
}

Settings schedule_terms(const Options& training) {
  const auto text = [](auto value) { return value > 0 ? fmt::to_string(value) : ""; };
  return {{"--num-passes", text(training.passes)},
          {"--max-steps", text(training.max_steps)},
          {"--patience", text(training.patience)},
          {"--no-eval", on_or_off(training.skips_validation)},
          {"--best-by", training.selects_by_loss ? "loss" : "score"},
          {"--plateau-factor", text(training.plateau_factor)},
          {"--learning-rate", text(training.learning_rate)},
          {"--warmup-steps", text(training.warmup_steps)},
          {"--clip-norm", text(training.clip_norm)}};
}

void declare(OptionSet& options, DeviceKind& device) {
  options
      .choice("device", device, {{"cpu", DeviceKind::cpu}, {"cuda", DeviceKind::cuda}},
              "Where the model runs; with cuda, each rank takes one GPU")
      .common();
}

void declare(OptionSet& options, std::optional<Precision>& precision) {
  options.choice(
      "precision", precision,
      {{"auto", std::nullopt}, {"fp32", Precision::fp32}, {"bf16", Precision::bf16}},
      "The precision of matrix products; auto is bf16 for a large job, where that is faster");
}

void declare(OptionSet& options, comm::ReduceOptions& reduce) {
  using enum comm::Algorithm;
  const auto sends_fp32 = [&] {
    return reduce.algorithm == doubling || reduce.algorithm == library;
  };
  options.choice("all-reduce", reduce.algorithm,
                 {{"auto", automatic},
                  {"ring", ring},
                  {"halving", halving},
                  {"doubling", doubling},
                  {"mpi", library}},
                 "auto uses shared memory within a host, or NCCL between GPUs; the others send "
                 "messages between all ranks");
  options
      .choice("wire", reduce.wire, {{"fp32", Precision::fp32}, {"bf16", Precision::bf16}},
              "The precision in which the all-reduce sends partial sums")
      .ineffective({[&, sends_fp32] { return sends_fp32() && reduce.wire == Precision::bf16; },
                    "with this --all-reduce"});
}

}  // namespace rondo::train
