#include "sync/across_sites.hpp"

#include <cstring>

#include "core/hash.hpp"

namespace rondo::sync {

std::string LinkOptions::describe() const {
  std::string text = fmt::format("--sync-every {}", interval);
  if (interval > 1) text += fmt::format(" --sync-overlap {}", overlap);
  text += " --codec " + codec;
  if (codec_named(codec).keeps_largest) text += fmt::format(" --top-share {}", top_share);
  if (is_automatic) text = "--wan auto";
  if (!is_nesterov) return text;
  return text + fmt::format(" --outer-step nesterov --outer-rate {} --outer-momentum {}",
                            outer_rate, outer_momentum);
}

std::unique_ptr<AcrossSites> AcrossSites::make(const SiteParts& parts, const LinkOptions& options) {
  return options.has_local_steps() ? with_local_steps(parts, options) : in_lockstep(parts, options);
}

AcrossSites::AcrossSites(const SiteParts& parts, LinkOptions options)
    : Synchronizer(comm::Reducer(parts.sites.here, parts.reduce), parts.network, parts.optimizer),
      sites_(parts.sites),
      site_(parts.sites.here.world),
      link_(parts.sites),
      options_(std::move(options)),
      layout_{parts.network.weights().size(), parts.tables} {}

void AcrossSites::post(comm::Message mine, const StepTotals& site_totals) {
  // The totals travel at the start of the site's message, and `collect` takes them off again.
  const auto header = std::as_bytes(std::span(&site_totals, 1));
  if (site_.is_root()) mine.insert(mine.begin(), header.begin(), header.end());
  link_.post(mine);
}

AcrossSites::Exchange AcrossSites::collect(std::size_t steps_taken) {
  std::vector<comm::Message> messages = link_.collect([&] { on_silence_(steps_taken); });
  StepTotals sum;
  for (comm::Message& message : messages) {
    StepTotals totals;
    std::memcpy(&totals, message.data(), sizeof totals);
    message.erase(message.begin(), message.begin() + sizeof totals);
    sum = {sum.loss + totals.loss, sum.stops + totals.stops, sum.seconds + totals.seconds};
  }
  return {std::move(messages), sum};
}

void AcrossSites::barrier(std::size_t steps_taken) {
  post({}, {});
  collect(steps_taken);
}

void AcrossSites::extend_lineage(const Exchange& exchange) {
  for (const comm::Message& message : exchange.messages) lineage_ = hash_bytes(message, lineage_);
}

}  // namespace rondo::sync
