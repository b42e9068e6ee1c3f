// How good the models are: ROC and calibration, or their classes.
#include <algorithm>
#include <array>
#include <cmath>

#include "report/chart.hpp"
#include "report/sections.hpp"

namespace rondo::report {
namespace {

using Results = std::vector<Named<const Result*>>;

/// A bin with less of the weight is mostly noise, and would set the scale of the drawing.
constexpr double kLeastDrawnShare = 0.002;

/// Over all bins.
struct BinSums {
  explicit BinSums(const Result& result) {
    for (const Result::Bin& bin : result.calibration) {
      weight += bin.weight;
      predicted += bin.weight * bin.predicted;
      observed += bin.weight * bin.observed;
      gap += bin.weight * std::abs(bin.predicted - bin.observed);
    }
  }

  double weight = 0;
  double predicted = 0;
  double observed = 0;
  double gap = 0;
};

Html roc_card(const Results& results) {
  LineChart chart{"false positive rate", "true positive rate", LineChart::Frame::diagonal};
  for (const auto& [name, colour, result] : results)
    chart.curves.push_back({name, colour, result->roc});
  return card("ROC", "The dashed line is chance.", draw(chart));
}

Html calibration_card(const Results& results) {
  LineChart chart{"predicted rate", "observed rate", LineChart::Frame::diagonal};
  std::vector<Points> points(results.size());
  Table table = Table::with_head({"", "Predicted / observed", "ECE"});
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [name, colour, result] = results[i];
    const BinSums sums(*result);
    if (sums.weight == 0) continue;
    for (const Result::Bin& bin : result->calibration) {
      if (bin.weight >= kLeastDrawnShare * sums.weight)
        points[i].push_back({bin.predicted, bin.observed});
    }
    chart.curves.push_back({"", colour, points[i], Curve::Style::dotted});
    table.add(swatch(colour, name),
              {as_figure(sums.predicted / sums.observed), as_figure(sums.gap / sums.weight)});
  }
  return card("Calibration",
              "Below the dashed line, predictions are too high. ECE is the mean gap.",
              draw(chart) + table.html());
}

Html class_cards(const std::string& suffix, const Result::ClassTable& classes) {
  std::vector<std::string> names;
  Table table = Table::with_head({"Class", "Nodes", "Precision", "Recall", "F1"});
  for (const auto& [name, actual, predicted, hits] : classes.classes) {
    names.push_back(name);
    table.add(Html::text(shorten(name, 60)),
              {as_count(actual), as_percent(hits / predicted), as_percent(hits / actual),
               as_percent(2 * hits / (actual + predicted))});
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
    for (const Result::ClassTable& classes : result->class_tables) {
      const std::string type =
          result->class_tables.size() > 1 ? ", type " + shorten(classes.type, 40) : "";
      cards += class_cards(fmt::format(": {}{}", name, type), classes);
    }
  }
  return cards;
}

Html flaw_warnings(const Results& results) {
  Html warnings;
  for (const auto& [name, colour, result] : results) {
    if (result->flaw.empty()) continue;
    warnings +=
        card("Warning: " + name, "The scores may hide this.",
             Html::of("<p class=\"warning\">The model {}.</p>\n", shorten(result->flaw, 200)),
             Width::full);
  }
  return warnings;
}

Html figures_table(const Tests& tests) {
  constexpr std::array columns{std::pair{"loss", "Loss"},
                               std::pair{"auc", "AUC"},
                               std::pair{"average_precision", "Average precision"},
                               std::pair{"group_auc", "AUC by group"},
                               std::pair{"accuracy", "Accuracy"},
                               std::pair{"micro_f1", "Micro-F1"},
                               std::pair{"macro_f1", "Macro-F1"}};
  const auto figure = [](const Named<Test>& test, const std::string& key) {
    return test.data.figures.contains(key) ? test.data.figures.at(key) : kNone;
  };
  Table table = Table::with_head({"Summary", "Model", "Data", "Examples"});
  for (const Named<Test>& test : tests) {
    table.add(swatch(test.colour, test.name),
              {shorten(test.data.model, 40), shorten(test.data.data, 40),
               as_count(figure(test, "examples"))});
  }
  for (const auto& column : columns) {
    const auto lacks_it = [&](const Named<Test>& test) {
      return std::isnan(figure(test, column.first));
    };
    if (std::ranges::all_of(tests, lacks_it)) continue;
    table.head.push_back(Html::text(column.second));
    for (std::size_t i = 0; i < tests.size(); ++i) {
      table.rows[i].cells.push_back(Html::text(as_figure(figure(tests[i], column.first))));
    }
  }
  return table.html();
}

}  // namespace

Html validation_section(const Runs& runs) {
  Results results;
  for (const auto& [name, colour, run] : runs) {
    if (!run.validation) continue;
    const std::string step = "step " + as_count(run.validation->step);
    results.push_back({runs.size() > 1 ? fmt::format("{}, {}", name, step) : step, colour,
                       &run.validation->result});
  }
  return section("Validation", flaw_warnings(results) + result_cards(results));
}

Html test_section(const Tests& tests) {
  Results results;
  for (const auto& [name, colour, test] : tests) results.push_back({name, colour, &test.result});
  return section(
      "Tests", flaw_warnings(results) +
                   card("Scores", "Exact, over all examples.", figures_table(tests), Width::full) +
                   result_cards(results));
}

}  // namespace rondo::report
