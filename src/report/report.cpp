// Assembles the page, and draws the sections about how the runs went: their headline figures,
// curves, times and settings. Run i and test i have `colour_of(i)` throughout.
#include "report/report.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "core/log.hpp"
#include "core/range.hpp"
#include "core/text.hpp"
#include "report/chart.hpp"
#include "report/result_sections.hpp"
#include "report/sites_section.hpp"

namespace rondo::report {
namespace {

using Runs = std::vector<Run>;

constexpr std::size_t kMostBars = 16;
/// A training metric with this prefix covers only the latest steps.
constexpr std::string_view kRecentPrefix = "batch_";

std::string title_of_metric(const std::string& key) {
  static const std::map<std::string, std::string> titles{
      {"auc", "AUC"},
      {"micro_f1", "micro-F1"},
      {"macro_f1", "macro-F1"},
      {"average_precision", "average precision"},
      {"balanced_score", "balanced score"},
      {"mean_score", "mean score of the targets"},
      {"mrr", "MRR"},
      {"recall_at_20", "recall at 20"},
      {"rmse", "RMSE"},
      {"mae", "MAE"},
      {"r2", "R²"}};
  // With several targets, a key is a target's name, a slash and a metric.
  if (const std::size_t slash = key.rfind('/'); slash != std::string::npos)
    return title_of_metric(key.substr(slash + 1)) + " of " + shorten(key.substr(0, slash), 30);
  return value_or(titles, key, shorten(key, 30));
}

/// Returns all examples over all seconds, which is not the mean of the logged rates.
double throughput_of(const Run& run) {
  double examples = 0;
  double seconds = 0;
  for (std::size_t i = 0; i < run.throughput.size(); ++i) {
    examples += run.examples[i].y;
    seconds += run.examples[i].y / run.throughput[i].y;
  }
  return examples / seconds;
}

std::string outcome_of(const Run& run) {
  return run.outcome.empty() ? "unfinished" : shorten(run.outcome, 20);
}

/// Returns a sentence such as
/// "Began 2025-01-31 09:00:00 UTC, with 2 resumes; stopped at step 700 of 900: SIGTERM."
std::string history_of(const Run& run) {
  std::string text =
      "Began " + replace_all(replace_all(shorten(run.began, 40), "T", " "), "Z", " UTC");
  if (run.commands > 1) text += ", with " + count_of(run.commands - 1, "resume");
  text += fmt::format("; {} at step {} of {}", outcome_of(run), as_count(run.step),
                      as_count(run.last_step));
  if (run.outcome.empty()) return text + ": it is still running, or was killed.";
  return text + (run.reason.empty() ? "." : ": " + shorten(run.reason, 300) + ".");
}

/// Returns the titles and values of a run's main figures. All runs get the same titles, because the
/// metrics are those of `first`: the validation of the first run that has one, or null.
auto headlines(const Run& run, const Run::Validation* first) {
  std::vector<std::pair<std::string, std::string>> lines;
  if (first != nullptr) {
    const auto own = run.validation.value_or(Run::Validation{0, kNone, first->metric, kNone});
    const std::string unit = own.metric != first->metric ? " " + title_of_metric(own.metric) : "";
    lines = {{"Validation " + title_of_metric(first->metric), as_figure(own.score) + unit},
             {"Validation loss", as_figure(own.loss)}};
    for (const auto& [metric, score] : first->other_scores) {
      lines.emplace_back("Validation " + title_of_metric(metric),
                         as_figure(value_or(own.other_scores, metric, kNone)));
    }
  }
  lines.insert(lines.end(),
               {{"Last training loss", as_figure(run.loss.empty() ? kNone : run.loss.back().y)},
                {"Steps", as_count(run.step)},
                {"Examples a second", as_count(throughput_of(run))},
                {"Time", as_duration(run.seconds)},
                {"Ranks", as_count(run.ranks)}});
  return lines;
}

/// Shows the main figures, as tiles for one run and as a table for several.
Html overview(const Runs& runs) {
  const Run::Validation* first = nullptr;
  Html warnings;
  for (const Run& run : runs) {
    if (first == nullptr && run.validation) first = &*run.validation;
    if (!run.warning.empty()) warnings += Html::of("<p class=\"warning\">{}</p>\n", run.warning);
  }
  if (runs.size() == 1) {
    Html tiles;
    for (const auto& [title, value] : headlines(runs.front(), first))
      tiles += Html::of("<div><p>{}</p><b>{}</b></div>\n", title, value);
    return Html::of("<p>{}</p>\n<div class=\"tiles\">\n{}</div>\n{}", history_of(runs.front()),
                    tiles, warnings);
  }
  Table table{{"Run"}};
  for (const auto& [title, value] : headlines(runs.front(), first)) table.head.emplace_back(title);
  table.head.emplace_back("State");
  for (const Run& run : runs) {
    Table::Row row{swatch(table.rows.size(), run.name)};
    for (const auto& [title, value] : headlines(run, first)) row.emplace_back(value);
    row.push_back(Html::of(R"(<span title="{}">{}</span>)", history_of(run), outcome_of(run)));
    table.rows.push_back(row);
  }
  return Html::of("<div class=\"card\">{}</div>\n{}", table.html(), warnings);
}

using CurveOf = std::function<Points(const Run&)>;

/// Draws one curve of each run against the step.
Html draw_each(const Runs& runs, const std::string& y_title, const CurveOf& curve_of, Frame frame,
               bool has_dots = false) {
  std::vector<Curve> curves;
  curves.reserve(runs.size());
  for (const Run& run : runs)
    curves.push_back({runs.size() > 1 ? run.name : "", curves.size(), curve_of(run), has_dots});
  return draw_lines(std::move(curves), "step", y_title, frame);
}

/// Shows a figure in training and in validation. For one run, the two curves share a chart. Several
/// runs get a chart for each, because they differ by less than a common scale would show.
Html paired_cards(const Runs& runs, const std::string& figure, std::string_view note,
                  const CurveOf& training, const CurveOf& validation) {
  const Run& run = runs.front();
  if (runs.size() > 1 || training(run).empty()) {
    return card("Training " + figure, note, draw_each(runs, figure, training, Frame::fitted)) +
           card("Validation " + figure,
                runs.size() > 1 ? "Exact, after each pass." : "After each pass.",
                draw_each(runs, figure, validation, Frame::fitted, /*has_dots=*/true));
  }
  const std::vector<Curve> curves{{"training", 0, training(run)},
                                  {"validation", 1, validation(run), /*has_dots=*/true}};
  return card((validation(run).empty() ? "Training " : "Training and validation ") + figure, note,
              draw_lines(curves, "step", figure));
}

Html metric_cards(const Runs& runs, const std::string& metric) {
  const auto training = [&](const Run& run) {
    const std::string recent = std::string(metric).insert(metric.rfind('/') + 1, kRecentPrefix);
    return value_or(run.metrics, run.metrics.contains(recent) ? recent : metric);
  };
  return paired_cards(runs, title_of_metric(metric), "A training point covers the latest examples.",
                      training, [&](const Run& run) { return value_or(run.scores, metric); });
}

Html training_section(const Runs& runs) {
  std::set<std::string> metrics;
  for (const Run& run : runs) {
    for (const auto& [name, points] : run.scores) metrics.insert(name);
    for (const auto& [name, points] : run.metrics) {
      if (!name.substr(name.rfind('/') + 1).starts_with(kRecentPrefix)) metrics.insert(name);
    }
  }
  Html cards = paired_cards(runs, "loss", "A training point is the mean since the previous one.",
                            &Run::loss, &Run::validation_loss);
  for (const std::string& metric : metrics) cards += metric_cards(runs, metric);
  cards += card("Throughput", "Over all ranks, without validation and checkpoints.",
                draw_each(runs, "examples a second", &Run::throughput, Frame::from_zero));
  cards += card("Learning rate", "The rate at each logged step.",
                draw_each(runs, "rate", &Run::rate, Frame::from_zero));
  return section("Training", cards);
}

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Draws a bar for each rank, or for each group of ranks if there are many. `phases` lists those of
/// all runs, so that a phase has the same colour in every card.
Html phase_bars(const PhaseSeconds& times, const std::vector<std::string>& phases) {
  const std::size_t ranks = times.begin()->second.size();
  std::vector<Bar> bars(std::min(ranks, kMostBars));
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const Range group = Range{0, ranks}.share(i, bars.size());
    bars[i].name = fmt::to_string(group.begin);
    if (group.size() > 1) bars[i].name += fmt::format("–{}", group.end - 1);
    for (const std::string& phase : phases) {
      const bool has_it = times.contains(phase);
      bars[i].seconds.push_back(has_it ? mean_of(group.of(std::span(times.at(phase)))) : 0);
    }
  }
  return draw_bars(bars, phases);
}

Html phase_table(const PhaseSeconds& times, const std::vector<std::string>& phases) {
  double total = 0;
  for (const auto& [phase, seconds] : times) total += mean_of(seconds);
  Table table{{"Phase", "Share", "Mean", "Least", "Most", "On rank"}};
  if (times.begin()->second.size() == 1) table.head = {"Phase", "Share", "Time"};
  for (std::size_t i = 0; i < phases.size(); ++i) {
    if (!times.contains(phases[i])) continue;
    const std::vector<double>& seconds = times.at(phases[i]);
    const auto most = std::ranges::max_element(seconds);
    table.rows.push_back({swatch(i, phases[i]), as_percent(mean_of(seconds) / total),
                          as_duration(mean_of(seconds)), as_duration(std::ranges::min(seconds)),
                          as_duration(*most), fmt::to_string(most - seconds.begin())});
    table.rows.back().resize(table.head.size());
  }
  return table.html();
}

Html time_section(const Runs& runs) {
  std::map<std::string, double> totals;
  std::vector<std::string> phases;
  for (const Run& run : runs) {
    for (const auto& [phase, seconds] : run.phase_seconds) {
      if (!totals.contains(phase)) phases.push_back(phase);
      totals[phase] += mean_of(seconds);
    }
  }
  std::ranges::sort(phases, {}, [&](const auto& name) { return std::pair(-totals[name], name); });

  Html cards;
  for (const Run& run : runs) {
    if (run.phase_seconds.empty()) continue;
    const std::string suffix = runs.size() > 1 ? ": " + run.name : "";
    const char* const note = run.phase_seconds.begin()->second.size() > kMostBars
                                 ? "Each bar is the mean of its ranks."
                                 : "Without validation and checkpoints.";
    cards += card("By rank" + suffix, note, phase_bars(run.phase_seconds, phases));
    cards += card("By phase" + suffix,
                  "Waiting for other ranks counts towards the phases that communicate.",
                  phase_table(run.phase_seconds, phases));
  }
  return section("Time", cards);
}

Html settings_section(const Runs& runs) {
  std::map<std::string, std::vector<std::string>> values;
  Table table{.head = {"Setting"}, .is_numeric = false};
  for (std::size_t i = 0; i < runs.size(); ++i) {
    table.head.push_back(runs.size() > 1 ? swatch(i, runs[i].name) : "Value");
    for (const auto& [name, value] : runs[i].settings)
      values.try_emplace(name, runs.size(), "–").first->second[i] = value;
  }
  for (const auto& [name, by_run] : values) {
    Table::Row row{shorten(name, 80)};
    for (const std::string& value : by_run) row.emplace_back(shorten(value, 300));
    const bool differs = std::ranges::count(by_run, by_run.front()) < std::ssize(by_run);
    table.rows.insert(differs ? table.rows.begin() + table.marked_rows++ : table.rows.end(), row);
  }
  const char* const note =
      runs.size() > 1 ? "From each run's latest command. Differences come first, and are marked."
                      : "From the latest command, including its defaults.";
  return section("Settings", card("Flags, inputs and layout", note, table.html(), Width::full));
}

/// Reads each of `paths`, and names it by its path below the deepest folder that holds them all.
template <class Data>
std::vector<Data> read_all(const std::vector<std::string>& paths, Data (*read)(const io::Path&)) {
  std::vector<io::Path> whole;
  for (const std::string& path : paths) {
    const io::Path normal = std::filesystem::absolute(path).lexically_normal();
    whole.push_back(normal.has_filename() ? normal : normal.parent_path());
  }
  io::Path common = whole.empty() ? "" : whole.front().parent_path();
  for (const io::Path& path : whole) {
    while (*path.parent_path().lexically_relative(common).begin() == "..")
      common = common.parent_path();
  }
  std::vector<Data> all;
  for (std::size_t i = 0; i < paths.size(); ++i)
    all.emplace_back(read(paths[i])).name = whole[i].lexically_relative(common);
  return all;
}

}  // namespace

std::string make_page(const Options& options) {
  const std::vector<Test> tests = read_all(options.tests, read_test);
  const Runs runs = read_all(options.runs, read_run);
  for (const Run& run : runs) {
    if (!run.warning.empty()) log::warning("{}", run.warning);
  }
  const std::string title = runs.size() == 1 ? runs.front().name : count_of(runs.size(), "run");
  return document(title, overview(runs) + training_section(runs) + validation_section(runs) +
                             test_section(tests) + sites_section(runs) + time_section(runs) +
                             settings_section(runs));
}

}  // namespace rondo::report
