// The sections of the page that show how good the models are: ROC and calibration curves for
// clicks, and confusion matrices and per-class scores for graphs.
#pragma once

#include "report/html.hpp"
#include "report/run.hpp"

namespace rondo::report {

// Each section is empty if there is nothing to show in it.
Html validation_section(const std::vector<Run>& runs);
Html test_section(const std::vector<Test>& tests);

}  // namespace rondo::report
