#include <cstring>

#include <fmt/format.h>

#include "core/hash.hpp"
#include "sync/sites/methods.hpp"

namespace rondo::sync {

std::string LinkOptions::describe() const {
  std::string text = is_automatic ? "--wan auto" : fmt::format("--sync-every {}", interval);
  if (!is_automatic && interval > 1) text += fmt::format(" --sync-overlap {}", overlap);
  if (!is_automatic) text += " --codec " + codec;
  if (!is_automatic && codec_named(codec).keeps_largest)
    text += fmt::format(" --top-share {}", top_share);
  if (!is_nesterov) return text;
  return text + fmt::format(" --outer-step nesterov --outer-rate {} --outer-momentum {}",
                            outer_rate, outer_momentum);
}

std::unique_ptr<AcrossSites> AcrossSites::make(const SiteParts& parts, const LinkOptions& options) {
  return options.has_local_steps() ? with_local_steps(parts, options) : in_lockstep(parts, options);
}

AcrossSites::AcrossSites(const SiteParts& parts)
    : Synchronizer(comm::Reducer(parts.sites.here, parts.reduce), parts.network, parts.optimizer),
      sites_(parts.sites),
      link_(parts.sites) {}

void AcrossSites::post(const comm::Message& mine, const StepTotals& site_totals) {
  const auto head = std::as_bytes(std::span(&site_totals, sites_.here.world.is_root() ? 1 : 0));
  comm::Message message(head.size() + mine.size());
  std::ranges::copy(mine, std::ranges::copy(head, message.begin()).out);
  link_.post(message);
}

AcrossSites::Delivery AcrossSites::collect(std::size_t steps_taken) {
  Delivery delivery{link_.collect([&] { rescue(steps_taken); }), {}};
  for (comm::Message& message : delivery.messages) {
    StepTotals totals;
    std::memcpy(&totals, message.data(), sizeof totals);
    message.erase(message.begin(), message.begin() + sizeof totals);
    delivery.totals = {delivery.totals.loss + totals.loss, delivery.totals.stops + totals.stops,
                       delivery.totals.seconds + totals.seconds};
  }
  return delivery;
}

void AcrossSites::meet(std::size_t steps_taken) {
  post({}, {});
  collect(steps_taken);
}

void AcrossSites::rescue(std::size_t steps_taken) const {
  if (rescue_) rescue_(steps_taken);
}

void AcrossSites::extend_lineage(std::span<const comm::Message> messages) {
  for (const comm::Message& message : messages) lineage_ = hash_bytes(message, lineage_);
}

}  // namespace rondo::sync
