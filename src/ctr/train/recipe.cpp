#include "ctr/train/recipe.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/log.hpp"

namespace rondo::ctr {
namespace {

/// From this many rows on, a log can support the layers and the rate that are usual for Criteo's.
constexpr std::size_t kRowsOfLargeLog = 1'000'000;
constexpr std::size_t kMaxPasses = 200;

/// Suggests values for open options, and collects the flags that would have given the same.
class Recipe {
 public:
  Recipe(options::OptionSet& declared, TrainOptions& options, std::size_t rows)
      : declared_(declared), options_(options), loop_(options.loop), rows_(rows) {}

  const std::string& flags() const { return flags_; }

  void choose_network(const table::Transform& transform) {
    const std::vector<table::Label>& labels = transform.schema().labels;
    const bool fits_widths =
        declared_.is_open("model") || options_.model.has(ModelOptions::fitted_widths);
    const char* model = labels.front().classes.all().empty() ? "deepfm" : "dnn";
    if (!transform.shape().histories.empty()) model = "din";
    suggest("model", labels.size() > 1 ? "mmoe" : model);
    if (fits_widths && !is_large()) suggest("hidden", "128,64,64");
  }

  void choose_steps(const std::optional<ModelSpec>& given) {
    // A pass has 64 to 128 steps, until the batch has a size at which the products are efficient.
    const std::size_t largest = std::clamp<std::size_t>(rows_ / 1024, 1024, 8192);
    suggest("batch-size", std::bit_floor(std::clamp<std::size_t>(rows_ / 64, 32, largest)));
    const bool is_narrow = given ? given->widest_layer() <= 256
                                 : !options_.model.has(ModelOptions::hidden_layers) ||
                                       std::ranges::max(options_.model.hidden) <= 256;
    // A warm start keeps the lower rate, at which its layers forget less.
    if (is_narrow && is_new() && loop_.optimizer == kernels::Optimizer::adam)
      suggest("learning-rate", "0.003");
    choose_averaging();
    // The loss is less noisy than the AUC, and it notices a model that is too sure of itself.
    if (!loop_.skips_validation) suggest("best-by", "loss");
  }

  void choose_averaging() {
    if (!loop_.link.has_local_steps()) suggest("average-weights", "true");
  }

  /// Holds the embeddings to zero by a Gaussian prior. Its weight against the mean loss falls with
  /// the rows, so a token moves only as far as its own rows justify.
  void choose_regularization(const table::Transform& transform) {
    constexpr double prior_precision = 30;
    constexpr std::size_t most_rows_per_look_up = 16;
    if (!transform.record().token_counts.empty()) suggest("token-dropout", "2");
    if (!is_new() && !loop_.link.has_local_steps()) suggest("consolidation", "10");
    const bool is_cheap = transform.table_rows() <=
                          most_rows_per_look_up * loop_.batch_size * transform.shape().fields();
    // On a warm start, the prior would erase the tokens that the new rows lack.
    if (!is_cheap || !is_new() || loop_.link.has_local_steps()) return;
    if (!declared_.is_open("embedding-l2") || !declared_.is_open("table-update")) return;
    suggest("embedding-l2", fmt::format("{:.2g}", prior_precision / static_cast<double>(rows_)));
    suggest("table-update", "whole");
    has_prior_ = true;
  }

  /// Embeddings that start near zero all grow along the first signal that they meet, and leave
  /// nothing for a second target to learn from, or for attention to compare. A wider start is noise
  /// in rare tokens' rows, unless a prior clears it away.
  void choose_start(const table::Transform& transform) {
    if (is_new() && (transform.schema().labels.size() > 1 || !transform.shape().histories.empty()))
      suggest("embedding-deviation", has_prior_ ? "0.3" : "0.1");
  }

  /// Waits for a better pass for at least 200 steps. Interactions between ids may take a few passes
  /// to show.
  void choose_patience() {
    const std::size_t passes = ceil_div(200, ceil_div(rows_, loop_.batch_size));
    if (!is_large()) suggest("patience", std::clamp<std::size_t>(passes, 4, 20));
  }

 private:
  bool is_large() const { return rows_ >= kRowsOfLargeLog; }
  bool is_new() const { return options_.warm_start_path.empty(); }
  void suggest(const std::string& name, const auto& value) {
    flags_ += declared_.suggest(name, fmt::to_string(value));
  }

  options::OptionSet& declared_;
  const TrainOptions& options_;
  const train::Options& loop_;
  std::size_t rows_;
  bool has_prior_ = false;
  std::string flags_;
};

/// Whether the user has named a model and has also tuned its training, as published recipes do.
bool has_own_recipe(const options::OptionSet& declared) {
  constexpr std::array tuning{"batch-size",   "optimizer",    "learning-rate", "weight-decay",
                              "embedding-l2", "table-update", "plateau-factor"};
  return (declared.has("model") || declared.has("network")) &&
         std::ranges::any_of(tuning, [&](const char* name) { return declared.has(name); });
}

}  // namespace

void apply_recipe(options::OptionSet& declared, TrainOptions& options,
                  const table::Transform& transform, const std::optional<ModelSpec>& given,
                  std::size_t rows, bool validates) {
  train::Options& loop = options.loop;
  const bool stops_early = validates && loop.patience > 0;
  if (stops_early && !loop.has_set_length) loop.passes = kMaxPasses;
  if (has_own_recipe(declared)) return;

  Recipe recipe(declared, options, rows);
  if (!transform.schema().is_criteo()) {
    if (!given) recipe.choose_network(transform);
    recipe.choose_steps(given);
    recipe.choose_regularization(transform);
    recipe.choose_start(transform);
    if (stops_early) recipe.choose_patience();
  } else if (!options.warm_start_path.empty() && stops_early && !loop.has_set_length) {
    // A warm start may end with a refit, whose noisy last step no validation checks.
    recipe.choose_averaging();
  }
  if (!recipe.flags().empty()) log::info("chosen for these rows:{}", recipe.flags());
}

}  // namespace rondo::ctr
