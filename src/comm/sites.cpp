#include "comm/sites.hpp"

#include <numeric>

#include "core/text.hpp"

namespace rondo::comm {

Sites Sites::one(const Cluster& cluster) {
  const auto ranks = static_cast<std::size_t>(cluster.world.size());
  return {cluster, cluster, 0, {"0"}, {ranks}};
}

Sites Sites::form(const Cluster& cluster, const std::string& name) {
  const Communicator& world = cluster.world;
  // Every rank learns all ranks' site names, each of which ends with a null character.
  const std::vector<char> text =
      concatenate(world, std::vector(name.c_str(), name.c_str() + name.size() + 1));
  const auto names_by_rank = split_at({text.data(), text.size() - 1}, {"\0", 1});
  std::vector<std::string> names;
  std::vector<std::size_t> ranks;
  for (const std::string_view site : names_by_rank) {
    if (std::ranges::find(names, site) != names.end()) continue;
    names.emplace_back(site);
    ranks.push_back(std::ranges::count(names_by_rank, site));
  }
  const std::size_t index = std::ranges::find(names, name) - names.begin();

  // Simulated sites may share a machine, which then counts as one host at each of them.
  const auto colour = static_cast<int>(index);
  const Communicator host = cluster.host.split(colour);
  const Communicator site = world.split(colour);
  Cluster job = Cluster::of(world, host);
  Cluster here = Cluster::of(site, host);
  job.ranks_per_host = here.ranks_per_host = cluster.ranks_per_host;
  return {job, here, index, names, ranks};
}

Portion Sites::portion() const {
  const std::size_t before = std::reduce(ranks.data(), ranks.data() + index);
  return {{before, before + ranks[index]}, std::reduce(ranks.begin(), ranks.end())};
}

}  // namespace rondo::comm
