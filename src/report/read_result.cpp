#include "report/read_result.hpp"

#include "core/error.hpp"

namespace rondo::report {
namespace {

// Well above what Rondo writes, and few enough to draw.
constexpr std::size_t kMaxRocPoints = 1024;
constexpr std::size_t kMaxRows = 64;
constexpr std::size_t kMaxClassTables = 16;

Points roc_of(const Json& json) {
  const auto xs = list_of(json.at("false_positive_rate"), kMaxRocPoints, share_of);
  const auto ys = list_of(json.at("true_positive_rate"), kMaxRocPoints, share_of);
  require(xs.size() == ys.size());
  Points points;
  for (std::size_t i = 0; i < xs.size(); ++i) points.push_back({xs[i], ys[i]});
  return points;
}

Result::Bin bin_of(const Json& json) {
  return {share_of(json.at("from")), share_of(json.at("to")), amount_of(json.at("weight")),
          share_of(json.at("predicted")), share_of(json.at("observed"))};
}

Result::Class class_of(const Json& json) {
  Result::Class row{text_of(json.at("name")), amount_of(json.at("actual")),
                    amount_of(json.at("predicted")), amount_of(json.at("hits"))};
  require(row.hits <= row.actual && row.hits <= row.predicted);
  return row;
}

Result::ClassTable class_table_of(const Json& json) {
  const auto row_of = [](const Json& row) { return list_of(row, kMaxRows, amount_of); };
  Result::ClassTable table{text_of(json.at("type")), amount_of(json.at("all_classes")),
                           list_of(json.at("classes"), kMaxRows, class_of),
                           list_of(json.at("confusion"), kMaxRows, row_of)};
  const std::size_t side = table.confusion.size();
  require(side == 0 || side == table.classes.size() || side == table.classes.size() + 1);
  for (const std::vector<double>& row : table.confusion) require(row.size() == side);
  return table;
}

}  // namespace

Result result_of(const Json& object) {
  Result result;
  if (object.contains("roc")) result.roc = roc_of(object["roc"]);
  if (object.contains("calibration")) {
    result.calibration = list_of(object["calibration"], kMaxRows, bin_of);
  }
  if (object.contains("class_tables")) {
    result.class_tables = list_of(object["class_tables"], kMaxClassTables, class_table_of);
  }
  if (object.contains("flaw")) result.flaw = text_of(object["flaw"]);
  return result;
}

Test read_test(const io::Path& path) {
  if (exists(path) && !is_regular_file(path))
    throw bad_input("{}: is no plain file", path.string());
  const io::File file = io::File::open(path);
  const std::string text = file.read_text(0, std::min<std::size_t>(file.size(), kMaxRecordBytes));
  try {
    const Json json = Json::parse(text);
    Test test{text_of(json.at("model")), text_of(json.at("data")), {}, result_of(json)};
    for (const auto& [key, value] : object_of(json)) {
      if (value.is_number()) test.figures[key] = number_of(value);
    }
    return test;
  } catch (const std::exception&) {
    throw bad_input("{}: is not what `test --summary` of this release writes", path.string());
  }
}

}  // namespace rondo::report
