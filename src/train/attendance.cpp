#include "train/attendance.hpp"

#include "comm/collectives.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace rondo::train {

void Attendance::note_rounds() {
  if (across == nullptr) return;
  const std::vector<sync::RoundRecord> rounds = across->link().take_records();
  run_log_.add_rounds(rounds);
  for (const sync::RoundRecord& round : rounds) {
    unsaved_bytes_ += round.sent_bytes + round.received_bytes;
    for (std::uint32_t site = 0; site < sites.count(); ++site) {
      if (std::ranges::count(round.members, site) > 0) {
        if (absent_.erase(site) > 0)
          log::info("site {} is back in round {}", sites.names[site], round.number);
      } else if (absent_.insert(site).second) {
        log::info("site {} is absent from round {}", sites.names[site], round.number);
      }
    }
  }
}

bool Attendance::is_checkpoint_due() const {
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30U;
  return sites.are_separate_jobs && comm::broadcast(sites.job.world, unsaved_bytes_ >= most_bytes);
}

void Attendance::finish(Summary& summary) const {
  const sync::Link::Traffic traffic =
      across != nullptr ? across->link().traffic() : sync::Link::Traffic();
  // Within a job, what one site receives is what another has sent.
  summary.counts["inter_site_bytes"] =
      comm::sum(sites.job.world, traffic.sent + (sites.are_separate_jobs ? traffic.received : 0));
  if (sites.are_separate_jobs) summary.counts["missed_steps"] = missed_steps_;
  if (missed_steps_ > 0) {
    log::warning(
        "the other sites took {} while this one was away, without its examples of those steps",
        count_of(missed_steps_, "step"));
  }
  for (const std::uint32_t site : absent_) {
    if (site == sites.index) continue;
    log::warning(
        "site {} was absent from the last round, so the model lacks its latest examples; it gets "
        "the "
        "model when it resumes, if the hub still runs",
        sites.names[site]);
  }
}

}  // namespace rondo::train
