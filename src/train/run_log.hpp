// A run's log for programs: one JSON object a line (docs/report.md).
#pragma once

#include <optional>
#include <string_view>

#include "train/job.hpp"
#include "train/progress.hpp"

namespace rondo::train {

/// Every rank makes the same calls, and rank 0 writes. A line that cannot be written is lost with a
/// warning, and the run goes on. Only the functions that say so communicate.
class RunLog {
 public:
  /// Collective. Appends the start of this command, which is to end at `last_step`. Later lines
  /// take their step from `progress`.
  RunLog(const RunParts& parts, const io::Path& path, const Progress& progress,
         const PhaseTimer& timer, std::size_t last_step);

  /// After every step. It writes nothing.
  void count_step(std::size_t examples);
  /// The latest step, with means over those since the last such line.
  void add_step(double rate, const std::map<std::string, double>& metrics);
  void add_validation(const nn::Evaluation& result, bool is_best);
  void add_checkpoint();
  /// Collective, over all sites. Each rank's time in this command so far.
  void add_phases();
  /// `outcome` is "finished", "stopped" or "failed".
  void add_end(std::string_view outcome, std::string_view reason);

 private:
  /// The steps since the last line of one.
  struct Interval {
    double began_at = 0;  // By the phase timer, which stands still for validation and checkpoints.
    std::size_t examples = 0;
    double loss = 0;  // Summed over the examples.
  };

  void open(const io::Path& path);
  void append(std::string_view event, const io::Json& fields);
  void warn_once(const std::exception& fault);

  const comm::Communicator& comm_;
  const Progress& progress_;
  const PhaseTimer& timer_;
  Stopwatch watch_;
  Interval interval_;
  std::optional<io::File> file_;
  bool is_inside_line_ = false;  // A kill or a full disk has cut the last one short.
  bool has_warned_ = false;
};

}  // namespace rondo::train
