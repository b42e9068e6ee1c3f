// Replays a log line by line. A line that is damaged changes nothing.
#include <algorithm>

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/cells.hpp"
#include "io/line_reader.hpp"
#include "io/run_files.hpp"
#include "report/read_result.hpp"

namespace rondo::report {
namespace {

// Well above what Rondo writes, and few enough to draw.
constexpr std::size_t kMaxMetrics = 8;
constexpr std::size_t kMaxPhases = 32;
constexpr std::size_t kMaxSettings = 256;
constexpr std::size_t kMaxRanks = 1U << 20U;

void drop_after(Points& points, double step) {
  while (!points.empty() && points.back().x > step) points.pop_back();
}

/// In place of the points from this step on.
void put(Points& points, double step, double value) {
  drop_after(points, step - 1);
  if (!std::isnan(value)) points.push_back({step, value});
}

void put(std::map<std::string, Points>& curves, const std::string& name, double step,
         double value) {
  if (curves.size() < kMaxMetrics || curves.contains(name)) put(curves[name], step, value);
}

double step_of(const Json& json) {
  const double step = amount_of(json);
  require(step == std::floor(step) && step < 1e15);
  return step;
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

class Replay {
 public:
  explicit Replay(const io::Path& path) : file_(io::File::open(path)) {}

  Run finish() && {
    const std::string name = file_.path();
    const std::string head = file_.read_text(0, std::min<std::size_t>(file_.size(), 4));
    io::LineReader lines = lines_from(io::start_of_text(head, name));
    std::size_t damaged = 0;
    std::size_t first_damaged = 0;
    for (std::size_t number = 1; const std::optional<io::Line> line = lines.next(); ++number) {
      // The last line may be one that the run is still writing.
      if (io::is_blank(line->text, ' ') || take(*line) || is_cut_off(*line)) continue;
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

  /// False if the line is damaged, or of an unknown event.
  bool take(const io::Line& line) {
    try {
      const Json json = Json::parse(line.text, nullptr, /*allow_exceptions=*/false);
      if (!json.is_object()) return false;
      const std::string& event = text_of(json.at("event"));
      if (event == "start") require_known_format(json);
      const double step = step_of(json.at("step"));
      const double seconds = amount_of(json.at("seconds"));
      take_event(event, json, step, line.offset);
      run_.step = step;
      command_seconds_ = seconds;
      return true;
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      return false;
    }
  }

  void take_event(const std::string& event, const Json& json, double step, std::size_t offset) {
    if (event == "start") return take_start(json, step);
    if (event == "step") return take_step(json, step);
    if (event == "validation") return take_validation(json, step, offset);
    if (event == "checkpoint") return put(model_steps_, step, step_of(json.at("model_step")));
    if (event == "phases") return take_phases(json);
    require(event == "end");
    take_end(json);
  }

  void require_known_format(const Json& start) const {
    require(text_of(start.at("format")) == io::kRunLogFormat);
    const double version = amount_of(start.at("format_version"));
    if (version <= io::kRunLogVersion) return;
    throw bad_input("{}: has format version {}, and this Rondo reads up to {}; use a later one",
                    file_.path().string(), version, io::kRunLogVersion);
  }

  /// The command goes on from the checkpoint of `step`, so whatever came after that is undone.
  void take_start(const Json& json, double step) {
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
    if (run_.commands++ == 0) run_.began = time;
    run_.settings = std::move(settings);
    run_.ranks = ranks;
    run_.last_step = last_step;
    run_.outcome = run_.reason = "";
  }

  void take_step(const Json& json, double step) {
    const double loss = number_of(json.at("mean_loss"));
    const double rate = number_of(json.at("learning_rate"));
    const double examples = amount_of(json.at("examples"));
    const double throughput = amount_of(json.at("examples_per_second"));
    const Json::object_t& metrics = object_of(json.at("metrics"));
    for (const auto& metric : metrics) number_of(metric.second);

    put(run_.loss, step, loss);
    put(run_.rate, step, rate);
    put(run_.examples, step, examples);
    put(run_.throughput, step, throughput);
    for (const auto& [name, value] : metrics) put(run_.metrics, name, step, number_of(value));
  }

  static Run::Validation validation_of(const Json& json) {
    std::map<std::string, double> other_scores;
    if (json.contains("other_scores")) {
      require(json["other_scores"].size() <= kMaxMetrics);
      for (const auto& [name, value] : object_of(json["other_scores"]))
        other_scores[name] = number_of(value);
    }
    return {step_of(json.at("step")),    number_of(json.at("loss")), text_of(json.at("metric")),
            number_of(json.at("score")), std::move(other_scores),    result_of(json)};
  }

  /// Only one is drawn in full, so the others stay in the file.
  void take_validation(const Json& json, double step, std::size_t offset) {
    const Run::Validation validation = validation_of(json);
    put(run_.validation_loss, step, validation.loss);
    put(run_.scores, validation.metric, step, validation.score);
    for (const auto& [name, score] : validation.other_scores) put(run_.scores, name, step, score);
    put(validation_offsets_, step, static_cast<double>(offset));
  }

  void choose_validation() {
    if (validation_offsets_.empty()) return;
    const double model_step = model_steps_.empty() ? kNone : model_steps_.back().y;
    const auto found = std::ranges::find(validation_offsets_, model_step, &Point::x);
    const Point chosen = found != validation_offsets_.end() ? *found : validation_offsets_.back();
    io::LineReader lines = lines_from(static_cast<std::size_t>(chosen.y));
    run_.validation = validation_of(Json::parse(lines.next().value().text));
  }

  void take_phases(const Json& json) {
    std::map<std::string, std::vector<double>> phases;
    for (const auto& [phase, seconds] : object_of(json.at("phase_seconds"))) {
      const std::size_t ranks = (phases[phase] = list_of(seconds, kMaxRanks, amount_of)).size();
      require(ranks > 0 && ranks == phases.begin()->second.size() && phases.size() <= kMaxPhases);
    }
    command_phases_ = std::move(phases);
  }

  void take_end(const Json& json) {
    const std::string& reason = text_of(json.at("reason"));
    run_.outcome = text_of(json.at("outcome"));
    run_.reason = reason;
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
  std::size_t size_ = file_.size();  // The run may still be adding to it.
  Run run_;
  // By step.
  Points validation_offsets_;
  Points model_steps_;
  // Of the command whose lines are being read.
  double command_seconds_ = 0;
  std::map<std::string, std::vector<double>> command_phases_;
};

}  // namespace

io::Path log_path_of(const io::Path& path) {
  return is_directory(path) ? path / io::kRunLogName : path;
}

Run read_run(const io::Path& path) {
  const io::Path log = log_path_of(path);
  if (is_directory(path) && !exists(log)) {
    throw bad_input("{}: has no {}; {}", path.string(), io::kRunLogName,
                    exists(path / "settings.toml")
                        ? "an earlier release, which wrote none, trained this run; steps that "
                          "`train --resume` adds to it can be reported"
                        : "name the --model-output-dir of a `train`");
  }
  if (exists(log) && !is_regular_file(log)) throw bad_input("{}: is no plain file", log.string());
  return Replay(log).finish();
}

}  // namespace rondo::report
