// The flags for training at several sites.
#include <algorithm>
#include <array>

#include "cli/common_flags.hpp"
#include "core/error.hpp"
#include "sync/codec.hpp"

namespace rondo::cli {

namespace {

std::size_t count_namings(const Command& command) {
  constexpr std::array names{"site-file", "site", "sites"};
  return std::ranges::count_if(names, [&](const char* name) { return command.has(name); });
}

}  // namespace

void add_site_flags(Command& command, train::Options& options) {
  command.path("site-file", options.sites.file,
               "For several sites: a host and its site on each line");
  Flag& own =
      command.text("site", options.sites.own, "Or each host's own site, usually from RONDO_SITE");
  own.is_local = true;
  own.is_stored = false;  // In settings.toml, it would put all ranks at one site.
  command.number("sites", options.sites.count, {1, 1024},
                 "Or, for trials, split the ranks evenly into N sites");

  sync::LinkOptions& link = options.link;
  command.choice("wan", link.is_automatic, {{"manual", false}, {"auto", true}},
                 "auto measures the link between sites, and chooses the next four");
  command.number(
      "sync-every", link.interval, {1, 1'000'000},
      "Sites exchange gradients in every step, or else changes after N steps of their own");
  command.number("sync-overlap", link.overlap, {0, 1'000'000},
                 "The steps that go on while changes travel (unless given: half of --sync-every)");
  command.choice("codec", link.codec, names_in(sync::codecs()),
                 "How numbers cross the link; what it loses is sent later");
  command.number("top-share", link.top_share, {1e-6, 1.0},
                 "topk: the share of the weights, and of the touched rows, to send");
  command.choice("outer-step", link.is_nesterov, {{"average", false}, {"nesterov", true}},
                 "What becomes of the sites' mean change");
  command.number("outer-rate", link.outer_rate, {1e-6, 10.0}, "nesterov: its rate");
  command.number("outer-momentum", link.outer_momentum, {0.0, 0.999}, "nesterov: its momentum");
}

bool names_sites(const Command& command) { return count_namings(command) > 0; }

void settle_site_flags(const Command& command, train::Options& options) {
  sync::LinkOptions& link = options.link;
  if (count_namings(command) > 1) {
    throw bad_input("choose one of --site-file, --site (or RONDO_SITE) and --sites");
  }
  for (const char* name : {"wan", "sync-every", "sync-overlap", "codec", "top-share", "outer-step",
                           "outer-rate", "outer-momentum"}) {
    command.refuse_if(!names_sites(command), name, "without --site-file, --site or --sites");
  }
  for (const char* name : {"sync-every", "sync-overlap", "codec", "top-share"})
    command.refuse_if(link.is_automatic, name, "with --wan auto");
  for (const char* name : {"sync-overlap", "outer-step"})
    command.refuse_if(!link.has_local_steps(), name, "without --sync-every above 1");
  for (const char* name : {"outer-rate", "outer-momentum"})
    command.refuse_if(!link.is_nesterov, name, "without --outer-step nesterov");
  command.refuse_if(!sync::codec_named(link.codec).keeps_largest, "top-share", "with this --codec");
  if (link.overlap > link.interval) throw bad_input("--sync-overlap may not exceed --sync-every");
  if (!command.has("sync-overlap")) link.overlap = link.interval / 2;
}

}  // namespace rondo::cli
