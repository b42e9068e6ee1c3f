#include "nn/objectives/metrics/diagnosis.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

namespace rondo::nn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CalibrationBin, from, to, weight, predicted, observed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FitBin, weight, predicted, observed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassTable::Row, name, actual, predicted, hits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClassTable, type, all_classes, classes, confusion)

void Diagnosis::add_to(io::Json& object) const {
  const auto rounded = [](double rate) { return std::round(rate * 1e6) / 1e6; };
  for (const RocPoint& point : roc) {
    object["roc"]["false_positive_rate"].push_back(rounded(point.false_positive_rate));
    object["roc"]["true_positive_rate"].push_back(rounded(point.true_positive_rate));
  }
  if (!calibration.empty()) object["calibration"] = calibration;
  if (!class_tables.empty()) object["class_tables"] = class_tables;
  if (!fit.empty()) object["fit"] = fit;
  if (!importance.empty()) object["importance"] = importance;
}

}  // namespace rondo::nn
