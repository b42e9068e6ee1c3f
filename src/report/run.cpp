// A log is replayed line by line. Each line is checked completely before it changes anything, so a
// damaged one is simply skipped. The JSON may be nested without limit, so nothing here copies or
// dumps a compound value, which would recurse.
#include "report/run.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "io/cells.hpp"
#include "io/json.hpp"
#include "io/line_reader.hpp"
#include "io/run_files.hpp"

namespace rondo::report {
namespace {

using io::Json;

// These limits lie well above what Rondo writes, and keep the page small enough to draw.
constexpr std::size_t kMaxRecordBytes = 8U << 20U;
constexpr std::size_t kMaxRocPoints = 1024;
constexpr std::size_t kMaxRows = 64;
constexpr std::size_t kMaxClassTables = 16;
constexpr std::size_t kMaxMetrics = 512;
constexpr std::size_t kMaxTargets = 64;
constexpr std::size_t kMaxColumns = 1000;
constexpr std::size_t kMaxPhases = 32;
constexpr std::size_t kMaxSettings = 256;
constexpr std::size_t kMaxSites = 1024;
constexpr std::size_t kMaxRanks = 1U << 20U;

// The functions named X_of convert a JSON value, and throw if it has the wrong type or range.

void require(bool is_true) {
  if (!is_true) throw std::invalid_argument("a value is invalid");
}

/// Accepts only numbers whose sums and products stay finite. JSON writes a value that is not finite
/// as null, which gives `kNone`.
double number_of(const Json& json) {
  if (json.is_null()) return kNone;
  require(json.is_number() && std::abs(json.get<double>()) < 1e100);
  return json.get<double>();
}

/// Converts a count, a weight or a time.
double amount_of(const Json& json) {
  require(number_of(json) >= 0);
  return json.get<double>();
}

double share_of(const Json& json) {
  require(amount_of(json) <= 1);
  return json.get<double>();
}

double step_of(const Json& json) {
  const double step = amount_of(json);
  require(step == std::floor(step) && step < 1e15);
  return step;
}

const std::string& text_of(const Json& json) { return json.get_ref<const std::string&>(); }
const auto& object_of(const Json& json) { return json.get_ref<const Json::object_t&>(); }

/// Returns `read(element)` for each element of an array, which may have at most `most`.
template <class Read>
auto list_of(const Json& json, std::size_t most, const Read& read) {
  require(json.is_array() && json.size() <= most);
  std::vector<decltype(read(json))> list;
  for (const Json& element : json) list.push_back(read(element));
  return list;
}

std::map<std::string, double> numbers_of(const Json& json) {
  std::map<std::string, double> numbers;
  for (const auto& [name, value] : object_of(json)) numbers[name] = number_of(value);
  return numbers;
}

Points roc_of(const Json& json) {
  const auto xs = list_of(json.at("false_positive_rate"), kMaxRocPoints, share_of);
  const auto ys = list_of(json.at("true_positive_rate"), kMaxRocPoints, share_of);
  require(xs.size() == ys.size());
  Points points;
  for (std::size_t i = 0; i < xs.size(); ++i) points.push_back({xs[i], ys[i]});
  return points;
}

Result::Bin bin_of(const Json& json) {
  for (const char* edge : {"from", "to"}) share_of(json.at(edge));  // They are checked, not drawn.
  return {amount_of(json.at("weight")), share_of(json.at("predicted")),
          share_of(json.at("observed"))};
}

Result::Bin fit_bin_of(const Json& json) {
  const Result::Bin bin{amount_of(json.at("weight")), number_of(json.at("predicted")),
                        number_of(json.at("observed"))};
  require(!std::isnan(bin.predicted + bin.observed));
  return bin;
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

Result own_result_of(const Json& object) {
  Result result;
  if (object.contains("roc")) result.roc = roc_of(object["roc"]);
  if (object.contains("calibration"))
    result.calibration = list_of(object["calibration"], kMaxRows, bin_of);
  if (object.contains("class_tables"))
    result.class_tables = list_of(object["class_tables"], kMaxClassTables, class_table_of);
  if (object.contains("flaw")) result.flaw = text_of(object["flaw"]);
  if (object.contains("fit")) result.fit = list_of(object["fit"], kMaxRows, fit_bin_of);
  if (object.contains("importance")) result.importance = numbers_of(object["importance"]);
  require(result.importance.size() <= kMaxColumns);
  std::erase_if(result.importance, [](const auto& entry) { return std::isnan(entry.second); });
  for (const auto& [key, value] : object_of(object)) {
    if (value.is_number()) result.figures[key] = number_of(value);
  }
  return result;
}

Result result_of(const Json& object) {
  Result result = own_result_of(object);
  if (!object.contains("targets")) return result;
  require(object["targets"].size() <= kMaxTargets);
  for (const auto& [name, target] : object_of(object["targets"]))
    result.targets.emplace_back(own_result_of(target)).target_name = name;
  return result;
}

Run::Validation validation_of(const Json& json) {
  Run::Validation validation{step_of(json.at("step")),
                             number_of(json.at("loss")),
                             text_of(json.at("metric")),
                             number_of(json.at("score")),
                             {},
                             result_of(json)};
  if (json.contains("other_scores")) validation.other_scores = numbers_of(json["other_scores"]);
  require(validation.other_scores.size() <= kMaxMetrics);
  return validation;
}

PhaseSeconds phases_of(const Json& json) {
  PhaseSeconds phases;
  for (const auto& [phase, seconds] : object_of(json)) {
    const std::size_t ranks = (phases[phase] = list_of(seconds, kMaxRanks, amount_of)).size();
    require(ranks > 0 && ranks == phases.begin()->second.size() && phases.size() <= kMaxPhases);
  }
  return phases;
}

Run::Rounds rounds_of(const Json& json) {
  const auto name_of = [](const Json& name) { return text_of(name); };
  return {step_of(json.at("first")),
          step_of(json.at("last")),
          step_of(json.at("step")),
          list_of(json.at("sites"), kMaxSites, name_of),
          list_of(json.at("absent"), kMaxSites, name_of),
          amount_of(json.at("sent_bytes")),
          amount_of(json.at("received_bytes"))};
}

std::string setting_of(const Json& value) {
  const auto show = [](const Json& one) {
    require(one.is_primitive());
    return one.is_string() ? text_of(one) : one.dump();
  };
  if (!value.is_array()) return show(value);
  return fmt::to_string(fmt::join(list_of(value, value.size(), show), ", "));
}

std::map<std::string, std::string> settings_of(const Json& start) {
  std::map<std::string, std::string> settings{{"version", text_of(start.at("version"))}};
  for (const auto& [key, prefix] : {std::pair{"settings", "--"}, {"layout", ""}, {"inputs", ""}}) {
    require(start.at(key).size() <= kMaxSettings);
    for (const auto& [name, value] : object_of(start[key]))
      settings[prefix + name] = setting_of(value);
  }
  return settings;
}

void drop_after(Points& points, double step) {
  while (!points.empty() && points.back().x > step) points.pop_back();
}

/// Adds a point to a curve, in place of any points from this step on.
void put(Points& points, double step, double value) {
  drop_after(points, step - 1);
  if (!std::isnan(value)) points.push_back({step, value});
}

void put(std::map<std::string, Points>& curves, const std::string& name, double step,
         double value) {
  if (curves.size() < kMaxMetrics || curves.contains(name)) put(curves[name], step, value);
}

/// Refuses a pipe or a device before opening it, which could block.
io::File open_regular_file(const io::Path& path) {
  if (exists(path) && !is_regular_file(path))
    throw bad_input("{}: is not a regular file", path.string());
  return io::File::open(path);
}

/// Builds a `Run` by applying the events of its log in order.
class Replay {
 public:
  explicit Replay(const io::Path& path) : file_(open_regular_file(path)) {}

  Run finish() && {
    const std::string name = file_.path();
    io::LineReader lines = lines_from(io::start_of_text(file_.read_head(4), name));
    std::size_t damaged = 0;
    std::size_t first_damaged = 0;
    for (std::size_t number = 1; const std::optional<io::Line> line = lines.next(); ++number) {
      // The last line may be one that the run is still writing.
      if (io::is_blank(line->text, ' ') || apply(*line) || is_cut_off(*line)) continue;
      if (damaged++ == 0) first_damaged = number;
    }
    if (run_.commands == 0) throw bad_input("{}: is not the log of a run of Rondo's", name);
    if (damaged > 0) {
      run_.warning = fmt::format("{}:{}: left out {}", name, first_damaged,
                                 count_of(damaged, "unreadable line"));
    }
    end_command();
    choose_validation();
    return std::move(run_);
  }

 private:
  io::LineReader lines_from(std::size_t offset) const {
    return {file_, {offset, size_}, {offset, size_}, kMaxRecordBytes};
  }
  bool is_cut_off(const io::Line& line) const { return line.offset + line.text.size() == size_; }

  /// Returns false if the line is damaged or has an unknown event.
  bool apply(const io::Line& line) try {
    const Json json = Json::parse(line.text, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object()) return false;
    const std::string& event = text_of(json.at("event"));
    if (event == "start") require_known_format(json);
    const double step = step_of(json.at("step"));
    const double seconds = amount_of(json.at("seconds"));
    if (event == "start") {
      start_command(json, step);
    } else if (event == "step") {
      add_step(json, step);
    } else if (event == "validation") {
      add_validation(validation_of(json), line.offset);
    } else if (event == "checkpoint") {
      put(model_steps_, step, step_of(json.at("model_step")));
    } else if (event == "rounds") {
      run_.rounds.push_back(rounds_of(json));
    } else if (event == "phases") {
      command_phases_ = phases_of(json.at("phase_seconds"));
    } else {
      require(event == "end");
      std::tie(run_.outcome, run_.reason) =
          std::tie(text_of(json.at("outcome")), text_of(json.at("reason")));
    }
    run_.step = step;
    command_seconds_ = seconds;
    return true;
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    return false;
  }

  void require_known_format(const Json& start) const {
    require(text_of(start.at("format")) == io::kRunLogFormat);
    const double version = amount_of(start.at("format_version"));
    if (version <= io::kRunLogVersion) return;
    throw bad_input("{}: has format version {}, and this Rondo reads up to {}; use a later one",
                    file_.path().string(), version, io::kRunLogVersion);
  }

  /// A command continues from the checkpoint of `step`, so whatever came after that is undone.
  void start_command(const Json& json, double step) {
    auto settings = settings_of(json);
    const std::string& time = text_of(json.at("time"));
    const double ranks = amount_of(json.at("layout").at("ranks"));
    const double last_step = amount_of(json.at("last_step"));

    end_command();
    if (step == 0) run_ = {};
    for (Points* points : {&run_.loss, &run_.rate, &run_.examples, &run_.throughput,
                           &run_.validation_loss, &validation_offsets_, &model_steps_}) {
      drop_after(*points, step);
    }
    for (auto& metric : run_.metrics) drop_after(metric.second, step);
    for (auto& score : run_.scores) drop_after(score.second, step);
    std::erase_if(run_.rounds, [&](const Run::Rounds& rounds) { return rounds.step > step; });
    if (run_.commands++ == 0) run_.began = time;
    run_.settings = std::move(settings);
    run_.ranks = ranks;
    run_.last_step = last_step;
    run_.outcome = run_.reason = "";
  }

  void add_step(const Json& json, double step) {
    const double loss = number_of(json.at("mean_loss"));
    const double rate = number_of(json.at("learning_rate"));
    const double examples = amount_of(json.at("examples"));
    const double throughput = amount_of(json.at("examples_per_second"));
    const std::map<std::string, double> metrics = numbers_of(json.at("metrics"));

    put(run_.loss, step, loss);
    put(run_.rate, step, rate);
    put(run_.examples, step, examples);
    put(run_.throughput, step, throughput);
    for (const auto& [name, value] : metrics) put(run_.metrics, name, step, value);
  }

  /// Only one validation is drawn in full, so this keeps the line's offset instead of its curves.
  void add_validation(const Run::Validation& validation, std::size_t offset) {
    const double step = validation.step;
    put(run_.validation_loss, step, validation.loss);
    put(run_.scores, validation.metric, step, validation.score);
    for (const auto& [name, score] : validation.other_scores) put(run_.scores, name, step, score);
    put(validation_offsets_, step, static_cast<double>(offset));
  }

  /// Reads the line of the validation that the page draws once more, now that it is known.
  void choose_validation() {
    if (validation_offsets_.empty()) return;
    const double model_step = model_steps_.empty() ? kNone : model_steps_.back().y;
    const auto found = std::ranges::find(validation_offsets_, model_step, &Point::x);
    const Point chosen = found != validation_offsets_.end() ? *found : validation_offsets_.back();
    io::LineReader lines = lines_from(static_cast<std::size_t>(chosen.y));
    run_.validation = validation_of(Json::parse(lines.next().value().text));
  }

  /// Adds the command's times to the run's.
  void end_command() {
    run_.seconds += std::exchange(command_seconds_, 0);
    if (command_phases_.empty()) return;
    auto& totals = run_.phase_seconds;
    const std::size_t ranks = command_phases_.begin()->second.size();
    if (!totals.empty() && (totals.begin()->second.size() != ranks || totals.size() > kMaxPhases)) {
      totals.clear();
    }
    for (const auto& [phase, seconds] : std::exchange(command_phases_, {})) {
      std::vector<double>& sums = totals.try_emplace(phase, ranks).first->second;
      std::ranges::transform(sums, seconds, sums.begin(), std::plus());
    }
  }

  io::File file_;
  std::size_t size_ = file_.size();  // This is fixed now, because the run may still be appending.
  Run run_;
  // In these two, x is the step. y is an offset in the file, and the step of the best checkpoint.
  Points validation_offsets_;
  Points model_steps_;
  // These belong to the command whose lines are being read.
  double command_seconds_ = 0;
  PhaseSeconds command_phases_;
};

}  // namespace

Run read_run(const io::Path& path) {
  const io::Path log = is_directory(path) ? path / io::kRunLogName : path;
  if (is_directory(path) && !exists(log)) {
    throw bad_input("{}: has no {}; {}", path.string(), io::kRunLogName,
                    exists(path / io::kSettingsName)
                        ? "an earlier release, which wrote none, trained this run; steps that "
                          "`train --resume` adds to it can be reported"
                        : "name the --model-output-dir of a `train`");
  }
  return Replay(log).finish();
}

Test read_test(const io::Path& path) {
  const std::string text = open_regular_file(path).read_head(kMaxRecordBytes);
  try {
    const Json json = Json::parse(text);
    return {"", text_of(json.at("model")), text_of(json.at("data")), result_of(json)};
  } catch (const std::exception&) {
    throw bad_input("{}: is not what `test --summary` of this release writes", path.string());
  }
}

}  // namespace rondo::report
