// Assigns each rank to a site, which is a group of ranks with a fast network between them
// (docs/sites.md).
#pragma once

#include "comm/sites.hpp"
#include "io/file.hpp"

namespace rondo::train {

/// The three ways to say which ranks form a site. At most one is set, and none means a single site.
struct SiteNames {
  std::size_t count = 0;  ///< Splits the ranks into this many equal groups, for experiments.
  io::Path file;          ///< Lists a host and its site on each line. Only rank 0 reads it.
  std::string own;        ///< Names this rank's site.
  /// With a hub's address, the whole job is the site `own`, and the other sites are other jobs.
  std::string hub;
  io::Path key_path;
};

/// Collective. Groups the job's ranks into sites, and logs those if `names` sets anything. With a
/// hub, the job is one site until `meet_at_hub`.
comm::Sites find_sites(const comm::Cluster& cluster, const SiteNames& names);

/// Collective over all sites. Waits until all have joined the hub, and adds the others to `sites`.
void meet_at_hub(comm::Sites& sites, const std::string& own_name);

}  // namespace rondo::train
