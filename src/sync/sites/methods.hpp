#pragma once

#include "sync/across_sites.hpp"
#include "sync/sites/sparse_update.hpp"

namespace rondo::sync {

/// Where a checkpoint has one of a site's own arrays.
inline std::string site_array(std::string_view name) {
  return "training/site/" + std::string(name);
}

std::unique_ptr<AcrossSites> in_lockstep(const SiteParts& parts, const LinkOptions& options);
std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options);

}  // namespace rondo::sync
