// The sites of a run, such as data centres, with a slow link between them (docs/sites.md). Each is
// a cluster of its own. They are either parts of one MPI job, or separate jobs that meet at a hub.
// A job without site flags has a single site.
#pragma once

#include "comm/agreement.hpp"
#include "comm/cluster.hpp"
#include "comm/collectives.hpp"

namespace rondo::comm {

struct Sites {
  /// Holds the ranks that start, stop and fail together. For separate jobs, it is this site's.
  Cluster job;
  Cluster here;  ///< Holds the ranks of this site.
  /// Numbers this site. In one job the order is that of the first ranks, and otherwise of the
  /// names.
  std::size_t index = 0;
  std::vector<std::string> names;  ///< Gives each site's name.
  std::vector<std::size_t> ranks;  ///< Gives each site's number of ranks, when it first joined.
  bool are_separate_jobs = false;
  Agreement* agreement = nullptr;  ///< It is needed if there are several sites.

  /// Returns the whole cluster as a single site.
  static Sites one(const Cluster& cluster);
  /// Collective. Groups the ranks into sites: those that pass the same `name` form one.
  static Sites form(const Cluster& cluster, const std::string& name);

  std::size_t count() const { return names.size(); }
  /// Numbers this site among those of its own job.
  std::size_t index_in_job() const { return are_separate_jobs ? 0 : index; }
  /// Returns this site's part of any work that all ranks of all sites share equally.
  Portion portion() const;

  // These are collective over all sites, and take the values of each site's first rank.

  /// Returns each site's value.
  template <class T>
  std::vector<T> gather(const Topic& topic, const T& value) const {
    if (count() == 1) return {value};
    std::vector<T> values;
    for (const Bytes& offer : agreement->agree(topic, wire::encode(value)))
      values.push_back(wire::decode<T>(offer));
    wire::require_well_formed(values.size() == count());
    return values;
  }
  /// Returns the sum of the sites' counts of each key. A resumed run does not ask again.
  std::vector<KeyCount> add_counts(const std::string& topic,
                                   const std::vector<KeyCount>& counts) const {
    const Topic asked{.name = topic, .rule = Topic::add_counts, .is_needed_on_resume = false};
    return wire::decode<std::vector<KeyCount>>(agreement->agree(asked, wire::encode(counts)).at(0));
  }
  /// Returns the largest value of any rank.
  std::size_t max(const std::string& topic, std::size_t value) const {
    return std::ranges::max(gather({topic}, comm::max(here.world, value)));
  }
  /// Throws, and names the term, if the sites' terms differ.
  void require_same(const std::string& topic, const Terms& terms) const {
    if (count() > 1) agreement->agree({topic, Topic::equal}, wire::encode(terms));
  }
};

}  // namespace rondo::comm
