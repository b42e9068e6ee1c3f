// Turns SIGUSR1, SIGTERM, SIGHUP and Ctrl-C into requests to stop (core/stop.hpp).
#pragma once

#include "core/run_context.hpp"

namespace rondo::cli {

/// From now on, those signals ask `context` to stop, which must last until the process ends. A
/// second Ctrl-C ends the process without waiting for it to save.
void catch_signals(RunContext& context);

/// For a command that has nothing to save: from now on a signal removes the temporary files and
/// ends the process, as does one that has come already.
void end_process_on_signals();

}  // namespace rondo::cli
