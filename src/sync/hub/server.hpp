// `rondo site hub`: one thread that listens on one port, and passes messages between the
// connections and the coordinator (docs/sites.md).
#pragma once

#include "io/file.hpp"

namespace rondo::sync::hub {

struct ServerOptions {
  std::string address;
  io::Path key_path;
  std::size_t sites = 0;
  io::Path state_dir = "hub";
  double deadline_seconds = 30;
};

/// Returns when all sites have saved the final model.
void serve(const ServerOptions& options);

}  // namespace rondo::sync::hub
