// How this process was started, as far as its environment tells without starting MPI.
#pragma once

#include <optional>

namespace rondo::comm {

struct Launch {
  enum class Kind {
    alone,        ///< No launcher started this process, or it is the launcher's only rank.
    ranks,        ///< It is one of several ranks, which the launcher connects through MPI.
    unconnected,  ///< It is one of several tasks of an `srun` that gives MPI no way to meet.
  };

  static Launch detect();

  Kind kind = Kind::alone;
  /// The number of processes that the launcher started, if it says so.
  std::optional<int> size{};
  bool is_by_mpirun = false;
};

}  // namespace rondo::comm
