#pragma once

#include "comm/sites.hpp"
#include "io/file.hpp"

namespace rondo::train {

/// At most one of these says which ranks form a site.
struct SiteNames {
  std::size_t count = 0;  ///< Equal runs of ranks, for trials.
  io::Path file;          ///< A host and its site on each line. Rank 0 reads it.
  std::string own;        ///< This rank's.
};

/// Collective. Logs the sites, if there are several.
comm::Sites find_sites(const comm::Cluster& cluster, const SiteNames& names);

}  // namespace rondo::train
