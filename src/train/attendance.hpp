// Follows which sites take part in the rounds between sites, and tells the user and the run's log.
#pragma once

#include <set>

#include "train/job.hpp"
#include "train/run_log.hpp"

namespace rondo::train {

/// With a single site, it does nothing.
class Attendance : RunParts {
 public:
  Attendance(const RunParts& parts, RunLog& run_log) : RunParts(parts), run_log_(run_log) {}

  /// Logs the rounds that have ended, and says when a site has gone or come back.
  void note_rounds();
  void note_missed_step() { ++missed_steps_; }
  void note_checkpoint() { unsaved_bytes_ = 0; }

  std::size_t missed_steps() const { return missed_steps_; }
  /// Collective over the job. Returns whether the hub keeps so many bytes of rounds since this
  /// site's checkpoint that the site should save another.
  bool is_checkpoint_due() const;
  /// Collective over the job. Adds the traffic to the summary, and warns of what absences have
  /// cost.
  void finish(Summary& summary) const;

 private:
  RunLog& run_log_;
  std::set<std::uint32_t> absent_;  // These sites were absent from the latest round.
  std::size_t missed_steps_ = 0;
  std::uint64_t unsaved_bytes_ = 0;
};

}  // namespace rondo::train
