// Writes a run's machine-readable log as JSON Lines, from which `rondo report` draws its charts.
// docs/report.md describes the events.
#pragma once

#include <optional>
#include <string_view>

#include "train/job.hpp"
#include "train/progress.hpp"

namespace rondo::train {

/// Every rank makes the same calls, and rank 0 writes. If a line cannot be written, the run goes on
/// with a warning. Only the functions that are marked as collective communicate.
class RunLog {
 public:
  /// Collective. Appends the start of this command, which is to end at `last_step`. Later lines
  /// take their step from `progress`.
  RunLog(const RunParts& parts, const io::Path& path, const Progress& progress,
         const PhaseTimer& timer, std::size_t last_step);

  /// Adds the latest step to the running means. Call it after every step; it writes nothing.
  void count_step(std::size_t examples);
  /// Logs the latest step, with the mean loss and throughput since the last call.
  void add_step(double rate, const std::map<std::string, double>& metrics);
  void add_validation(const nn::Evaluation& result, bool is_best);
  void add_checkpoint();
  /// Logs rounds between sites. Consecutive ones with the same members share a line, which is
  /// written with the next line of another kind.
  void add_rounds(std::span<const sync::RoundRecord> rounds);
  /// Collective over all sites. Logs each rank's time by phase in this command so far.
  void add_phases();
  /// Logs the end of the command. `outcome` is "finished", "stopped" or "failed".
  void add_end(std::string_view outcome, std::string_view reason);

 private:
  /// Totals over the steps since the last `add_step`.
  struct Interval {
    // This is the phase timer's total, which excludes validation and checkpoints.
    double began_at = 0;
    std::size_t examples = 0;
    double loss = 0;  // It is summed over the examples.
  };

  /// Holds consecutive rounds that are still to be written.
  struct Rounds {
    std::size_t first = 0;
    sync::RoundRecord sum;  // It has the number of the last one.
  };

  void write_rounds();
  void open(const io::Path& path);
  void append(std::string_view event, const io::Json& fields);
  void warn_once(const std::exception& error);

  const comm::Communicator& comm_;
  const Progress& progress_;
  const PhaseTimer& timer_;
  Stopwatch watch_;
  Interval interval_;
  std::span<const std::string> site_names_;
  std::optional<Rounds> rounds_;
  std::optional<io::File> file_;
  bool is_last_line_partial_ = false;  // Whether a kill or a full disk has cut the last line short.
  bool has_warned_ = false;
};

}  // namespace rondo::train
