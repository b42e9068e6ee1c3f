#pragma once

#include "rondo/sync/across_sites.hpp"

#include "parcel.hpp"

namespace rondo::sync {

/// Where a checkpoint has one of a site's own arrays.
inline std::string site_array(std::string_view name) {
  return "training/site/" + std::string(name);
}

std::unique_ptr<AcrossSites> in_lockstep(const SiteParts& parts, const LinkOptions& options);
std::unique_ptr<AcrossSites> with_local_steps(const SiteParts& parts, const LinkOptions& options);

/// `--wan auto` times so many steps before it chooses. It is also the shortest interval that it
/// does choose.
inline constexpr std::size_t kTimedSteps = 8;

/// What a job's first steps have shown, at the slowest site.
struct Pace {
  double step_seconds = 0;
  double dense_values = 0;
  double row_values = 0;  ///< In the rows that a step touches.
};

/// Fills in the interval, the overlap and the codec.
void choose_for(const comm::LinkSpeed& link, const Pace& pace, LinkOptions& options);

}  // namespace rondo::sync
