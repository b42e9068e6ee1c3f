// The report's section on training across sites: who took part in each round, and the traffic.
#pragma once

#include "report/html.hpp"
#include "report/run.hpp"

namespace rondo::report {

/// Returns nothing if no run had several sites.
Html sites_section(std::span<const Run> runs);

}  // namespace rondo::report
