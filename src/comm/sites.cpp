#include "comm/sites.hpp"

#include <numeric>

#include "core/text.hpp"

namespace rondo::comm {

Sites Sites::one(const Cluster& cluster) {
  return {cluster, cluster, cluster.world,
          0,       {"0"},   {static_cast<std::size_t>(cluster.world.size())}};
}

Sites Sites::form(const Cluster& cluster, const std::string& name) {
  const Communicator& world = cluster.world;
  const std::vector<char> text =
      concatenate(world, std::vector(name.c_str(), name.c_str() + name.size() + 1));
  std::vector<std::string> names;
  std::vector<std::size_t> ranks;
  const auto index_of = [&](std::string_view site) -> std::size_t {
    return std::ranges::find(names, site) - names.begin();
  };
  for (const std::string_view site : split_at({text.data(), text.size() - 1}, {"\0", 1})) {
    if (index_of(site) == names.size()) names.emplace_back(site);
    ranks.resize(names.size());
    ++ranks[index_of(site)];
  }
  const auto index = static_cast<int>(index_of(name));
  // In a trial, one machine stands for hosts at several sites.
  const Communicator host = cluster.host.split(index);
  const Communicator site = world.split(index);
  Sites sites{Cluster::of(world, host),
              Cluster::of(site, host),
              world.split(site.rank(), index),
              index_of(name),
              names,
              ranks};
  sites.job.ranks_per_host = sites.here.ranks_per_host = cluster.ranks_per_host;
  return sites;
}

Portion Sites::portion() const {
  const std::span<const std::size_t> before = std::span(ranks).first(index);
  return {Range{0, ranks[index]}.moved_by(std::reduce(before.begin(), before.end())),
          static_cast<std::size_t>(job.world.size())};
}

}  // namespace rondo::comm
