// Opens the input of the commands that use a trained model. Both functions are collective.
#pragma once

#include <algorithm>

#include "core/error.hpp"
#include "ctr/data/click_log.hpp"
#include "ctr/data/drift_monitor.hpp"

namespace rondo::ctr {

/// Warns of the columns that have drifted from the transform's training rows.
inline ClickLog open_log(const comm::Cluster& cluster, const std::vector<std::string>& paths,
                         const table::Transform& transform, const ReadOptions& read) {
  LogScanner scanner(cluster.world, InputFiles::open(comm::Sites::one(cluster), paths, read.files),
                     transform.schema(), read);
  DriftMonitor monitor(cluster.world, transform);
  ClickLog log(scanner, transform,
               [&](std::size_t thread, const table::Row& row) { monitor.add(thread, row); });
  std::move(monitor).warn(log.name());
  return log;
}

/// Opens the log for a `command` that writes something for each row, and needs no labels.
inline ClickLog open_log_in_order(std::string_view command, const comm::Cluster& cluster,
                                  const std::vector<std::string>& paths,
                                  const table::Transform& transform, ReadOptions read) {
  if (!std::ranges::all_of(paths, InputFiles::is_shared)) {
    throw bad_input("{} keeps the order of its input, so all ranks must read the same files",
                    command);
  }
  read.layout.needs_label = false;
  return open_log(cluster, paths, transform, read);
}

}  // namespace rondo::ctr
