#include "report/result_sections.hpp"

#include <algorithm>
#include <cmath>

#include "report/chart.hpp"

namespace rondo::report {
namespace {

/// A result, with the name and the colour that it has in every card.
struct NamedResult {
  std::string name;
  std::size_t colour;
  const Result& result;
};
using Results = std::vector<NamedResult>;

/// A calibration bin with a smaller share of the weight is not drawn. It is mostly noise, and would
/// stretch the axes.
constexpr double kLeastDrawnShare = 0.002;

/// The chart of importance shows this many columns.
constexpr std::size_t kMostDrawnColumns = 30;

/// Returns the points of the bins that have enough weight to be drawn.
Points points_of(const std::vector<Result::Bin>& bins) {
  double total = 0;
  for (const Result::Bin& bin : bins) total += bin.weight;
  Points points;
  for (const auto& [weight, predicted, observed] : bins) {
    if (weight >= kLeastDrawnShare * total) points.push_back({predicted, observed});
  }
  return points;
}

// `of_target` is empty, or ends a card's title with the name of one of several targets.

Html roc_card(const Results& results, const std::string& of_target) {
  std::vector<Curve> curves;
  curves.reserve(results.size());
  for (const auto& [name, colour, result] : results) curves.push_back({name, colour, result.roc});
  return card("ROC" + of_target, "The dashed line is chance.",
              draw_lines(curves, "false positive rate", "true positive rate", Frame::diagonal));
}

Html calibration_card(const Results& results, const std::string& of_target) {
  std::vector<Curve> curves;
  Table table{{"", "Predicted / observed", "ECE"}};
  for (const auto& [name, colour, result] : results) {
    Result::Bin sums{};
    double gap = 0;
    for (const auto& [weight, predicted, observed] : result.calibration) {
      sums.weight += weight;
      sums.predicted += weight * predicted;
      sums.observed += weight * observed;
      gap += weight * std::abs(predicted - observed);
    }
    if (sums.weight == 0) continue;
    curves.push_back({"", colour, points_of(result.calibration), /*has_dots=*/true});
    table.rows.push_back({swatch(colour, name), as_figure(sums.predicted / sums.observed),
                          as_figure(gap / sums.weight)});
  }
  return card(
      "Calibration" + of_target,
      "Below the dashed line, predictions are too high. ECE is the expected calibration error.",
      draw_lines(curves, "predicted rate", "observed rate", Frame::diagonal) + table.html());
}

Html fit_card(const Results& results, const std::string& of_target) {
  std::vector<Curve> curves;
  for (const auto& [name, colour, result] : results)
    curves.push_back({name, colour, points_of(result.fit), /*has_dots=*/true});
  return card("Predictions and labels" + of_target,
              "Each point is the mean of rows with similar predictions. Below the dashed line, "
              "those are too high.",
              draw_lines(curves, "predicted", "observed", Frame::diagonal_fitted));
}

Html importance_card(const NamedResult& named, const std::string& of_target) {
  const auto& rises = named.result.importance;
  std::vector<std::pair<std::string, double>> columns(rises.begin(), rises.end());
  std::ranges::stable_sort(columns, std::greater(), [](const auto& entry) { return entry.second; });
  std::string note = "How much the loss rises when a column's values are shuffled.";
  if (columns.size() > kMostDrawnColumns) {
    note +=
        fmt::format(" These are the first {} of {} columns.", kMostDrawnColumns, columns.size());
    columns.resize(kMostDrawnColumns);
  }
  return card(fmt::format("Importance{}: {}", of_target, named.name), note,
              draw_ranking(columns, "rise of the loss", named.colour));
}

Html class_cards(const std::string& suffix, const Result::ClassTable& classes) {
  std::vector<std::string> names;
  Table table{{"Class", "Examples", "Precision", "Recall", "F1"}};
  for (const auto& [name, actual, predicted, hits] : classes.classes) {
    names.push_back(name);
    table.rows.push_back({shorten(name, 60), as_count(actual), as_percent(hits / predicted),
                          as_percent(hits / actual), as_percent(2 * hits / (actual + predicted))});
  }
  const std::string note = classes.all_classes > static_cast<double>(names.size())
                               ? fmt::format("The {} most frequent of {} classes.", names.size(),
                                             as_count(classes.all_classes))
                               : "All classes.";
  if (classes.confusion.empty()) return card("Labels" + suffix, note, table.html(), Width::full);
  names.resize(classes.confusion.size(), "(others)");
  return card("Confusion matrix" + suffix, "Shaded by the share of the actual class.",
              draw_confusion(names, classes.confusion)) +
         card("Classes" + suffix, note, table.html());
}

Html target_cards(const Results& results, const std::string& of_target) {
  Html cards = roc_card(results, of_target) + calibration_card(results, of_target) +
               fit_card(results, of_target);
  for (const auto& [name, colour, result] : results) {
    for (const Result::ClassTable& classes : result.class_tables) {
      const bool has_several = result.class_tables.size() > 1;
      const std::string type = has_several ? ", type " + shorten(classes.type, 40) : "";
      cards += class_cards(fmt::format("{}: {}{}", of_target, name, type), classes);
    }
  }
  for (const NamedResult& named : results) cards += importance_card(named, of_target);
  return cards;
}

Html result_cards(const Results& results) {
  std::map<std::string, Results> by_target;
  for (const auto& [name, colour, result] : results) {
    for (const Result& target : result.targets)
      by_target[target.target_name].push_back({name, colour, target});
  }
  Html cards = target_cards(results, "");
  for (const auto& [target, own] : by_target)
    cards += target_cards(own, " of " + shorten(target, 40));
  return cards;
}

Html flaw_warnings(const Results& results) {
  Html warnings;
  for (const auto& [name, colour, result] : results) {
    if (result.flaw.empty()) continue;
    const Html text =
        Html::of("<p class=\"warning\">The model {}.</p>\n", shorten(result.flaw, 200));
    warnings += card("Warning: " + name, "The scores may hide this.", text, Width::full);
  }
  return warnings;
}

/// Returns a row for each test and each of its targets, and a column for each figure that at least
/// one of them has.
Html figures_table(const std::vector<Test>& tests) {
  static const std::vector<std::pair<std::string, std::string>> columns{
      {"loss", "Loss"},
      {"auc", "AUC"},
      {"average_precision", "Average precision"},
      {"group_auc", "AUC by group"},
      {"accuracy", "Accuracy"},
      {"micro_f1", "Micro-F1"},
      {"macro_f1", "Macro-F1"},
      {"mrr", "MRR"},
      {"hits_at_10", "Hits at 10"},
      {"recall_at_20", "Recall at 20"},
      {"ndcg_at_20", "NDCG at 20"},
      {"rmse", "RMSE"},
      {"mae", "MAE"},
      {"r2", "R²"}};
  Table table{{"Summary", "Model", "Data", "Examples"}};
  std::vector<const Result*> results;  // There is one for each row.
  const auto add_row = [&](Table::Row row, const Result& result) {
    row.emplace_back(as_count(value_or(result.figures, "examples", kNone)));
    table.rows.push_back(std::move(row));
    results.push_back(&result);
  };
  for (std::size_t i = 0; const auto& [name, model, data, result] : tests) {
    add_row({swatch(i++, name), shorten(model, 40), shorten(data, 40)}, result);
    for (const Result& target : result.targets)
      add_row({"target " + shorten(target.target_name, 40), "", ""}, target);
  }
  for (const auto& column : columns) {
    const auto has_it = [&](const Result* result) {
      return result->figures.contains(column.first);
    };
    if (std::ranges::none_of(results, has_it)) continue;
    table.head.emplace_back(column.second);
    for (std::size_t i = 0; i < results.size(); ++i)
      table.rows[i].emplace_back(as_figure(value_or(results[i]->figures, column.first, kNone)));
  }
  return table.html();
}

}  // namespace

Html validation_section(const std::vector<Run>& runs) {
  Results results;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::optional<Run::Validation>& validation = runs[i].validation;
    if (!validation) continue;
    const std::string prefix = runs.size() > 1 ? runs[i].name + ", " : "";
    results.push_back({prefix + "step " + as_count(validation->step), i, validation->result});
  }
  return section("Validation", flaw_warnings(results) + result_cards(results));
}

Html test_section(const std::vector<Test>& tests) {
  Results results;
  results.reserve(tests.size());
  for (const Test& test : tests) results.push_back({test.name, results.size(), test.result});
  const Html scores =
      card("Scores", "Exact, over all examples.", figures_table(tests), Width::full);
  return section("Tests", flaw_warnings(results) + scores + result_cards(results));
}

}  // namespace rondo::report
