// The parts of the page, in its order. Each is empty if there is nothing to show in it.
#pragma once

#include "report/html.hpp"
#include "report/run.hpp"

namespace rondo::report {

/// A run or a test, as it appears throughout the page.
template <class Data>
struct Named {
  std::string name;
  std::string colour;
  Data data;
};
using Runs = std::vector<Named<Run>>;
using Tests = std::vector<Named<Test>>;

Html overview(const Runs& runs);
Html curves_section(const Runs& runs);
Html validation_section(const Runs& runs);
Html test_section(const Tests& tests);
Html phases_section(const Runs& runs);
Html settings_section(const Runs& runs);

/// "auc" as "AUC".
std::string title_of_metric(const std::string& key);

}  // namespace rondo::report
