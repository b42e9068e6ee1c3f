// Finds out whether mpirun or srun has started this process, and with how many ranks. It reads the
// environment and /proc, and does not start MPI.
#pragma once

#include <optional>

namespace rondo::comm {

struct Launch {
  enum class Kind {
    alone,        ///< No launcher started this process, or it is the launcher's only rank.
    ranks,        ///< It is one of several ranks, which the launcher connects through MPI.
    unconnected,  ///< It is one of several tasks of an `srun` that does not connect them.
  };

  /// Returns how this process was started.
  static Launch detect();

  Kind kind = Kind::alone;
  /// The launcher has started this many processes. Not every launcher tells.
  std::optional<int> size{};
  bool is_by_mpirun = false;
};

}  // namespace rondo::comm
