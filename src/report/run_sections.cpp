// How the runs went: their figures, curves, times and settings.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "core/range.hpp"
#include "core/text.hpp"
#include "report/chart.hpp"
#include "report/sections.hpp"

namespace rondo::report {
namespace {

constexpr std::size_t kMostBars = 16;
constexpr std::string_view kRecentPrefix = "batch_";

/// Examples over seconds, which is not the mean of the logged rates.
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

/// The same titles for every run, in the same order. They follow `first`, which is the validation
/// of the first run that has one, or null.
std::vector<std::pair<std::string, std::string>> headlines(const Run& run,
                                                           const Run::Validation* first) {
  std::vector<std::pair<std::string, std::string>> lines;
  if (first != nullptr) {
    const std::string& metric = first->metric;
    const auto& found = run.validation;
    const std::string other =
        found && found->metric != metric ? " " + title_of_metric(found->metric) : "";
    lines = {
        {"Validation " + title_of_metric(metric), as_figure(found ? found->score : kNone) + other},
        {"Validation loss", as_figure(found ? found->loss : kNone)}};
    for (const auto& entry : first->other_scores) {
      const bool has_it = found && found->other_scores.contains(entry.first);
      lines.emplace_back("Validation " + title_of_metric(entry.first),
                         as_figure(has_it ? found->other_scores.at(entry.first) : kNone));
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

using CurveOf = std::function<std::span<const Point>(const Run&)>;

/// One curve of each run.
LineChart compare(const Runs& runs, std::string y_title, const CurveOf& curve_of,
                  Curve::Style style) {
  LineChart chart{"step", std::move(y_title)};
  for (const auto& [name, colour, run] : runs) {
    chart.curves.push_back({runs.size() > 1 ? name : "", colour, curve_of(run), style});
  }
  return chart;
}

/// One run's two curves share a chart. Several runs get two, since they differ by less than that
/// scale would show.
Html paired_cards(const Runs& runs, const std::string& figure, std::string_view note,
                  const CurveOf& training, const CurveOf& validation) {
  using Style = Curve::Style;
  if (runs.size() > 1) {
    return card("Training " + figure, note, draw(compare(runs, figure, training, Style::line))) +
           card("Validation " + figure, "Exact, after each pass.",
                draw(compare(runs, figure, validation, Style::dotted)));
  }
  const Run& run = runs.front().data;
  if (training(run).empty()) {
    return card("Validation " + figure, "After each pass.",
                draw(compare(runs, figure, validation, Style::dotted)));
  }
  LineChart chart{"step", figure};
  chart.curves = {{"training", colour_of(0), training(run)},
                  {"validation", colour_of(1), validation(run), Style::dotted}};
  return card((validation(run).empty() ? "Training " : "Training and validation ") + figure, note,
              draw(chart));
}

std::span<const Point> curve_named(const std::map<std::string, Points>& curves,
                                   const std::string& name) {
  const auto found = curves.find(name);
  return found != curves.end() ? std::span(found->second) : std::span<const Point>();
}

Html metric_cards(const Runs& runs, const std::string& metric) {
  const auto training = [&](const Run& run) {
    const std::string recent = std::string(kRecentPrefix) + metric;
    return curve_named(run.metrics, run.metrics.contains(recent) ? recent : metric);
  };
  return paired_cards(runs, title_of_metric(metric), "In training, over the latest examples.",
                      training, [&](const Run& run) { return curve_named(run.scores, metric); });
}

Html rate_card(const Runs& runs, std::string_view title, std::string_view note, std::string y_title,
               const CurveOf& curve_of) {
  LineChart chart = compare(runs, std::move(y_title), curve_of, Curve::Style::line);
  chart.frame = LineChart::Frame::from_zero;
  return card(title, note, draw(chart));
}

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// `phases` are those of all runs, so that each has one colour throughout.
Html phase_bars(const Run& run, const std::vector<std::string>& phases) {
  const std::size_t ranks = run.phase_seconds.begin()->second.size();
  BarChart chart{phases, std::vector<BarChart::Bar>(std::min(ranks, kMostBars))};
  for (std::size_t i = 0; i < chart.bars.size(); ++i) {
    const Range some = Range{0, ranks}.share(i, chart.bars.size());
    BarChart::Bar& bar = chart.bars[i];
    bar.name = some.size() == 1 ? fmt::to_string(some.begin)
                                : fmt::format("{}–{}", some.begin, some.end - 1);
    for (const std::string& phase : phases) {
      const auto found = run.phase_seconds.find(phase);
      bar.seconds.push_back(
          found != run.phase_seconds.end() ? mean_of(some.of(std::span(found->second))) : 0);
    }
  }
  return draw(chart);
}

Html phase_table(const Run& run, const std::vector<std::string>& phases) {
  double total = 0;
  for (const auto& phase : run.phase_seconds) total += mean_of(phase.second);
  const bool has_several_ranks = run.phase_seconds.begin()->second.size() > 1;
  Table table = has_several_ranks
                    ? Table::with_head({"Phase", "Share", "Mean", "Least", "Most", "On rank"})
                    : Table::with_head({"Phase", "Share", "Time"});
  for (std::size_t i = 0; i < phases.size(); ++i) {
    if (!run.phase_seconds.contains(phases[i])) continue;
    const std::vector<double>& seconds = run.phase_seconds.at(phases[i]);
    const auto most = std::ranges::max_element(seconds);
    std::vector<std::string> cells{as_percent(mean_of(seconds) / total),
                                   as_duration(mean_of(seconds)),
                                   as_duration(std::ranges::min(seconds)), as_duration(*most),
                                   fmt::to_string(most - seconds.begin())};
    cells.resize(table.head.size() - 1);
    table.add(swatch(colour_of(i), phases[i]), cells);
  }
  return table.html();
}

}  // namespace

std::string title_of_metric(const std::string& key) {
  static const std::map<std::string, std::string> titles{{"auc", "AUC"},
                                                         {"micro_f1", "micro-F1"},
                                                         {"macro_f1", "macro-F1"},
                                                         {"average_precision", "average precision"},
                                                         {"balanced_score", "balanced score"}};
  return titles.contains(key) ? titles.at(key) : shorten(key, 30);
}

Html overview(const Runs& runs) {
  const Run::Validation* first = nullptr;
  Html warnings;
  for (const auto& [name, colour, run] : runs) {
    if (first == nullptr && run.validation) first = &*run.validation;
    if (!run.warning.empty()) warnings += Html::of("<p class=\"warning\">{}</p>\n", run.warning);
  }
  if (runs.size() == 1) {
    Html tiles;
    for (const auto& [title, value] : headlines(runs.front().data, first)) {
      tiles += Html::of("<div><p>{}</p><b>{}</b></div>\n", title, value);
    }
    return Html::of("<p>{}</p>\n<div class=\"tiles\">\n{}</div>\n{}", history_of(runs.front().data),
                    tiles, warnings);
  }
  Table table = Table::with_head({"Run"});
  for (const auto& line : headlines(runs.front().data, first))
    table.head.push_back(Html::text(line.first));
  table.head.push_back(Html::text("State"));
  for (const auto& [name, colour, run] : runs) {
    std::vector<std::string> values;
    for (const auto& line : headlines(run, first)) values.push_back(line.second);
    table.add(swatch(colour, name), values);
    table.rows.back().cells.push_back(
        Html::of(R"(<span title="{}">{}</span>)", history_of(run), outcome_of(run)));
  }
  return Html::of("<div class=\"card\">{}</div>\n{}", table.html(), warnings);
}

Html curves_section(const Runs& runs) {
  std::set<std::string> metrics;
  for (const Named<Run>& run : runs) {
    for (const auto& score : run.data.scores) metrics.insert(score.first);
    for (const auto& metric : run.data.metrics) {
      if (!metric.first.starts_with(kRecentPrefix)) metrics.insert(metric.first);
    }
  }
  Html cards = paired_cards(runs, "loss", "In training, the mean since the point before.",
                            &Run::loss, &Run::validation_loss);
  for (const std::string& metric : metrics) cards += metric_cards(runs, metric);
  cards += rate_card(runs, "Throughput", "Over all ranks, without validation and checkpoints.",
                     "examples a second", &Run::throughput);
  cards += rate_card(runs, "Learning rate", "That of each logged step.", "rate", &Run::rate);
  return section("Training", cards);
}

Html phases_section(const Runs& runs) {
  std::map<std::string, double> totals;
  for (const Named<Run>& run : runs) {
    for (const auto& [phase, seconds] : run.data.phase_seconds) totals[phase] += mean_of(seconds);
  }
  std::vector<std::string> phases;
  phases.reserve(totals.size());
  for (const auto& total : totals) phases.push_back(total.first);
  std::ranges::stable_sort(phases, std::greater(),
                           [&](const auto& phase) { return totals[phase]; });

  Html cards;
  for (const auto& [name, colour, run] : runs) {
    if (run.phase_seconds.empty()) continue;
    const std::string suffix = runs.size() > 1 ? ": " + name : "";
    const bool is_grouped = run.phase_seconds.begin()->second.size() > kMostBars;
    cards += card(
        "By rank" + suffix,
        is_grouped ? "Each bar is the mean of its ranks." : "Without validation and checkpoints.",
        phase_bars(run, phases));
    cards += card("By phase" + suffix,
                  "Waiting for other ranks counts towards the phases that communicate.",
                  phase_table(run, phases));
  }
  return section("Time", cards);
}

Html settings_section(const Runs& runs) {
  std::map<std::string, std::vector<std::string>> values;
  Table table = Table::with_head({"Setting"});
  table.is_numeric = false;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    table.head.push_back(runs.size() > 1 ? swatch(runs[i].colour, runs[i].name)
                                         : Html::text("Value"));
    for (const auto& [name, value] : runs[i].data.settings) {
      values.try_emplace(name, runs.size(), "–").first->second[i] = value;
    }
  }
  for (auto& [name, by_run] : values) {
    const bool differs = std::ranges::count(by_run, by_run.front()) < std::ssize(by_run);
    for (std::string& value : by_run) value = shorten(value, 300);
    table.add(Html::text(shorten(name, 80)), by_run);
    table.rows.back().is_marked = differs;
  }
  std::ranges::stable_sort(table.rows, std::greater(), &Table::Row::is_marked);
  return section(
      "Settings",
      card("Flags, inputs and layout",
           runs.size() > 1
               ? "Those of each run's latest command. Differences come first, and are marked."
               : "Those of the latest command, with its defaults.",
           table.html(), Width::full));
}

}  // namespace rondo::report
