#include "sync/across_sites.hpp"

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
      link_(parts.link),
      shares_(parts.shares),
      options_(std::move(options)),
      layout_{parts.network.weights().size(), parts.tables} {}

RoundKind AcrossSites::round_of(std::string purpose, std::size_t steps_taken,
                                const Codec& codec) const {
  return {std::move(purpose),
          steps_taken,
          layout_.parts(),
          std::string(codec.name),
          options_.top_share,
          /*averages=*/options_.has_local_steps(),
          /*compresses=*/sites_.are_separate_jobs};
}

void AcrossSites::post(RoundKind kind, Bytes updates, Figures figures) {
  kind.needs_all |= waits_for_all_;
  link_.post({std::move(kind), shares_[sites_.index], std::move(figures), std::move(updates)});
}

Delivery AcrossSites::collect(std::size_t steps_taken) {
  return link_.collect([&] { on_silence_(steps_taken); });
}

Outcome AcrossSites::combine(const RoundKind& kind, Figures mine) {
  post(kind, {}, std::move(mine));
  return collect(kind.step).outcome;
}

Figures AcrossSites::figures_of(const StepTotals& site_totals) {
  return {.sums = {{"loss", site_totals.loss},
                   {"stops", site_totals.stops},
                   {"seconds", site_totals.seconds}}};
}

StepTotals AcrossSites::totals_after(const Outcome& outcome, const StepTotals& site_totals) const {
  // An exchange from a checkpoint has no figures, since those of an earlier command do not count.
  std::map<std::string, double> sums = outcome.figures.sums;
  const double loss = sums["loss"] / outcome.share;
  if (sites_.are_separate_jobs) return {loss, site_totals.stops, site_totals.seconds};
  return {loss, sums["stops"], sums["seconds"]};
}

void AcrossSites::extend_lineage(const Outcome& outcome) {
  lineage_ = hash_bytes(outcome.updates, lineage_);
}

void AcrossSites::add_statistics(Figures& figures) const {
  for (const nn::Parameter* parameter : network_.parameters()) {
    if (parameter->is_statistic)
      figures.mean_values.insert(figures.mean_values.end(), parameter->master.begin(),
                                 parameter->master.end());
  }
}

void AcrossSites::take_statistics(const Figures& figures) const {
  std::span<const double> rest = figures.mean_values;
  for (const nn::Parameter* parameter : network_.parameters()) {
    if (!parameter->is_statistic) continue;
    wire::require_well_formed(rest.size() >= parameter->master.size());
    std::ranges::copy(rest.first(parameter->master.size()), parameter->master.begin());
    rest = rest.subspan(parameter->master.size());
  }
  network_.round_weights();
}

}  // namespace rondo::sync
