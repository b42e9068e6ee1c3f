#include "train/site_names.hpp"

#include <map>

#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "io/text_table.hpp"
#include "sync/hub/protocol.hpp"

namespace rondo::train {
namespace {

/// Returns each host's site. The host names are in lower case, because their case does not matter.
std::map<std::string, std::string> read_site_file(const io::Path& path) {
  io::TextTable table(path);
  if (table.width() != 2)
    throw bad_input(
        "{}: expected a host and its site on each line, but found {}; quote a name that has "
        "spaces, and give a comment its own line",
        table.name(), count_of(table.width(), "cell"));
  std::size_t host = 0;
  const std::vector<std::string> head = table.peek();
  if (std::ranges::any_of(head, [](const std::string& cell) { return to_lower(cell) == "site"; })) {
    host = to_lower(head.front()) == "site" ? 1 : 0;
    table.skip_header();
  }
  std::map<std::string, std::string> sites;
  while (table.next()) {
    const std::string name = to_lower(table.cells()[host]);
    const std::string site(table.cells()[1 - host]);
    if (name.empty() || site.empty() || site.find('\0') != std::string::npos)
      throw table.error("expected a host and its site");
    if (site.starts_with("slots="))
      throw table.error("this is a line of an MPI hostfile, not a host and its site");
    if (name.ends_with(':')) throw table.error("leave out the colon after the host");
    if (to_lower(sites.emplace(name, site).first->second) != to_lower(site))
      throw table.error("host {} is at two sites", quote(name));
  }
  return sites;
}

/// Collective. Returns the site that the file gives for this rank's host.
std::string look_up_site(const comm::Communicator& world, const io::Path& path) {
  const std::vector<std::string> hosts = comm::host_names(world);
  std::string lines;
  comm::on_root(world, [&] {
    const std::map<std::string, std::string> sites = read_site_file(path);
    for (const std::string& host : hosts) {
      // The domain may be missing from the host's own name, or from the name in the file.
      const std::string name = to_lower(host);
      auto found = sites.find(name);
      if (found == sites.end()) found = sites.find(name.substr(0, name.find('.')));
      const auto is_in_domain = [&](const auto& entry) {
        return entry.first.starts_with(name + '.');
      };
      if (found == sites.end() && std::ranges::count_if(sites, is_in_domain) == 1)
        found = std::ranges::find_if(sites, is_in_domain);
      if (found == sites.end())
        throw bad_input("{}: names no site for host {}", path.string(), quote(host));
      lines += found->second + '\n';
    }
  });
  comm::broadcast_all(world, lines);
  return std::string(split_at(lines, "\n").at(world.rank()));
}

void check_and_log(const comm::Sites& sites) {
  for (std::size_t site = 0; site < sites.count(); ++site) {
    for (const std::string& earlier : std::span(sites.names).first(site)) {
      if (to_lower(earlier) == to_lower(sites.names[site]))
        throw bad_input("sites {} and {} differ only in letter case", quote(earlier),
                        quote(sites.names[site]));
    }
    const bool is_numbered = sites.names[site] == std::to_string(site);
    log::info("site {}{}: {}", site, is_numbered ? "" : ", " + quote(sites.names[site]),
              count_of(sites.ranks[site], "rank"));
  }
}

}  // namespace

comm::Sites find_sites(const comm::Cluster& cluster, const SiteNames& names) {
  const comm::Communicator& world = cluster.world;
  if (!names.hub.empty()) {
    comm::require_same(world, world, hash_text(names.own), [&] {
      return bad_input("with --hub, a job is one site, but rank {} has another --site than rank 0",
                       world.rank());
    });
    comm::Sites sites = comm::Sites::one(cluster);
    sites.are_separate_jobs = true;
    return sites;
  }
  const auto ranks = static_cast<std::size_t>(world.size());
  if (names.count > ranks)
    throw bad_input("--sites {} needs as many ranks, and the job has {}", names.count, ranks);
  std::string name = names.own;
  if (names.count > 0) name = std::to_string(Range{0, ranks}.part_of(world.rank(), names.count));
  if (!names.file.empty()) name = look_up_site(world, names.file);
  if (!comm::max(world, !name.empty())) return comm::Sites::one(cluster);
  comm::together(world, [&] {
    if (name.empty())
      throw bad_input("rank {} on {} has no --site or RONDO_SITE, and others have", world.rank(),
                      machine::host_name());
  });

  comm::Sites sites = comm::Sites::form(cluster, name);
  check_and_log(sites);
  if (sites.count() == 1) log::warning("all ranks are at one site, so nothing crosses a link");
  return sites;
}

void meet_at_hub(comm::Sites& sites, const std::string& own_name) {
  // A site may come back with other ranks. Its share of a batch then stays as it was.
  const comm::Topic topic{.name = sync::hub::kMembersTopic, .is_binding = false};
  const std::vector<Bytes> offers =
      sites.agreement->agree(topic, wire::encode(sync::hub::Member{own_name, sites.ranks.front()}));
  sites.names.clear();
  sites.ranks.clear();
  for (const Bytes& offer : offers) {
    auto member = wire::decode<sync::hub::Member>(offer);
    wire::require_well_formed(member.ranks > 0 && member.ranks <= std::numeric_limits<int>::max());
    sites.names.push_back(std::move(member.name));
    sites.ranks.push_back(member.ranks);
  }
  sites.index = std::ranges::find(sites.names, own_name) - sites.names.begin();
  wire::require_well_formed(sites.index < sites.count());
  check_and_log(sites);
}

}  // namespace rondo::train
