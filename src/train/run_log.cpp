#include "train/run_log.hpp"

#include <cmath>
#include <ctime>
#include <utility>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/version.hpp"
#include "io/run_files.hpp"

namespace rondo::train {
namespace {

double round_to_microseconds(double seconds) { return std::round(seconds * 1e6) / 1e6; }

/// Converts the flags' values from TOML, which for numbers, lists and nearly all text is valid
/// JSON.
io::Json flags_as_json(const Settings& flags) {
  io::Json json = io::Json::object();
  for (const auto& [name, text] : flags) {
    json[name] = io::Json::accept(text) ? io::Json::parse(text) : io::Json(text);
  }
  return json;
}

}  // namespace

RunLog::RunLog(const RunParts& parts, const io::Path& path, const Progress& progress,
               const PhaseTimer& timer, std::size_t last_step)
    : comm_(parts.sites.job.world),
      progress_(progress),
      timer_(timer),
      interval_{timer.total()},
      site_names_(parts.sites.names) {
  const auto threads = comm::sum<std::uint64_t>(comm_, thread_count());
  if (!comm_.is_root()) return;
  open(path);
  append("start", {{"format", io::kRunLogFormat},
                   {"format_version", io::kRunLogVersion},
                   {"time", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
                   {"version", version()},
                   {"steps_per_pass", parts.task.steps_per_pass()},
                   {"last_step", last_step},
                   {"layout",
                    {{"sites", parts.sites.count()},
                     {"hosts", parts.sites.job.hosts},
                     {"ranks", comm_.size()},
                     {"threads", threads}}},
                   {"settings", flags_as_json(parts.saved_options)},
                   {"inputs", parts.task.fixed_settings()}});
}

void RunLog::count_step(std::size_t examples) {
  interval_.examples += examples;
  interval_.loss += progress_.loss * static_cast<double>(examples);
}

void RunLog::add_step(double rate, const std::map<std::string, double>& metrics) {
  const Interval past = std::exchange(interval_, {timer_.total()});
  if (!file_) return;
  const auto examples = static_cast<double>(past.examples);
  append("step", {{"loss", progress_.loss},
                  {"mean_loss", past.loss / examples},
                  {"metrics", metrics},
                  {"learning_rate", rate},
                  {"examples", past.examples},
                  {"examples_per_second", examples / (interval_.began_at - past.began_at)}});
}

void RunLog::add_validation(const nn::Evaluation& result, bool is_best) {
  if (!file_) return;
  io::Json fields{{"loss", result.loss},
                  {"metric", result.metric},
                  {"score", result.scores.at(result.metric)},
                  {"is_best", is_best}};
  for (const std::string& key : result.logged) {
    if (key != result.metric) fields["other_scores"][key] = result.scores.at(key);
  }
  if (!result.flaw.empty()) fields["flaw"] = result.flaw;
  result.diagnosis.add_to(fields);
  for (const nn::Evaluation& target : result.targets)
    target.add_to(fields["targets"][target.target_name]);
  append("validation", fields);
}

void RunLog::add_checkpoint() { append("checkpoint", {{"model_step", progress_.model_step}}); }

void RunLog::add_rounds(std::span<const sync::RoundRecord> rounds) {
  for (const sync::RoundRecord& round : rounds) {
    if (rounds_ && rounds_->sum.members != round.members) write_rounds();
    if (!rounds_) rounds_ = {round.number, {.members = round.members}};
    rounds_->sum.number = round.number;
    rounds_->sum.sent_bytes += round.sent_bytes;
    rounds_->sum.received_bytes += round.received_bytes;
  }
}

void RunLog::write_rounds() {
  if (!rounds_) return;
  const auto [first, sum] = std::exchange(rounds_, std::nullopt).value();
  std::vector<std::string> present;
  std::vector<std::string> absent;
  for (std::uint32_t site = 0; site < site_names_.size(); ++site)
    (std::ranges::count(sum.members, site) > 0 ? present : absent).push_back(site_names_[site]);
  append("rounds", {{"first", first},
                    {"last", sum.number},
                    {"sites", present},
                    {"absent", absent},
                    {"sent_bytes", sum.sent_bytes},
                    {"received_bytes", sum.received_bytes}});
}

void RunLog::add_phases() {
  // The times are matched by the phase's name, since a rank need not have entered every phase.
  std::map<std::string, std::vector<double>> by_rank;
  std::size_t rank = 0;
  comm::stream_to_root(comm_, io::Json(timer_.totals()).dump(), [&](std::string_view text) {
    for (const auto& [phase, seconds] : io::Json::parse(text).get<PhaseTimer::Totals>()) {
      by_rank.try_emplace(phase, comm_.size()).first->second[rank] = round_to_microseconds(seconds);
    }
    ++rank;
  });
  append("phases", {{"phase_seconds", by_rank}});
}

void RunLog::add_end(std::string_view outcome, std::string_view reason) {
  append("end", {{"outcome", outcome}, {"reason", reason}});
}

void RunLog::open(const io::Path& path) {
  try {
    const io::File& file = file_.emplace(io::File::open_or_create(path));
    is_last_line_partial_ = file.size() > 0 && file.read_text(file.size() - 1, 1) != "\n";
  } catch (const std::exception& error) {
    warn_once(error);
  }
}

void RunLog::append(std::string_view event, const io::Json& fields) {
  write_rounds();
  if (!file_) return;
  // The keys that every line has come first, for those who read it by eye.
  const std::string rest = fields.dump(-1, ' ', false, io::Json::error_handler_t::replace);
  const std::string line = fmt::format(R"({}{{"event":"{}","step":{},"seconds":{:.3f},{})"
                                       "\n",
                                       is_last_line_partial_ ? "\n" : "", event, progress_.step,
                                       watch_.seconds(), std::string_view(rest).substr(1));
  try {
    is_last_line_partial_ = true;
    file_->write(file_->size(), std::as_bytes(std::span(line)));
    is_last_line_partial_ = false;
  } catch (const std::exception& error) {
    warn_once(error);
  }
}

void RunLog::warn_once(const std::exception& error) {
  if (std::exchange(has_warned_, true)) return;
  log::warning("{}; training goes on, but its report will have gaps", error.what());
}

}  // namespace rondo::train
