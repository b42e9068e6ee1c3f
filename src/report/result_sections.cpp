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

Html roc_card(const Results& results) {
  std::vector<Curve> curves;
  curves.reserve(results.size());
  for (const auto& [name, colour, result] : results) curves.push_back({name, colour, result.roc});
  return card("ROC", "The dashed line is chance.",
              draw_lines(curves, "false positive rate", "true positive rate", Frame::diagonal));
}

Html calibration_card(const Results& results) {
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
    Points points;
    for (const auto& [weight, predicted, observed] : result.calibration) {
      if (weight >= kLeastDrawnShare * sums.weight) points.push_back({predicted, observed});
    }
    curves.push_back({"", colour, points, /*has_dots=*/true});
    table.rows.push_back({swatch(colour, name), as_figure(sums.predicted / sums.observed),
                          as_figure(gap / sums.weight)});
  }
  return card(
      "Calibration",
      "Below the dashed line, predictions are too high. ECE is the expected calibration error.",
      draw_lines(curves, "predicted rate", "observed rate", Frame::diagonal) + table.html());
}

Html class_cards(const std::string& suffix, const Result::ClassTable& classes) {
  std::vector<std::string> names;
  Table table{{"Class", "Nodes", "Precision", "Recall", "F1"}};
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

Html result_cards(const Results& results) {
  Html cards = roc_card(results) + calibration_card(results);
  for (const auto& [name, colour, result] : results) {
    for (const Result::ClassTable& classes : result.class_tables) {
      const bool has_several = result.class_tables.size() > 1;
      const std::string type = has_several ? ", type " + shorten(classes.type, 40) : "";
      cards += class_cards(fmt::format(": {}{}", name, type), classes);
    }
  }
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

/// Returns a row for each test, and a column for each figure that at least one of them has.
Html figures_table(const std::vector<Test>& tests) {
  static const std::vector<std::pair<std::string, std::string>> columns{
      {"loss", "Loss"},
      {"auc", "AUC"},
      {"average_precision", "Average precision"},
      {"group_auc", "AUC by group"},
      {"accuracy", "Accuracy"},
      {"micro_f1", "Micro-F1"},
      {"macro_f1", "Macro-F1"}};
  Table table{{"Summary", "Model", "Data", "Examples"}};
  for (std::size_t i = 0; i < tests.size(); ++i) {
    const auto& [name, model, data, figures, result] = tests[i];
    table.rows.push_back({swatch(i, name), shorten(model, 40), shorten(data, 40),
                          as_count(value_or(figures, "examples", kNone))});
  }
  for (const auto& column : columns) {
    const auto has_it = [&](const Test& test) { return test.figures.contains(column.first); };
    if (std::ranges::none_of(tests, has_it)) continue;
    table.head.emplace_back(column.second);
    for (std::size_t i = 0; i < tests.size(); ++i)
      table.rows[i].emplace_back(as_figure(value_or(tests[i].figures, column.first, kNone)));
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
